// The rules for traffic that gets through, but not all of it, or not as it was sent.
#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/cause.hpp"
#include "core/text.hpp"
#include "diagnosis/inquest.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

using Count = std::optional<std::uint64_t> Flow::*;

struct Sum {
  double count = 0;
  double sent = 0;
  std::vector<std::string> trials;
  double share() const { return sent > 0 ? count / sent : 0; }
};

// Clean pairs count too, or the pairs that were picked for having lost would raise the rate. A large mesh has
// details of only some pairs, so each kind of pair is scaled up by itself.
Sum sum_over(const PairSet& pairs, const PairSet& affected, const TrialResult& result, Count count) {
  std::array<Sum, 4> listed;
  std::array<double, 4> listed_pairs{};
  for (const auto& [pair, detail] : result.details) {
    if (!pairs.has(pair.first, pair.second) || !detail.flow.sent) continue;
    const std::size_t kind = (result.retested.has(pair.first, pair.second) ? 2 : 0) +
                             (affected.has(pair.first, pair.second) ? 1 : 0);
    const std::uint64_t counted = (detail.flow.*count).value_or(0);
    const std::uint64_t in_receiver = count == &Flow::lost ? detail.flow.lost_in_receiver.value_or(0) : 0;
    listed[kind].count += static_cast<double>(counted - std::min(counted, in_receiver));
    listed[kind].sent += static_cast<double>(*detail.flow.sent);
    ++listed_pairs[kind];
  }
  Sum sum;
  for (std::size_t kind = 0; kind < listed.size(); ++kind) {
    const PairSet by_effort = kind >= 2 ? pairs & result.retested : pairs - result.retested;
    const auto size =
        static_cast<double>((kind % 2 == 1 ? by_effort & affected : by_effort - affected).size());
    // A clean pair was sent about as much as an affected one.
    const std::size_t like = listed_pairs[kind] > 0 ? kind : kind | 1;
    if (listed_pairs[like] == 0) continue;
    sum.count += listed[kind].count * size / listed_pairs[like];
    sum.sent += listed[like].sent * size / listed_pairs[like];
  }
  return sum;
}

// Over the suspect's pairs, in the trials that show it, and in those too short to be expected to.
Sum sum_of(const Inquest& inquest, const Suspect& suspect, Count count,
           const std::function<PairSet(const Trial&, const TrialResult&)>& affected_in) {
  Sum sum;
  std::vector<double> clean;
  for (const auto& [trial, result] : inquest.survey.trials) {
    if (!inquest.counts(trial)) continue;
    const PairSet pairs =
        suspect.pairs_of(result.tested - (trial.full ? PairSet(inquest.size) : result[Symptom::Blocked]));
    const PairSet affected = affected_in(trial, result) & pairs;
    if (affected.empty() && !trial.counts_probes()) continue;
    const Sum part = sum_over(pairs, affected, result, count);
    if (affected.empty()) {
      clean.push_back(part.sent);
      continue;
    }
    sum.trials.push_back(name_of(trial));
    sum.count += part.count;
    sum.sent += part.sent;
  }
  constexpr double expected_to_show = 5;
  const double share = sum.share();
  for (const double sent : clean) sum.sent += share > 0 && sent * share < expected_to_show ? sent : 0;
  return sum;
}

Draft with_sum(Draft finding, const char* name, const Sum& sum) {
  if (sum.count == 0) return finding;
  return std::move(finding).with(name, std::llround(sum.count)).with("sent", std::llround(sum.sent));
}

// Plain multicast that stops has expired, which is a cause of its own.
PairSet cut_in(const Inquest& inquest, const Trial& trial, const TrialResult& result) {
  if (!inquest.counts(trial)) return PairSet(inquest.size);
  const PairSet cut = result[Symptom::Outage] & result.tested;
  return trial == Trial{Carrier::Multicast} ? cut - result[Symptom::Stopped] : cut;
}

