// Stands where the Asio driver would, and answers the state machine's actions by hand.
#pragma once

#include <gtest/gtest.h>

#include "node/machine.hpp"
#include "node_samples.hpp"

namespace cm::samples {

using Kind = Event::Kind;

/// The state that an event led to, and the action that it asked for.
using Step = std::pair<State, Action>;

struct Driver {
  explicit Driver(NodeConfig wanted) : config(std::move(wanted)) {}
  explicit Driver(Role role) : Driver(config_for(role)) {}
  Driver(const Driver&) = delete;

  Step send(Kind kind, const char* reason = cause::system_error) {
    const Action action = machine.handle({kind, error(reason, "It broke.", "Mend it."), facts});
    return {machine.state(), action};
  }

  /// The event by which the present state succeeds.
  Kind success() const {
    switch (machine.state()) {
      case State::Idle: return Kind::Start;
      case State::Verifying:
      case State::CheckingPeer: return Kind::Inspected;
      case State::Ready: return Kind::Close;
      case State::Pausing: return Kind::Timeout;
      default: return Kind::StepDone;
    }
  }
  Step succeed() { return send(success()); }

  void advance_to(State wanted) {
    for (int steps = 0; steps < 20 && machine.state() != wanted; ++steps) succeed();
    ASSERT_EQ(machine.state(), wanted);
  }

  std::string cause() const { return machine.problem() ? machine.problem()->cause : "none"; }

  NodeConfig config;
  PathFacts facts = facts_on();
  Machine machine{config};
};

}  // namespace cm::samples
