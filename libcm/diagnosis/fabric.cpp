// From symptoms to causes. A symptom that a lower layer accounts for is not a finding of its own: a pair that
// passes no datagram says nothing about multicast, classes or sizes.
#include <fmt/core.h>

#include <algorithm>

#include "core/mtu.hpp"
#include "core/text.hpp"
#include "diagnosis/flows.hpp"
#include "diagnosis/settings.hpp"
#include "diagnosis/suspects.hpp"

namespace cm {
namespace {

class Diagnosis {
 public:
  explicit Diagnosis(const Survey& survey)
      : survey_(survey),
        size_(static_cast<std::uint32_t>(survey.endpoints.size())),
        suspects_(survey),
        explained_(size_) {}

  Findings run() && {
    findings_ = merge_host_findings(survey_.host_findings);
    if (survey_.compares_mtus) append(compare_mtus(survey_));
    append(compare_pkeys(survey_, explained_));
    if (base_ != nullptr) find_cuts();
    for (const auto& [trial, result] : survey_.trials) {
      if (trial.sizes) {
        find_short_paths(trial, result);
      } else if (trial.tos != 0) {
        find_blocked_class(trial, result);
      } else if (trial.carrier == Carrier::Multicast) {
        find_multicast_faults(result);
      } else if (trial.carrier == Carrier::Connection) {
        find_failed_connections(result);
      }
    }
    find_loss();
    find_disorder();
    std::stable_partition(findings_.begin(), findings_.end(),
                          [](const Finding& finding) { return finding.severity == Severity::Error; });
    return std::move(findings_);
  }

 private:
  void append(const Findings& more) { findings_.insert(findings_.end(), more.begin(), more.end()); }

  void accuse(const PairSet& affected, const PairSet& tested, Reach reach, const Suspects::Wording& wording) {
    if (!affected.empty()) suspects_.accuse(affected, tested - explained_, reach, wording, findings_);
  }

  static bool passes(const TrialResult* result, std::uint32_t from, std::uint32_t to) {
    return result != nullptr && result->tested.has(from, to) && !(*result)[Symptom::Blocked].has(from, to);
  }
  bool udp_passes(const Suspect& suspect) const {
    return mostly(suspect, [&](std::uint32_t from, std::uint32_t to) { return passes(udp_, from, to); });
  }

  // The control is a firewall's business, and counts only where the device has no datagrams of its own.
  bool counts(const Trial& trial) const { return trial.carrier != Carrier::Udp || base_ == nullptr; }

  PairSet in_any_trial(Symptom symptom) const {
    PairSet pairs(size_);
    for (const auto& [trial, result] : survey_.trials) {
      if (counts(trial)) pairs = std::move(pairs) | (result[symptom] & result.tested);
    }
    return pairs;
  }

  // The pairs over which some datagrams came, so that their quality is known.
  PairSet delivering() const {
    PairSet pairs(size_);
    for (const auto& [trial, result] : survey_.trials) {
      if (counts(trial)) pairs = std::move(pairs) | (result.tested - result[Symptom::Blocked]);
    }
    return pairs;
  }

  struct Sum {
    std::uint64_t count = 0;
    std::uint64_t sent = 0;
    std::string traffic;
    double percent() const {
      return 100.0 * static_cast<double>(count) / static_cast<double>(std::max<std::uint64_t>(sent, 1));
    }
  };

  // Over the trials in which the suspect's examples show one of `symptoms`.
  Sum sum_of(const Suspect& suspect, std::initializer_list<Symptom> symptoms,
             std::optional<std::uint64_t> Flow::*count) const {
    Sum sum;
    std::vector<std::string> names;
    for (const auto& [trial, result] : survey_.trials) {
      Suspect showing;
      for (const auto& [from, to] : suspect.examples) {
        for (const Symptom symptom : symptoms) {
          if (counts(trial) && result[symptom].has(from, to)) showing.examples.emplace_back(from, to);
        }
      }
      if (showing.examples.empty()) continue;
      names.push_back(name_of(trial));
      for (const Detail* detail : details_of(showing, result)) {
        sum.count += (detail->flow.*count).value_or(0);
        sum.sent += detail->flow.sent.value_or(0);
      }
    }
    sum.traffic = list_of(names);
    return sum;
  }

