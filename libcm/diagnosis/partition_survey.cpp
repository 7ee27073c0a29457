// What a check of partitions proved, and what it left open.
#include "diagnosis/partition_survey.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "diagnosis/partition_plan.hpp"
#include "diagnosis/rails.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

PartitionCensus census_of(const PartitionSurvey& survey) {
  PartitionCensus census{.groups = survey.groups};
  for (std::size_t index = 0; index < survey.ports.size(); ++index) {
    const PartitionPort& port = survey.ports[index];
    const Endpoint& endpoint = survey.fabric.endpoints[index].endpoint;
    if (port.is_active)
      census.ports.push_back({endpoint.name, endpoint.host, port.guid, port.is_manager, endpoint.pkeys});
  }
  return census;
}

// The pairs of some partitions that a run has no answer for.
struct OpenPairs {
  std::uint64_t count = 0;
  IndexSet ends;
  std::vector<std::string> partitions;

  void add(std::uint16_t partition, std::uint32_t end) {
    if (partitions.empty() || partitions.back() != partition_name(partition))
      partitions.push_back(partition_name(partition));
    ends.add(end);
  }
};

// Pairs that were never probed, and silence that proves nothing. `has_error` may account for either.
Findings unproven_pairs(const PartitionSurvey& survey, bool has_error) {
  const PositiveControls controls(survey);
  OpenPairs unprobed;
  OpenPairs uncontrolled;
  bool between_tenants = false;
  bool proved_some = false;
  for (const auto& [number, partition] : survey.partitions) {
    proved_some = proved_some || !controls.proven_apart(partition).empty();
    for (const ProbedPair& pair : partition.pairs) {
      proved_some = proved_some || pair.received > 0;
      const bool is_open = pair.sent == 0 || (is_barred(pair.expectation) && pair.received == 0 &&
                                              !(controls.cover(pair.from) && controls.cover(pair.to)));
      if (!is_open) continue;
      OpenPairs& open = pair.sent == 0 ? unprobed : uncontrolled;
      ++open.count;
      between_tenants = between_tenants || (pair.sent > 0 && survey.crosses_tenants(pair));
      for (const std::uint32_t end : {pair.from, pair.to}) {
        if (pair.sent == 0 || !controls.cover(end)) open.add(number, end);
      }
    }
  }
  Findings findings;
  if (unprobed.count > 0 && !has_error) {
    findings.push_back(error(
        cause::untested,
        fmt::format("{} among {} could not be probed in partition {}: the probes were not sent, or met "
                    "full receive queues.",
                    count_of(unprobed.count, "pair"), list_of(names_of(survey.fabric, unprobed.ends.list())),
                    list_of(unprobed.partitions)),
        "Run it again. If the gap stays, check those hosts' load, and their limit on locked memory."));
  }
  if (uncontrolled.count > 0) {
    const bool fails = !has_error && (between_tenants || !proved_some);
    findings.push_back(
        (fails ? error : warning)(
            cause::untested,
            fmt::format("Not proven apart: {} in partition {}. Nothing arrived, but no other traffic shows "
                        "that {} can send and receive at all.",
                        count_of(uncontrolled.count, "pair"), list_of(uncontrolled.partitions),
                        list_of(names_of(survey.fabric, uncontrolled.ends.list()))),
            "Mend any other fault first. Then list a host that they may talk to, such as the subnet "
            "manager's, "
            "or run with access to /dev/infiniband/umad*, so that the manager's answer can serve.")
            .with("pairs_unproven", uncontrolled.count));
  } else if (!proved_some && !has_error && unprobed.count == 0) {
    findings.push_back(error(cause::untested, "No two of the listed ports share a partition in one subnet.",
                             "List hosts of one subnet, and give them the same rails."));
  }
  return findings;
}

