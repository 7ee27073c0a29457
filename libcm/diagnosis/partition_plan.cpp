#include "diagnosis/partition_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "diagnosis/partition_members.hpp"
#include "diagnosis/planned_groups.hpp"

namespace cm {
namespace {

// When the same ports differ in the same way in more partitions than this, one finding names them all.
constexpr std::size_t most_partitions_told_apart = 8;
constexpr std::size_t most_guids_named = 8;

struct MemberDifference {
  PartitionMembership planned;
  PartitionMembership found;
  std::vector<std::size_t> ports;  ///< Positions in the census.

  const char* cause() const { return found < planned ? cause::pkey_missing : cause::pkey_unexpected; }
  auto operator<=>(const MemberDifference&) const = default;
};

// To stand between "node1 is" and "partition 0x8001".
std::string_view standing_of(PartitionMembership membership, bool several) {
  constexpr std::string_view of_one[] = {"not in", "a limited member of", "a full member of",
                                         "a full and limited member of"};
  constexpr std::string_view of_several[] = {"not in", "limited members of", "full members of",
                                             "full and limited members of"};
  return (several ? of_several : of_one)[static_cast<std::size_t>(membership)];
}

std::vector<std::string> pkey_texts(std::span<const Pkey> partitions) {
  std::vector<std::string> texts;
  texts.reserve(partitions.size());
  for (const Pkey partition : partitions) texts.push_back(partition.as_full_member().text());
  return texts;
}

class PlanComparison {
 public:
  PlanComparison(const PartitionPlan& plan, const PartitionCensus& census)
      : census_(census),
        members_(census),
        plan_(members_.with_pkeys_as_found(plan)),
        findings_(plan.warnings) {}

  Findings run() && {
    compare_members();
    compare_first_slots();
    compare_all_groups();
    name_unlisted_ports();
    std::stable_partition(findings_.begin(), findings_.end(),
                          [](const Finding& finding) { return finding.severity == Severity::Error; });
    return std::move(findings_);
  }

 private:
  void compare_members() {
    std::set<std::uint16_t> partitions;
    for (const Pkey partition : members_.partitions()) partitions.insert(partition.value);
    for (const auto& [number, partition] : plan_.partitions) partitions.insert(number);

    std::map<MemberDifference, std::vector<Pkey>> differences;
    for (const std::uint16_t number : partitions) {
      const MemberColumn planned = members_.planned(plan_.find({number}));
      const MemberColumn found = members_.found({number});
      std::map<std::pair<PartitionMembership, PartitionMembership>, std::vector<std::size_t>> ports;
      for (std::size_t port = 0; port < found.size(); ++port) {
        if (planned[port] != found[port]) ports[{planned[port], found[port]}].push_back(port);
      }
      for (auto& [how, which] : ports)
        differences[{how.first, how.second, std::move(which)}].push_back({number});
    }

    std::multimap<std::uint16_t, Finding> by_partition;
    for (const auto& [difference, where] : differences) {
      if (where.size() > most_partitions_told_apart) {
        by_partition.emplace(where.front().value, in_many_partitions(difference, where));
        continue;
      }
      for (const Pkey partition : where) by_partition.emplace(partition.value, in_one(difference, partition));
    }
    if (!by_partition.empty() && looks_unconfigured()) {
      by_partition.begin()->second.message +=
          " Every listed port has only 0xffff, as when opensm finds no partitions.conf or rejects it: look "
          "for "
          "PARSE ERROR in its log.";
    }
    for (auto& [partition, finding] : by_partition) findings_.push_back(std::move(finding));
  }

  bool looks_unconfigured() const {
    return members_.partitions() == std::vector{default_partition} &&
           members_.found(default_partition) == MemberColumn(census_.ports.size(), PartitionMembership::Full);
  }

