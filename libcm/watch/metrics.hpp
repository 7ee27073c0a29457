// A watch's series, in Prometheus's text format. They grow with endpoints and findings, and not with pairs.
#pragma once

#include "mesh/plan/watch/watch_plan.hpp"

namespace cm {

struct WatchState {
  const WatchPlan* plan = nullptr;  ///< Only the leader has one, and only it tells of the fabric.
  bool is_connected = false;
  Findings findings;
};

std::string watch_metrics(const MeshOptions& options, const WatchState& state);

}  // namespace cm
