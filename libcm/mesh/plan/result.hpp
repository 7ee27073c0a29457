// From a survey to the run that is reported.
#pragma once

#include "mesh/control/messages.hpp"
#include "mesh/plan/checks.hpp"

namespace cm {

/// The endpoints, the coverage, the flows (failing ones first), the findings and the verdict. `stop` is what
/// ended the run early.
RunResult result_of(const Survey& survey, const PairSet& planned, std::span<const Step> steps,
                    const MeshOptions& options, const std::optional<Finding>& stop = {});

/// What one member saw itself, for when it has lost its leader. `opened` is its own answer, and `positions`
/// are those of its ports in the roster.
RunResult own_result_of(const MeshOptions& options, const control::Opened& opened,
                        const control::Roster& roster, std::span<const std::uint32_t> positions,
                        const control::Summary& summary);

}  // namespace cm
