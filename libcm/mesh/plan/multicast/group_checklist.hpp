// The answers that open the report of `fabcheck multicast`: totals, and no line for any one group.
#pragma once

#include "diagnosis/survey.hpp"
#include "mesh/options.hpp"

namespace cm {

std::vector<CheckLine> group_checklist_of(const Survey& survey, const MeshOptions& options,
                                          const RunResult& run);

}  // namespace cm
