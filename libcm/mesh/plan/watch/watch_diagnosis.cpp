// What the plan of a watch makes of each interval.
#include "mesh/plan/answers.hpp"
#include "mesh/plan/watch/watch_plan.hpp"

namespace cm {
namespace {

// A fault between switches is raised without its link, if the search for that takes longer.
constexpr Duration longest_wait_for_links = 1min;
constexpr Duration pause_between_link_searches = 5min;

bool share_a_place(const Finding& one, const Finding& other) {
  return std::ranges::find_first_of(places_of(one), places_of(other), places_overlap) != places_of(one).end();
}

// A port that says what is wrong with it knows better than its peers, and they know better when it began.
void join_accounts(std::vector<Sighting>& timed, std::vector<Sighting>& lasting) {
  std::erase_if(lasting, [&](const Sighting& own) {
    const bool explains = own.finding.severity == Severity::Error && is_absence(own.finding) &&
                          evidence_of<std::int64_t>(own.finding, "pairs_affected") == nullptr;
    // That a link went down is part of its outage.
    const bool counts_downs = own.finding.cause == cause::link_errors;
    for (Sighting& cut : timed) {
      if (cut.finding.cause != cause::outage || !share_a_place(cut.finding, own.finding)) continue;
      if (counts_downs) return true;
      if (!explains || cut.episode.has_ended || places_of(cut.finding) != places_of(own.finding)) continue;
      cut.finding = own.finding;
      return true;
    }
    return false;
  });
}

}  // namespace

Survey WatchPlan::survey_of_hosts() const {
  Survey survey{.endpoints = fabric_.layout.endpoints,
                .hosts = fabric_.layout.hosts,
                .compares_mtus = options_.wants(Check::Mtu),
                .expected_mtu = options_.expected_mtu,
                .expected_gbps = options_.expected_gbps,
                .expected_rails = options_.expected_rails,
                .strict = options_.strict,
                .max_loss = options_.max_loss / 100,
                .needs_routed_multicast = options_.group || options_.only.contains(Check::Multicast),
                .expected_rtt_us = options_.expected_rtt_us};
  std::set<std::string_view> here;
  for (std::uint32_t host = 0; host < fabric_.hosts.size(); ++host) {
    if (fabric_.hosts[host].presence.kind != HostPresence::Kind::Gone) here.insert(options_.hosts[host].name);
  }
  std::ranges::copy_if(own_words_.findings(), std::back_inserter(survey.host_findings),
                       [&](const Finding& finding) { return here.contains(finding.hosts.front()); });
  return survey;
}

// A watch meets every stray loss sooner or later. It waits until there is enough to say where.
bool WatchPlan::is_worth_raising(const Finding& finding) const {
  constexpr std::int64_t enough_to_place = 12;
  if (finding.cause == cause::untested) return !finding.hosts.empty();
  if (finding.cause != cause::loss) return true;
  const auto* lost = evidence_of<std::int64_t>(finding, "lost");
  return finding.severity == Severity::Error && lost != nullptr && *lost >= enough_to_place;
}

// It starts a search for a bad link when the findings call for one, and uses that once it is over.
Findings WatchPlan::findings_with_links(Survey& survey) {
  const auto findings_of = [&] {
    Findings findings = diagnose_fabric(survey);
    std::erase_if(findings, [&](const Finding& finding) { return !is_worth_raising(finding); });
    return findings;
  };
  survey.traces.hindrance = options_.skips_traces ? "--no-trace was given" : "the paths have not been traced";
  Findings findings = findings_of();
  if (options_.skips_traces || std::ranges::none_of(findings, points_above_hosts)) {
    search_.reset();
    traces_.reset();
    awaiting_links_.reset();
    link_findings_.clear();
  } else {
    if (!search_ && (!traces_ || now_ - traced_ > pause_between_link_searches)) {
      std::vector<bool> here(backlogs_.size());
      for (std::uint32_t host = 0; host < here.size(); ++host)
        here[host] = fabric_.is_here(host) && !backlogs_[host].roster;
      searchers_.emplace(options_, leader_, std::move(here));
      Survey probed = survey;
      probed.traces = {};
      search_.emplace(fabric_.layout, *searchers_, std::move(probed),
                      fabric_.layout.planned.among(able_in(fabric_.layout, *searchers_, Carrier::Datagram)),
                      pass_);
      if (!search_->has_quests()) {
        traces_ = search_->traces();
        traced_ = now_;
        search_.reset();
      }
      awaiting_links_ = awaiting_links_.value_or(now_);
    }
    if (traces_) {
      survey.traces = *traces_;
      if (traces_->hops.size() > 1 || !traces_->hindrance.empty()) findings = findings_of();
      link_findings_.clear();
      std::ranges::copy_if(findings, std::back_inserter(link_findings_),
                           [](const Finding& one) { return !one.links.empty(); });
    } else {
      findings.insert(findings.end(), link_findings_.begin(), link_findings_.end());
    }
  }
  return findings;
}

std::vector<Sighting> WatchPlan::sight_lasting_faults(Survey survey, std::vector<BeatStanding> standings) {
  const bool has_cut_paths = leave_only_paths(standings);
  add_beat_trials(fabric_, ledger_, standings, survey);
  Findings findings = findings_with_links(survey);
  const bool awaits_links =
      search_ && !traces_ && (!link_findings_.empty() || now_ - *awaiting_links_ < longest_wait_for_links);
  std::vector<Sighting> sightings;
  for (Finding& finding : findings) {
    const bool is_of_beats = evidence_of<std::int64_t>(finding, "pairs_affected") != nullptr;
    // Those cuts have their outage, and are here only for their links.
    if (has_cut_paths && is_of_beats && is_absence(finding)) continue;
    const bool is_a_silence =
        is_of_beats && finding.severity == Severity::Error && finding.cause != cause::class_rewritten;
    Episode episode{is_a_silence ? start_of_silence(fabric_, standings, finding).value_or(now_) : now_, now_};
    if (finding.cause == cause::loss || finding.cause == cause::corruption || !finding.links.empty()) {
      episode = lossy_stretch(fabric_, ledger_, finding);
      if (!finding.links.empty()) episode.began = std::min(episode.began, awaiting_links_.value_or(never));
    }
    using enum Sighting::Standing;
    const Sighting::Standing standing =
        awaits_links && points_above_hosts(finding)                                                 ? Awaited
        : is_of_beats && (finding.confidence == Confidence::Likely || finding.cause != cause::loss) ? Doubtful
                                                                                                    : Certain;
    sightings.push_back({std::move(finding), episode, standing});
  }
  return sightings;
}

void WatchPlan::diagnose() {
  ledger_.end_interval(now_);
  std::vector<BeatStanding> standings = ledger_.standings();
  discount_cuts(ledger_, standings, now_);
  Survey survey = survey_of_hosts();
  const WatchEvidence evidence{options_, fabric_, survey, standings, now_};
  // A new leader has yet to see what the last one saw.
  const Duration first_look = 3 * options_.timeout + BeatLedger::intervals_kept * options_.watch->interval;
  EventBook::Interval interval{.sightings = sight_cuts(evidence, ledger_.cuts()),
                               .is_blind = is_cut_off(fabric_),
                               .is_early = now_ - began_ < first_look};
  for (BeatCut& cut : ledger_.cuts()) cut.is_new = false;
  if (interval.is_blind) last_cut_off_ = now_;
  std::ranges::move(sight_absent_hosts(evidence, began_, last_cut_off_),
                    std::back_inserter(interval.sightings));
  std::vector<Sighting> lasting = sight_lasting_faults(std::move(survey), standings);
  join_accounts(interval.sightings, lasting);
  std::ranges::move(lasting, std::back_inserter(interval.sightings));
  for (std::uint32_t host = 0; host < fabric_.hosts.size(); ++host)
    interval.returns[options_.hosts[host].name] = fabric_.hosts[host].came;
  for (std::uint32_t position = 0; position < fabric_.size(); ++position) {
    const WatchedPort* port = fabric_.port_at(position);
    if (port == nullptr) continue;
    TimePoint& back = interval.returns[fabric_.layout.endpoints[position].endpoint.name];
    back = std::max(back, port->opened);
  }
  events_.update(std::move(interval), now_);
  const BeatFocus earlier = std::exchange(focus_, focus_of(ledger_, standings));
  is_refocusing_ = !std::ranges::includes(earlier.keen, focus_.keen);
}

}  // namespace cm
