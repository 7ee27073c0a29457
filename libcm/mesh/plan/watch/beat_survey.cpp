#include "mesh/plan/watch/beat_survey.hpp"

namespace cm {
namespace {

using Ports = std::set<std::uint64_t>;

// The ports that most of whose streams are `hit`, and both ends of each other stream that is.
Ports ports_behind(const std::set<BeatWay>& hit, std::span<const BeatStanding> standings) {
  if (hit.empty()) return {};
  std::map<std::pair<std::uint64_t, bool>, std::pair<std::uint32_t, std::uint32_t>>
      shares;  // By port and direction.
  for (const BeatStanding& standing : standings) {
    if (standing.way.trial != Trial{}) continue;
    for (const auto& side : {std::pair(standing.way.from, true), std::pair(standing.way.to, false)}) {
      shares[side].first += hit.contains(standing.way) ? 1 : 0;
      ++shares[side].second;
    }
  }
  Ports wholly;
  for (const auto& [side, share] : shares) {
    if (2 * share.first > share.second || (share.first >= 3 && 3 * share.first >= share.second))
      wholly.insert(side.first);
  }
  Ports ports = wholly;
  for (const BeatWay& way : hit) {
    if (!wholly.contains(way.from) && !wholly.contains(way.to)) ports.insert({way.from, way.to});
  }
  return ports;
}

bool touches(const BeatWay& way, const Ports& ports) {
  return ports.contains(way.from) || ports.contains(way.to);
}

Ports ports_in(const WatchedFabric& fabric, const Finding& finding) {
  Ports ports;
  for (std::uint32_t port = 0; port < fabric.size(); ++port) {
    if (std::ranges::count(finding.endpoints, fabric.layout.endpoints[port].endpoint.name) > 0)
      ports.insert(fabric.layout.contacts[port].id);
  }
  return ports;
}

std::map<BeatWay, BeatTally> window_of(const BeatLedger& ledger) {
  std::map<BeatWay, BeatTally> window;
  for (const BeatInterval& interval : ledger.intervals()) {
    for (const auto& [way, tally] : interval.tallies) {
      BeatTally& sum = window[way];
      sum.sent += tally.sent;
      sum.lost += tally.lost;
      sum.corrupt += tally.corrupt;
      if (tally.sent > 0) sum.other_tos = tally.other_tos;
    }
  }
  return window;
}

class TrialWriter {
 public:
  TrialWriter(const WatchedFabric& fabric, Survey& survey) : fabric_(fabric), survey_(survey) {}

  void add(const BeatWay& way, const BeatTally& tally) {
    if (tally.sent == 0 || !choose(way)) return;
    if (way.trial.full) note({.sizes = true});
    TrialResult& result = note(way.trial);
    result.retested.add(pair_.first, pair_.second);
    result.details[pair_].flow = {
        .sent = tally.sent, .lost = tally.lost, .corrupt = tally.corrupt, .arrived_tos = tally.other_tos};
    const bool is_lossy = tally.lost > 1 && static_cast<double>(tally.lost) >
                                                survey_.max_loss * static_cast<double>(tally.sent);
    if (tally.lost > 0) note(way.trial, is_lossy ? Symptom::Lossy : Symptom::Missed);
    if (tally.corrupt > 0) note(way.trial, Symptom::Corrupt);
    if (tally.other_tos) note(way.trial, Symptom::Rewritten);
  }

  void add(const BeatStanding& standing) {
    const Trial& trial = standing.way.trial;
    const bool is_silent =
        standing.state == BeatStanding::State::NeverHeard || standing.state == BeatStanding::State::Cut;
    if ((!is_silent && !standing.round_trips) || !choose(standing.way)) return;
    if (standing.round_trips) note({.timed = true}).details[pair_].flow.rtt_us = standing.round_trips;
    if (!is_silent) return;
    if (trial.full) {
      note({.sizes = true}, Symptom::Short);
    } else {
      const bool has_expired =
          trial.carrier == Carrier::Multicast && standing.state == BeatStanding::State::Cut;
      note(trial, has_expired ? Symptom::Stopped : Symptom::Blocked);
    }
  }

 private:
  bool choose(const BeatWay& way) {
    const std::optional<std::uint32_t> from = fabric_.position_of(way.from);
    const std::optional<std::uint32_t> to = fabric_.position_of(way.to);
    pair_ = {from.value_or(0), to.value_or(0)};
    return from && to && fabric_.is_working(*from) && fabric_.is_working(*to);
  }

  TrialResult& note(const Trial& trial, std::optional<Symptom> symptom = std::nullopt) {
    TrialResult& result = survey_.trials.try_emplace(trial, fabric_.size()).first->second;
    result.tested.add(pair_.first, pair_.second);
    if (symptom) result[*symptom].add(pair_.first, pair_.second);
    return result;
  }