  void find_cuts() {
    const PairSet blocked = (*base_)[Symptom::Blocked] & base_->tested;
    if (blocked.empty()) return;
    suspects_.add_islands(base_->tested - blocked);
    accuse(blocked, base_->tested, Reach::Every, [&](const Suspect& suspect, const std::string& place) {
      const bool udp = udp_passes(suspect);
      const bool reverse_passes =
          mostly(suspect, [&](std::uint32_t from, std::uint32_t to) { return passes(base_, to, from); });
      const char* filter =
          "Look for an ACL or firewall rule on UDP port 4791, on the hosts and their switch ports. On "
          "InfiniBand, run `fabcheck subnet --peer`.";
      const char* path =
          "Check the netmasks and routes (`fabcheck doctor PEER`), the cable, and the switch port's VLAN and "
          "ACLs.";
      const bool one_direction = suspect.inward != suspect.outward;
      Draft finding =
          reverse_passes || (one_direction && udp)
              ? error(cause::one_way,
                      fmt::format("No datagram gets through {}, though {} {}.", place,
                                  reverse_passes ? "the other direction" : "plain UDP",
                                  reverse_passes && udp ? "works, and so does plain UDP" : "works"),
                      udp ? filter : path)
          : udp
              ? error(cause::rdma_blocked,
                      fmt::format("No RDMA datagram gets through {}, though plain UDP does.", place), filter)
              : error(cause::peer_unreachable,
                      fmt::format("Nothing gets through {}{}.", place,
                                  udp_ != nullptr ? ", not even plain UDP" : ""),
                      path);
      return udp_ != nullptr ? std::move(finding).with("plain_udp_passes", udp) : std::move(finding);
    });
    explained_ = std::move(explained_) | blocked;
  }

  void find_blocked_class(const Trial& trial, const TrialResult& result) {
    const std::uint8_t tos = trial.tos;
    const char* what = trial.carrier == Carrier::Multicast ? "multicast" : "datagram";
    accuse(result[Symptom::Blocked], result.tested, Reach::Every,
           [&](const Suspect&, const std::string& place) {
             return error(cause::traffic_class_blocked,
                          fmt::format("No {} with TOS {} (DSCP {}) gets through {}, though class 0 does.",
                                      what, tos, tos >> 2, place),
                          "Check the QoS maps, queues and ACLs of the switch port for that DSCP.")
                 .with("tos", tos);
           });
  }

  void find_multicast_faults(const TrialResult& result) {
    const PairSet tested = base_ != nullptr ? result.tested - (*base_)[Symptom::Stopped] : result.tested;
    accuse(result[Symptom::Blocked], tested, Reach::Every, [&](const Suspect&, const std::string& place) {
      return error(cause::multicast_blocked,
                   fmt::format("No multicast gets through {}, though unicast does.", place),
                   "Check IGMP snooping, its querier, and multicast filters on the switch port; between "
                   "subnets, multicast "
                   "routing. On InfiniBand, run `fabcheck subnet --group`.");
    });
    accuse(
        result[Symptom::Stopped], tested - result[Symptom::Blocked], Reach::Every,
        [&](const Suspect&, const std::string& place) {
          return error(
              cause::multicast_expired,
              fmt::format("Multicast got through {} at first, then stopped, while unicast went on.", place),
              "The switch forgot the membership: give the VLAN an IGMP querier, and check that its queries "
              "and the "
              "host's reports pass.");
        });
  }

  void find_failed_connections(const TrialResult& result) {
    // The connection manager refuses a path whose MTU one end cannot use.
    PairSet failed(size_);
    result[Symptom::Blocked].for_each([&](std::uint32_t from, std::uint32_t to) {
      if (!survey_.compares_mtus || mtu_of(from) == mtu_of(to)) failed.add(from, to);
    });
    accuse(failed, result.tested, Reach::Every, [&](const Suspect& suspect, const std::string& place) {
      const bool others_pass = base_ != nullptr || udp_passes(suspect);
      Draft finding =
          error(others_pass ? cause::rdma_blocked : cause::peer_unreachable,
                fmt::format("RC connections fail {}{}.", place,
                            base_ != nullptr ? ", though datagrams pass"
                            : others_pass    ? ", though plain UDP passes"
                                             : ""),
                "Look for a filter on RC or the connection manager's packets (on iWARP, on TCP), and run "
                "rc_pingpong between two of the hosts.");
      const std::vector<const Detail*> details = details_of(suspect, result);
      return details.empty() ? std::move(finding)
                             : std::move(finding).with("failure", details.front()->failure);
    });
  }

  std::uint32_t mtu_of(std::uint32_t endpoint) const {
    return survey_.endpoints[endpoint].endpoint.active_mtu.value_or(0);
  }

  void find_short_paths(const Trial& trial, const TrialResult& result) {
    accuse(result[Symptom::Short], result.tested, Reach::Every,
           [&](const Suspect& suspect, const std::string& place) {
             const auto [from, to] = suspect.examples.front();
             const std::uint32_t allowed = std::min(mtu_of(from), mtu_of(to));
             // A pair that is shorter than the rest has a second fault, at its other end.
             std::optional<std::uint32_t> largest;
             for (const Detail* detail : details_of(suspect, result)) {
               if (detail->flow.path_mtu) largest = std::max(largest, detail->flow.path_mtu);
             }
             const bool roce = survey_.endpoints[to].endpoint.transport == "RoCE";
             Draft finding =
                 error(
                     cause::path_mtu,
                     fmt::format(
                         "{} do not get through {}, though {}.",
                         largest ? fmt::format("Datagrams over {} bytes", *largest) : "The largest datagrams",
                         place,
                         trial.carrier == Carrier::Udp ? "the interfaces allow more"
                                                       : fmt::format("the ports allow {}", allowed)),
                     fmt::format(
                         "Raise the MTU of the switch port, and of any link or VLAN on the way, to {}.",
                         roce ? fmt::format("at least {}", allowed + roce_overhead) : "that of the hosts"))
                     .with("active_mtu", allowed);
             return largest ? std::move(finding).with("largest_delivered", *largest) : std::move(finding);
           });
  }

