// What has come of each group from each sender to each receiver, and what that amounts to.
#pragma once

#include "mesh/control/messages.hpp"

namespace cm {

enum class GroupPass {
  Search,  ///< It only shows which groups arrive. A join may still be on its way.
  Small,
  Full,
  Steady,  ///< At the user's rate or in a soak, where one bad pass is a fault.
  Timed,
};

/// Of one sender and one receiver.
class PairGroups {
 public:
  struct Terms {
    GroupPass kind = GroupPass::Search;
    std::uint32_t count = 0;
    bool overflowed = false;
  };

  /// `meant` are the groups that the one can send to, and the other has joined.
  explicit PairGroups(IndexSet meant) : meant_(std::move(meant)) {}

  /// `sent` are the groups that got the whole count. True if some arrived that had been missing.
  bool add(const Terms& terms, IndexSet sent, const IndexSet& heard, const control::SenderCount& count);
  void set_round_trips(std::optional<RoundTrips> trips) { round_trips_ = trips; }

  const IndexSet& meant() const { return meant_; }
  /// How many of `sent` should arrive, going by the earlier passes.
  std::uint64_t expected_of(const IndexSet& sent) const {
    return sent.count_in(has_had_pass() ? carried() : meant_);
  }
  bool has_had_pass() const { return !tried_.empty(); }
  IndexSet carried() const;
  /// Those that were sent and have never come, or no longer do.
  IndexSet missing() const;
  bool has_stopped() const { return !silent_.empty(); }
  std::uint64_t full_size_sent() const { return full_.sent; }
  std::uint64_t full_size_lost() const { return full_.sent - full_.arrived; }
  bool lost_in_latest() const { return lost_in_latest_; }

  /// Adds itself to the trial of small datagrams, or to that of full-size ones. `expires` says that time
  /// enough has passed for a membership to run out.
  void report(std::pair<std::uint32_t, std::uint32_t> pair, bool full, bool expires, double max_loss,
              TrialResult& result) const;

 private:
  struct Counts {
    std::uint64_t sent = 0;
    std::uint64_t sent_in_vain = 0;  ///< To groups that have never arrived.
    std::uint64_t arrived = 0;
    std::uint64_t corrupt = 0;
    std::uint64_t duplicated = 0;
    std::uint64_t reordered = 0;
    std::uint64_t overrun = 0;
    std::uint32_t lossy_passes = 0;
    std::uint32_t overrun_passes = 0;
    std::uint64_t steady_sent = 0;
    std::uint64_t steady_lost = 0;
    std::uint64_t steady_overrun = 0;
  };

  std::vector<Symptom> symptoms_of(const Counts& counts, double max_loss) const;

  IndexSet meant_;
  IndexSet tried_;
  IndexSet heard_;
  IndexSet silent_;  ///< Heard once, but not in the latest pass that they were sent in.
  Counts small_;
  Counts full_;
  bool lost_in_latest_ = false;
  std::optional<RoundTrips> round_trips_;
};

}  // namespace cm
