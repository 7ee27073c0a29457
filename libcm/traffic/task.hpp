// The work that one node's channel is used for. A task never blocks: a pump calls it again and again.
#pragma once

#include "core/result.hpp"
#include "node/channel.hpp"

namespace cm {

/// What a task needs after one turn.
struct Need {
  enum class Kind { Nothing, Wait, AnotherTurn };

  static Need nothing() { return {Kind::Nothing}; }
  static Need another_turn() { return {Kind::AnotherTurn}; }
  static Need receive_until(TimePoint time) { return {Kind::Wait, time}; }
  /// For room in the send queue, or for sends to be confirmed.
  static Need sends_until(TimePoint time) { return {Kind::Wait, time, true}; }
  static Need exactly(TimePoint time) { return {Kind::Wait, time, false, true}; }

  bool is_done() const { return kind == Kind::Nothing; }
  /// What two parts of one task need together.
  Need operator|(const Need& other) const {
    const Need& sooner = until <= other.until ? *this : other;
    return {std::max(kind, other.kind), sooner.until, for_sends || other.for_sends, sooner.exact};
  }

  Kind kind;
  TimePoint until = never;  ///< A wait also ends when a message arrives.
  bool for_sends = false;
  bool exact = false;  ///< Waking late would be measured as latency.
};

/// Running totals, for progress lines.
struct Totals {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  std::uint64_t missing = 0;  ///< Gaps so far, which a late message may yet fill.

  Totals operator+(const Totals& other) const {
    return {sent + other.sent, received + other.received, missing + other.missing};
  }
};

/// How a task's report names this end, and the far end where that is known.
struct Names {
  std::string local;
  std::string peer;
  std::optional<Transport> transport;  ///< For the advice.
};

/// Gives a flow that this end sent its class and service level: those that were asked for, unless `marking`
/// knows better.
inline void mark_flow(Flow& flow, std::optional<std::uint8_t> asked_tos,
                      const std::optional<Marking>& marking) {
  flow.tos = asked_tos;
  if (!marking) return;
  flow.sl = marking->sl;
  if (asked_tos || marking->tos > 0) flow.tos = marking->tos;
}

struct Outcome {
  std::vector<Flow> flows;
  Findings findings;  ///< Only what the flows' counts do not say.
};

class Task {
 public:
  virtual ~Task() = default;

  /// Moves about one batch. May throw `Failure`, which ends the task.
  virtual Need take_turn(Channel& channel, TimePoint now) = 0;
  /// The node was not ready for a while, and is again.
  virtual void resume(TimePoint /*now*/) {}
  virtual Totals totals() const = 0;
  /// Adds what it measured. A task that was cut short reports what it has.
  virtual void report(const Names& names, Outcome& outcome) const = 0;
};

}  // namespace cm
