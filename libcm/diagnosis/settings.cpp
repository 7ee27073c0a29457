#include "diagnosis/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/address.hpp"
#include "core/expected_mtu.hpp"
#include "core/mtu.hpp"
#include "core/text.hpp"
#include "diagnosis/by_value.hpp"

namespace cm {
namespace {

std::string how_to_set(const Endpoint& endpoint, std::uint32_t mtu) {
  if (is_on_infiniband(endpoint)) {
    return fmt::format(
        "A link runs at the smaller MTU of its two ends: let its adapter and its switch port both take {}. "
        "`smpquery portinfo LID PORT` shows each end's MtuCap.",
        mtu);
  }
  if (endpoint.transport != "RoCE") return "Give its interface the MTU that the others have.";
  return fmt::format("For an RDMA MTU of {}, give its interface and its switch port an MTU of {}{}.", mtu,
                     mtu + roce_overhead,
                     mtu < largest_rdma_mtu ? fmt::format(" to {}", 2 * mtu) : " or more");
}

std::string how_to_reach(const Endpoint& endpoint, std::uint32_t expected) {
  const std::optional<Address> address = Address::parse(endpoint.address);
  const Transport transport = is_on_infiniband(endpoint)                     ? Transport::InfiniBand
                              : endpoint.transport == name_of(Transport::Ip) ? Transport::Ip
                                                                             : Transport::Roce;
  return advice_to_carry(expected, endpoint.active_mtu.value_or(0), transport,
                         address ? address->family() : Address::Family::Ipv4);
}

bool is_of_silent_manager(const Finding& finding) {
  return finding.cause == cause::no_subnet_manager &&
         evidence_of<std::int64_t>(finding, "manager_lid") != nullptr;
}

// One host cannot tell a manager that has gone from a broken way to it. All of them together can.
Findings with_silent_manager_placed(const Survey& survey) {
  std::set<std::string> unanswered;
  std::set<std::string> answered;
  for (const SurveyedEndpoint& surveyed : survey.endpoints) {
    if (surveyed.present && is_on_infiniband(surveyed.endpoint)) answered.insert(surveyed.endpoint.host);
  }
  for (const Finding& finding : survey.host_findings) {
    for (const std::string& host : finding.hosts) {
      if (is_of_silent_manager(finding)) unanswered.insert(host);
      if (is_of_silent_manager(finding) || finding.severity == Severity::Error) answered.erase(host);
    }
  }
  Findings findings = survey.host_findings;
  for (Finding& finding : findings) {
    if (!is_of_silent_manager(finding)) continue;
    if (finding.confidence == Confidence::Proven || unanswered.size() >= answered.size()) {
      finding.hosts = finding.endpoints = {};
      continue;
    }
    finding.cause = cause::peer_unreachable;
    finding.message += " Most other hosts have no such trouble.";
    finding.fix =
        "Look for a bad link between this port and the manager, with `ibqueryerrors` and `ibtracert`.";
  }
  return findings;
}

}  // namespace

bool is_on_infiniband(const Endpoint& endpoint) {
  return endpoint.transport == name_of(Transport::InfiniBand);
}

IndexSet infiniband_ports_of(const Survey& survey) {
  IndexSet ports;
  for (std::uint32_t index = 0; index < survey.endpoints.size(); ++index) {
    if (is_on_infiniband(survey.endpoints[index].endpoint)) ports.add(index);
  }
  return ports;
}

std::vector<std::string> hosts_of(const Survey& survey, std::span<const std::uint32_t> endpoints) {
  std::vector<std::string> hosts;
  std::set<std::string_view> seen;
  for (const std::uint32_t index : endpoints) {
    const std::string& host = survey.endpoints[index].endpoint.host;
    if (seen.insert(host).second) hosts.push_back(host);
  }
  return hosts;
}

std::vector<std::string> names_of(const Survey& survey, std::span<const std::uint32_t> endpoints) {
  std::vector<std::string> names;
  for (const std::uint32_t index : endpoints) names.push_back(survey.endpoints[index].endpoint.name);
  return names;
}

Culprits culprits_of(const Survey& survey, std::span<const std::uint32_t> endpoints) {
  return {hosts_of(survey, endpoints), names_of(survey, endpoints)};
}

Findings merge_host_findings(const Survey& survey) {
  constexpr std::size_t most_wordings = 4;
  std::map<std::pair<Severity, std::string>, std::map<std::string, Finding>> by_cause;
  for (const Finding& finding : with_silent_manager_placed(survey)) {
    const auto [entry, added] =
        by_cause[{finding.severity, finding.cause}].try_emplace(finding.message, finding);
    std::vector<std::string>& hosts = entry->second.hosts;
    if (!added && (hosts.empty() || finding.hosts != std::vector{hosts.back()})) {
      hosts.insert(hosts.end(), finding.hosts.begin(), finding.hosts.end());
    }
    if (!added) std::ranges::copy(finding.endpoints, std::back_inserter(entry->second.endpoints));
  }
  Findings merged;
  for (auto& [key, wordings] : by_cause) {
    if (wordings.size() <= most_wordings) {
      for (auto& [message, finding] : wordings) merged.push_back(std::move(finding));
      continue;
    }
    Finding all = wordings.begin()->second;
    std::set<std::string> hosts;
    for (const auto& [message, finding] : wordings) hosts.insert(finding.hosts.begin(), finding.hosts.end());
    all.message = fmt::format("{} have this fault. On {}: {}", count_of(hosts.size(), "host"),
                              list_of(all.hosts, 1), all.message);
    all.endpoints.clear();
    for (const auto& [message, finding] : wordings)
      std::ranges::copy(finding.endpoints, std::back_inserter(all.endpoints));
    all.hosts.assign(hosts.begin(), hosts.end());
    merged.push_back(std::move(all));
  }
  return merged;
}

std::uint32_t mtu_between(const Survey& survey, std::uint32_t from, std::uint32_t to) {
  return std::min(survey.endpoints[from].endpoint.active_mtu, survey.endpoints[to].endpoint.active_mtu)
      .value_or(0);
}

Findings compare_mtus(const Survey& survey) {
  Findings findings;
  const std::uint32_t expected = survey.expected_mtu.value_or(0);
  ByValue below;
  for (auto& [network, values] :
       sort_by(survey, [](const Endpoint& endpoint) { return endpoint.active_mtu; })) {
    for (; !values.empty() && values.begin()->first < expected; values.erase(values.begin())) {
      Members& members = below[values.begin()->first];
      members.insert(members.end(), values.begin()->second.begin(), values.begin()->second.end());
    }
    const auto usual = most_common(values);
    for (const auto& [mtu, members] : values) {
      if (mtu == usual->first) continue;
      findings.push_back(error(cause::mtu_mismatch,
                               fmt::format("The active MTU is {} on {}, but {} on {}.", mtu,
                                           list_of(names_of(survey, members)), usual->first,
                                           list_of(names_of(survey, usual->second), 2)),
                               how_to_set(survey.endpoints[members.front()].endpoint, usual->first))
                             .with("active_mtu", mtu)
                             .with("usual_mtu", usual->first)
                             .on_ports(culprits_of(survey, members)));
    }
  }
  for (const auto& [mtu, members] : below) {
    findings.push_back(error(cause::mtu_below_expected,
                             fmt::format("The active MTU is {} on {}, below the expected {}.", mtu,
                                         list_of(names_of(survey, members)), expected),
                             how_to_reach(survey.endpoints[members.front()].endpoint, expected))
                           .with("active_mtu", mtu)
                           .with("expected_mtu", expected)
                           .on_ports(culprits_of(survey, members)));
  }
  return findings;
}

Findings compare_pkeys(const Survey& survey, PairSet& barred) {
  const auto partition_of = [](const Endpoint& endpoint) {
    return endpoint.pkey ? std::optional<std::uint32_t>(endpoint.pkey->partition()) : std::nullopt;
  };
  const auto pkey_of = [&](std::uint32_t index) { return *survey.endpoints[index].endpoint.pkey; };
  Findings findings;
  for (const auto& [network, partitions] : sort_by(survey, partition_of)) {
    IndexSet all;
    for (const auto& [partition, members] : partitions)
      std::for_each(members.begin(), members.end(), [&](std::uint32_t index) { all.add(index); });
    const auto usual = most_common(partitions);
    for (const auto& [partition, members] : partitions) {
      IndexSet outsiders = all;
      IndexSet limited;
      for (const std::uint32_t index : members) {
        outsiders.remove(index);
        if (!pkey_of(index).is_full_member()) limited.add(index);
      }
      for (const std::uint32_t index : members) barred.from(index) |= outsiders;
      limited.for_each([&](std::uint32_t index) { barred.from(index) |= limited; });

      const Endpoint& first = survey.endpoints[members.front()].endpoint;
      if (partition != usual->first) {
        findings.push_back(
            error(
                cause::pkey_mismatch,
                fmt::format("The pkey in use is {} on {}, but {} on {}: two partitions.", first.pkey->text(),
                            list_of(names_of(survey, members)), pkey_of(usual->second.front()).text(),
                            list_of(names_of(survey, usual->second), 2)),
                "Choose by value with --partition; an index may hold different keys on two hosts.")
                .with("pkey", first.pkey->text())
                .on_ports(culprits_of(survey, members)));
      }
      if (const Members both = limited.list(); hosts_of(survey, both).size() > 1) {
        findings.push_back(
            error(cause::pkey_both_limited,
                  fmt::format("{} are limited members of partition {}, so they cannot talk to each other.",
                              list_of(names_of(survey, both)), pkey_of(both.front()).as_full_member().text()),
                  "If they should, make them full members in the subnet manager's partitions.conf.")
                .with("pkey", pkey_of(both.front()).text())
                .on_ports(culprits_of(survey, both)));
      }
    }
  }
  return findings;
}

std::vector<IndexSet> subnets_of(const Survey& survey) {
  // A first release does not say its prefix, which is likely the same as the others'.
  std::uint32_t usual = 0;
  for (const SurveyedEndpoint& surveyed : survey.endpoints) usual = std::max(usual, surveyed.prefix_length);
  std::vector<Address> firsts;
  std::vector<IndexSet> subnets;
  for (std::uint32_t index = 0; index < survey.endpoints.size(); ++index) {
    const SurveyedEndpoint& surveyed = survey.endpoints[index];
    const std::optional<Address> address = Address::parse(surveyed.endpoint.address);
    if (!address || usual == 0 || is_on_infiniband(surveyed.endpoint)) continue;
    const std::uint32_t length = std::min(surveyed.prefix_length > 0 ? surveyed.prefix_length : usual,
                                          address->family() == Address::Family::Ipv4 ? 32U : 128U);
    const auto at = static_cast<std::size_t>(
        std::find_if(firsts.begin(), firsts.end(),
                     [&](const Address& first) { return first.shares_prefix(*address, length); }) -
        firsts.begin());
    if (at == firsts.size()) {
      firsts.push_back(*address);
      subnets.emplace_back();
    }
    subnets[at].add(index);
  }
  return subnets;
}

}  // namespace cm
