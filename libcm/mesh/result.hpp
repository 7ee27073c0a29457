// From a survey to the run that is reported.
#pragma once

#include "diagnosis/survey.hpp"
#include "mesh/mesh.hpp"

namespace cm {

/// The endpoints, the coverage, the flows (failing ones first), the findings and the verdict.
RunResult result_of(const Survey& survey, const PairSet& planned, const MeshOptions& options);

}  // namespace cm
