#include "mesh/plan/watch/outages.hpp"

#include <fmt/format.h>

#include "core/cause.hpp"
#include "core/text.hpp"
#include "diagnosis/settings.hpp"
#include "diagnosis/suspects.hpp"

namespace cm {
namespace {

using CutsByPair = std::map<Suspect::Pair, std::vector<Episode>>;

std::optional<Suspect::Pair> pair_of(const WatchedFabric& fabric, const BeatWay& way) {
  const std::optional<std::uint32_t> from = fabric.position_of(way.from);
  const std::optional<std::uint32_t> to = fabric.position_of(way.to);
  return from && to ? std::optional(Suspect::Pair(*from, *to)) : std::nullopt;
}

TimePoint median_of(std::vector<TimePoint> times) {
  std::ranges::nth_element(times, times.begin() + std::ssize(times) / 2);
  return times[times.size() / 2];
}

// Empty unless the suspect is one port, and its host has spoken since.
std::string link_state_of(const WatchedFabric& fabric, const Suspect& suspect, const Episode& episode) {
  const WatchedPort* port =
      suspect.endpoints.size() == 1 ? fabric.port_at(suspect.endpoints.front()) : nullptr;
  if (port == nullptr || port->marked < episode.began) return "";
  if (!port->mark.link_is_up && !episode.has_ended) return "is down";
  return port->link_went_down >= episode.began - beat_tick ? "went down"
         : episode.has_ended                               ? "stayed up"
                                                           : "is up";
}

// The middle one of the suspect's pairs. Each has its longest cut, should there be several.
Episode episode_of(const Suspect& suspect, const PairSet& affected, const CutsByPair& cuts) {
  std::vector<TimePoint> starts;
  std::vector<TimePoint> ends;
  suspect.pairs_of(affected).for_each([&](std::uint32_t from, std::uint32_t to) {
    const Episode longest =
        std::ranges::max(cuts.at({from, to}), {}, [](const Episode& cut) { return cut.ended - cut.began; });
    starts.push_back(longest.began);
    ends.push_back(longest.ended);
  });
  const Episode& any = cuts.begin()->second.front();
  return starts.empty() ? any : Episode{median_of(starts), median_of(ends), any.has_ended, true};
}

Sighting sighting_of(const Survey& survey, const Suspect& suspect, const PairSet& affected,
                     const CutsByPair& cuts) {
  Sighting sighting{.episode = episode_of(suspect, affected, cuts)};
  if (suspect.scope != Suspect::Scope::Pairs) return sighting;
  suspect.pairs_of(affected).for_each([&](std::uint32_t from, std::uint32_t to) {
    sighting.paths.emplace_back(survey.endpoints[from].endpoint.name, survey.endpoints[to].endpoint.name);
  });
  return sighting;
}

// For cuts that overlap in time. The streams that got through meanwhile clear the other ports.
void sight_together(const WatchEvidence& evidence, const Suspects& suspects, const Trial& trial,
                    const CutsByPair& cuts, std::vector<Sighting>& sightings) {
  PairSet affected(evidence.fabric.size());
  std::vector<TimePoint> middles;
  for (const auto& [pair, episodes] : cuts) {
    affected.add(pair.first, pair.second);
    middles.push_back(episodes[0].began + (episodes[0].ended - episodes[0].began) / 2);
  }
  const TimePoint middle = median_of(middles);
  const bool has_ended = cuts.begin()->second.front().has_ended;
  PairSet tested = affected;
  for (const BeatStanding& standing : evidence.standings) {
    const bool got_through = has_ended ? standing.first_heard < middle && middle < standing.last_heard
                                       : standing.state == BeatStanding::State::Flowing;
    const auto pair =
        standing.way.trial == trial && got_through ? pair_of(evidence.fabric, standing.way) : std::nullopt;
    if (pair) tested.add(pair->first, pair->second);
  }
  const std::size_t first = sightings.size();
  Findings findings;
  const auto wording = [&](const Suspect& suspect, const std::string& place) {
    const Episode& episode =
        sightings.emplace_back(sighting_of(evidence.survey, suspect, affected, cuts)).episode;
    const std::string link = link_state_of(evidence.fabric, suspect, episode);
    const std::string what = trial == Trial{} ? "Nothing" : "No " + name_of(trial);
    const bool on_infiniband =
        is_on_infiniband(evidence.survey.endpoints[suspect.examples.front().first].endpoint);
    Draft finding = error(
        cause::outage,
        fmt::format("{} {} through {} for {:.1f} s{}.", what, has_ended ? "got" : "has got", place,
                    to_seconds(episode.ended - episode.began), link.empty() ? "" : "; the link " + link),
        on_infiniband ? advice_for(cause::outage, Transport::InfiniBand) : advice_for(cause::outage));
    if (suspect.scope == Suspect::Scope::Part)
      finding.evidence.push_back({"direction", suspect.inward == suspect.outward ? "both"
                                               : suspect.inward                  ? "in"
                                                                                 : "out"});
    if (!link.empty()) finding.evidence.push_back({"link", link});
    if (trial != Trial{}) finding.evidence.push_back({"traffic", name_of(trial)});
    if (trial.tos != 0) finding.evidence.push_back({"tos", std::int64_t{trial.tos}});
    return finding;
  };
  suspects.accuse({affected, tested, PairSet(evidence.fabric.size()), Reach::Every}, wording, findings);
  for (std::size_t at = 0; at < findings.size(); ++at)
    sightings[first + at].finding = std::move(findings[at]);
}

struct Absence {
  std::vector<std::uint32_t> hosts;
  TimePoint since;
};

// Hosts that went at about one time share a finding.
std::vector<Absence> absences_of(const WatchedFabric& fabric, HostPresence::Kind kind, TimePoint latest) {
  std::multimap<TimePoint, std::uint32_t> by_time;
  for (std::uint32_t host = 0; host < fabric.hosts.size(); ++host) {
    const HostPresence& presence = fabric.hosts[host].presence;
    if (presence.kind == kind && presence.since <= latest) by_time.emplace(presence.since, host);
  }
  std::vector<Absence> absences;
  for (const auto& [since, host] : by_time) {
    if (absences.empty() || since - absences.back().since > 3s) absences.push_back({{}, since});
    absences.back().hosts.push_back(host);
  }
  return absences;
}

std::vector<std::string> host_names(const MeshOptions& options, std::span<const std::uint32_t> hosts) {
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const std::uint32_t host : hosts) names.push_back(options.hosts[host].name);
  return names;
}

// Of the ports of `hosts`, those whose beats to or from other hosts no longer arrive; and when the last did.
std::pair<std::vector<std::uint32_t>, std::optional<TimePoint>> silent_ports(
    const WatchEvidence& evidence, std::span<const std::uint32_t> hosts) {
  const WatchedFabric& fabric = evidence.fabric;
  IndexSet ports;
  for (const std::uint32_t host : hosts) {
    for (const std::uint32_t port :
         host < fabric.layout.positions.size() ? fabric.layout.positions[host] : Ranges())
      ports.add(port);
  }
  IndexSet heard;
  std::optional<TimePoint> last;
  for (const BeatStanding& standing : evidence.standings) {
    const auto pair =
        standing.silence && standing.way.trial == Trial{} ? pair_of(fabric, standing.way) : std::nullopt;
    if (!pair || ports.has(pair->first) == ports.has(pair->second)) continue;
    if (*standing.silence < 2s) {
      heard.add(ports.has(pair->first) ? pair->first : pair->second);
    } else {
      last = std::max(last.value_or(TimePoint()), standing.last_heard + beat_tick / 2);
    }
  }
  return {(ports -= heard).list(), last};
}

Sighting sight_unreachable(const WatchEvidence& evidence, const Absence& absence,
                           const std::string& message) {
  const auto [ports, last_heard] = silent_ports(evidence, absence.hosts);
  const bool has_ports = std::ranges::any_of(absence.hosts, [&](std::uint32_t host) {
    return host < evidence.fabric.layout.positions.size() && !evidence.fabric.layout.positions[host].empty();
  });
  const Episode episode{ports.empty() ? absence.since : last_heard.value_or(absence.since), evidence.now,
                        false, true};
  const std::vector<std::string> names = host_names(evidence.options, absence.hosts);
  if (ports.empty() && has_ports) {
    return {error(cause::host_missing, message + " The fabric still carries its beats.",
                  "Check the control network.")
                .on(names)
                .likely(),
            episode};
  }
  Draft finding = error(cause::outage, message,
                        "See whether the host is running. If it is, check its link and its switch port.")
                      .likely();
  return {ports.empty() ? std::move(finding).on(names)
                        : std::move(finding).on_ports(culprits_of(evidence.survey, ports)),
          episode};
}

std::size_t count_hosts(const WatchedFabric& fabric, HostPresence::Kind kind) {
  return std::ranges::count(fabric.hosts, kind, [](const WatchedHost& host) { return host.presence.kind; });
}

// What it cannot reach may be sound, so it names only its own side.
Sighting sight_own_isolation(const WatchEvidence& evidence, TimePoint began) {
  const WatchedFabric& fabric = evidence.fabric;
  Absence own_side{{}, never};
  std::vector<std::uint32_t> others;
  for (std::uint32_t host = 0; host < fabric.hosts.size(); ++host) {
    const HostPresence& presence = fabric.hosts[host].presence;
    (presence.kind == HostPresence::Kind::Here ? own_side.hosts : others).push_back(host);
    if (presence.kind == HostPresence::Kind::Unreachable)
      own_side.since = std::min(own_side.since, presence.since);
  }
  const std::string reach =
      fmt::format("This leader reaches only {} of {}, and not {}.", own_side.hosts.size(),
                  count_of(fabric.hosts.size(), "host"), list_of(host_names(evidence.options, others)));
  Sighting sighting{
      error(cause::host_missing, reach,
            "Check that the watch runs on the others, with the same options and secret, and that "
            "they can reach this host's control port.")
          .likely(),
      {began, evidence.now}};
  if (own_side.since != never) {
    sighting = sight_unreachable(evidence, own_side, reach + " The fault may well be on its own side.");
    // One half is as likely as the other.
    if (2 * own_side.hosts.size() == fabric.hosts.size())
      sighting.finding.hosts = sighting.finding.endpoints = {};
  }
  sighting.standing = Sighting::Standing::Local;
  return sighting;
}

}  // namespace

