#include "diagnosis/partition_members.hpp"

#include <deque>

namespace cm {

PartitionMembers::PartitionMembers(const PartitionCensus& census) : census_(census) {
  using enum PartitionMembership;
  for (std::size_t index = 0; index < census.ports.size(); ++index) {
    for (const Pkey pkey : census.ports[index].pkeys) {
      if (!pkey.is_valid()) continue;
      const PartitionMembership held = pkey.is_full_member() ? Full : Limited;
      PartitionMembership& known = found_[pkey.partition()].try_emplace(index, held).first->second;
      if (known == held) continue;
      known = Both;
      allows_both_ = true;
    }
  }
}

std::vector<Pkey> PartitionMembers::partitions() const {
  std::vector<Pkey> all;
  all.reserve(found_.size());
  for (const auto& [partition, members] : found_) all.push_back({partition});
  return all;
}

MemberColumn PartitionMembers::found(Pkey partition) const {
  MemberColumn column(census_.ports.size());
  if (const auto members = found_.find(partition.partition()); members != found_.end()) {
    for (const auto& [index, membership] : members->second) column[index] = membership;
  }
  return column;
}

MemberColumn PartitionMembers::planned(const PlannedPartition* partition) const {
  MemberColumn column(census_.ports.size());
  for (std::size_t index = 0; partition != nullptr && index < column.size(); ++index) {
    column[index] =
        partition->rule_for(census_.ports[index].guid, census_.ports[index].is_manager).membership;
    if (column[index] == PartitionMembership::Both && !allows_both_)
      column[index] = PartitionMembership::Full;
  }
  return column;
}

PartitionPlan PartitionMembers::with_pkeys_as_found(const PartitionPlan& plan) const {
  PartitionPlan result{plan.path, {}, plan.warnings};
  std::map<MemberColumn, std::deque<Pkey>> unplanned;
  for (const Pkey pkey : partitions()) {
    const PlannedPartition* partition = plan.find(pkey);
    if (partition == nullptr || partition->pkey_is_generated) unplanned[found(pkey)].push_back(pkey);
  }
  const auto place = [&](PlannedPartition partition, Pkey pkey) {
    partition.pkey = pkey;
    for (PlannedGroup& group : partition.groups) {
      if (is_ipoib_group(group.mgid)) group.mgid = with_pkey(group.mgid, pkey);
    }
    result.partitions.emplace(pkey.value, std::move(partition));
  };
  std::vector<const PlannedPartition*> unmatched;
  for (const auto& [number, partition] : plan.partitions) {
    if (!partition.pkey_is_generated) {
      place(partition, partition.pkey);
    } else if (const auto alike = unplanned.find(planned(&partition));
               alike != unplanned.end() && !alike->second.empty()) {
      place(partition, alike->second.front());
      alike->second.pop_front();
    } else {
      unmatched.push_back(&partition);
    }
  }
  // The rest are numbered as a fresh opensm would.
  std::uint16_t next = 1;
  for (const PlannedPartition* partition : unmatched) {
    while (result.partitions.contains(next)) ++next;
    place(*partition, {next});
  }
  return result;
}

}  // namespace cm
