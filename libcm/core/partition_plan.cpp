#include "core/partition_plan.hpp"

#include <algorithm>

namespace cm {
namespace {

// Every rule of the partition that covers a host's port.
std::array<const MemberRule*, 3> rules_covering(const PlannedPartition& partition, std::uint64_t guid,
                                                bool is_manager) {
  static constexpr MemberRule no_rule;
  const auto named = partition.ports.find(guid);
  return {&partition.adapters, is_manager ? &partition.manager : &no_rule,
          named != partition.ports.end() ? &named->second : &no_rule};
}

}  // namespace

std::string_view name_of(PartitionMembership membership) {
  constexpr std::string_view names[] = {"absent", "limited", "full", "both"};
  return names[static_cast<std::size_t>(membership)];
}

PartitionMembership membership_in(std::span<const Pkey> table, Pkey partition) {
  using enum PartitionMembership;
  if (!partition.is_valid()) return Absent;
  const auto holds = [&](Pkey key) { return std::find(table.begin(), table.end(), key) != table.end(); };
  const bool limited = holds({partition.partition()});
  if (holds(partition.as_full_member())) return limited ? Both : Full;
  return limited ? Limited : Absent;
}

bool is_ipoib_group(const Gid& mgid) {
  return (mgid.bytes[2] == 0x40 || mgid.bytes[2] == 0x60) && mgid.bytes[3] == 0x1b;
}

Gid with_pkey(Gid mgid, Pkey pkey) {
  mgid.bytes[4] = static_cast<std::uint8_t>(pkey.as_full_member().value >> 8);
  mgid.bytes[5] = static_cast<std::uint8_t>(pkey.value);
  return mgid;
}

const MemberRule& PlannedPartition::rule_for(std::uint64_t guid, bool is_manager) const {
  const MemberRule* last = &adapters;
  for (const MemberRule* rule : rules_covering(*this, guid, is_manager)) {
    if (rule->order > last->order) last = rule;
  }
  return *last;
}

const PlannedGroup* PlannedPartition::broadcast_group() const {
  const auto found =
      std::find_if(groups.begin(), groups.end(), [](const PlannedGroup& group) { return group.broadcast; });
  return found != groups.end() ? &*found : nullptr;
}

const PlannedPartition* PartitionPlan::find(Pkey partition) const {
  const auto found = partitions.find(partition.partition());
  return found != partitions.end() ? &found->second : nullptr;
}

Pkey PartitionPlan::first_slot_of(std::uint64_t guid, bool is_manager) const {
  // The last `indx0` wins, and is undone if its partition names the port again without the flag.
  Pkey first = default_partition;
  std::uint32_t latest = 0;
  for (const auto& [number, partition] : partitions) {
    for (const MemberRule* rule : rules_covering(partition, guid, is_manager)) {
      if (rule->first_slot_order <= latest) continue;
      latest = rule->first_slot_order;
      first = partition.rule_for(guid, is_manager).order == latest ? partition.pkey : default_partition;
    }
  }
  return first;
}

}  // namespace cm
