// What a mesh can tell of links without loading them: their speeds, and their ports' error counters.
#pragma once

#include "diagnosis/survey.hpp"
#include "inspect/link_counters.hpp"

namespace cm {

/// The ports whose link, or PCIe link, is slower than most on their rail or than expected, or whose flow
/// control differs.
Findings compare_links(const Survey& survey);

/// `link_errors` if a counter rose between the two readings, or was too full to rise.
std::optional<Finding> judge_link_counters(const Port& port, const LinkCounters& before,
                                           const LinkCounters& after);

}  // namespace cm
