// The passes of one trial: few probes on every pair first, then many on a few wherever there is doubt.
#pragma once

#include "core/time.hpp"
#include "diagnosis/survey.hpp"

namespace cm {

/// What the members have said of a trial's pairs. `control::PassResult` has the meanings.
struct Doubts {
  explicit Doubts(std::uint32_t size) : doubtful(size), silent(size), losing(size), settled(size) {}
  PairSet doubtful;
  PairSet silent;
  PairSet losing;
  PairSet settled;
};

struct PassOrder {
  Trial trial;
  PairSet pairs;
  std::uint32_t load = 1;   ///< The most pairs that meet at one endpoint.
  std::uint32_t count = 0;  ///< For each pair.
  Duration grace{};
  bool soak = false;
};

/// For each endpoint that sends in `senders`: its two neighbours in the roster, which likely share its leaf,
/// and a few partners spread over the rest of its `pairs`.
PairSet controls_for(const PairSet& senders, const PairSet& pairs);

class TrialSchedule {
 public:
  enum class Effort {
    Glance,  ///< All that matters is whether anything arrives.
    Usual,
    Thorough,  ///< Enough probes to meet loss of a few in a thousand.
    Timing,    ///< Two short passes, so that one pause of a host does not pass for the path's.
  };

  /// `known` are pairs that another trial has shown to be losing, which need not be measured finely again.
  TrialSchedule(const Trial& trial, PairSet pairs, Effort effort, std::uint32_t flows, PairSet known);

  /// Nothing when the trial is decided. Only `able` endpoints take part.
  std::optional<PassOrder> next(const IndexSet& able);
  /// One gentle pass. Afterwards `next` looks into what the soak has put in doubt.
  std::optional<PassOrder> next_of_soak(const IndexSet& able);
  void take(const PassOrder& order, const Doubts& answers);

  const PairSet& pairs() const { return pairs_; }
  const PairSet& retested() const { return retested_; }
  const Doubts& doubts() const { return doubts_; }

 private:
  std::optional<PassOrder> order_for(PairSet pairs, std::uint32_t budget, std::uint32_t least,
                                     std::uint32_t most) const;
  std::optional<PassOrder> first_pass(const IndexSet& able) const;
  std::optional<PassOrder> retest(const IndexSet& able);

  Trial trial_;
  PairSet pairs_;
  Effort effort_;
  std::uint32_t flows_;
  PairSet known_;
  Doubts doubts_;
  PairSet retested_;
  std::uint32_t first_passes_ = 0;
  std::uint32_t retests_ = 0;
  bool latest_was_clean_ = true;
  bool soaked_ = false;
};

}  // namespace cm
