// Probes that arrived, and should not have.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "diagnosis/partition_lines.hpp"
#include "diagnosis/partition_survey.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

// The pairs of one partition that the tables let pass between tenants.
class TenantLeak {
 public:
  TenantLeak(const PartitionSurvey& survey, std::uint16_t number, const SurveyedPartition& partition)
      : survey_(survey), number_(number), partition_(partition) {
    for (const ProbedPair& pair : partition.pairs) {
      if (pair.received == 0 || is_barred(pair.expectation) || !survey.crosses_tenants(pair)) continue;
      ++pairs_;
      ends_.add(pair.from);
      ends_.add(pair.to);
    }
  }

  bool exists() const { return pairs_ > 0; }

  Finding finding(const PartitionCensus& census) const {
    const PartitionAdvisor advisor(Pkey{number_}, census, survey_.plan);
    const std::vector<std::uint32_t> managers = tenants_managers();
    const std::vector<std::uint32_t> intruders = find_intruders();
    // A limited member is only reached by the leak.
    const std::vector<std::uint32_t> blamed = intruders.empty() ? full_ends() : intruders;
    std::string message =
        fmt::format("In {}partition {}, datagrams pass between {}.", is_default() ? "the default " : "",
                    partition_name(number_), list_of(sides()));
    PartitionAdvice advice;
    if (!intruders.empty()) {
      advice = advisor.remove(guids_of(intruders));
    } else if (managers.size() < full_ends().size()) {
      advice = advisor.close_leak(guids_of(blamed));
    }
    if (!managers.empty()) {
      message += fmt::format(" The subnet manager runs on {}, and its port is always a full member there.",
                             list_of(names_of(survey_.fabric, managers)));
      advice.fix += fmt::format(
          "{}No line can close the leak through the manager's own port: run the manager on a switch, or on a "
          "host that no tenant uses and that has no {}= label.",
          advice.fix.empty() ? "" : " ", survey_.isolated_label);
    }
    return advised(error(cause::partition_leak, message, "")
                       .with("pkey", partition_name(number_))
                       .with("pairs_leaking", pairs_)
                       .on_ports(culprits_of(survey_.fabric, blamed)),
                   advice);
  }

 private:
  bool is_default() const { return number_ == default_partition.partition(); }

  std::vector<std::uint32_t> full_ends() const {
    std::vector<std::uint32_t> ports = partition_.full;
    std::erase_if(ports, [&](std::uint32_t port) { return !ends_.has(port); });
    return ports;
  }

  std::vector<std::uint32_t> tenants_managers() const {
    std::vector<std::uint32_t> ports = full_ends();
    std::erase_if(ports,
                  [&](std::uint32_t port) { return !is_default() || !survey_.ports[port].is_manager; });
    return ports;
  }

  // A partition that is mostly one tenant's needs its full members, so the others must go. One that holds
  // every host is shared on purpose, and has no intruders.
  std::vector<std::uint32_t> find_intruders() const {
    std::vector<std::uint32_t> members = partition_.full;
    members.insert(members.end(), partition_.limited.begin(), partition_.limited.end());
    std::erase_if(members, [&](std::uint32_t port) { return !survey_.ports[port].tenant; });
    const auto labelled = std::ranges::count_if(
        survey_.ports, [](const PartitionPort& port) { return port.is_active && port.tenant; });
    if (is_default() || std::ssize(members) == labelled) return {};
    std::map<std::optional<std::uint32_t>, std::size_t> sizes;
    for (const std::uint32_t port : members) ++sizes[survey_.ports[port].tenant];
    const auto owner = std::ranges::max_element(sizes, {}, [](const auto& entry) { return entry.second; });
    if (2 * owner->second <= members.size()) return {};
    std::erase_if(members, [&](std::uint32_t port) {
      return survey_.ports[port].tenant == owner->first || !ends_.has(port);
    });
    return members;
  }

  // As "tenant=a (node1 and node2)".
  std::vector<std::string> sides() const {
    std::map<std::string, std::vector<std::uint32_t>> by_value;
    ends_.for_each([&](std::uint32_t port) {
      by_value[survey_.fabric.endpoints[port].endpoint.labels.at(survey_.isolated_label)].push_back(port);
    });
    std::vector<std::string> sides;
    sides.reserve(by_value.size());
    for (const auto& [value, ports] : by_value) {
      sides.push_back(fmt::format("{}={} ({})", survey_.isolated_label, value,
                                  list_of(names_of(survey_.fabric, ports), 2)));
    }
    return sides;
  }

  std::vector<std::uint64_t> guids_of(std::span<const std::uint32_t> ports) const {
    std::vector<std::uint64_t> guids;
    for (const std::uint32_t port : ports) guids.push_back(survey_.ports[port].guid);
    return guids;
  }

  const PartitionSurvey& survey_;
  const std::uint16_t number_;
  const SurveyedPartition& partition_;
  IndexSet ends_;
  std::uint64_t pairs_ = 0;
};

// Either end may be at fault: a receiver that checks no keys, or a sender that uses one it was not given.
Findings unenforced_tables(const PartitionSurvey& survey) {
  std::set<std::pair<std::uint32_t, std::uint32_t>> pairs;
  std::vector<std::string> partitions;
  IndexSet senders;
  IndexSet receivers;
  std::string example;
  for (const auto& [number, partition] : survey.partitions) {
    bool leaks = false;
    for (const ProbedPair& pair : partition.pairs) {
      if (!is_barred(pair.expectation) || pair.received == 0) continue;
      leaks = true;
      pairs.emplace(pair.from, pair.to);
      senders.add(pair.from);
      receivers.add(pair.to);
      if (!example.empty()) continue;
      example = fmt::format("from {} to {}, {}", survey.fabric.endpoints[pair.from].endpoint.name,
                            survey.fabric.endpoints[pair.to].endpoint.name,
                            pair.expectation == Expectation::Outsider ? "which is no member"
                                                                      : "though both are limited members");
    }
    if (leaks) partitions.push_back(partition_name(number));
  }
  if (pairs.empty()) return {};
  const IndexSet& fewer = senders.size() < receivers.size() ? senders : receivers;
  return {
      error(cause::partition_leak,
            fmt::format("The pkey tables are not enforced in partition {}: datagrams pass {}.",
                        list_of(partitions), example),
            "No line of partitions.conf closes this. See that opensm.conf has `part_enforce both`, that the "
            "subnet manager's view of the ports (`smpquery pkeys LID`) is the hosts' own, and that their "
            "adapters' firmware is current.")
          .with("pkey", partitions.front())
          .with("pairs_leaking", pairs.size())
          .on_ports(culprits_of(survey.fabric, fewer.list()))
          .likely()};
}

}  // namespace

Findings find_leaks(const PartitionSurvey& survey, const PartitionCensus& census) {
  Findings findings = unenforced_tables(survey);
  for (const auto& [number, partition] : survey.partitions) {
    if (const TenantLeak leak(survey, number, partition); leak.exists())
      findings.push_back(leak.finding(census));
  }
  return findings;
}

}  // namespace cm
