// The lines that a report opens with: for each check, what was asked, what was seen, and the result.
#pragma once

#include "diagnosis/survey.hpp"
#include "mesh/options.hpp"

namespace cm {

/// `run` has its endpoints and findings. Each error fails one line.
std::vector<CheckLine> checklist_of(const Survey& survey, const PairSet& planned, const MeshOptions& options,
                                    const RunResult& run);

/// `line` with its result, by the findings that belong to it. With no figure, `absence` says why it was not
/// tested.
CheckLine judged(CheckLine line, std::string_view absence, const Findings& findings,
                 std::string_view (*line_of)(const Finding&));

/// As "4 us to 9 us, median 5 us". There must be a value.
std::string range_of(const std::vector<double>& values, std::string (*text)(double));

}  // namespace cm
