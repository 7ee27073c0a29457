// What one endpoint has received from each sender, pass by pass, and what that amounts to.
#pragma once

#include "mesh/member/trial_task.hpp"
#include "traffic/probe_count.hpp"

namespace cm {

/// All the passes of one trial from one sender.
class PairRecord {
 public:
  struct Terms {
    std::uint32_t sent = 0;
    bool soak = false;
    bool overflowed = false;  ///< This end's queue was full, so a gap says nothing of the network.
    double began = 0;         ///< In seconds. The probes are taken to be spread evenly from here
    double ended = 0;         ///< to here.
    std::uint8_t tos = 0;
  };

  /// False if nothing was wrong in this pass.
  bool add(const ProbeCount& pass, const Terms& terms);

  /// One that pulses showed. Those are exact, so they replace the times that the passes give.
  void add_timed_cut(const Outage& cut);

  bool is_silent() const { return sent_ > 0 && arrived_ == 0; }
  /// Whether the fault is so plain that more passes would add nothing.
  bool is_settled(double max_loss) const;
  /// One bad pass may be chance, or a busy host. `max_loss` is a share, from 0 to 1.
  std::vector<Symptom> symptoms(double max_loss) const;
  Detail detail() const;

 private:
  struct FlowRecord {
    std::uint64_t sent = 0;
    std::uint64_t lost = 0;
    bool is_bad() const { return sent > 0 && 2 * lost >= sent; }
  };
  void count_by_flow(const ProbeCount& pass, std::uint32_t sent);
  void note_gaps(const ProbeCount& pass, const Terms& terms);
  bool is_uneven() const;
  std::vector<Outage> outages() const;

  std::uint64_t sent_ = 0;
  std::uint64_t arrived_ = 0;
  std::uint64_t duplicated_ = 0;
  std::uint64_t reordered_ = 0;
  std::uint64_t corrupt_ = 0;
  std::uint64_t overrun_ = 0;
  std::vector<FlowRecord> flows_;
  std::vector<Outage> long_gaps_;
  std::vector<Outage> timed_cuts_;
  std::optional<Outage> open_gap_;  ///< The probes that are missing at the end so far.
  std::uint32_t lossy_passes_ = 0;
  std::uint32_t overrun_passes_ = 0;
  std::uint32_t duplicating_passes_ = 0;
  std::uint32_t reordering_passes_ = 0;
  std::uint32_t silent_passes_at_end_ = 0;
  std::optional<std::uint32_t> arrived_tos_;  ///< If that was not the class of the pass.
  bool has_started_ = false;
  bool lost_in_soak_ = false;
};

/// The records of all senders to one endpoint in one trial.
class PairRecords {
 public:
  /// `count_from(sender)` is what arrived in the pass.
  control::PassResult end_pass(const std::vector<std::uint32_t>& senders, const control::Pass& pass,
                               const TrialTask::Ending& ending, bool overflowed,
                               const std::function<ProbeCount(std::uint32_t)>& count_from);
  void add_timed_cut(std::uint32_t sender, const Outage& cut) { records_[sender].add_timed_cut(cut); }
  void summarize(ReportWriter& report) const;

 private:
  std::map<std::uint32_t, PairRecord> records_;
  double max_loss_ = 0;
};

}  // namespace cm
