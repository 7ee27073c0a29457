// What one endpoint has received from each sender, pass by pass, and what that amounts to.
#pragma once

#include "mesh/protocol.hpp"
#include "traffic/window.hpp"

namespace cm {

/// The probes of one sender in one pass.
class PassCount {
 public:
  /// The sender uses `flows` QPs, chosen by `flow_of` with `salt`.
  PassCount(std::uint32_t flows, std::uint32_t salt) : salt_(salt), flows_(flows) {}
  void add(std::uint64_t sequence, bool intact);
  std::uint64_t arrived() const { return window_.distinct(); }

 private:
  friend class PairRecord;
  struct FlowCount {
    std::uint32_t arrived = 0;
    std::uint32_t next = 0;
  };

  std::uint32_t salt_;
  SequenceWindow window_;
  std::vector<FlowCount> flows_;
  std::uint64_t reordered_ = 0;  ///< Within a QP: different QPs may take different paths.
  std::uint64_t corrupt_ = 0;
};

/// All the passes of one trial from one sender.
class PairRecord {
 public:
  struct Terms {
    std::uint32_t sent = 0;
    bool soak = false;
    bool overflowed = false;  ///< This end's queue was full, so a gap says nothing of the network.
  };

  /// False if nothing was wrong in this pass.
  bool add(const PassCount& pass, const Terms& terms);

  bool is_silent() const { return sent_ > 0 && arrived_ == 0; }
  /// One bad pass may be chance, or a busy host. `max_loss` is a share, from 0 to 1.
  std::vector<Symptom> symptoms(double max_loss) const;
  Detail detail() const;

 private:
  struct FlowRecord {
    std::uint64_t sent = 0;
    std::uint64_t lost = 0;
    bool is_bad() const { return sent > 0 && 2 * lost >= sent; }
  };
  bool is_uneven() const;

  std::uint64_t sent_ = 0;
  std::uint64_t arrived_ = 0;
  std::uint64_t duplicated_ = 0;
  std::uint64_t reordered_ = 0;
  std::uint64_t corrupt_ = 0;
  std::uint64_t overrun_ = 0;
  std::vector<FlowRecord> flows_;
  std::uint32_t lossy_passes_ = 0;
  std::uint32_t overrun_passes_ = 0;
  std::uint32_t duplicating_passes_ = 0;
  std::uint32_t reordering_passes_ = 0;
  std::uint32_t silent_passes_at_end_ = 0;
  bool lost_in_soak_ = false;
};

}  // namespace cm
