// Compares the multicast groups that were found with those of a partitions.conf.
#pragma once

#include "diagnosis/partition_lines.hpp"

namespace cm {

/// The groups of one partition that are missing, or whose MTU, rate or SL differs. IPoIB groups that hosts
/// have made must be like the planned broadcast group.
Findings compare_groups(const PartitionPlan& plan, const PlannedPartition& planned,
                        const PartitionGroups& found, const PartitionCensus& census);

}  // namespace cm
