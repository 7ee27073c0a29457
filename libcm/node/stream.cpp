#include "node/stream.hpp"

#include <fmt/format.h>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ip/v6_only.hpp>
#include <deque>

#include "core/failure.hpp"

namespace cm {
namespace {

using asio::ip::tcp;
using SegmentSize = asio::detail::socket_option::integer<IPPROTO_TCP, TCP_MAXSEG>;

// The caller's limit holds in both directions. So a port that drops large frames is reported, not hung on.
constexpr int safe_segment_size = 1200;

tcp::endpoint endpoint_of(const Address& address, std::uint16_t port) {
  const sockaddr_storage storage = address.to_sockaddr(port);
  tcp::endpoint endpoint;
  std::memcpy(endpoint.data(), &storage, address.sockaddr_length());
  return endpoint;
}

int errno_of(const std::error_code& problem) {
  return problem == asio::error::eof ? ECONNRESET : problem.value();
}

}  // namespace

struct Stream::State {
  EventLoop& loop;
  tcp::socket socket{loop.context()};
  std::deque<std::shared_ptr<const std::string>> unwritten;
  std::string arrived;
  Address local;
  Address remote;
  Lifetime lifetime;

  void note_connected() {
    std::error_code ignored;  // A peer that has already gone shows at the first read.
    socket.set_option(tcp::no_delay(true), ignored);
    local = Address::from_sockaddr(socket.local_endpoint(ignored).data()).value_or(Address());
    remote = Address::from_sockaddr(socket.remote_endpoint(ignored).data()).value_or(Address());
  }

  // Reads and writes go a step at a time: Asio's composed ones would touch the socket after its owner is
  // gone.
  void write_from(std::size_t offset) {
    if (unwritten.empty()) return;
    socket.async_write_some(asio::buffer(*unwritten.front()) + offset,
                            lifetime.guard([this, offset, bytes = unwritten.front()](
                                               const std::error_code& problem, std::size_t count) {
                              if (problem) return unwritten.clear();
                              if (offset + count < bytes->size()) return write_from(offset + count);
                              unwritten.pop_front();
                              write_from(0);
                            }));
  }

  void read_rest(std::size_t wanted, Received received) {
    const std::size_t have = arrived.size();
    arrived.resize(std::min(wanted, have + 65536));
    socket.async_read_some(asio::buffer(arrived) + have,
                           lifetime.guard([this, have, wanted, received = std::move(received)](
                                              const std::error_code& problem, std::size_t count) mutable {
                             arrived.resize(have + count);
                             if (!problem && arrived.size() < wanted)
                               return read_rest(wanted, std::move(received));
                             received(errno_of(problem), std::exchange(arrived, {}));
                           }));
  }
};

Stream::Stream(EventLoop& loop) : state_(new State{loop}) {}

Stream::~Stream() = default;

void Stream::connect(const std::optional<Address>& source, const Address& peer, std::uint16_t port,
                     Done done) {
  const tcp::endpoint remote = endpoint_of(peer, port);
  std::error_code problem;
  state_->socket.open(remote.protocol(), problem);
  if (!problem) state_->socket.set_option(SegmentSize(safe_segment_size), problem);
  if (!problem && source) state_->socket.bind(endpoint_of(*source, 0), problem);
  auto finish = state_->lifetime.guard([this, done = std::move(done)](const std::error_code& result) {
    if (!result) state_->note_connected();
    done(errno_of(result));
  });
  if (problem) return state_->loop.post([finish, problem]() mutable { finish(problem); });
  state_->socket.async_connect(remote, std::move(finish));
}

void Stream::read(std::size_t count, Received received) {
  state_->read_rest(count, std::move(received));
}

void Stream::write(std::shared_ptr<const std::string> bytes) {
  state_->unwritten.push_back(std::move(bytes));
  if (state_->unwritten.size() == 1) state_->write_from(0);
}

bool Stream::is_flushed() const {
  return state_->unwritten.empty();
}

bool Stream::is_retransmitting() const {
  tcp_info info{};
  socklen_t length = sizeof info;
  return getsockopt(state_->socket.native_handle(), IPPROTO_TCP, TCP_INFO, &info, &length) == 0 &&
         (info.tcpi_retransmits > 0 || info.tcpi_probes > 1);
}

void Stream::finish_writing() {
  std::error_code ignored;
  state_->socket.shutdown(tcp::socket::shutdown_send, ignored);
}

const Address& Stream::local_address() const {
  return state_->local;
}

const Address& Stream::remote_address() const {
  return state_->remote;
}

struct Acceptor::State {
  EventLoop& loop;
  Accepted accepted;
  tcp::acceptor acceptor{loop.context()};
  Timer pause{loop};
  Lifetime lifetime;
};

Acceptor::Acceptor(EventLoop& loop, const std::optional<Address>& address, std::uint16_t port,
                   Accepted accepted)
    : state_(new State{loop, std::move(accepted)}) {
  tcp::acceptor& acceptor = state_->acceptor;
  tcp::endpoint endpoint = address ? endpoint_of(*address, port) : tcp::endpoint(tcp::v6(), port);
  std::error_code problem;
  if (acceptor.open(endpoint.protocol(), problem) && !address) {  // A host without IPv6.
    endpoint = tcp::endpoint(tcp::v4(), port);
    acceptor.open(endpoint.protocol(), problem);
  }
  if (!problem && endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false), problem);
  if (!problem) acceptor.set_option(tcp::acceptor::reuse_address(true), problem);
  if (!problem) acceptor.bind(endpoint, problem);
  if (!problem) acceptor.listen(tcp::acceptor::max_listen_connections, problem);
  if (problem) {
    Finding finding = call_failed("listen", problem.value());
    finding.message = fmt::format("Couldn't listen to port {}: {}.", port, problem.message());
    fail(std::move(finding));
  }
  accept_next();
}

Acceptor::~Acceptor() = default;

std::uint16_t Acceptor::port() const {
  return state_->acceptor.local_endpoint().port();
}

void Acceptor::accept_next() {
  state_->acceptor.async_accept(
      state_->lifetime.guard([this](const std::error_code& problem, tcp::socket socket) {
        // Out of descriptors, most likely: trying again at once would spin.
        if (problem) return state_->pause.start(Clock::now() + 50ms, [this] { accept_next(); });
        auto stream = std::make_unique<Stream>(state_->loop);
        stream->state_->socket = std::move(socket);
        stream->state_->note_connected();
        accept_next();
        state_->accepted(std::move(stream));
      }));
}

}  // namespace cm
