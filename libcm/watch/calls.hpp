// Calls to the hosts that go before this one, all at once, to find the first of them that leads.
#pragma once

#include <list>

#include "watch/post.hpp"

namespace cm {

struct FoundLeader {
  std::uint32_t host = 0;
  std::unique_ptr<Connection> connection;
};

class LeaderCalls {
 public:
  /// To the first `count` ranks.
  LeaderCalls(WatchPost& post, std::uint32_t count);

  /// One has welcomed this host, or none will.
  bool is_over() const;
  TimePoint deadline() const { return deadline_; }
  std::optional<FoundLeader> take_leader();
  const std::vector<std::uint32_t>& refusers() const { return refusers_; }

 private:
  struct Call {
    std::uint32_t host = 0;
    enum class Step { Dialling, Challenged, Joining, Welcomed, Failed } step = Step::Dialling;
    control::Challenge challenge = Secret::new_challenge();
    std::unique_ptr<Stream> stream;
    std::unique_ptr<Connection> connection;
  };

  void on_connected(Call& call);
  void on_news(Call& call);

  WatchPost& post_;
  const TimePoint deadline_ = Clock::now() + 1500ms;
  std::list<Call> calls_;
  std::vector<std::uint32_t> refusers_;
};

}  // namespace cm
