#include "core/plan_builder.hpp"

#include <endian.h>
#include <fmt/format.h>

namespace cm {
namespace {

constexpr std::size_t longest_partition_name = 31;  // opensm keeps no more.
constexpr unsigned link_local_scope = 2;

Gid broadcast_of(Pkey pkey) {
  return with_pkey({{0xff, 0x12, 0x40, 0x1b, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff}}, pkey);
}

}  // namespace

PlanBuilder::PlanBuilder(std::string path, ConfLines& lines) : lines_(lines), plan_{std::move(path)} {
  current_ = &create(default_partition, "Default");
  add_ports(PortClass::All, PartitionMembership::Limited);
  add_ports(PortClass::Manager, PartitionMembership::Full);
}

void PlanBuilder::begin_definition(DefinitionHead head) {
  head_ = std::move(head);
  current_ = &partition_for(head_);
  if (current_->line == 0) current_->line = lines_.number();
  current_->service_level = head_.flags.service_level;
  // `scope=` is for the `mgid=` lines only.
  if (head_.ipoib) create_group(broadcast_of(current_->pkey), head_.flags);
}

PlannedPartition& PlanBuilder::partition_for(const DefinitionHead& head) {
  if (head.pkey.is_valid()) {
    const auto known = plan_.partitions.find(head.pkey.partition());
    if (known == plan_.partitions.end()) return create(head.pkey, head.name);
    if (std::exchange(known->second.pkey_is_generated, false)) {
      lines_.warn(fmt::format("opensm, when it starts, gives {} to the definition on line {} too, which has "
                              "no pkey, and so merges the two",
                              known->second.pkey.text(), known->second.line),
                  "Give every definition a pkey.");
    }
    return known->second;
  }
  if (const auto named = by_name_.find(head.name); named != by_name_.end()) {
    return plan_.partitions.at(named->second.partition());
  }
  do {
    if (++last_generated_ == default_partition.value) {
      lines_.refuse("no pkey is left for this definition", "A subnet has at most 32767 partitions.");
    }
  } while (plan_.partitions.contains(last_generated_));
  PlannedPartition& generated = create({last_generated_}, head.name);
  generated.pkey_is_generated = true;
  return generated;
}

PlannedPartition& PlanBuilder::create(Pkey pkey, const std::string& name) {
  PlannedPartition& partition = plan_.partitions[pkey.partition()];
  partition.pkey = {pkey.partition()};
  partition.name = name;
  if (!name.empty()) {
    // Of namesakes opensm finds the first in its table, which is sorted by the pkey as it is on the wire.
    Pkey& first = by_name_.try_emplace(name.substr(0, longest_partition_name), partition.pkey).first->second;
    if (htobe16(partition.pkey.value) < htobe16(first.value)) first = partition.pkey;
  }
  return partition;
}

void PlanBuilder::mention(MemberRule& rule, PartitionMembership membership) {
  ++order_;
  rule = {membership, order_, lines_.number(), head_.first_slot ? order_ : rule.first_slot_order};
}

void PlanBuilder::add_port(std::uint64_t guid, PartitionMembership membership) {
  mention(current_->ports[guid], membership);
}

void PlanBuilder::add_ports(PortClass ports, PartitionMembership membership) {
  using enum PortClass;
  if (ports == All || ports == Adapters) mention(current_->adapters, membership);
  if (ports == All || ports == Switches) mention(current_->switches, membership);
  if (ports == All || ports == Routers) mention(current_->routers, membership);
  if (ports == Manager) mention(current_->manager, membership);
}

void PlanBuilder::add_group(Gid mgid, const GroupFlags& flags) {
  if (is_ipoib_group(mgid)) {
    const Gid own = with_pkey(mgid, current_->pkey);
    const Pkey carried{static_cast<std::uint16_t>(mgid.bytes[4] << 8 | mgid.bytes[5])};
    if (carried.value != 0 && mgid != own && mgid != broadcast_of(default_partition)) {
      lines_.refuse(fmt::format("the IP group {} carries the pkey {} and not {}, so opensm leaves it out",
                                mgid.text(), carried.text(), current_->pkey.as_full_member().text()),
                    "Write 0 there, and opensm fills in the partition's.");
    }
    if (flags.mtu_code != head_.flags.mtu_code || flags.rate_code != head_.flags.rate_code) {
      lines_.refuse(fmt::format("the IP group {} has mtu={} and rate={}, but its definition has mtu={} and "
                                "rate={}, so opensm leaves it out",
                                mgid.text(), flags.mtu_code, flags.rate_code, head_.flags.mtu_code,
                                head_.flags.rate_code),
                    "Set an IP group's MTU and rate before the colon, for the whole partition.");
    }
    mgid = own;
  }
  // opensm looks for the MGID as it is written, and only then puts each scope into it.
  if (groups_.contains(mgid)) return create_group(mgid, flags);
  const unsigned scopes = flags.scopes != 0 ? flags.scopes : 1U << link_local_scope;
  for (unsigned scope = 0; scope < 16; ++scope) {
    mgid.bytes[1] = static_cast<std::uint8_t>((mgid.bytes[1] & 0xf0U) | scope);
    if ((scopes >> scope & 1U) != 0) create_group(mgid, flags);
  }
}

void PlanBuilder::create_group(const Gid& mgid, const GroupFlags& flags) {
  const bool reserved_flags = (mgid.bytes[1] & 0xe0) != 0 && !is_ipoib_group(mgid);
  const bool of_the_sa =
      mgid.bytes[2] == 0xa0 && mgid.bytes[3] == 0x1b && (mgid.bytes[1] & 0xf) == link_local_scope;
  if (reserved_flags || of_the_sa) {
    lines_.refuse(fmt::format("the MGID {} is reserved, so opensm leaves it out", mgid.text()),
                  "Start it with ff12, and not with ff12:a01b.");
  }
  const PlannedGroup group{mgid,
                           mgid == broadcast_of(current_->pkey),
                           flags.mtu_code,
                           flags.rate_code,
                           flags.service_level,
                           flags.qkey,
                           lines_.number()};
  const auto [known, is_new] = groups_.try_emplace(mgid, group);
  if (is_new) {
    if (groups_.size() > most_planned_groups) {
      lines_.refuse(fmt::format("there are more than {} groups", most_planned_groups),
                    "A subnet has no more multicast LIDs than that.");
    }
    return current_->groups.push_back(group);
  }
  const auto settings = [](const PlannedGroup& one) {
    return std::tuple(one.mtu_code, one.rate_code, one.service_level);
  };
  // To repeat a bare `ipoib` asks for nothing new.
  if (settings(group) != settings(known->second) && settings(group) != settings({})) {
    lines_.warn(
        fmt::format("line {} has made the group {} already, so its MTU, rate and SL stay as set there",
                    known->second.line, mgid.text()),
        "Set a group's MTU, rate and SL where it is first defined.");
  }
}

PartitionPlan PlanBuilder::finish() && {
  plan_.warnings = lines_.take_warnings();
  return std::move(plan_);
}

}  // namespace cm
