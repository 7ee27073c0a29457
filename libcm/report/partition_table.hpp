// The ports of a run by partition, and what traffic proved in each.
#pragma once

#include "core/result.hpp"

namespace cm {

/// Both tables, within 100 columns. Ports or partitions that are alike share a row. Empty if the run has no
/// partitions.
std::string partition_tables(const RunResult& run);

/// Sentences on what was proven, and on what was not probed. Not yet escaped.
std::vector<std::string> partition_coverage(const RunResult& run);

}  // namespace cm
