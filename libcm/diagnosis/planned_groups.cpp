#include "diagnosis/planned_groups.hpp"

#include <fmt/format.h>

#include "core/mtu.hpp"
#include "core/text.hpp"

namespace cm {
namespace {

struct GroupSetting {
  const char* cause;
  const char* wording;  ///< With {} for the value.
  const char* fact;
  double (*planned)(const PlannedGroup&);
  double (*found)(const GroupRecord&);
};

constexpr GroupSetting group_settings[] = {
    {cause::group_mtu, "an MTU of {:g} bytes", "mtu",
     [](const PlannedGroup& group) -> double { return mtu_bytes(group.mtu_code); },
     [](const GroupRecord& group) -> double { return group.mtu; }},
    {cause::group_rate, "a rate of {:g} Gb/s", "rate_gbps",
     [](const PlannedGroup& group) { return rate_of_code(group.rate_code).value_or(0); },
     [](const GroupRecord& group) { return group.rate_gbps.value_or(0); }},
    {cause::group_sl, "SL {:g}", "sl",
     [](const PlannedGroup& group) -> double { return group.service_level; },
     [](const GroupRecord& group) -> double { return group.service_level; }},
};

// Groups that are wrong in the same way, in the plan's order.
struct WrongGroups {
  std::vector<std::string> mgids;
  std::vector<const PlannedGroup*>
      planned;  ///< What to define anew. Groups made by hosts follow the broadcast.

  void add(const Gid& mgid, const PlannedGroup& model) {
    mgids.push_back(mgid.text());
    if (planned.empty() || planned.back() != &model) planned.push_back(&model);
  }
  std::string subject() const {
    if (!planned.front()->broadcast || mgids.front() != planned.front()->mgid.text()) {
      return fmt::format("The group{} {}", mgids.size() == 1 ? "" : "s", list_of(mgids));
    }
    return fmt::format("The IPoIB broadcast group {}{}", mgids.front(),
                       mgids.size() == 1 ? "" : " and " + count_of(mgids.size() - 1, "more group"));
  }
};

class GroupComparison {
 public:
  GroupComparison(const PartitionPlan& plan, const PlannedPartition& planned, const PartitionGroups& found,
                  const PartitionCensus& census)
      : plan_(plan), planned_(planned), advisor_(planned.pkey, census, &plan) {
    std::map<Gid, const GroupRecord*> unmatched;
    for (const GroupRecord& group : found.groups) unmatched.emplace(group.mgid, &group);
    std::vector<const GroupRecord*> matches;
    for (const PlannedGroup& group : planned.groups) {
      const auto match = unmatched.extract(group.mgid);
      matches.push_back(match ? match.mapped() : nullptr);
    }
    for (std::size_t index = 0; index < matches.size(); ++index) {
      const PlannedGroup& group = planned.groups[index];
      if (matches[index] != nullptr) {
        pairs_.emplace_back(&group, matches[index]);
      } else if (found.problem.empty()) {
        missing_.add(group.mgid, group);
      }
      if (!group.broadcast) continue;
      for (const auto& [mgid, record] : unmatched) {
        if (is_ipoib_group(mgid)) pairs_.emplace_back(&group, record);
      }
    }
  }

  Findings run() const {
    Findings findings;
    if (!missing_.mgids.empty()) {
      findings.push_back(report(cause::group_missing, missing_,
                                missing_.mgids.size() == 1 ? "does not exist" : "do not exist", "has it",
                                {}));
    }
    for (const GroupSetting& setting : group_settings) compare(setting, findings);
    return findings;
  }

 private:
  void compare(const GroupSetting& setting, Findings& findings) const {
    std::map<std::pair<double, double>, WrongGroups> by_values;
    for (const auto& [planned, found] : pairs_) {
      const std::pair values(setting.found(*found), setting.planned(*planned));
      if (values.first != values.second) by_values[values].add(found->mgid, *planned);
    }
    for (const auto& [values, wrong] : by_values) {
      const auto words = [&](double value) { return fmt::format(fmt::runtime(setting.wording), value); };
      const auto fact = [&](const char* whose, double value) -> Evidence {
        const std::string name = fmt::format("{}_{}", whose, setting.fact);
        if (setting.cause == std::string_view(cause::group_rate)) return {name, value};
        return {name, static_cast<std::int64_t>(value)};
      };
      findings.push_back(report(
          setting.cause, wrong, (wrong.mgids.size() == 1 ? "has " : "have ") + words(values.first),
          "asks for " + words(values.second), {fact("group", values.first), fact("planned", values.second)}));
    }
  }

  Finding report(const char* cause, const WrongGroups& wrong, const std::string& found,
                 const std::string& planned, const std::vector<Evidence>& facts) const {
    Finding finding = error(cause,
                            fmt::format("{} of {} {}, but line {} of {} {}.", wrong.subject(),
                                        partition_title(planned_.pkey, &planned_), found,
                                        wrong.planned.front()->line, plan_.path, planned),
                            "")
                          .with("partition", planned_.pkey.as_full_member().text())
                          .with("mgid", wrong.mgids.front())
                          .with("groups", wrong.mgids.size());
    finding.evidence.insert(finding.evidence.end(), facts.begin(), facts.end());
    return advised_against(plan_, std::move(finding), advisor_.set_groups(wrong.planned));
  }

  const PartitionPlan& plan_;
  const PlannedPartition& planned_;
  PartitionAdvisor advisor_;
  std::vector<std::pair<const PlannedGroup*, const GroupRecord*>> pairs_;
  WrongGroups missing_;
};

}  // namespace

Findings compare_groups(const PartitionPlan& plan, const PlannedPartition& planned,
                        const PartitionGroups& found, const PartitionCensus& census) {
  return GroupComparison(plan, planned, found, census).run();
}

}  // namespace cm
