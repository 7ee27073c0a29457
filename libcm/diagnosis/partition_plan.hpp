// Compares the partitions that were found with those of a partitions.conf.
#pragma once

#include "diagnosis/partition_census.hpp"

namespace cm {

/// The plan's own warnings, each way in which ports or groups differ from it, and what could not be compared.
/// Ports that differ in the same way share a finding.
Findings compare_with_plan(const PartitionPlan& plan, const PartitionCensus& census);

}  // namespace cm
