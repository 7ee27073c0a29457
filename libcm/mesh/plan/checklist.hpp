// The lines that a report opens with: for each check, what was asked, what was seen, and the result.
#pragma once

#include "diagnosis/survey.hpp"
#include "mesh/options.hpp"

namespace cm {

/// `run` has its endpoints and findings. Each error fails one line.
std::vector<CheckLine> checklist_of(const Survey& survey, const PairSet& planned, const MeshOptions& options,
                                    const RunResult& run);

}  // namespace cm
