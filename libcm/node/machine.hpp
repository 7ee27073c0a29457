// The node state machine: an event goes in, the next action comes out. It does no I/O and reads no clock.
#pragma once

#include "core/failure.hpp"
#include "node/config.hpp"

namespace cm {

enum class State {
  Idle,
  Binding,
  ResolvingAddress,
  ResolvingRoute,
  Verifying,
  InitializingQp,
  Joining,
  Connecting,
  Accepting,
  CheckingPeer,
  Ready,
  Pausing,  ///< Between two tries.
  Draining,
  Closed,
  Failed,
};

struct Event {
  enum class Kind {
    Start,
    StepDone,
    Inspected,       ///< With `facts`.
    Progress,        ///< The step is under way, and gets a new deadline.
    Setback,         ///< With `finding`: the step failed, but another try may pass.
    Failure,         ///< With `finding`.
    Timeout,         ///< The state's deadline passed.
    OutOfPatience,   ///< The time for trying again is over.
    MembershipLost,  ///< With `finding`.
    QueueBroken,     ///< With `finding`.
    PeerClosed,
    Close,
    Cancel,
  };
  Kind kind;
  Finding finding = {};
  PathFacts facts = {};
};

enum class Action {
  None,  ///< The state's deadline stands. Every other action starts a new one.
  Bind,
  ResolveAddress,
  ResolveRoute,
  Inspect,
  CreateQueue,
  RepairQueue,
  Join,
  Connect,
  Accept,
  KeepWaiting,
  Run,
  Pause,
  ReleaseAndPause,
  Drain,
  Release,
  RejectAndRelease,
};

class Machine {
 public:
  /// `config` must outlive the machine.
  explicit Machine(const NodeConfig& config) : config_(config) {}

  Action handle(Event event);

  State state() const { return state_; }
  bool has_ended() const { return state_ == State::Closed || state_ == State::Failed; }
  /// It was ready once, and is trying to be so again.
  bool is_recovering() const { return recovering_; }
  bool peer_closed() const { return peer_closed_; }
  const PathFacts& facts() const { return facts_; }
  /// Why it failed, or why it is trying again.
  const std::optional<Finding>& problem() const { return problem_; }
  const Findings& warnings() const { return warnings_; }

 private:
  Action enter(State state, Action action);
  Action start();
  Action after_step();
  Action after_inspection(PathFacts facts);
  Action after_setback(Finding finding);
  Action after_timeout();
  Action recover(Event event);
  void note_problem(Finding finding);
  Action end_with(Finding finding);
  Finding timeout_finding() const;

  const NodeConfig& config_;
  State state_ = State::Idle;
  bool recovering_ = false;
  bool repair_needed_ = false;
  bool out_of_patience_ = false;
  bool peer_closed_ = false;
  PathFacts facts_;
  std::optional<Finding> problem_;
  Findings warnings_;
};

}  // namespace cm