std::vector<Sighting> sight_cuts(const WatchEvidence& evidence, std::span<const BeatCut> cuts) {
  std::vector<Sighting> sightings;
  CutsByPair open;
  for (const BeatStanding& standing : evidence.standings) {
    const auto pair = standing.way.trial == Trial{} && standing.state == BeatStanding::State::Cut
                          ? pair_of(evidence.fabric, standing.way)
                          : std::nullopt;
    if (pair) open[*pair].push_back({standing.last_heard + beat_tick / 2, evidence.now});
  }
  if (open.empty() && std::ranges::none_of(cuts, &BeatCut::is_new)) return sightings;
  const Suspects suspects(evidence.survey);
  if (!open.empty()) sight_together(evidence, suspects, {}, open, sightings);

  std::vector<BeatCut> sorted(cuts.begin(), cuts.end());
  std::ranges::sort(sorted, {}, [](const BeatCut& cut) { return std::pair(cut.way.trial, cut.began); });
  for (auto first = sorted.begin(); first != sorted.end();) {
    CutsByPair together;
    bool has_news = false;
    auto cut = first;
    for (TimePoint end = first->ended;
         cut != sorted.end() && cut->way.trial == first->way.trial && cut->began <= end; ++cut) {
      end = std::max(end, cut->ended);
      has_news = has_news || cut->is_new;
      if (const auto pair = pair_of(evidence.fabric, cut->way))
        together[*pair].push_back({cut->began, cut->ended, true});
    }
    if (has_news && !together.empty())
      sight_together(evidence, suspects, first->way.trial, together, sightings);
    first = cut;
  }
  return sightings;
}