  Finding in_one(const MemberDifference& difference, Pkey partition) const {
    const PlannedPartition* planned = plan_.find(partition);
    const std::string but = planned == nullptr ? plan_.path + " has no such partition"
                                               : source_of(*planned, difference.ports) + wish_of(difference);
    Draft finding = describe(difference, partition_title(partition, planned), but)
                        .with("partition", partition.as_full_member().text());
    const PartitionAdvisor advisor(partition, census_, &plan_);
    return advised_against(plan_, std::move(finding),
                           advisor.set_membership(guids_of(difference.ports), difference.planned));
  }

  Finding in_many_partitions(const MemberDifference& difference, std::span<const Pkey> partitions) const {
    const std::vector<std::string> texts = pkey_texts(partitions);
    Finding finding = describe(difference, fmt::format("{} partitions ({})", texts.size(), list_of(texts)),
                               plan_.path + wish_of(difference))
                          .with("partitions", list_of(texts, texts.size()));
    finding.fix = fmt::format("Give opensm {} as its partitions.conf, then reload it (SIGHUP).", plan_.path);
    return finding;
  }

  Draft describe(const MemberDifference& difference, const std::string& where, const std::string& but) const {
    const bool several = difference.ports.size() > 1;
    return about(difference.ports, difference.cause(),
                 fmt::format("{} {} {}, but {}.", several ? "are" : "is",
                             standing_of(difference.found, several), where, but))
        .with("planned", std::string(name_of(difference.planned)))
        .with("found", std::string(name_of(difference.found)));
  }

  // As "line 3 of plan.conf", if one line decides for all of `ports`.
  std::string source_of(const PlannedPartition& planned, std::span<const std::size_t> ports) const {
    std::set<std::uint32_t> lines;
    for (const std::size_t index : ports) {
      lines.insert(planned.rule_for(census_.ports[index].guid, census_.ports[index].is_manager).line);
    }
    if (lines.size() > 1) return plan_.path;
    if (*lines.begin() != 0) return fmt::format("line {} of {}", *lines.begin(), plan_.path);
    return planned.pkey == default_partition ? plan_.path + ", by having no rule for that," : plan_.path;
  }

  static std::string wish_of(const MemberDifference& difference) {
    const char* them = difference.ports.size() > 1 ? "them" : "it";
    if (difference.planned == PartitionMembership::Absent) return fmt::format(" leaves {} out", them);
    return fmt::format(" has {} as {}", them, name_of(difference.planned));
  }

  void compare_first_slots() {
    std::map<std::pair<std::uint16_t, std::uint16_t>, std::vector<std::size_t>> ports;
    for (std::size_t index = 0; index < census_.ports.size(); ++index) {
      const CensusPort& port = census_.ports[index];
      const Pkey planned = plan_.first_slot_of(port.guid, port.is_manager);
      // A key that is missing altogether has been reported.
      if (!find_partition(port.pkeys, planned) || port.pkeys.front().partition() == planned.value) continue;
      ports[{planned.value, port.pkeys.front().partition()}].push_back(index);
    }
    for (const auto& [pkeys, which] : ports) {
      const Pkey planned{pkeys.first};
      const Pkey found{pkeys.second};
      Draft finding =
          about(which, cause::pkey_unexpected,
                fmt::format("{} {} in slot 0, which ib0 and most programs use, but {} puts {} there.",
                            which.size() > 1 ? "have" : "has", partition_title(found, plan_.find(found)),
                            plan_.path, partition_title(planned, plan_.find(planned))))
              .with("partition", found.as_full_member().text())
              .with("planned_in_slot_0", planned.as_full_member().text());
      finding.fix = fmt::format(
          "Have opensm load {}, or {} the definition of {} that names {}, then reload "
          "opensm (SIGHUP).",
          plan_.path, planned == default_partition ? "take `indx0` off" : "put `indx0` on",
          (planned == default_partition ? found : planned).text(),
          which.size() > 1 ? "these ports" : "this port");
      findings_.push_back(std::move(finding));
    }
  }

