// Which ports share a subnet, and which pairs of them are probed in each partition.
#pragma once

#include "diagnosis/partition_survey.hpp"
#include "mesh/plan/layout.hpp"

namespace cm {

/// A partition with at most this many ports on a rail has all its pairs probed.
inline constexpr std::uint32_t most_ports_paired_fully = 32;
inline constexpr std::uint64_t most_partition_pairs = 16'000'000;

/// `places` has an entry for each endpoint of `layout`. `label` is the one to isolate, or empty.
std::vector<PartitionPort> place_ports(const Layout& layout, std::span<const control::SubnetPlace> places,
                                       const std::string& label);

/// Fills `survey.partitions` from the ports' tables. In a large partition each port picks `peers` others.
/// Throws `bad_argument` past `most_partition_pairs`.
void pair_partitions(PartitionSurvey& survey, std::uint32_t peers);

}  // namespace cm
