#include "watch/calls.hpp"

#include <fmt/format.h>

namespace cm {

LeaderCalls::LeaderCalls(WatchPost& post, std::uint32_t count) : post_(post) {
  for (std::uint32_t rank = 0; rank < count; ++rank) {
    const std::uint32_t host = post.host_of_rank(rank);
    post.directory.look_up(host);
    for (const Address& address : post.directory.control_addresses(host)) {
      Call& call = calls_.emplace_back(Call{.host = host, .stream = std::make_unique<Stream>(post.loop)});
      call.stream->connect(post.directory.control_source(address), address, post.options().port,
                           [this, &call](int error_number) {
                             error_number == 0 ? on_connected(call) : void(call.step = Call::Step::Failed);
                           });
    }
  }
}

void LeaderCalls::on_connected(Call& call) {
  call.step = Call::Step::Challenged;
  call.connection = std::make_unique<Connection>(post_.loop, std::move(call.stream), post_.options().timeout,
                                                 [this, &call] { on_news(call); });
  call.connection->send(call.challenge);
}

void LeaderCalls::on_news(Call& call) {
  const std::optional<control::Message> message = call.connection->take();
  const Call::Step step = std::exchange(call.step, Call::Step::Failed);
  const std::string& name = post_.directory[call.host].name;
  if (const auto* challenge = message ? std::get_if<control::Challenge>(&*message) : nullptr;
      challenge != nullptr && step == Call::Step::Challenged) {
    call.connection->seal(post_.setup.secret.seal_for(call.challenge, *challenge, false));
    call.connection->send(post_.terms.own_join());
    call.step = Call::Step::Joining;
  } else if (step == Call::Step::Joining) {
    const auto* welcome = message ? std::get_if<control::Welcome>(&*message) : nullptr;
    if (welcome == nullptr) {
      post_.notice(name, fmt::format("{} is passed over: it {}.", name, call.connection->problem()));
    } else if (!welcome->refusal.empty()) {
      refusers_.push_back(call.host);
      post_.notice(name,
                   fmt::format("{} is passed over, since it refuses this host: {}.", name, welcome->refusal));
    } else {
      call.connection->admit(2 * post_.options().timeout);
      call.step = Call::Step::Welcomed;
    }
  }
}

bool LeaderCalls::is_over() const {
  return Clock::now() >= deadline_ || std::ranges::count(calls_, Call::Step::Welcomed, &Call::step) > 0 ||
         std::ranges::count(calls_, Call::Step::Failed, &Call::step) == std::ssize(calls_);
}

std::optional<FoundLeader> LeaderCalls::take_leader() {
  const auto call = std::ranges::find(calls_, Call::Step::Welcomed, &Call::step);
  if (call == calls_.end()) return std::nullopt;
  call->step = Call::Step::Failed;
  return FoundLeader{call->host, std::move(call->connection)};
}

}  // namespace cm
