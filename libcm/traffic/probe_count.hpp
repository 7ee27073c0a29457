// The probes that have come from one sender in one pass.
#pragma once

#include "traffic/probe.hpp"
#include "traffic/window.hpp"

namespace cm {

class ProbeCount {
 public:
  explicit ProbeCount(const FlowOrder& order) : order_(order), flows_(order.flows) {}

  void add(std::uint64_t sequence, bool intact) {
    using Arrival = SequenceWindow::Arrival;
    if (!intact) ++corrupt_;
    const Arrival arrival = window_.add(sequence);
    if (arrival == Arrival::Duplicate || arrival == Arrival::Late) return;
    FlowCount& flow = flows_[order_.flow_of(sequence)];
    ++flow.arrived;
    if (!intact) ++flow.damaged;
    if (sequence < flow.next) ++reordered_;
    flow.next = std::max(flow.next, static_cast<std::uint32_t>(sequence + 1));
  }

  void note_header(const Origin& origin) {
    dscps_ |= std::uint64_t{1} << (origin.tos >> 2);
    hop_limit_ = std::max(hop_limit_, origin.hop_limit);
  }

  /// A bit for each DSCP that some probe arrived with.
  std::uint64_t dscps() const { return dscps_; }
  /// The most that a probe had left, and so that of the shortest path.
  std::uint8_t hop_limit() const { return hop_limit_; }
  std::uint32_t damaged_by(std::uint32_t flow) const { return flows_[flow].damaged; }
  const FlowOrder& order() const { return order_; }
  const SequenceWindow& window() const { return window_; }
  std::uint32_t arrived_by(std::uint32_t flow) const { return flows_[flow].arrived; }
  /// Within a QP: different QPs may take different paths.
  std::uint64_t reordered() const { return reordered_; }
  std::uint64_t corrupt() const { return corrupt_; }

 private:
  struct FlowCount {
    std::uint32_t arrived = 0;
    std::uint32_t damaged = 0;
    std::uint32_t next = 0;
  };

  FlowOrder order_;
  SequenceWindow window_;
  std::vector<FlowCount> flows_;
  std::uint64_t reordered_ = 0;
  std::uint64_t corrupt_ = 0;
  std::uint64_t dscps_ = 0;
  std::uint8_t hop_limit_ = 0;
};

}  // namespace cm
