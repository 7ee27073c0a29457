// The rules for traffic that does not get through at all: on a path, or of one kind or size.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/cause.hpp"
#include "core/mtu.hpp"
#include "diagnosis/inquest.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

bool passes(const TrialResult* result, std::uint32_t from, std::uint32_t to) {
  return result != nullptr && result->tested.has(from, to) && !(*result)[Symptom::Blocked].has(from, to);
}

bool udp_passes(const Inquest& inquest, const Suspect& suspect) {
  return mostly(suspect, [&](std::uint32_t from, std::uint32_t to) { return passes(inquest.udp, from, to); });
}

std::uint32_t mtu_of(const Inquest& inquest, std::uint32_t endpoint) {
  return inquest.survey.endpoints[endpoint].endpoint.active_mtu.value_or(0);
}

std::string advice_for_short_path(const Inquest& inquest, const Suspect& suspect, std::uint32_t mtu) {
  return fmt::format(
      "A link between switches has a smaller MTU: {} lists those of one such path, and `smpquery portinfo "
      "LID PORT` "
      "shows each end's MtuCap. Let both ends take {}.",
      trace_command(inquest.survey, suspect.examples.front()), mtu);
}

void find_blocked_class(Inquest& inquest, const Trial& trial, const TrialResult& result) {
  const char* what = trial.carrier == Carrier::Multicast    ? "multicast"
                     : trial.carrier == Carrier::Connection ? "RC connection"
                                                            : "datagram";
  inquest.accuse_of_blocking(
      result[Symptom::Blocked], result.tested, [&](const Suspect& suspect, const std::string& place) {
        const std::string dscp =
            inquest.is_on_infiniband(suspect) ? "" : fmt::format(" (DSCP {})", trial.tos >> 2);
        return error(cause::traffic_class_blocked,
                     fmt::format("No {} with TOS {}{} gets through {}, though class 0 does.", what, trial.tos,
                                 dscp, place),
                     inquest.advice(cause::traffic_class_blocked, suspect))
            .with("tos", trial.tos);
      });
}

// Returns the pairs that it accounts for.
PairSet find_unrouted_multicast(Inquest& inquest, const PairSet& blocked, const PairSet& tested) {
  const std::vector<IndexSet> subnets = subnets_of(inquest.survey);
  PairSet crossing = tested.between(subnets);
  if (crossing.empty() || !(crossing - blocked).empty()) return PairSet(inquest.size);
  Finding finding =
      warning(cause::multicast_not_routed,
              fmt::format("No multicast passes between the {} subnets{}.", subnets.size(),
                          crossing.size() < tested.size() ? ", so it was tested only within each" : ""),
              advice_for(cause::multicast_not_routed))
          .with("subnets", subnets.size())
          .with("pairs_affected", crossing.size())
          .with("pairs_tested", tested.size());
  if (inquest.survey.needs_routed_multicast) finding.severity = Severity::Error;
  inquest.findings.push_back(std::move(finding));
  return crossing;
}

// Only a check of groups captures what it misses.
bool drops_what_reaches_it(const Survey& survey, const Suspect& suspect) {
  return survey.groups && suspect.inward &&
         std::ranges::all_of(suspect.examples, [&](const Suspect::Pair& pair) {
           const auto receiver = survey.groups->receivers.find(pair.second);
           return receiver != survey.groups->receivers.end() && !receiver->second.found.empty();
         });
}

void find_multicast_faults(Inquest& inquest, const TrialResult& result) {
  const PairSet& blocked = result[Symptom::Blocked];
  PairSet tested =
      inquest.unicast != nullptr ? result.tested - (*inquest.unicast)[Symptom::Stopped] : result.tested;
  if (!blocked.empty()) tested = tested - find_unrouted_multicast(inquest, blocked, tested);
  inquest.accuse_of_blocking(blocked & tested, tested, [&](const Suspect& suspect, const std::string& place) {
    const std::string message = fmt::format("No multicast gets through {}, though unicast does.", place);
    return drops_what_reaches_it(inquest.survey, suspect)
               ? error(cause::multicast_blocked, message + " It does reach the interface.",
                       "Look at the host's own firewall.")
               : error(cause::multicast_blocked, message, inquest.advice(cause::multicast_blocked, suspect));
  });
  inquest.accuse(
      result[Symptom::Stopped], tested - blocked, Reach::Every,
      [&](const Suspect& suspect, const std::string& place) {
        return error(
            cause::multicast_expired,
            fmt::format("Multicast got through {} at first, then stopped, while unicast went on.", place),
            inquest.advice(cause::multicast_expired, suspect));
      });
}

