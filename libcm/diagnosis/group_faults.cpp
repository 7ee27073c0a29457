// The rules that only a check of many groups has evidence for.
#include <fmt/format.h>

#include <set>

#include "core/cause.hpp"
#include "core/text.hpp"
#include "diagnosis/inquest.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

using Ports = std::vector<std::uint32_t>;

Ports receivers_where(const GroupSurvey& groups, const std::function<bool(const GroupReceiver&)>& holds) {
  Ports ports;
  for (const auto& [port, receiver] : groups.receivers) {
    if (holds(receiver)) ports.push_back(port);
  }
  return ports;
}

// What all of several ports show is no port's own doing.
Draft on_some_of(Draft finding, const Survey& survey, const Ports& ports, std::size_t compared) {
  if (ports.size() == compared && compared > 1) return finding;
  return std::move(finding).on_ports(culprits_of(survey, ports)).likely();
}

Draft group_limit_of(const Inquest& inquest, const Suspect& suspect, const std::string& place,
                     const PairSet& affected) {
  const GroupSurvey& groups = *inquest.survey.groups;
  IndexSet missing;
  std::uint64_t most_missing = 0;
  std::uint64_t sought = 0;
  std::uint64_t found = 0;
  suspect.pairs_of(affected).for_each([&](std::uint32_t from, std::uint32_t to) {
    const IndexSet& own = groups.missing.at({from, to});
    missing |= own;
    most_missing = std::max(most_missing, own.size());
    sought += own.count_in(groups.receivers.at(to).sought);
    found += own.count_in(groups.receivers.at(to).found);
  });
  const bool is_in_host = 2 * found > sought;
  Draft finding =
      error(
          cause::group_limit,
          fmt::format("{} of {} do not get through {}, though the joins succeeded: {}. {}", most_missing,
                      count_of(groups.groups.size(), "group"), place, names_of_groups(groups.groups, missing),
                      is_in_host   ? "They do reach the interface, so the host itself drops them."
                      : sought > 0 ? "They do not reach the interface, so the switch limits or filters them."
                                   : "The switch is likely to limit or filter them."),
          is_in_host ? "Look at the host's firewall, and at the adapter's limit on groups."
                     : inquest.advice(cause::group_limit, suspect))
          .with("limit_in", std::string(is_in_host ? "host" : "switch"))
          .with("groups_missing", most_missing)
          .with("groups", names_of_groups(groups.groups, missing));
  return sought > 0 ? std::move(finding) : std::move(finding).likely();
}

void find_group_limits(Inquest& inquest) {
  const TrialResult* result = inquest.survey.find({Carrier::Multicast});
  PairSet affected(inquest.size);
  for (const auto& [pair, missing] : inquest.survey.groups->missing) affected.add(pair.first, pair.second);
  if (result == nullptr) return;
  inquest.accuse(affected, result->tested - (*result)[Symptom::Blocked], Reach::Every,
                 [&](const Suspect& suspect, const std::string& place) {
                   return group_limit_of(inquest, suspect, place, affected);
                 });
}

void find_flooding(const Survey& survey, Findings& findings) {
  const GroupSurvey& groups = *survey.groups;
  const auto could_tell = [](const GroupReceiver& port) {
    return port.timing && port.timing->hindrance.empty() &&
           (port.timing->was_delivered || port.timing->was_flooded);
  };
  const std::size_t compared = receivers_where(groups, could_tell).size();
  for (const bool before_join : {true, false}) {
    const Ports ports = receivers_where(groups, [&](const GroupReceiver& port) {
      return could_tell(port) && (before_join ? port.timing->was_flooded : port.timing->kept_coming);
    });
    if (ports.empty()) continue;
    const std::string names = list_of(names_of(survey, ports));
    const Transport transport =
        is_on_infiniband(survey.endpoints[ports[0]].endpoint) ? Transport::InfiniBand : Transport::Ip;
    Draft finding =
        before_join
            ? warning(cause::multicast_flooded,
                      fmt::format("The switch sends a group to ports that have not joined it: {}.", names),
                      advice_for(cause::multicast_flooded, transport))
            : warning(cause::multicast_flooded,
                      fmt::format(
                          "The switch still sends a group {:.0f} s after these ports have left it: {}.",
                          static_cast<double>(groups.receivers.at(ports[0]).timing->leave_us) / 1e6, names),
                      transport == Transport::InfiniBand
                          ? advice_for(cause::multicast_flooded, transport)
                          : "The switch ignores leaves, and so prunes only when the membership times out. "
                            "Check that "
                            "it has a querier of version 2 or later, or turn on fast leave.");
    findings.push_back(on_some_of(std::move(finding), survey, ports, compared)
                           .with("ports_flooded", ports.size())
                           .with("ports_tested", compared));
  }
}