bool is_cut_off(const WatchedFabric& fabric) {
  using enum HostPresence::Kind;
  const std::size_t near =
      count_hosts(fabric, Here) + count_hosts(fabric, Stalled) + count_hosts(fabric, Gone);
  const std::size_t far = fabric.hosts.size() - near;
  return near < far || (near == far && (count_hosts(fabric, Unreachable) > 0 ||
                                        std::ranges::any_of(fabric.hosts, &WatchedHost::refuses_leader)));
}

std::vector<Sighting> sight_absent_hosts(const WatchEvidence& evidence, TimePoint began, TimePoint cut_off) {
  using enum HostPresence::Kind;
  const WatchedFabric& fabric = evidence.fabric;
  const MeshOptions& options = evidence.options;
  const TimePoint now = evidence.now;
  std::vector<Sighting> sightings;
  // The members of a leader that is lost take a moment to find the next.
  if (now - began < options.timeout) return sightings;
  const auto sight = [&](HostPresence::Kind kind, TimePoint latest, const Draft& pattern) {
    for (const Absence& absence : absences_of(fabric, kind, latest)) {
      const std::vector<std::string> names = host_names(options, absence.hosts);
      Draft finding = pattern;
      const std::string& refusal = fabric.hosts[absence.hosts.front()].refusal;
      finding.message = fmt::format("The watch on {} {}.", list_of(names),
                                    refusal.empty() ? pattern.message : "is refused: " + refusal);
      sightings.push_back({std::move(finding).on(names), {absence.since, now}});
    }
  };
  sight(Gone, now - options.timeout,
        error(cause::host_missing, "has ended, or has left this one",
              "Read its own output and its kernel's log, and start it again."));
  sight(Stalled, now - 2 * options.timeout,
        warning(cause::host_missing, "stands still, though the host answers",
                "Look at the host's load and memory. Its ports are not judged meanwhile."));
  const bool has_waited = now >= deadline_after(began, options.wait.value_or(options.timeout + 10s));
  if (is_cut_off(fabric)) {
    // Several may have begun to lead at once, and soon find each other.
    if (has_waited || (count_hosts(fabric, Unreachable) > 0 && now - began >= options.timeout + 5s))
      sightings.push_back(sight_own_isolation(evidence, began));
    return sightings;
  }
  // The others come back one by one.
  if (now - cut_off < options.timeout + 2s) return sightings;
  if (has_waited) {
    sight(Unseen, now,
          error(cause::host_missing, "has not called the leader",
                "Check that it runs there with the same options and secret, and can reach the leader's "
                "control port."));
  }
  // A host that had a connection returns when TCP next tries, or when it gives that up. And the cut may have
  // lasted up to an interval after it was last seen.
  const bool may_yet_return = now - cut_off < 3 * options.timeout + options.watch->interval;
  for (const Absence& absence : absences_of(fabric, Unreachable, now)) {
    if (may_yet_return && absence.since <= cut_off) continue;
    sightings.push_back(
        sight_unreachable(evidence, absence,
                          fmt::format("Nothing is heard from {}, not even on the control network.",
                                      list_of(host_names(options, absence.hosts)))));
  }
  return sightings;
}

}  // namespace cm
