// The fabric that opensm would make from a partitions.conf, if it allowed both keys and had QoS on.
#pragma once

#include <algorithm>

#include "core/mtu.hpp"
#include "core/partitions_conf.hpp"
#include "diagnosis/partition_census.hpp"

namespace cm {

/// Port I is named nI and has the GUID I. Port 1 is the manager's.
inline PartitionCensus census_under(const PartitionPlan& plan, std::uint64_t ports) {
  using enum PartitionMembership;
  PartitionCensus census;
  for (std::uint64_t guid = 1; guid <= ports; ++guid) {
    CensusPort port{"n" + std::to_string(guid), "n" + std::to_string(guid), guid, guid == 1};
    for (const auto& [number, partition] : plan.partitions) {
      const PartitionMembership membership = partition.rule_for(guid, port.is_manager).membership;
      if (membership == Full || membership == Both) port.pkeys.push_back(partition.pkey.as_full_member());
      if (membership == Limited || membership == Both) port.pkeys.push_back(partition.pkey);
      if (membership != Absent) census.groups[number].partition = partition.pkey;
    }
    std::swap(port.pkeys.front(),
              port.pkeys[*find_partition(port.pkeys, plan.first_slot_of(guid, port.is_manager))]);
    census.ports.push_back(std::move(port));
  }
  for (auto& [number, found] : census.groups) {
    for (const PlannedGroup& group : plan.partitions.at(number).groups) {
      found.groups.push_back({.mgid = group.mgid,
                              .pkey = found.partition.as_full_member(),
                              .mtu = mtu_bytes(group.mtu_code),
                              .rate_gbps = rate_of_code(group.rate_code),
                              .service_level = group.service_level});
    }
  }
  return census;
}

}  // namespace cm
