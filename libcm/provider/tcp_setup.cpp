#include "provider/tcp_setup.hpp"

#include <fmt/format.h>

#include "provider/status.hpp"

namespace cm {

Event dial_failed(int error_number, const NodeConfig& config) {
  switch (error_number) {
    case ECONNREFUSED: return {Event::Kind::Setback, nobody_listens(config)};
    case EHOSTUNREACH:
    case ETIMEDOUT:
      return {Event::Kind::Setback, error(cause::peer_unreachable,
                                          fmt::format("Couldn't connect to {}:{}: {}.", config.peer.text(),
                                                      config.port, error_text(error_number)),
                                          "Check the address, and that the host is up.")};
    case ENETUNREACH: return {Event::Kind::Failure, no_route_to(config.peer, config)};
    case EADDRNOTAVAIL:
      if (config.source) return {Event::Kind::Failure, not_a_local_address(*config.source)};
      [[fallthrough]];
    default: return {Event::Kind::Failure, call_failed("connect", error_number)};
  }
}

Finding setup_broke_off(const Stream& stream) {
  return error(
      cause::peer_lost, fmt::format("{} broke off the set-up exchange.", stream.remote_address().text()),
      "Read its own output. Both ends must run the same tool and provider, and a stock peer that needs -g "
      "must have one of the same kind as this end's GID.");
}

TcpListener::TcpListener(EventLoop& loop, const NodeConfig& config, std::size_t opening_size, Opener opener,
                         Observer observer)
    : loop_(loop),
      timeout_(config.timeout),
      opening_size_(opening_size),
      opener_(std::move(opener)),
      observer_(std::move(observer)),
      acceptor_(loop, config.source, config.port,
                [this](std::unique_ptr<Stream> stream) { on_call(std::move(stream)); }) {}

void TcpListener::on_call(std::unique_ptr<Stream> stream) {
  constexpr std::size_t most_callers = 4096;
  if (callers_.size() == most_callers) callers_.pop_front();
  const auto caller = callers_.emplace(callers_.end(), loop_);
  caller->stream = std::move(stream);
  caller->deadline.start(Clock::now() + timeout_, [this, caller] { callers_.erase(caller); });
  caller->stream->read(opening_size_, [this, caller](int error_number, const std::string& opening) {
    std::unique_ptr<Stream> opened = std::move(caller->stream);
    callers_.erase(caller);
    if (error_number != 0) return;
    if (auto request = opener_(std::move(opened), opening)) observer_.request(std::move(*request));
  });
}

}  // namespace cm
