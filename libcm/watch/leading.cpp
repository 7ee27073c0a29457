#include "watch/leading.hpp"

namespace cm {

Leading::Leading(WatchPost& post, EventBook& events, const std::optional<LostLeader>& lost)
    : post_(post),
      plan_(post.options(), post.directory.self(), events, Clock::now(),
            lost ? lost->presence.since : Clock::now()),
      followers_(post.directory.size()) {
  if (lost) plan_.note(lost->host, lost->presence);
}

std::optional<FoundLeader> Leading::step(const std::function<bool()>& is_told_to_stop) {
  take_callers();
  for (std::uint32_t host = 0; host < followers_.size(); ++host) note_presence(host);
  if (const std::optional<Round> round = plan_.next(Clock::now())) {
    put(*round, is_told_to_stop);
  } else {
    post_.loop.run_until(is_told_to_stop, std::min(plan_.wake_time(), Clock::now() + 1s));
  }
  return look_upwards();
}

void Leading::take_callers() {
  for (auto& [host, caller] : door_.take_callers()) {
    if (!caller.connection) {
      plan_.note_refusal(host, std::move(caller.refusal));
      continue;
    }
    followers_[host] = {std::move(caller.connection)};
    plan_.welcome(host, Clock::now());
  }
}

void Leading::note_presence(std::uint32_t host) {
  Follower& follower = followers_[host];
  if (!follower.connection) return;
  if (follower.connection->take() && !std::exchange(follower.is_late, false))
    follower.connection->drop("spoke out of turn");
  const HostPresence::Kind kind = presence_of(*follower.connection, plan_.fabric().hosts[host].presence.kind);
  const bool is_silent = kind == HostPresence::Kind::Stalled || kind == HostPresence::Kind::Unreachable;
  plan_.note(host, {kind, Clock::now() - (is_silent ? follower.connection->silence() : 0s)});
  if (follower.connection->is_broken()) follower = {};
}

void Leading::put(const Round& round, const std::function<bool()>& is_told_to_stop) {
  const std::uint32_t self = post_.directory.self();
  const Connection::Frame frame =
      round.same_for_all ? Connection::frame_of(round.request_for(self)) : nullptr;
  std::vector<std::uint32_t> asked;
  for (std::uint32_t host = 0; host < followers_.size(); ++host) {
    if (!followers_[host].connection || followers_[host].is_late || !round.asks(host)) continue;
    followers_[host].connection->send(frame ? frame : Connection::frame_of(round.request_for(host)));
    asked.push_back(host);
  }
  if (round.asks(self)) {
    if (std::optional<control::Message> own = post_.member.answer(round.request_for(self)))
      plan_.take(self, std::move(*own));
  }
  const TimePoint deadline = Clock::now() + round.limit;
  for (const std::uint32_t host : asked) {
    Connection& connection = *followers_[host].connection;
    post_.loop.run_until(
        [&] {
          return connection.has_news() ||
                 presence_of(connection, HostPresence::Kind::Here) != HostPresence::Kind::Here ||
                 is_told_to_stop();
        },
        deadline);
    std::optional<control::Message> answer = connection.take();
    followers_[host].is_late = !answer;
    // One that makes no sense counts as none.
    if (answer) plan_.take(host, std::move(*answer));
  }
}

std::optional<FoundLeader> Leading::look_upwards() {
  constexpr Duration pause_between_calls = 1s;
  if (calls_ && calls_->is_over()) {
    std::optional<FoundLeader> found = calls_->take_leader();
    for (const std::uint32_t host : calls_->refusers()) plan_.note_rival(host, Clock::now());
    calls_.reset();
    next_calls_ = Clock::now() + pause_between_calls;
    return found;
  }
  if (!calls_ && post_.own_rank() > 0 && Clock::now() >= next_calls_) calls_.emplace(post_, post_.own_rank());
  return std::nullopt;
}

}  // namespace cm