PairSet cut_in_any_trial(const Inquest& inquest) {
  PairSet cut(inquest.size);
  for (const auto& [trial, result] : inquest.survey.trials)
    cut = std::move(cut) | cut_in(inquest, trial, result);
  return cut;
}

// The ports of hosts that lost their membership of the group for a while, and said so themselves.
IndexSet ports_that_rejoined(const Survey& survey) {
  std::set<std::string_view> hosts;
  for (const Finding& finding : survey.host_findings) {
    if (finding.cause == cause::outage) hosts.insert(finding.hosts.begin(), finding.hosts.end());
  }
  IndexSet ports;
  for (std::uint32_t index = 0; index < survey.endpoints.size(); ++index) {
    if (hosts.contains(survey.endpoints[index].endpoint.host)) ports.add(index);
  }
  return ports;
}

// Pairs see one cut at slightly different times, so those that overlap are one.
std::vector<Outage> outages_of(const Inquest& inquest, const Suspect& suspect) {
  constexpr double longest_run = 1e9;
  std::vector<Outage> seen;
  // The first trial that has any is the plain one, whose times are the most exact.
  for (const auto& [trial, result] : inquest.survey.trials) {
    if (!seen.empty()) break;
    const PairSet cut = suspect.pairs_of(cut_in(inquest, trial, result));
    for (const auto& [pair, detail] : result.details) {
      if (!cut.has(pair.first, pair.second)) continue;
      std::ranges::copy_if(detail.flow.outages, std::back_inserter(seen), [](const Outage& outage) {
        return outage.start_seconds >= 0 && outage.start_seconds < longest_run;
      });
    }
  }
  std::ranges::sort(seen, {}, &Outage::start_seconds);
  std::vector<std::pair<Outage, std::size_t>> merged;
  std::size_t most_pairs = 0;
  for (const Outage& outage : seen) {
    if (merged.empty() ||
        outage.start_seconds > merged.back().first.start_seconds + merged.back().first.length_seconds)
      merged.emplace_back(Outage{outage.start_seconds}, 0);
    auto& [last, pairs] = merged.back();
    last.length_seconds =
        std::max(last.length_seconds, outage.start_seconds + outage.length_seconds - last.start_seconds);
    most_pairs = std::max(most_pairs, ++pairs);
  }
  // A cut that only a few of the suspect's pairs saw was at their other end.
  std::vector<Outage> own;
  for (const auto& [outage, pairs] : merged) {
    if (2 * pairs > most_pairs) own.push_back(outage);
  }
  return own;
}

PairSet losing_in(const Trial& trial, const TrialResult& result) {
  PairSet losing = result[Symptom::Lossy];
  if (trial != Trial{Carrier::Multicast}) losing = std::move(losing) | result[Symptom::Stopped];
  // Full-size unicast goes only where one has arrived before, so a pair that gets none has stopped.
  if (trial.full && trial.carrier != Carrier::Multicast)
    losing = std::move(losing) | result[Symptom::Blocked];
  return std::move(losing) & result.tested;
}

void find_uneven_loss(Inquest& inquest, const PairSet& uneven) {
  if (uneven.empty()) return;
  inquest.accuse(
      uneven, inquest.delivering(), Reach::Some, [&](const Suspect& suspect, const std::string& place) {
        Draft finding = error(
            cause::path_dependent_loss,
            fmt::format("Some QPs lose their datagrams {}, while others do not. So one of several parallel "
                        "paths is bad.",
                        place),
            inquest.is_on_infiniband(suspect) ? inquest.advice(cause::path_dependent_loss, suspect)
                                              : "Check each member of the ECMP group, LAG or bond on the "
                                                "way; a QP's UDP source port picks one.");
        for (const auto& [trial, result] : inquest.survey.trials) {
          const PairSet own = suspect.pairs_of(uneven);
          for (const auto& [pair, detail] : result.details) {
            if (detail.bad_qps > 0 && own.has(pair.first, pair.second))
              return std::move(finding).with("bad_qps", detail.bad_qps).with("qps", detail.qps);
          }
        }
        return finding;
      });
}

