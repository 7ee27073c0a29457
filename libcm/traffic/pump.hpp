// Gives tasks their turns: spinning while there is work, sleeping on the channel when there is none.
#pragma once

#include "node/node.hpp"
#include "traffic/task.hpp"

namespace cm {

enum class Polling {
  Adaptive,  ///< Spins briefly before it sleeps, for as long as that pays.
  Busy,
  Sleep,
};

/// One task on one node. Both must outlive it. It runs on `loop`, which need not be the node's.
class Pump {
 public:
  /// `on_end` is called on `loop` when the task is done or the node has ended. `alone` says that no other
  /// pump needs the thread.
  Pump(EventLoop& loop, Node& node, Task& task, Polling polling, bool alone, Callback on_end);
  ~Pump();

  /// Gives the task a turn soon, though it has not asked for one.
  void wake() { turn_.post(); }
  /// What the task threw; or, as a warning, a fault of the channel in its last turn.
  const std::optional<Finding>& failure() const { return failure_; }

 private:
  void run();
  bool work(Channel& channel);
  bool keeps_spinning(const Need& need, TimePoint now);
  void note_work();
  void sleep(TimePoint until);
  void end();

  EventLoop& loop_;
  Node& node_;
  Task& task_;
  const Polling polling_;
  const bool alone_;
  Callback on_end_;
  Chore turn_{loop_, [this] { run(); }};
  std::optional<Watch> watch_;
  Timer alarm_{loop_};
  TimePoint alarm_time_ = never;
  std::optional<Finding> failure_;
  std::uint64_t recoveries_;
  bool readable_ = false;
  bool ended_ = false;

  std::optional<TimePoint> spin_end_;
  unsigned sleeps_before_spin_ = 0;
  unsigned spin_backoff_ = 0;
};

}  // namespace cm
