#include "run/subnet.hpp"

#include <fmt/format.h>

#include "diagnosis/node_faults.hpp"

namespace cm {
namespace {

Finding could_not_ask(const std::string& topic, const std::string& reason, const std::string& fix) {
  return warning(cause::subnet_query_failed,
                 fmt::format("Could not ask the subnet manager {}. {}", topic, reason), fix);
}

// A zero MGID asks the administrator to choose one, so there is none to look up.
bool names_group(const SubnetTarget& target) {
  return target.group && !target.group->is_any();
}

Duration timeout_of(const SubnetTarget& target) {
  return target.timeout > Duration::zero() ? target.timeout : SubnetTarget{}.timeout;
}

// A join creates its group, so that the group is missing does not say why one was refused.
void explain_join(const SubnetTarget& target, const std::optional<SubnetEvidence>& evidence,
                  Findings& findings) {
  RefusedJoin join{*target.group, target.pkey, target.ipoib_port_space, target.groups_joined};
  if (evidence && evidence->group && evidence->group->answer.state == AnswerState::Complete) {
    join.was_asked = true;
    if (const GroupRecord* group = evidence->group->answer.first()) join.existing = *group;
    std::erase_if(findings, [&](const Finding& finding) {
      const auto* mgid = evidence_of<std::string>(finding, "mgid");
      return finding.cause == cause::group_missing && mgid != nullptr &&
             *mgid == evidence->group->mgid.text();
    });
  }
  if (evidence && evidence->broadcast && evidence->broadcast->answer.first() != nullptr)
    join.broadcast = *evidence->broadcast->answer.first();
  if (first_error(findings) != nullptr) return;
  if (std::optional<Finding> reason = diagnose_join(join))
    findings.insert(findings.begin(), std::move(*reason));
}

}  // namespace

SubnetCheck examine_subnet(const SubnetQuestion& question) {
  try {
    SubnetEvidence evidence = gather_subnet(question);
    Findings findings = diagnose_subnet(question, evidence);
    return {std::move(evidence), std::move(findings)};
  } catch (const Failure& failure) {
    return {std::nullopt, {failure.finding()}};
  }
}

Findings explain_refusal(const SubnetTarget& target) {
  SubnetQuestion question{.device = target.device,
                          .port = target.port,
                          .partition = target.pkey,
                          .ipoib_port_space = target.ipoib_port_space,
                          .message_size = target.message_size,
                          .explains_join = target.group.has_value(),
                          .timeout = timeout_of(target)};
  if (names_group(target)) question.group = target.group;
  if (target.peer) question.peer = SubnetPeer{.gid = *target.peer};
  SubnetCheck check = examine_subnet(question);
  if (!check.evidence) {
    const Finding& reason = check.findings.front();
    return {could_not_ask(target.peer ? "about the path" : "about the group", reason.message, reason.fix)};
  }
  Findings findings;
  std::optional<Finding> unasked;
  for (Finding& finding : check.findings) {
    if (finding.cause != cause::subnet_query_failed) {
      findings.push_back(std::move(finding));
    } else if (!unasked) {
      unasked = std::move(finding);
      unasked->severity = Severity::Warning;
    }
  }
  if (target.group) explain_join(target, check.evidence, findings);
  if (unasked) findings.push_back(std::move(*unasked));
  return findings;
}

std::optional<std::uint32_t> query_group_mtu(const SubnetTarget& target, Findings& warnings) {
  if (!names_group(target)) return std::nullopt;
  const std::string topic = "for the MTU of group " + target.group->text();
  try {
    Management management(find_subnet_port(target.device, target.port), timeout_of(target));
    const Answer<GroupRecord> answer =
        management.group(mgid_of(*target.group, target.pkey, target.ipoib_port_space));
    if (const GroupRecord* group = answer.first()) return group->mtu;
    if (!answer.is_none()) {
      add_once(warnings, could_not_ask(topic, fmt::format("The query failed: {}.", answer.problem),
                                       "Run `fabcheck subnet` to see whether it answers."));
    }
  } catch (const Failure& failure) {
    add_once(warnings, could_not_ask(topic, failure.what(), failure.finding().fix));
  }
  return std::nullopt;
}

}  // namespace cm