void find_short_multicast(Inquest& inquest, const TrialResult& result) {
  const std::uint32_t size = inquest.survey.multicast_size;
  inquest.accuse_of_blocking(
      result[Symptom::Blocked], result.tested, [&](const Suspect& suspect, const std::string& place) {
        return error(
                   cause::path_mtu,
                   fmt::format("Multicast of {} bytes does not get through {}, though small multicast does.",
                               size, place),
                   inquest.is_on_infiniband(suspect) ? advice_for_short_path(inquest, suspect, size)
                                                     : "Raise the MTU of the switch port and its VLAN, and "
                                                       "look for a filter or storm control "
                                                       "that "
                                                       "treats long multicast frames differently.")
            .with("multicast_size", size);
      });
}

// Whether a connection's own cause says more than that the peer was not heard from.
bool is_telling(const std::string& name) {
  static constexpr std::string_view silences[] = {cause::peer_unreachable, cause::peer_lost,  cause::no_route,
                                                  cause::no_listener,      cause::no_traffic, cause::loss};
  return !cause_named(name).name.empty() && std::ranges::count(silences, name) == 0;
}

void find_failed_connections(Inquest& inquest, const TrialResult& result) {
  // The connection manager refuses a path whose MTU one end cannot use.
  PairSet failed(inquest.size);
  result[Symptom::Blocked].for_each([&](std::uint32_t from, std::uint32_t to) {
    if (!inquest.survey.compares_mtus || mtu_of(inquest, from) == mtu_of(inquest, to)) failed.add(from, to);
  });
  inquest.accuse_of_blocking(failed, result.tested, [&](const Suspect& suspect, const std::string& place) {
    const bool others_pass = inquest.unicast != nullptr || udp_passes(inquest, suspect);
    Draft finding = error(
        others_pass ? cause::rdma_blocked : cause::peer_unreachable,
        fmt::format("RC connections fail {}{}.", place,
                    inquest.unicast != nullptr ? ", though datagrams pass"
                    : others_pass              ? ", though plain UDP passes"
                                               : ""),
        inquest.is_on_infiniband(suspect)
            ? "A connection needs a path from the subnet manager: see with `sminfo` that it is running, and "
              "ask it with `fabcheck subnet --peer`. Then run rc_pingpong between two of the hosts."
            : "Look for a filter on RC or the connection manager's packets (on iWARP, on TCP), and run "
              "rc_pingpong between two of the hosts.");
    const std::vector<const Detail*> details = details_of(suspect, result);
    if (details.empty()) return finding;
    if (is_telling(details.front()->cause)) {
      finding.cause = details.front()->cause;
      finding.fix = inquest.advice(finding.cause, suspect);
    }
    return std::move(finding).with("failure", details.front()->failure);
  });
}

// A pair that is shorter than the rest has a second fault, at its other end.
std::optional<std::uint32_t> largest_delivered(const Suspect& suspect, const TrialResult& result) {
  std::optional<std::uint32_t> largest;
  for (const Detail* detail : details_of(suspect, result)) largest = std::max(largest, detail->flow.path_mtu);
  return largest;
}

// Here a port's own MTU is that of its link, so what is shorter lies between switches.
void find_short_switch_links(Inquest& inquest, const PairSet& affected, const TrialResult& result) {
  inquest.accuse_switches(affected, result.tested, [&](const Suspect& suspect, const std::string& place) {
    const auto [from, to] = suspect.examples.front();
    const std::uint32_t allowed = mtu_between(inquest.survey, from, to);
    // A link lets a little more than its MTU pass, where a packet's headers leave room.
    const std::uint32_t largest = std::bit_floor(largest_delivered(suspect, result).value_or(0));
    Draft finding = error(cause::path_mtu,
                          fmt::format("{} do not get through {}, though the ports allow {}.",
                                      largest > 0 ? fmt::format("Datagrams over {} bytes", largest)
                                                  : "The largest datagrams",
                                      place, allowed),
                          advice_for_short_path(inquest, suspect, allowed))
                        .with("active_mtu", allowed);
    return largest > 0 ? std::move(finding).with("largest_delivered", largest) : std::move(finding);
  });
}

void find_short_paths(Inquest& inquest, const Trial& trial, const TrialResult& result) {
  const PairSet on_infiniband = result[Symptom::Short].among(infiniband_ports_of(inquest.survey));
  find_short_switch_links(inquest, on_infiniband, result);
  inquest.accuse_of_blocking(
      result[Symptom::Short] - on_infiniband, result.tested,
      [&](const Suspect& suspect, const std::string& place) {
        const auto [from, to] = suspect.examples.front();
        const std::uint32_t allowed = mtu_between(inquest.survey, from, to);
        const std::optional<std::uint32_t> largest = largest_delivered(suspect, result);
        const bool roce = inquest.survey.endpoints[to].endpoint.transport == "RoCE";
        Draft finding =
            error(
                cause::path_mtu,
                fmt::format(
                    "{} do not get through {}, though {}.",
                    largest ? fmt::format("Datagrams over {} bytes", *largest) : "The largest datagrams",
                    place,
                    trial.carrier == Carrier::Udp ? "the interfaces allow more"
                                                  : fmt::format("the ports allow {}", allowed)),
                fmt::format("Raise the MTU of the switch port, and of any link or VLAN on the way, to {}.",
                            roce ? fmt::format("at least {}", allowed + roce_overhead) : "that of the hosts"))
                .with("active_mtu", allowed);
        return largest ? std::move(finding).with("largest_delivered", *largest) : std::move(finding);
      });
}

}  // namespace

