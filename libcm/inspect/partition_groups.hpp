// The multicast groups of a partition, as the subnet administrator shows them to one of its members.
#pragma once

#include "inspect/management.hpp"

namespace cm {

struct PartitionGroups {
  Pkey partition;
  std::vector<GroupRecord> groups;  ///< Each once.
  std::string problem;              ///< A clause that says why there may be more; empty if these are all.
};

/// One answer for each of `partitions`, of which the port must be a member: the SA shows no others.
/// It does not throw, and asks no more once the manager has been silent for `timeout`.
std::vector<PartitionGroups> gather_partition_groups(const std::string& device, std::uint8_t port,
                                                     std::span<const Pkey> partitions, Duration timeout);

}  // namespace cm
