#include "run/doctor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include "core/exhaustion.hpp"
#include "diagnosis/host_faults.hpp"
#include "diagnosis/host_subject.hpp"
#include "inspect/link_counters.hpp"
#include "run/manager.hpp"
#include "run/subnet.hpp"

namespace cm {
namespace {

// What the subnet manager knows replaces the symptom that raised the doubt.
void settle_doubt(const SubnetDoubt& doubt, HostCheck& check) {
  Findings answers =
      explain_refusal({.device = doubt.device, .port = doubt.port, .pkey = doubt.pkey, .peer = doubt.peer});
  if (first_error(answers) != nullptr) {
    std::erase_if(check.findings, [&](const Finding& finding) {
      const auto* netdev = evidence_of<std::string>(finding, "netdev");
      return finding.cause == cause::peer_unreachable ||
             (finding.cause == cause::port_down && netdev != nullptr && *netdev == doubt.dead_netdev);
    });
  }
  for (Finding& answer : answers) {
    const bool was_asked = answer.cause != cause::subnet_query_failed;
    if (was_asked && !doubt.dead_netdev.empty()) {
      answer.message += fmt::format(" So {} has no carrier.", doubt.dead_netdev);
      answer.evidence.push_back({"netdev", doubt.dead_netdev});
    }
    if (doubt.severity == Severity::Warning) answer.severity = Severity::Warning;
    check.report(HostItem::Partition,
                 was_asked ? "a fault in the subnet, for " + doubt.pkey.text()
                           : "the subnet manager could not be asked",
                 std::move(answer));
  }
}

// Ports stay active when their manager stops. False if one's has.
bool check_managers(const HostQuestion& question, const Subject& subject, HostCheck& check) {
  if (check.status(HostItem::PortState) == ItemStatus::NotChecked) return true;
  bool all_answer = true;
  for (const Port* port : subject.ports) {
    std::optional<Finding> gone = find_manager_gone(*port);
    if (!gone) continue;
    // Plain verbs go on working.
    if (!question.needs_cm) gone->severity = Severity::Warning;
    check.report(HostItem::PortState, port->name() + " ACTIVE, but its subnet manager is gone", *gone);
    all_answer = false;
  }
  // It comes before all that follows from it.
  if (!all_answer && question.needs_cm)
    std::ranges::stable_partition(
        check.findings, [](const Finding& found) { return found.cause == cause::no_subnet_manager; });
  return all_answer;
}

void check_history(const HostEvidence& evidence, const Subject& subject, HostCheck& check) {
  const auto judge = [&](HostItem item, const std::string& link, std::uint64_t times_down) {
    // The steady clock counts from the start of the kernel.
    if (std::optional<Finding> finding = flapping(link, times_down, Clock::now().time_since_epoch()))
      check.report(item, link + " has been flapping", std::move(*finding));
  };
  std::set<std::string> netdevs;
  if (subject.local != nullptr)
    std::ranges::copy(evidence.netdevs_under(subject.local->netdev), std::inserter(netdevs, netdevs.end()));
  for (const Port* port : subject.ports) {
    if (port->transport != Transport::InfiniBand) {
      std::ranges::copy(evidence.netdevs_of(*port), std::inserter(netdevs, netdevs.end()));
      continue;
    }
    for (const LinkCounter& counter : read_link_counters(*port)) {
      if (counter.name == "link_downed") judge(HostItem::PortState, port->name(), counter.value);
    }
  }
  for (const Netdev& netdev : evidence.netdevs) {
    // IPoIB loses its carrier with the subnet manager too.
    if (netdevs.contains(netdev.name) && netdev.lower.empty() && !netdev.ipoib_gid)
      judge(HostItem::Netdev, netdev.name, (std::max(netdev.carrier_changes, 1U) - 1) / 2);
  }
}

// For a user who may not make the kernel ask again, and a peer that sends no ICMP errors.
void ask_about_old_neighbour(HostEvidence& evidence, const Subject& subject) {
  std::optional<Neighbour>& neighbour = evidence.neighbour;
  const Netdev* netdev = subject.local != nullptr ? evidence.find_netdev(subject.local->netdev) : nullptr;
  if (!neighbour || !neighbour->is_unconfirmed || !neighbour->gid || netdev == nullptr ||
      !netdev->ipoib_pkey || subject.ports.size() != 1 || find_manager_gone(*subject.ports.front()))
    return;
  neighbour->answered = !manager_denies_path(*subject.ports.front(), *netdev->ipoib_pkey, *neighbour->gid);
}

}  // namespace

HostCheck examine_host(const HostQuestion& question, const HostEvidence* known) {
  HostCheck check;
  try {
    require_spare_descriptors();
    HostEvidence evidence = known != nullptr ? *known : gather_host(question);
    gather_path(evidence, question, chosen_source(question, evidence));
    const Subject subject = subject_of(question, evidence);
    ask_about_old_neighbour(evidence, subject);
    check = diagnose_host(question, evidence);
    if (!check_managers(question, subject, check)) return check;
    if (question.reads_history && first_error(check.findings) == nullptr)
      check_history(evidence, subject, check);
  } catch (const Failure& failure) {
    check.findings.push_back(failure.finding());
  }
  for (const SubnetDoubt& doubt : check.doubts) settle_doubt(doubt, check);
  return check;
}

std::optional<LimitedMember> find_limited_membership(const Address& own) {
  try {
    const HostQuestion question{.source = own};
    return diagnose_host(question, gather_host(question)).limited;
  } catch (const Failure&) {
    return std::nullopt;
  }
}

}  // namespace cm
