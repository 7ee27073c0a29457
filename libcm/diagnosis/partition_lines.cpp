#include "diagnosis/partition_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/conf_lines.hpp"
#include "core/mtu.hpp"

namespace cm {
namespace {

constexpr std::uint32_t usual_ipoib_qkey = 0x0b1b;
constexpr char then_reload[] = "then reload opensm (SIGHUP)";

std::string cite_lines(const std::vector<std::string>& lines) {
  return lines.size() == 1 ? fmt::format("`{}`", lines.front())
                           : fmt::format("the {} lines of the evidence", lines.size());
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= 64 &&
         std::all_of(name.begin(), name.end(), [](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '.';
         });
}

std::optional<PlannedGroup> broadcast_found_in(const PartitionCensus& census, Pkey partition) {
  const auto asked = census.groups.find(partition.partition());
  if (asked == census.groups.end()) return std::nullopt;
  for (const GroupRecord& group : asked->second.groups) {
    if (group.mgid != broadcast_mgid(partition) || !is_rdma_mtu(group.mtu)) continue;
    return PlannedGroup{group.mgid,
                        true,
                        static_cast<std::uint8_t>(mtu_code(group.mtu)),
                        static_cast<std::uint8_t>(rate_code(group.rate_gbps.value_or(10))),
                        static_cast<std::uint8_t>(group.service_level & 0xf),
                        group.qkey};
  }
  return std::nullopt;
}

}  // namespace

Finding advised(Finding finding, const PartitionAdvice& advice) {
  finding.fix = advice.fix;
  for (std::size_t index = 0; index < advice.lines.size(); ++index) {
    finding.evidence.push_back(
        {index == 0 ? "line" : fmt::format("line_{}", index + 1), advice.lines[index]});
  }
  return finding;
}

Finding advised_against(const PartitionPlan& plan, Finding finding, PartitionAdvice advice) {
  advice.fix = fmt::format("Have opensm load {}, or make this change alone. {}", plan.path, advice.fix);
  return advised(std::move(finding), advice);
}

std::string partition_title(Pkey partition, const PlannedPartition* planned) {
  const bool named = planned != nullptr && !planned->name.empty();
  return fmt::format("partition {}{}", partition.as_full_member().text(),
                     named ? " (" + planned->name + ")" : "");
}

std::string guid_text(std::uint64_t guid) {
  return fmt::format("{:#018x}", guid);
}

PartitionAdvisor::PartitionAdvisor(Pkey partition, const PartitionCensus& census, const PartitionPlan* plan)
    : partition_{partition.partition()},
      census_(census),
      planned_(plan != nullptr ? plan->find(partition) : nullptr),
      found_broadcast_(broadcast_found_in(census, partition)) {}

PartitionAdvice PartitionAdvisor::set_membership(std::span<const std::uint64_t> guids,
                                                 PartitionMembership membership) const {
  if (membership == PartitionMembership::Absent) return remove(guids);
  std::vector<std::string> lines = definitions(members_of(guids, membership), !found_broadcast_);
  return {fmt::format("Add {} at the end of opensm's partitions.conf, {}.", cite_lines(lines), then_reload),
          std::move(lines)};
}

PartitionAdvice PartitionAdvisor::remove(std::span<const std::uint64_t> guids) const {
  // opensm puts every port in the default partition.
  if (partition_ == default_partition) return set_membership(guids, PartitionMembership::Limited);
  std::vector<std::string> lines = definitions(members_without(guids), true);
  const char* caution = planned_ != nullptr
                            ? "Keep any `mgid=` lines."
                            : "Keep any ports that were not listed here, if they belong in it.";
  if (lines.empty()) {
    return {fmt::format("Delete the definitions of {} from opensm's partitions.conf, {}.{}{}",
                        partition_.text(), then_reload, planned_ != nullptr ? "" : " ",
                        planned_ != nullptr ? "" : caution)};
  }
  return {fmt::format("Replace the definitions of {} in opensm's partitions.conf with {}, {}. {}",
                      partition_.text(), cite_lines(lines), then_reload, caution),
          std::move(lines)};
}

PartitionAdvice PartitionAdvisor::close_leak(std::span<const std::uint64_t> guids) const {
  std::vector<std::uint64_t> limited(guids.begin(), guids.end());
  std::string caution =
      "Limited members cannot talk to each other, so each tenant needs a partition of its own.";
  for (const CensusPort& port : census_.ports) {
    if (partition_ != default_partition || !port.is_manager || std::erase(limited, port.guid) == 0) continue;
    caution += fmt::format(
        " {} runs the subnet manager, which all must reach, so it stays a full member: move "
        "the manager to a host or switch of no tenant.",
        port.name);
  }
  std::vector<Member> members = members_of(limited, PartitionMembership::Limited);
  if (partition_ == default_partition) members.push_back({"SELF", PartitionMembership::Full});
  std::vector<std::string> lines = definitions(members, false);
  return {fmt::format("Add {} at the end of opensm's partitions.conf, {}. {}", cite_lines(lines), then_reload,
                      caution),
          std::move(lines)};
}

PartitionAdvice PartitionAdvisor::set_groups(std::span<const PlannedGroup* const> groups) const {
  std::vector<std::string> lines;
  bool needs_qos = false;
  for (const PlannedGroup* group : groups) {
    if (group->broadcast) {
      needs_qos = group->service_level != 0;
      lines.push_back(head(group, group->service_level) + " : ;");
      continue;
    }
    // An IP group must have the MTU and rate of its definition. opensm sets the scope in the MGID itself.
    lines.push_back(fmt::format("{}, mtu={}, rate={} : mgid={}, sl={}, scope={}, Q_Key={:#x};",
                                head(nullptr, 0), group->mtu_code, group->rate_code, group->mgid.text(),
                                group->service_level, group->mgid.bytes[1] & 0xf, group->qkey));
  }
  return {
      fmt::format("Add {} at the top of opensm's partitions.conf. A reload changes no group that exists, so "
                  "restart opensm{}.",
                  cite_lines(lines), needs_qos ? ", with QoS on (-Q): without it, opensm ignores sl=" : ""),
      std::move(lines)};
}

std::vector<PartitionAdvisor::Member> PartitionAdvisor::members_of(std::span<const std::uint64_t> guids,
                                                                   PartitionMembership membership) const {
  std::set<std::uint64_t> first_slots;
  for (const CensusPort& port : census_.ports) {
    if (wants_first_slot(port)) first_slots.insert(port.guid);
  }
  std::vector<Member> members;
  for (const std::uint64_t guid : std::set(guids.begin(), guids.end())) {
    members.push_back({guid_text(guid), membership, first_slots.contains(guid)});
  }
  return members;
}

std::vector<PartitionAdvisor::Member> PartitionAdvisor::members_without(
    std::span<const std::uint64_t> guids) const {
  std::vector<Member> members;
  std::set<std::uint64_t> settled(guids.begin(), guids.end());
  bool manager_is_listed = false;
  const auto keep = [&](std::string port, PartitionMembership membership, bool first_slot) {
    if (membership != PartitionMembership::Absent)
      members.push_back({std::move(port), membership, first_slot});
  };
  for (const CensusPort& port : census_.ports) {
    manager_is_listed |= port.is_manager;
    if (!settled.insert(port.guid).second) continue;
    keep(guid_text(port.guid),
         planned_ != nullptr ? planned_->rule_for(port.guid, port.is_manager).membership
                             : membership_in(port.pkeys, partition_),
         wants_first_slot(port));
  }
  if (planned_ == nullptr) return members;
  const auto keep_rule = [&](std::string port, const MemberRule& rule) {
    keep(std::move(port), rule.membership, rule.first_slot_order == rule.order);
  };
  keep_rule("ALL_SWITCHES", planned_->switches);
  keep_rule("ALL_ROUTERS", planned_->routers);
  if (!manager_is_listed) keep_rule("SELF", planned_->manager);
  for (const auto& [guid, rule] : planned_->ports) {
    if (!settled.contains(guid)) keep_rule(guid_text(guid), planned_->rule_for(guid, false));
  }
  return members;
}

bool PartitionAdvisor::wants_first_slot(const CensusPort& port) const {
  if (planned_ != nullptr) {
    const MemberRule& rule = planned_->rule_for(port.guid, port.is_manager);
    return rule.order != 0 && rule.first_slot_order == rule.order;
  }
  return partition_ != default_partition && !port.pkeys.empty() &&
         port.pkeys.front().partition() == partition_.partition();
}

std::string PartitionAdvisor::head(const PlannedGroup* broadcast, std::uint8_t service_level) const {
  // opensm merges definitions by their pkey, so any name will do.
  const std::string name = planned_ != nullptr && is_plain_name(planned_->name) ? planned_->name
                           : partition_ == default_partition                    ? "Default"
                                                             : fmt::format("P{:04x}", partition_.value);
  std::string text = fmt::format("{}={}", name, partition_.text());
  if (broadcast != nullptr) {
    text += fmt::format(", ipoib, mtu={}, rate={}", broadcast->mtu_code, broadcast->rate_code);
    if (broadcast->qkey != 0 && broadcast->qkey != usual_ipoib_qkey)
      text += fmt::format(", Q_Key={:#x}", broadcast->qkey);
  }
  return service_level != 0 ? fmt::format("{}, sl={}", text, service_level) : text;
}

std::vector<std::string> PartitionAdvisor::definitions(std::span<const Member> members,
                                                       bool with_broadcast) const {
  const PlannedGroup* broadcast = planned_ != nullptr ? planned_->broadcast_group()
                                  : found_broadcast_  ? &*found_broadcast_
                                                      : nullptr;
  const std::uint8_t service_level = planned_ != nullptr    ? planned_->service_level
                                     : broadcast != nullptr ? broadcast->service_level
                                                            : 0;
  const std::string start = head(with_broadcast ? broadcast : nullptr, service_level);
  std::vector<std::string> lines;
  for (const bool first_slot : {false, true}) {
    bool line_is_open = false;
    for (const Member& member : members) {
      if (member.first_slot != first_slot) continue;
      const std::string entry = fmt::format(" {}={};", member.port, name_of(member.membership));
      if (line_is_open && lines.back().size() + entry.size() <= longest_conf_line) {
        lines.back().back() = ',';
      } else {
        lines.push_back(start + (first_slot ? ", indx0 :" : " :"));
      }
      lines.back() += entry;
      line_is_open = true;
    }
  }
  return lines;
}

}  // namespace cm