// A query after a leave goes only to the port that left, so one port that hears it speaks for its subnet.
void find_missing_queriers(const Survey& survey, Findings& findings) {
  Ports deprived;
  double listened = 0;
  std::size_t compared = 0;
  for (const IndexSet& subnet : subnets_of(survey)) {
    Ports listening;
    bool has_querier = false;
    for (const auto& [port, receiver] : survey.groups->receivers) {
      if (!subnet.has(port) || !receiver.querier.hindrance.empty() || receiver.querier.listened_ms == 0)
        continue;
      listening.push_back(port);
      has_querier = has_querier || !receiver.querier.address.empty();
      listened = std::max(listened, receiver.querier.listened_ms / 1000.0);
    }
    compared += listening.size();
    if (!has_querier) deprived.insert(deprived.end(), listening.begin(), listening.end());
  }
  if (deprived.empty()) return;
  const bool is_certain = listened >= QuerierFacts().membership_seconds();
  Draft finding =
      warning(
          cause::no_querier,
          fmt::format(
              "No membership query reached {} in {:.0f} s, not even after a leave.{}",
              list_of(names_of(survey, deprived)), listened,
              is_certain ? "" : " A querier may be silent for two minutes, which --duration auto outlasts."),
          advice_for(cause::no_querier))
          .with("listened_seconds", listened)
          .with("ports_affected", deprived.size())
          .with("ports_tested", compared);
  findings.push_back(is_certain ? std::move(finding) : std::move(finding).likely());
}

void find_slow_joins(const Survey& survey, Findings& findings) {
  const GroupSurvey& groups = *survey.groups;
  if (!groups.expected_join_ms) return;
  // A group that never arrives says nothing of how long a join takes.
  const auto is_timed = [](const GroupReceiver& port) {
    return port.timing && port.timing->has_joined && !port.carried.empty() &&
           (port.timing->was_delivered || port.sought.count_in(port.carried) == port.sought.size());
  };
  double slowest = 0;
  bool gave_up = false;
  const Ports slow = receivers_where(groups, [&](const GroupReceiver& port) {
    const double delay = is_timed(port) ? static_cast<double>(port.timing->join_us) / 1000 : 0;
    if (delay > slowest) std::tie(slowest, gave_up) = std::pair(delay, !port.timing->was_delivered);
    return delay > *groups.expected_join_ms;
  });
  if (!slow.empty()) {
    Draft finding = error(cause::slow_join,
                          fmt::format("The first datagram came {}{} after a join on {}, and {} is expected.",
                                      gave_up           ? "more than "
                                      : slow.size() > 1 ? "up to "
                                                        : "",
                                      time_text(1000 * slowest), list_of(names_of(survey, slow)),
                                      time_text(1000 * *groups.expected_join_ms)),
                          advice_for(cause::slow_join));
    findings.push_back(on_some_of(std::move(finding), survey, slow, receivers_where(groups, is_timed).size())
                           .with("join_delay_ms", slowest)
                           .with("expected_join_ms", *groups.expected_join_ms));
  }
  const Ports untimed = receivers_where(
      groups, [&](const GroupReceiver& port) { return !is_timed(port) && !port.carried.empty(); });
  if (untimed.empty()) return;
  findings.push_back(
      error(cause::untested,
            fmt::format("--expect-join could not be checked on {}: no join could be timed there.",
                        list_of(names_of(survey, untimed))),
            "Run it again with one group that every port can join."));
}

void find_slow_senders(const Survey& survey, Findings& findings) {
  // A pass of two seconds may well lose a tenth of one to the scheduler.
  constexpr double least_share = 0.95;
  const GroupSurvey& groups = *survey.groups;
  if (!groups.rate) return;
  Ports slow;
  double slowest = *groups.rate;
  for (const auto& [port, rate] : groups.rates) {
    if (rate < least_share * *groups.rate) slow.push_back(port);
    slowest = std::min(slowest, rate);
  }
  if (slow.empty()) return;
  const auto bits = [&](double rate) { return rate_text(rate * survey.multicast_size * 8 / 1e9); };
  findings.push_back(
      error(cause::rate_not_reached,
            fmt::format(
                "{} could not send {:.0f} datagrams a second ({}), so that rate is untested. The slowest "
                "managed {:.0f} ({}).",
                list_of(names_of(survey, slow)), *groups.rate, bits(*groups.rate), slowest, bits(slowest)),
            "Check the speed of its link and the load of its processors, or lower --rate.")
          .with("rate", *groups.rate)
          .with("reached", slowest)
          .on_ports(culprits_of(survey, slow))
          .likely());
}

}  // namespace

std::string names_of_groups(std::span<const ListedGroup> all, const IndexSet& chosen) {
  std::vector<Address> addresses;
  std::set<Gid> left_out;
  for (std::uint32_t group = 0; group < all.size(); ++group)
    chosen.has(group) ? addresses.push_back(all[group].group) : void(left_out.insert(all[group].group.gid()));
  if (std::ranges::none_of(addresses, [&](const Address& group) { return left_out.contains(group.gid()); }))
    return ranges_of(std::move(addresses));
  // Only the port or the source tells them from the others.
  std::vector<std::string> lines;
  chosen.for_each([&](std::uint32_t group) { lines.push_back(all[group].text()); });
  return list_of(lines);
}

void find_group_faults(Inquest& inquest) {
  if (!inquest.survey.groups) return;
  const GroupSurvey& groups = *inquest.survey.groups;
  find_group_limits(inquest);
  for (const auto rule : {find_slow_joins, find_slow_senders, find_flooding, find_missing_queriers})
    rule(inquest.survey, inquest.findings);
  if (std::optional<Finding> finding = source_missing_warning(groups.groups))
    inquest.findings.push_back(std::move(*finding));
  if (groups.unsent.empty()) return;
  inquest.findings.push_back(
      error(cause::untested,
            fmt::format("Nothing was sent to {}: no sender of this run has the source that the list gives.",
                        names_of_groups(groups.groups, groups.unsent)),
            "Add that host as a sender, or listen to its own feed with `mckey --feed`."));
}

}  // namespace cm
