// Reads opensm's partitions.conf.
#pragma once

#include "core/partition_plan.hpp"

namespace cm {

inline constexpr std::size_t most_plan_mebibytes = 16;

/// Throws `bad_argument`, with `path`, the line and the reason, for what opensm would reject or half read.
PartitionPlan parse_partitions_conf(std::string_view text, const std::string& path);

}  // namespace cm
