// The driver of a watch's plan, on the host that leads.
#pragma once

#include "mesh/plan/watch/watch_plan.hpp"
#include "watch/calls.hpp"
#include "watch/door.hpp"

namespace cm {

struct LostLeader {
  std::uint32_t host = 0;
  HostPresence presence;
};

class Leading {
 public:
  /// Throws if it cannot listen.
  Leading(WatchPost& post, EventBook& events, const std::optional<LostLeader>& lost);

  /// Puts the next round, or waits up to a second for it. Returns a host that goes before this one, once
  /// there is one that leads.
  std::optional<FoundLeader> step(const std::function<bool()>& is_told_to_stop);
  const WatchPlan& plan() const { return plan_; }

 private:
  struct Follower {
    std::unique_ptr<Connection> connection;
    bool is_late = false;  ///< It still owes the answer to a round that is over.
  };

  void take_callers();
  void note_presence(std::uint32_t host);
  void put(const Round& round, const std::function<bool()>& is_told_to_stop);
  std::optional<FoundLeader> look_upwards();

  WatchPost& post_;
  Door door_{post_};
  WatchPlan plan_;
  std::vector<Follower> followers_;
  std::optional<LeaderCalls> calls_;
  TimePoint next_calls_ = Clock::now();
};

}  // namespace cm