  void compare_all_groups() {
    std::map<std::string, std::vector<Pkey>> untested;  // By the reason.
    std::map<std::string, std::vector<Pkey>> unanswered;
    const std::vector<Pkey> held = members_.partitions();
    for (const auto& [number, partition] : plan_.partitions) {
      if (partition.groups.empty()) continue;
      const auto found = census_.groups.find(number);
      if (found == census_.groups.end()) {
        const bool has_member = std::find(held.begin(), held.end(), partition.pkey) != held.end();
        untested[has_member ? "no member asked the subnet manager for them"
                            : "the subnet manager shows them only to members, and no listed port is one"]
            .push_back(partition.pkey);
        continue;
      }
      if (!found->second.problem.empty()) unanswered[found->second.problem].push_back(partition.pkey);
      for (Finding& finding : compare_groups(plan_, partition, found->second, census_)) {
        findings_.push_back(std::move(finding));
      }
    }
    const auto groups_of = [](std::span<const Pkey> partitions) {
      return fmt::format("The groups of partition{} {}", partitions.size() > 1 ? "s" : "",
                         list_of(pkey_texts(partitions)));
    };
    for (const auto& [reason, partitions] : untested) {
      findings_.push_back(
          warning(cause::untested,
                  fmt::format("{} were not compared with the plan: {}.", groups_of(partitions), reason),
                  "Run it again with a member of each among the hosts."));
    }
    // The user asked for this comparison, so it may not pass unmade.
    for (const auto& [problem, partitions] : unanswered) {
      findings_.push_back(
          error(cause::subnet_query_failed,
                fmt::format("{} could not all be read from the subnet manager, to compare with the plan: {}.",
                            groups_of(partitions), problem),
                "Run `fabcheck subnet` on a member, to see why. It needs access to /dev/infiniband/umad*."));
    }
  }

  void name_unlisted_ports() {
    std::set<std::uint64_t> named;
    for (const auto& [number, partition] : plan_.partitions) {
      for (const auto& [guid, rule] : partition.ports) named.insert(guid);
    }
    for (const CensusPort& port : census_.ports) named.erase(port.guid);
    if (named.empty()) return;
    std::vector<std::string> guids;
    std::transform(named.begin(), named.end(), std::back_inserter(guids), guid_text);
    findings_.push_back(
        warning(
            cause::untested,
            fmt::format("{} names {} that no listed port has, so {} not tested: {}.", plan_.path,
                        count_of(guids.size(), "GUID"), guids.size() > 1 ? "they were" : "it was",
                        list_of(guids, most_guids_named)),
            "List those hosts too, or correct the GUIDs: opensm skips one that it does not find. It takes "
            "port GUIDs (ibstat -p), not node GUIDs.")
            .with("ports", guids.size()));
  }

  std::vector<std::uint64_t> guids_of(std::span<const std::size_t> ports) const {
    std::vector<std::uint64_t> guids;
    guids.reserve(ports.size());
    for (const std::size_t index : ports) guids.push_back(census_.ports[index].guid);
    return guids;
  }

  // An error whose message is the ports' names, then `predicate`.
  Draft about(std::span<const std::size_t> ports, const char* cause, const std::string& predicate) const {
    std::vector<std::string> names;
    std::vector<std::string> guids;
    std::vector<std::string> hosts;
    std::set<std::string_view> seen;
    for (const std::size_t index : ports) {
      const CensusPort& port = census_.ports[index];
      names.push_back(port.name);
      guids.push_back(guid_text(port.guid));
      if (seen.insert(port.host).second) hosts.push_back(port.host);
    }
    return error(cause, fmt::format("{} {}", list_of(names), predicate), "")
        .on(std::move(hosts))
        .with("ports", ports.size())
        .with("guids", list_of(guids, most_guids_named));
  }

  const PartitionCensus& census_;
  PartitionMembers members_;
  PartitionPlan plan_;
  Findings findings_;
};

}  // namespace

Findings compare_with_plan(const PartitionPlan& plan, const PartitionCensus& census) {
  return PlanComparison(plan, census).run();
}

}  // namespace cm
