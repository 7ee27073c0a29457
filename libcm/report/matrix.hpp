// A run's flows as a square of senders and receivers, shrunk to a size that a person can read.
#pragma once

#include "core/result.hpp"

namespace cm {

inline constexpr FlowKind flow_kinds[] = {FlowKind::Ud, FlowKind::Rc, FlowKind::Multicast};

/// The share of a flow that did not arrive, from 0 to 1. Nothing for a flow that only its sender saw.
std::optional<double> loss_of(const Flow& flow);

/// The shortest, which a busy host does not raise; or the median, where a run has no other. It must have been
/// timed.
inline double typical_round_trip(const Flow& flow) {
  return flow.rtt_us->min.value_or(flow.rtt_us->p50);
}

/// "0%", "0.25%" or "100%". Only a total loss reads as 100%.
std::string percent(double share);

/// `text` cut to `most` bytes, with ".." in its middle: names differ at their ends.
std::string shortened(std::string_view text, std::size_t most);

/// Neighbouring endpoints that share a row, and a column, of a matrix.
struct Bin {
  std::string name;  ///< Of its first suspect, or else of its first endpoint.
  std::size_t size = 0;
  bool has_suspect = false;
};

/// The worst of the listed flows from one bin to another. Each is null when no flow measured it.
struct MatrixCell {
  std::size_t flows = 0;
  const Flow* lossiest = nullptr;
  const Flow* slowest = nullptr;    ///< By `typical_round_trip`.
  const Flow* narrowest = nullptr;  ///< By path MTU.
  const Flow* thinnest = nullptr;   ///< By its rate under load.
  const Flow* unrouted = nullptr;   ///< One that `UnroutedFlows` has. Those count for nothing else.
  bool has_corruption = false;
  bool has_short_mtu = false;  ///< A path carries less than both of its ends allow.
};

/// Points into `run`, which must outlive it.
class Matrix {
 public:
  /// Has a bin for each endpoint if there are at most `most_unbinned`, else at most `most_bins`.
  Matrix(const RunResult& run, std::size_t most_unbinned, std::size_t most_bins);

  const std::vector<Bin>& bins() const { return bins_; }
  std::size_t bin_size() const { return bin_size_; }
  /// The kinds that have a flow.
  const std::vector<FlowKind>& kinds() const { return kinds_; }
  bool has_unrouted() const { return has_unrouted_; }
  const MatrixCell& cell(FlowKind kind, std::size_t from, std::size_t to) const {
    return cells_[place(kind, from, to)];
  }

 private:
  std::size_t place(FlowKind kind, std::size_t from, std::size_t to) const {
    return (static_cast<std::size_t>(kind) * bins_.size() + from) * bins_.size() + to;
  }

  std::size_t bin_size_ = 1;
  bool has_unrouted_ = false;
  std::vector<Bin> bins_;
  std::vector<FlowKind> kinds_;
  std::vector<MatrixCell> cells_;
};

}  // namespace cm