// Whether one of the pairs by itself loses more than is allowed, beyond what chance does.
bool has_plain_excess(const Inquest& inquest, const PairSet& pairs) {
  return std::ranges::any_of(inquest.survey.trials, [&](const auto& entry) {
    return inquest.counts(entry.first) && std::ranges::any_of(entry.second.details, [&](const auto& listed) {
             const auto [from, to] = listed.first;
             const double allowed =
                 inquest.survey.max_loss * static_cast<double>(listed.second.flow.sent.value_or(0));
             return pairs.has(from, to) && entry.second[Symptom::Lossy].has(from, to) &&
                    static_cast<double>(listed.second.flow.lost.value_or(0)) >
                        allowed + 5 * std::sqrt(allowed) + 5;
           });
  });
}

}  // namespace

void find_outages(Inquest& inquest) {
  // When several hosts lose their memberships, a switch or the subnet manager has dropped them.
  if (hosts_of(inquest.survey, ports_that_rejoined(inquest.survey).list()).size() > 1) {
    for (Finding& finding : inquest.findings) {
      if (finding.cause == cause::outage) finding.confidence = Confidence::Likely;
    }
  }
  const PairSet cut = cut_in_any_trial(inquest);
  if (cut.empty()) return;
  // Pulses watch every pair of a small mesh.
  const Reach reach = inquest.size <= most_pulsed_peers + 1 ? Reach::Every : Reach::Some;
  inquest.accuse(cut, inquest.delivering(), reach, [&](const Suspect& suspect, const std::string& place) {
    const std::vector<Outage> outages = outages_of(inquest, suspect);
    if (outages.empty())
      return error(cause::outage, fmt::format("For a while, nothing got through {}.", place),
                   inquest.advice(cause::outage, suspect));
    const Outage longest = std::ranges::max(outages, {}, &Outage::length_seconds);
    const auto time = inquest.survey.began + std::chrono::seconds(std::llround(longest.start_seconds));
    const std::string started =
        fmt::format("{:%FT%TZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
    const auto tenths = [](double seconds) { return std::round(seconds * 10) / 10; };
    return Draft(
        error(
            cause::outage,
            fmt::format("Nothing got through {} for about {:.1f} s, from {}{}.", place,
                        longest.length_seconds, started,
                        outages.size() > 1 ? fmt::format(": the longest of {} outages", outages.size()) : ""),
            inquest.advice(cause::outage, suspect))
            .with("started", started)
            .with("start_seconds", tenths(longest.start_seconds))
            .with("length_seconds", tenths(longest.length_seconds))
            .with("outages", outages.size()));
  });
}

void find_loss(Inquest& inquest) {
  PairSet uneven = inquest.in_any_trial(Symptom::Uneven);
  // Among many pairs that lose on some QPs, a few lose most there by chance.
  if (!uneven.empty())
    uneven = uneven -
             (inquest.shadow_of(inquest.in_any_trial(Symptom::Lossy) - uneven) - inquest.shadow_of(uneven));
  find_uneven_loss(inquest, uneven);
  // A dead path costs many more pairs a probe or two than were retested, and an outage has ragged edges.
  const PairSet cut = cut_in_any_trial(inquest);
  const PairSet of_outages = inquest.shadow_of(cut) | cut;
  const PairSet of_dead_paths = inquest.shadow_of(uneven) | uneven;
  IndexSet steady = IndexSet::from_ranges({0, inquest.size}, inquest.size);
  steady -= ports_that_rejoined(inquest.survey);
  const auto affected_in = [&](const Trial& trial, const TrialResult& result) {
    // Only loss beside the dead QPs of the same pair is a second fault. Multicast has too few QPs to tell.
    const PairSet second = trial.carrier != Carrier::Multicast
                               ? result[Symptom::Uneven] & result[Symptom::Lossy]
                               : PairSet(inquest.size);
    const PairSet losing = (losing_in(trial, result) | (result[Symptom::Missed] & result.tested)) -
                           (of_dead_paths - second) - of_outages;
    return trial.carrier == Carrier::Multicast ? losing.among(steady) : losing;
  };
  PairSet affected(inquest.size);
  PairSet repeated(inquest.size);
  for (const auto& [trial, result] : inquest.survey.trials) {
    if (!inquest.counts(trial)) continue;
    const PairSet own = affected_in(trial, result);
    repeated = std::move(repeated) | (losing_in(trial, result) & own);
    affected = std::move(affected) | own;
  }
  if (affected.empty()) return;
  inquest.accuse(
      affected, inquest.delivering(), Reach::Some, [&](const Suspect& suspect, const std::string& place) {
        const Sum lost = sum_of(inquest, suspect, &Flow::lost, affected_in);
        const PairSet losing = suspect.pairs_of(repeated);
        const bool too_much = !losing.empty() && (lost.count == 0 || lost.share() > inquest.survey.max_loss ||
                                                  has_plain_excess(inquest, losing));
        Draft finding = error(
            cause::loss,
            fmt::format("{} lost {} ({}){}.",
                        lost.count > 0
                            ? fmt::format("{:.2g}% of datagrams are", std::min(100 * lost.share(), 99.0))
                            : "Datagrams are",
                        place, list_of(lost.trials),
                        too_much                                 ? ""
                        : lost.share() < inquest.survey.max_loss ? ", which --max-loss allows"
                                                                 : ", but no path lost any a second time"),
            too_much ? "Read the CRC and discard counters of the port and its switch port, and check the "
                       "cable: a frame "
                       "that is damaged on the wire looks like loss."
                     : "Soak the fabric with --duration to measure it, and read the CRC and discard counters "
                       "of the ports.");
        if (!too_much) finding.severity = Severity::Warning;
        if (too_much && suspect.endpoints.empty()) {
          finding.fix =
              "No one host's port accounts for it. Read the error and discard counters of the spines, and of "
              "the links between switches.";
        }
        if (inquest.is_on_infiniband(suspect)) {
          finding.fix = fmt::format(
              "{}`ibqueryerrors` shows which links count errors, and {} lists those of one such path. Reseat "
              "or replace that link's cable.",
              too_much ? "" : "Soak the fabric with --duration to measure it. ",
              trace_command(inquest.survey, suspect.examples.front()));
        }
        // A few lost probes may fall on one host by chance.
        constexpr double enough_to_place = 12;
        if (losing.empty() || (lost.count > 0 && lost.count < enough_to_place))
          finding.confidence = Confidence::Likely;
        return with_sum(std::move(finding), "lost", lost);
      });
}

void find_disorder(Inquest& inquest) {
  const auto report = [&](Symptom symptom, Count count, const char* evidence, const Draft& pattern) {
    const PairSet affected = inquest.in_any_trial(symptom);
    if (affected.empty()) return;
    inquest.accuse(
        affected, inquest.delivering(), Reach::Some, [&](const Suspect& suspect, const std::string& place) {
          const Sum sum = sum_of(inquest, suspect, count,
                                 [&](const Trial&, const TrialResult& result) { return result[symptom]; });
          Draft finding = pattern;
          if (finding.fix.empty()) finding.fix = inquest.advice(finding.cause, suspect);
          finding.message = fmt::format("Datagrams {} {} ({}).", pattern.message, place, list_of(sum.trials));
          return with_sum(std::move(finding), evidence, sum);
        });
  };
  report(Symptom::Corrupt, &Flow::corrupt, "corrupt", error(cause::corruption, "arrive damaged", ""));
  report(
      Symptom::Overrun, &Flow::lost_in_receiver, "lost_in_receiver",
      error(
          cause::receiver_overrun, "keep meeting a full receive queue",
          "Raise the receiver's memlock limit (under ip, net.core.rmem_max), or run when it is less busy."));
  report(Symptom::Duplicated, &Flow::duplicated, "duplicated",
         warning(cause::duplication, "arrive more than once", ""));
  report(Symptom::Reordered, &Flow::reordered, "reordered",
         warning(cause::reordering, "arrive out of order", ""));
}

}  // namespace cm
