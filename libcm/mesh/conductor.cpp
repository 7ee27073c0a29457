#include "mesh/conductor.hpp"

#include <fmt/core.h>

namespace cm {
namespace {

// Probes that one endpoint sends in a pass, however many peers share them.
constexpr std::uint32_t first_budget = 1000;
constexpr std::uint32_t confirming_budget = 4000;
constexpr Duration first_grace = 300ms;
constexpr Duration confirming_grace = 700ms;
// A host that has died is noticed far sooner, by its heartbeat.
constexpr Duration round_limit = 60s;
constexpr std::uint64_t most_pairs_detailed = 50'000;
constexpr std::size_t most_findings_a_host = 256;

std::uint32_t most_peers(const PairSet& pairs) {
  std::uint64_t most = 1;
  for (std::uint32_t from = 0; from < pairs.endpoints(); ++from)
    most = std::max(most, pairs.from(from).size());
  return static_cast<std::uint32_t>(most);
}

// In a multicast pass every receiver hears every sender.
std::uint32_t load_of(const Trial& trial, const PairSet& pairs) {
  if (trial.carrier != Carrier::Multicast) return std::max(most_peers(pairs), most_peers(pairs.reversed()));
  std::uint32_t senders = 0;
  for (std::uint32_t from = 0; from < pairs.endpoints(); ++from) senders += pairs.from(from).empty() ? 0 : 1;
  return std::max(senders, 1U);
}

std::uint32_t share_of(std::uint32_t budget, std::uint32_t load, std::uint32_t least, std::uint32_t most) {
  return std::clamp(budget / load, least, most) / 2 * 2;
}

// A fault on a port touches all its pairs, though few probes may show it on only some.
PairSet widened(const PairSet& doubtful, const PairSet& pairs) {
  const PairSet backwards = doubtful.reversed();
  const PairSet partners = pairs | pairs.reversed();
  IndexSet others;
  for (std::uint32_t index = 0; index < pairs.endpoints(); ++index) {
    IndexSet troubled = doubtful.from(index);
    const std::uint64_t count = (troubled |= backwards.from(index)).size();
    if (count == 0 || 16 * count < partners.from(index).size()) others.add(index);
  }
  return (pairs - pairs.among(others)) | doubtful;
}

void add_pairs(PairSet& pairs, std::uint32_t endpoint, const control::Peers& peers) {
  IndexSet::from_ranges(peers.senders, pairs.endpoints()).for_each([&](std::uint32_t from) {
    pairs.add(from, endpoint);
  });
  pairs.from(endpoint) |= IndexSet::from_ranges(peers.receivers, pairs.endpoints());
}

// The receiver knows a pair's counts, and the sender its round trips and sizes. Either may come first.
void add_details(TrialResult& result, std::uint32_t endpoint, control::Sheet& sheet) {
  for (const bool incoming : {true, false}) {
    for (auto& [peer, detail] : incoming ? sheet.incoming : sheet.outgoing) {
      if (peer >= result.tested.endpoints()) continue;
      const auto [entry, added] = result.details.try_emplace(
          incoming ? std::pair(peer, endpoint) : std::pair(endpoint, peer), detail);
      if (added) continue;
      if (incoming) std::swap(entry->second, detail);
      entry->second.flow.rtt_us = detail.flow.rtt_us;
      entry->second.flow.path_mtu = detail.flow.path_mtu;
    }
  }
}

}  // namespace

Conductor::Conductor(Assembly& assembly, const MeshOptions& options, const MeshProgress& progress)
    : assembly_(assembly), options_(options), progress_(progress), host_findings_(options.hosts.size()) {}

void Conductor::run(Survey& survey) {
  open();
  survey.endpoints = layout_.endpoints;
  const Carrier base = able(Carrier::Datagram).empty() ? Carrier::Udp : Carrier::Datagram;
  // It goes first, since it also has the kernel find the neighbours without anyone waiting for it.
  Doubts doubts = examine({Carrier::Udp}, usable(Carrier::Udp));
  if (base == Carrier::Datagram) doubts = examine({base}, usable(base));

  // A pair that has failed already would only fail again, and slowly. Plain UDP may be filtered, though.
  const PairSet none(layout_.planned.endpoints());
  const PairSet cut = base == Carrier::Datagram ? doubts.silent : none;
  const PairSet troubled = base == Carrier::Datagram ? doubts.losing : none;
  std::vector<std::pair<Trial, PairSet>> soaked{{{base}, usable(base) - doubts.silent}};
  for (const std::uint8_t tos : options_.classes) {
    if (tos == 0) continue;
    const Trial trial{Carrier::Datagram, tos};
    const PairSet pairs = usable(Carrier::Datagram) - cut;
    soaked.emplace_back(trial, pairs - examine(trial, pairs).silent);
  }
  if (options_.wants(Check::Mtu)) {
    const PairSet mutual = usable(base) - doubts.silent - doubts.silent.reversed();
    const PairSet whole = mutual - examine({.carrier = base, .sizes = true}, mutual).doubtful;
    examine({.carrier = base, .full = true}, whole - doubts.losing);
  }
  if (options_.wants(Check::Rc))
    examine({Carrier::Connection}, usable(Carrier::Connection) - troubled - troubled.reversed());
  if (options_.wants(Check::Multicast)) {
    const PairSet pairs = usable(Carrier::Multicast) - cut;
    const PairSet heard = pairs - examine({Carrier::Multicast}, pairs).silent;
    for (const auto& [unicast, passing] : soaked) {
      if (unicast.tos != 0) examine({Carrier::Multicast, unicast.tos}, heard & passing);
    }
    soaked.emplace_back(Trial{Carrier::Multicast}, heard);
  }
  if (options_.duration) soak(soaked);
  summarize(survey);
}

void Conductor::open() {
  progress_("checking each host");
  std::vector<control::Opened> opened(options_.hosts.size());
  assembly_.ask<control::Opened>(
      control::Message(control::Open{}), round_limit + 4 * options_.timeout,
      [&](std::uint32_t host, control::Opened& answer) {
        if (answer.cards.size() != answer.endpoints.size() || answer.cards.size() > most_rails) return false;
        note_findings(host, std::move(answer.findings));
        opened[host] = std::move(answer);
        return true;
      });
  layout_ = lay_out(options_, opened);
  assembly_.ask<control::Done>(control::Message(control::Roster{layout_.cards}), round_limit,
                               [](std::uint32_t, control::Done&) { return true; });
}

Conductor::Doubts Conductor::examine(const Trial& trial, const PairSet& pairs) {
  if (pairs.empty()) return Doubts(pairs.endpoints());
  probed_.emplace(trial, pairs);
  const bool is_control = trial.carrier == Carrier::Udp && !able(Carrier::Datagram).empty();
  const std::uint32_t count =
      share_of(first_budget, load_of(trial, pairs), 4, is_control ? 8 : std::max(128U, 4 * options_.flows));
  progress_(fmt::format("{}: {} pairs", name_of(trial), pairs.size()));
  Doubts doubts = run_pass(trial, pairs, count, first_grace);
  if (!is_control) return confirm(trial, pairs, std::move(doubts));
  // All that matters of the control is whether anything arrives.
  return doubts.silent.empty() ? doubts : run_pass(trial, doubts.silent, 2 * count, first_grace);
}

Conductor::Doubts Conductor::confirm(const Trial& trial, const PairSet& pairs, Doubts doubts) {
  const bool counts_probes = !trial.sizes && trial.carrier != Carrier::Connection;
  const auto probe_again = [&](const PairSet& wanted) {
    const PairSet again = wanted.among(able(trial.carrier));
    if (again.empty()) return Doubts(again.endpoints());
    progress_(fmt::format("{}: {} pairs again", name_of(trial), again.size()));
    const std::uint32_t most = std::clamp(16 * options_.flows, 256U, most_probes_a_pair);
    return run_pass(trial, again, share_of(confirming_budget, load_of(trial, again), 16, most),
                    confirming_grace);
  };
  if (doubts.doubtful.empty()) return doubts;
  Doubts second = probe_again(counts_probes ? widened(doubts.doubtful - doubts.silent, pairs) | doubts.silent
                                            : doubts.doubtful);
  if (!counts_probes) return second;
  // A third pass decides where the first two disagree, and adds to the counts where loss may depend on the
  // QP.
  const PairSet unsure = (doubts.doubtful | second.doubtful) - second.silent;
  second.losing = (std::move(second.losing) - unsure) | probe_again(unsure).losing;
  return second;
}

void Conductor::soak(const std::vector<std::pair<Trial, PairSet>>& trials) {
  const TimePoint began = Clock::now();
  std::map<Trial, Doubts> latest;
  for (bool has_pairs = true; has_pairs && Clock::now() - began < *options_.duration;) {
    progress_(fmt::format("soaking: {:.0f} of {:g} s", to_seconds(Clock::now() - began),
                          to_seconds(*options_.duration)));
    has_pairs = false;
    for (const auto& [trial, planned] : trials) {
      const PairSet pairs = planned.among(able(trial.carrier));
      if (pairs.empty()) continue;
      has_pairs = true;
      latest.insert_or_assign(trial,
                              run_pass(trial, pairs, share_of(first_budget, load_of(trial, pairs), 2, 128),
                                       confirming_grace, true));
    }
  }
  // Tells what has stopped for good from what was losing.
  for (const auto& [trial, doubts] : latest) confirm(trial, doubts.doubtful, doubts);
}

Conductor::Doubts Conductor::run_pass(const Trial& trial, const PairSet& pairs, std::uint32_t count,
                                      Duration grace, bool soak) {
  const std::uint32_t load = load_of(trial, pairs);
  // No receiver gets more than the highest rate, even when many turn to one. A soak is gentler still.
  const std::uint32_t highest = trial.full ? highest_probe_rate / 4 : highest_probe_rate;
  const std::uint32_t intake = soak ? std::min(highest, 2 * count * load) : highest;
  const std::uint32_t fan_out = trial.carrier == Carrier::Multicast ? 1 : most_peers(pairs);
  const control::Pass pass{++passes_, trial, count, std::max(intake * fan_out / load, 1U), soak};
  const PairSet senders = pairs.reversed();
  const Assembly::RequestFor request_for = [&](std::uint32_t host) {
    control::Pass request = pass;
    for (const std::uint32_t index : layout_.positions[host])
      request.shares.push_back({pairs.from(index).ranges(), senders.from(index).ranges()});
    return request;
  };
  const Duration expected = trial.carrier == Carrier::Connection ? options_.timeout * (4 + load / 64)
                                                                 : from_seconds(1.0 * count * load / intake);
  assembly_.ask<control::Done>(request_for, round_limit + 4 * expected,
                               [](std::uint32_t, control::Done&) { return true; });

  Doubts doubts(pairs.endpoints());
  const control::Message collect = control::Collect{static_cast<std::uint32_t>(grace / 1ms),
                                                    static_cast<std::uint32_t>(options_.max_loss * 1e4)};
  assembly_.ask<control::Collected>(
      collect, round_limit, [&](std::uint32_t host, control::Collected& answer) {
        if (answer.standings.size() != layout_.positions[host].size()) return false;
        for (std::size_t rail = 0; rail < answer.standings.size(); ++rail) {
          const std::uint32_t index = layout_.positions[host][rail];
          layout_.cards[index].carriers.bits &= answer.standings[rail].carriers.bits;
          add_pairs(doubts.doubtful, index, answer.standings[rail].doubtful);
          add_pairs(doubts.silent, index, answer.standings[rail].silent);
          add_pairs(doubts.losing, index, answer.standings[rail].losing);
        }
        return true;
      });
  for (PairSet* said : {&doubts.doubtful, &doubts.silent, &doubts.losing}) *said = std::move(*said) & pairs;
  return doubts;
}

void Conductor::summarize(Survey& survey) {
  progress_("gathering the results");
  const std::uint32_t size = layout_.planned.endpoints();
  std::uint64_t flows = 0;
  for (const auto& [trial, pairs] : probed_) {
    survey.trials.try_emplace(trial, size);
    if (trial.carrier != Carrier::Udp && !trial.sizes && !trial.full) flows += pairs.size();
  }
  const auto each =
      static_cast<std::uint32_t>(most_pairs_detailed / size / std::max<std::size_t>(probed_.size(), 1));
  const control::Message request =
      control::Summarize{flows <= most_pairs_detailed ? size : std::max(each, 1U), std::max(each, 4U)};
  assembly_.ask<control::Summary>(request, round_limit, [&](std::uint32_t host, control::Summary& answer) {
    for (control::Sheet& sheet : answer.sheets) {
      const auto result = survey.trials.find(sheet.trial);
      if (result == survey.trials.end() || sheet.rail >= layout_.positions[host].size()) return false;
      const std::uint32_t index = layout_.positions[host][sheet.rail];
      for (std::size_t symptom = 0; symptom < std::min(sheet.symptoms.size(), symptom_count); ++symptom) {
        add_pairs(result->second.symptoms[symptom], index, sheet.symptoms[symptom]);
      }
      add_details(result->second, index, sheet);
    }
    note_findings(host, std::move(answer.findings));
    return true;
  });
  // An endpoint that broke on the way has its own finding, and its pairs say nothing.
  for (auto& [trial, result] : survey.trials)
    result.tested = probed_[trial].among(able(trial.carrier)) - result[Symptom::Skipped];
  survey.host_findings = assembly_.findings();
  for (const Findings& findings : host_findings_)
    survey.host_findings.insert(survey.host_findings.end(), findings.begin(), findings.end());
}

IndexSet Conductor::able(Carrier carrier) const {
  IndexSet endpoints;
  for (std::uint32_t index = 0; index < layout_.cards.size(); ++index) {
    const control::Card& card = layout_.cards[index];
    if (card.carriers.has(carrier) && assembly_.is_there(card.host)) endpoints.add(index);
  }
  return endpoints;
}

// A host speaks only for itself.
void Conductor::note_findings(std::uint32_t host, Findings findings) {
  findings.resize(std::min(findings.size(), most_findings_a_host));
  for (Finding& finding : findings) finding.hosts = {options_.hosts[host].name};
  host_findings_[host] = std::move(findings);
}

}  // namespace cm