  void find_loss() {
    const PairSet uneven = in_any_trial(Symptom::Uneven);
    PairSet lossy(size_);
    for (const auto& [trial, result] : survey_.trials) {
      if (!counts(trial)) continue;
      PairSet losing = result[Symptom::Lossy];
      // Plain multicast that stops has expired, which is a cause of its own.
      if (trial != Trial{Carrier::Multicast}) losing = std::move(losing) | result[Symptom::Stopped];
      // Full-size probes go only where one has arrived before, so a pair that gets none has stopped.
      if (trial.full) losing = std::move(losing) | result[Symptom::Blocked];
      // Multicast has too few QPs to tell loss from a bad path.
      if (trial.carrier == Carrier::Multicast) losing = std::move(losing) - uneven;
      lossy = std::move(lossy) | (std::move(losing) & result.tested);
    }
    if (uneven.empty() && lossy.empty()) return;
    const PairSet tested = delivering();
    accuse(uneven, tested, Reach::Some, [&](const Suspect& suspect, const std::string& place) {
      Draft finding = error(
          cause::path_dependent_loss,
          fmt::format("Some QPs lose their datagrams {} while others do not, so one of several parallel "
                      "paths is bad.",
                      place),
          "Check each member of the ECMP group, LAG or bond on the way; a QP's UDP source port picks one.");
      for (const auto& [trial, result] : survey_.trials) {
        for (const Detail* detail : details_of(suspect, result)) {
          if (detail->bad_qps > 0)
            return std::move(finding).with("bad_qps", detail->bad_qps).with("qps", detail->qps);
        }
      }
      return finding;
    });
    accuse(lossy, tested, Reach::Some, [&](const Suspect& suspect, const std::string& place) {
      const Sum lost = sum_of(suspect, {Symptom::Lossy, Symptom::Stopped}, &Flow::lost);
      Draft finding = error(
          cause::loss,
          fmt::format("{} lost {} ({}).",
                      lost.sent > 0 ? fmt::format("{:.2g}% of datagrams are", std::min(lost.percent(), 99.0))
                                    : "Datagrams are",
                      place, lost.traffic),
          "Read the CRC and discard counters of the port and its switch port, and check the cable: a frame "
          "that is damaged on the wire looks like loss.");
      return lost.sent > 0 ? std::move(finding).with("lost", lost.count).with("sent", lost.sent)
                           : std::move(finding);
    });
  }

  void find_disorder() {
    const auto report = [&](Symptom symptom, std::optional<std::uint64_t> Flow::*count, const char* evidence,
                            const Draft& pattern) {
      const PairSet affected = in_any_trial(symptom);
      if (affected.empty()) return;
      accuse(affected, delivering(), Reach::Some, [&](const Suspect& suspect, const std::string& place) {
        const Sum sum = sum_of(suspect, {symptom}, count);
        Draft finding = pattern;
        finding.message = fmt::format("Datagrams {} {} ({}).", pattern.message, place, sum.traffic);
        return sum.count > 0 ? std::move(finding).with(evidence, sum.count).with("sent", sum.sent)
                             : std::move(finding);
      });
    };
    report(Symptom::Corrupt, &Flow::corrupt, "corrupt",
           error(cause::corruption, "arrive damaged", fix_for_corruption));
    report(Symptom::Overrun, &Flow::lost_in_receiver, "lost_in_receiver",
           error(cause::receiver_overrun, "keep meeting a full receive queue",
                 "Raise the receiver's memlock limit (under ip, net.core.rmem_max), or run when it is less "
                 "busy."));
    report(Symptom::Duplicated, &Flow::duplicated, "duplicated",
           warning(cause::duplication, "arrive more than once", fix_for_duplication));
    report(Symptom::Reordered, &Flow::reordered, "reordered",
           warning(cause::reordering, "arrive out of order", fix_for_reordering));
  }

  const Survey& survey_;
  const std::uint32_t size_;
  const TrialResult* const base_ = survey_.find({Carrier::Datagram});
  const TrialResult* const udp_ = survey_.find({Carrier::Udp});
  Suspects suspects_;
  PairSet explained_;
  Findings findings_;
};

}  // namespace

std::string name_of(const Trial& trial) {
  constexpr const char* names[] = {"plain UDP", "unicast", "multicast", "RC"};
  if (trial.sizes) return "MTU probes";
  if (trial.full) return "full-size datagrams";
  return names[static_cast<int>(trial.carrier)] +
         (trial.tos != 0 ? fmt::format(" with TOS {}", trial.tos) : "");
}

Findings diagnose_fabric(const Survey& survey) {
  return Diagnosis(survey).run();
}

}  // namespace cm
