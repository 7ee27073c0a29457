// Multicast that was never meant to arrive, which a report must not show as loss.
#pragma once

#include <set>

#include "core/result.hpp"

namespace cm {

/// Under the warning `multicast_not_routed`, the pairs between which no multicast of any class or size
/// passed. Points into `run`, which must outlive it.
class UnroutedFlows {
 public:
  explicit UnroutedFlows(const RunResult& run);

  bool contains(const Flow& flow) const {
    return flow.kind == FlowKind::Multicast && pairs_.contains({flow.from, flow.to});
  }
  /// `loss_of(flow)`, or nothing if it is one of them.
  std::optional<double> loss(const Flow& flow) const;

 private:
  std::set<std::pair<std::string_view, std::string_view>> pairs_;
};

}  // namespace cm