  const WatchedFabric& fabric_;
  Survey& survey_;
  std::pair<std::uint32_t, std::uint32_t> pair_;
};

}  // namespace

void discount_cuts(BeatLedger& ledger, std::vector<BeatStanding>& standings, TimePoint now) {
  // The slowest beats show a gap this much later, and a switch takes a moment to learn a group again.
  constexpr Duration aftermath = 5s;
  BeatInterval& latest = ledger.intervals().back();
  std::set<BeatWay> healed;
  for (const BeatCut& cut : ledger.cuts()) {
    if (cut.way.trial == Trial{} && (cut.is_new || cut.ended + aftermath > std::min(latest.began, now)))
      healed.insert(cut.way);
  }
  std::set<BeatWay> cut = healed;
  std::set<BeatWay> silent = healed;
  for (const BeatStanding& standing : standings) {
    if (standing.way.trial != Trial{}) continue;
    if (standing.state == BeatStanding::State::Cut || standing.silence > 1s) cut.insert(standing.way);
    if (standing.state == BeatStanding::State::NeverHeard || cut.contains(standing.way))
      silent.insert(standing.way);
  }
  const Ports healed_ports = ports_behind(healed, standings);
  const Ports cut_ports = ports_behind(cut, standings);
  const Ports silent_ports = ports_behind(silent, standings);
  for (auto& [way, tally] : latest.tallies) {
    if (touches(way, way.trial == Trial{} ? healed_ports : silent_ports))
      tally.sent -= std::exchange(tally.lost, 0);
  }
  std::erase_if(ledger.cuts(), [&](const BeatCut& other) {
    return other.way.trial != Trial{} && touches(other.way, silent_ports);
  });
  for (BeatStanding& standing : standings) {
    const bool is_explained =
        standing.way.trial != Trial{}
            ? touches(standing.way, silent_ports)
            : standing.state == BeatStanding::State::NeverHeard && touches(standing.way, cut_ports);
    if (is_explained) standing.state = BeatStanding::State::Unknown;
  }
}

void add_beat_trials(const WatchedFabric& fabric, const BeatLedger& ledger,
                     std::span<const BeatStanding> standings, Survey& survey) {
  TrialWriter writer(fabric, survey);
  for (const auto& [way, tally] : window_of(ledger)) writer.add(way, tally);
  for (const BeatStanding& standing : standings) writer.add(standing);
}

bool leave_only_paths(std::vector<BeatStanding>& standings) {
  using enum BeatStanding::State;
  Ports sending;
  Ports receiving;
  Ports expired;
  for (const BeatStanding& standing : standings) {
    if (standing.way.trial == Trial{} && standing.state == Flowing) {
      sending.insert(standing.way.from);
      receiving.insert(standing.way.to);
    }
    if (standing.way.trial.carrier == Carrier::Multicast && standing.state == Cut)
      expired.insert(standing.way.to);
  }
  bool has_cut_paths = false;
  for (BeatStanding& standing : standings) {
    const BeatWay& way = standing.way;
    if (way.trial == Trial{} && standing.state == Cut) {
      const bool is_of_a_path = sending.contains(way.from) && receiving.contains(way.to);
      has_cut_paths = has_cut_paths || is_of_a_path;
      if (!is_of_a_path) standing.state = Unknown;
    }
    if (way.trial.carrier == Carrier::Multicast && standing.state == NeverHeard && expired.contains(way.to))
      standing.state = Unknown;
  }
  return has_cut_paths;
}

std::optional<TimePoint> start_of_silence(const WatchedFabric& fabric,
                                          std::span<const BeatStanding> standings, const Finding& finding) {
  const Ports ports = ports_in(fabric, finding);
  std::optional<TimePoint> start;
  for (const BeatStanding& standing : standings) {
    if (standing.state == BeatStanding::State::Cut && (ports.empty() || touches(standing.way, ports)))
      start = std::min(start.value_or(never), standing.last_heard);
  }
  return start;
}

BeatFocus focus_of(const BeatLedger& ledger, std::span<const BeatStanding> standings) {
  // A few times what it takes to place loss, so that the evidence stays enough while the fault lasts.
  constexpr std::uint64_t ample_loss = 100;
  BeatFocus focus;
  std::map<std::uint64_t, std::uint32_t> deaf_by_sender;
  for (const BeatStanding& standing : standings) {
    if (standing.state != BeatStanding::State::Cut && standing.state != BeatStanding::State::NeverHeard)
      continue;
    if (standing.way.trial.carrier == Carrier::Multicast) {
      ++deaf_by_sender[standing.way.from];
    } else {
      focus.kept[standing.way.from].insert(standing.way.to);
    }
  }
  for (const auto& [sender, deaf] : deaf_by_sender) focus.group_senders.push_back(sender);
  std::ranges::stable_sort(focus.group_senders, std::greater(),
                           [&](std::uint64_t id) { return deaf_by_sender.at(id); });

  std::map<std::uint64_t, std::uint64_t> lost_by_port;
  std::vector<BeatWay> lossy;
  for (const BeatInterval& interval : ledger.intervals()) {
    for (const auto& [way, tally] : interval.tallies) {
      if (tally.lost == 0 || way.trial != Trial{}) continue;
      lost_by_port[way.from] += tally.lost;
      lost_by_port[way.to] += tally.lost;
      lossy.push_back(way);
    }
  }
  for (const BeatWay& way : lossy) {
    const std::uint64_t most = std::max(lost_by_port[way.from], lost_by_port[way.to]);
    for (const std::uint64_t port : {way.from, way.to}) {
      if (lost_by_port[port] == most && most < ample_loss) focus.keen.insert(port);
    }
    // Loss that neither end has with others is of this pair alone.
    if (lost_by_port[way.from] == lost_by_port[way.to]) focus.kept[way.from].insert(way.to);
  }
  return focus;
}

Episode lossy_stretch(const WatchedFabric& fabric, const BeatLedger& ledger, const Finding& finding) {
  const Ports ports = ports_in(fabric, finding);
  std::optional<Episode> stretch;
  for (const BeatInterval& interval : ledger.intervals()) {
    const bool is_lossy = std::ranges::any_of(interval.tallies, [&](const auto& entry) {
      return entry.second.lost + entry.second.corrupt > 0 && (ports.empty() || touches(entry.first, ports));
    });
    if (is_lossy) stretch = Episode{stretch ? stretch->began : interval.began, interval.ended};
  }
  const TimePoint now = ledger.intervals().back().ended;
  return stretch.value_or(Episode{now, now});
}

}  // namespace cm
