// The steps of a mesh, in order: which trial is put to which pairs, given what the earlier ones found.
#pragma once

#include "mesh/options.hpp"
#include "mesh/plan/schedule.hpp"

namespace cm {

/// What is known when a step begins.
struct Known {
  PairSet usable;  ///< The planned pairs whose two ends can use the step's carrier.
  const std::map<Trial, TrialSchedule>& done;

  // Each is empty for a trial that did not run.
  PairSet probed(const Trial& trial) const;
  PairSet in(const Trial& trial, PairSet Doubts::*which) const;
  PairSet heard(const Trial& trial) const { return probed(trial) - in(trial, &Doubts::silent); }
};

struct Step {
  /// How the run's `flows` and `coverage` show it.
  enum class Listing {
    None,      ///< It only serves the diagnosis, or another step's flows.
    AllPairs,  ///< A pair that it leaves out is untested.
    FollowUp,  ///< It is only meant for the pairs that passed an earlier step.
  };

  Trial trial;
  std::function<PairSet(const Known&)> pairs;
  Listing listing = Listing::None;
  TrialSchedule::Effort effort = TrialSchedule::Effort::Usual;
  bool soaked = false;
  std::uint32_t least_level = 0;  ///< That every host must have.
};

/// `base` carries the unicast probes: plain UDP where no endpoint has UD.
std::vector<Step> steps_for(const MeshOptions& options, Carrier base);

}  // namespace cm
