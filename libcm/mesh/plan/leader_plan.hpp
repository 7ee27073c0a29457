// What the leader runs. A plan has no I/O and no clock: answers go in, and the next request comes out.
#pragma once

#include <functional>

#include "mesh/plan/roll.hpp"

namespace cm {

/// A request to every host that is still there, the leader too.
struct Round {
  std::function<control::Message(std::uint32_t host)> request_for;
  bool same_for_all = true;
  Duration limit{};                              ///< For the answers.
  std::string progress;                          ///< Empty if there is nothing new to say.
  std::function<bool(std::uint32_t host)> asks;  ///< If set, the other hosts sit this round out.
};

/// For a round with no long work in it. A host that has died is noticed far sooner, by its heartbeat.
inline constexpr Duration round_limit = 60s;

inline Round to_all(control::Message request, Duration limit, std::string progress = {}) {
  return {[request = std::move(request)](std::uint32_t) { return request; }, true, limit,
          std::move(progress)};
}

/// What only the plan's driver knows of a run.
struct RunCircumstances {
  Findings absences;            ///< About the hosts that never came.
  std::optional<Finding> stop;  ///< Why the run ended early, if it did.
  std::chrono::system_clock::time_point began;
};

class LeaderPlan {
 public:
  /// `options` must outlive it. `present` is by host.
  LeaderPlan(const MeshOptions& options, std::uint32_t leader, std::vector<bool> present)
      : options_(options), roll_(options, leader, std::move(present)) {}
  virtual ~LeaderPlan() = default;

  /// Nothing when the run is over. Every host must have answered the last round, or been lost. Throws
  /// `bad_argument` if the fabric is past a limit of size.
  std::optional<Round> next(TimePoint now) {
    ++rounds_;
    return next_round(now);
  }
  /// A host whose answer makes no sense is lost.
  void take(std::uint32_t host, control::Message answer) {
    if (!take_message(host, answer)) lose(host, "gave an answer that makes no sense");
  }
  void lose(std::uint32_t host, const std::string& problem) { roll_.lose(host, problem, rounds_); }
  void note_own_pause(Duration length) { roll_.note_own_pause(length, rounds_); }
  bool is_there(std::uint32_t host) const { return roll_.is_there(host); }

  /// From what the hosts have reported so far, so it can be asked for at any time.
  virtual RunResult result(const RunCircumstances& circumstances) = 0;

 protected:
  const MeshOptions& options() const { return options_; }
  Roll& roll() { return roll_; }
  const Roll& roll() const { return roll_; }

 private:
  virtual std::optional<Round> next_round(TimePoint now) = 0;
  virtual bool take_message(std::uint32_t host, control::Message& answer) = 0;

  const MeshOptions& options_;
  Roll roll_;
  std::uint32_t rounds_ = 0;
};

}  // namespace cm