// Ports of one rail are meant to be cabled together, so two subnets there may be one that has come apart.
Findings divided_rails(const PartitionSurvey& survey) {
  std::map<std::uint32_t, std::map<std::uint32_t, std::vector<std::uint32_t>>> by_rail;
  for (std::uint32_t index = 0; index < survey.ports.size(); ++index) {
    if (survey.ports[index].is_active)
      by_rail[survey.fabric.endpoints[index].rail][survey.ports[index].subnet].push_back(index);
  }
  Findings findings;
  for (const auto& [rail, subnets] : by_rail) {
    if (subnets.size() < 2) continue;
    std::vector<std::string> parts;
    for (const auto& [subnet, ports] : subnets)
      parts.push_back('(' + list_of(names_of(survey.fabric, ports), 2) + ')');
    findings.push_back(warning(
        cause::untested,
        fmt::format("The ports of rail {} have {} different subnet prefixes or managers, so nothing was sent "
                    "between these groups: {}.",
                    rail + 1, subnets.size(), list_of(parts)),
        "If they should be one subnet, compare `ibstat` and `sminfo` on them, and look for a link that is "
        "down with `iblinkinfo`."));
  }
  return findings;
}

Findings unlabelled_hosts(const PartitionSurvey& survey) {
  std::vector<std::uint32_t> ports;
  for (std::uint32_t index = 0; index < survey.ports.size(); ++index) {
    if (!survey.isolated_label.empty() && !survey.ports[index].tenant) ports.push_back(index);
  }
  if (ports.empty()) return {};
  const std::vector<std::string> hosts = hosts_of(survey.fabric, ports);
  return {warning(cause::untested,
                  fmt::format("With no {}= label, {} may talk to every host: that was not counted as a leak.",
                              survey.isolated_label, list_of(hosts)),
                  "That suits storage and the subnet manager's host. Give any other host its label.")
              .on(hosts)};
}

}  // namespace

PositiveControls::PositiveControls(const PartitionSurvey& survey) {
  for (std::uint32_t index = 0; index < survey.ports.size(); ++index) {
    if (survey.ports[index].reached_manager) sends_.add(index);
  }
  receives_ = sends_;
  for (const auto& [number, partition] : survey.partitions) {
    for (const ProbedPair& pair : partition.pairs) {
      if (pair.received == 0) continue;
      sends_.add(pair.from);
      receives_.add(pair.to);
    }
  }
}

std::vector<ProbedPair> PositiveControls::proven_apart(const SurveyedPartition& partition) const {
  // An end that fails with the peers that it should reach here would be silent for that reason alone.
  IndexSet failing_senders;
  IndexSet failing_receivers;
  for (const ProbedPair& pair : partition.pairs) {
    if (pair.expectation != Expectation::Talks || pair.received > 0) continue;
    failing_senders.add(pair.from);
    failing_receivers.add(pair.to);
  }
  std::vector<ProbedPair> apart;
  std::ranges::copy_if(partition.pairs, std::back_inserter(apart), [&](const ProbedPair& pair) {
    return is_barred(pair.expectation) && pair.sent > 0 && pair.received == 0 && cover(pair.from) &&
           cover(pair.to) && !failing_senders.has(pair.from) && !failing_receivers.has(pair.to);
  });
  return apart;
}

Findings diagnose_partitions(const PartitionSurvey& survey, bool is_whole) {
  Findings findings = merge_host_findings(survey.fabric);
  const auto add = [&](const Findings& more) { findings.insert(findings.end(), more.begin(), more.end()); };
  const PartitionCensus census = census_of(survey);
  if (!census.ports.empty()) {
    add(find_dropped_traffic(survey));
    const bool has_broken_ports = first_error(findings) != nullptr;
    add(find_leaks(survey, census));
    if (survey.plan != nullptr) add(compare_with_plan(*survey.plan, census));
    if (is_whole) add(unproven_pairs(survey, has_broken_ports));
    add(compare_rails(survey.fabric));
    add(divided_rails(survey));
    add(unlabelled_hosts(survey));
  } else if (is_whole && first_error(findings) == nullptr) {
    add({error(cause::untested, "No host has an active InfiniBand port.", "Run `fabcheck doctor` on one.")});
  }
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& finding) { return finding.severity == Severity::Error; });
  return findings;
}

}  // namespace cm