void find_cuts(Inquest& inquest) {
  if (inquest.unicast == nullptr) return;
  const PairSet blocked = (*inquest.unicast)[Symptom::Blocked] & inquest.unicast->tested;
  if (blocked.empty()) return;
  inquest.suspects.add_islands(inquest.unicast->tested - blocked);
  inquest.accuse_of_blocking(
      blocked, inquest.unicast->tested, [&](const Suspect& suspect, const std::string& place) {
        const bool udp = udp_passes(inquest, suspect);
        const bool reverse_passes = mostly(
            suspect, [&](std::uint32_t from, std::uint32_t to) { return passes(inquest.unicast, to, from); });
        const bool udp_tried = mostly(suspect, [&](std::uint32_t from, std::uint32_t to) {
          return inquest.udp != nullptr && inquest.udp->tested.has(from, to);
        });
        const char* filter =
            "Look for an ACL or firewall rule on UDP port 4791, on the hosts and their switch ports.";
        const char* path =
            "Check the netmasks and routes (`fabcheck doctor PEER`), the cable, and the switch port's VLAN "
            "and "
            "ACLs.";
        const bool one_direction = suspect.inward != suspect.outward;
        Draft finding =
            reverse_passes || (one_direction && udp)
                ? error(cause::one_way,
                        fmt::format("No datagram gets through {}, though {} {}.", place,
                                    reverse_passes ? "the other direction" : "plain UDP",
                                    reverse_passes && udp ? "works, and so does plain UDP" : "works"),
                        udp ? filter : path)
            : udp ? error(cause::rdma_blocked,
                          fmt::format("No RDMA datagram gets through {}, though plain UDP does.", place),
                          filter)
                  : error(cause::peer_unreachable,
                          fmt::format("Nothing gets through {}{}.", place,
                                      udp_tried ? ", not even plain UDP" : ""),
                          path);
        if (inquest.is_on_infiniband(suspect)) {
          finding.fix = fmt::format(
              "Follow one such path with {}, and read its links' counters with `ibqueryerrors`. `fabcheck "
              "subnet --peer` "
              "asks the subnet manager for the path and the partition.",
              trace_command(inquest.survey, suspect.examples.front()));
        }
        return udp_tried ? std::move(finding).with("plain_udp_passes", udp) : std::move(finding);
      });
  inquest.explained = std::move(inquest.explained) | blocked;
}

void find_blocked_trials(Inquest& inquest) {
  for (const auto& [trial, result] : inquest.survey.trials) {
    if (trial.sizes) {
      find_short_paths(inquest, trial, result);
    } else if (trial.tos != 0) {
      find_blocked_class(inquest, trial, result);
    } else if (trial.carrier == Carrier::Multicast) {
      trial.full ? find_short_multicast(inquest, result) : find_multicast_faults(inquest, result);
    } else if (trial.carrier == Carrier::Connection) {
      find_failed_connections(inquest, result);
    }
  }
}

void find_rewritten_classes(Inquest& inquest) {
  for (const auto& entry : inquest.survey.trials) {
    const Trial& trial = entry.first;
    const TrialResult& result = entry.second;
    // On InfiniBand the service level is the class, and a packet need not carry any other.
    PairSet rewritten =
        result[Symptom::Rewritten] - result[Symptom::Rewritten].among(infiniband_ports_of(inquest.survey));
    const TrialResult* unicast = inquest.survey.find({Carrier::Datagram, trial.tos});
    if (trial.carrier == Carrier::Multicast && unicast != nullptr)
      rewritten = rewritten - (*unicast)[Symptom::Rewritten];
    inquest.accuse(
        rewritten, result.tested - result[Symptom::Blocked], Reach::Every,
        [&](const Suspect& suspect, const std::string& place) {
          std::optional<std::uint32_t> arrived;
          for (const Detail* detail : details_of(suspect, result))
            arrived = std::max(arrived, detail->flow.arrived_tos);
          Draft finding =
              error(cause::class_rewritten,
                    fmt::format("{} sent with DSCP {} (TOS {}) arrive with {} {}.",
                                trial.carrier == Carrier::Multicast ? "Multicast datagrams" : "Datagrams",
                                trial.tos >> 2, trial.tos,
                                arrived ? fmt::format("DSCP {}", *arrived >> 2) : "another", place),
                    advice_for(cause::class_rewritten))
                  .with("tos", trial.tos);
          return arrived ? std::move(finding).with("arrived_tos", *arrived) : std::move(finding);
        });
  }
}

}  // namespace cm
