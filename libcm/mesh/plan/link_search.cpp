#include "mesh/plan/link_search.hpp"

#include <fmt/format.h>

#include "diagnosis/link_inference.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

// A lap is about a second of probes. A Linux router answers six traces from a host at once, and then one a
// second.
constexpr std::uint32_t fewest_laps = 3;
constexpr std::uint32_t laps_without_loss = 6;
constexpr std::uint32_t most_laps = 14;
constexpr std::size_t first_traces = 16;
constexpr std::size_t later_traces = 10;
constexpr std::size_t traces_repeated = 2;

PairSet with_any(const TrialResult& result, std::initializer_list<Symptom> symptoms) {
  PairSet pairs(result.tested.endpoints());
  for (const Symptom symptom : symptoms) pairs = std::move(pairs) | result[symptom];
  return pairs;
}

}  // namespace

LinkSearch::LinkSearch(const Layout& layout, const Roll& roll, Survey probed, const PairSet& usable,
                       std::uint32_t& pass)
    : layout_(layout), roll_(roll), survey_(std::move(probed)), pass_(pass) {
  plan_quests(usable);
}

void LinkSearch::plan_quests(const PairSet& usable) {
  const IndexSet infiniband = infiniband_ports_of(survey_);
  const PairSet routed = usable.between(subnets_of(survey_));
  const PairSet candidates = routed | usable.among(infiniband);
  if (candidates.empty()) return;
  // Small probes are the quickest to show a fault that is in every trial, so the others get a search only for
  // what those do not show, or for a fault that stops whole flows.
  std::map<Trial, PairSet> affected;
  using enum Symptom;
  if (std::ranges::any_of(diagnose_fabric(survey_), points_above_hosts)) {
    for (const auto& [trial, result] : survey_.trials) {
      if (trial.carrier == Carrier::Udp || trial.carrier == Carrier::Connection ||
          (trial.carrier == Carrier::Multicast && trial != Trial{Carrier::Multicast}))
        continue;
      const Trial searched{.carrier = trial.carrier, .tos = trial.tos, .full = trial.full || trial.sizes};
      const bool is_known = searched != Trial{} && affected.contains({});
      const PairSet own =
          (is_known ? with_any(result, {Blocked, Uneven, Short})
                    : with_any(result, {Blocked, Stopped, Uneven, Short, Lossy, Missed, Corrupt, Slow})) &
          (trial.carrier == Carrier::Multicast ? usable.among(infiniband) : candidates);
      if (!own.empty()) affected[searched] = affected.contains(searched) ? affected[searched] | own : own;
    }
  }
  PairSet preferred(usable.endpoints());
  for (const auto& [trial, pairs] : affected) {
    std::set<std::optional<std::uint32_t>> rails;
    for (std::uint32_t from = 0; from < pairs.endpoints(); ++from) {
      if (!pairs.from(from).empty())
        rails.insert(infiniband.has(from) ? std::optional(layout_.endpoints[from].rail) : std::nullopt);
    }
    for (const std::optional<std::uint32_t>& rail : rails) quests_.push_back({trial, false, rail});
    preferred = std::move(preferred) | pairs;
  }
  const bool searches_plainly = std::ranges::any_of(
      quests_, [](const Quest& quest) { return quest.trial == Trial{} && !quest.infiniband_rail; });
  if (!routed.empty() && !searches_plainly) quests_.push_front({.is_glance = true});
  if (!quests_.empty()) pairs_ = pairs_to_follow(candidates, preferred);
}

std::optional<Round> LinkSearch::next_round() {
  std::optional<Round> round;
  if (step_ == Asked::Pass) {
    step_ = Asked::Collect;
    return passes_->collect_round();
  }
  if (step_ == Asked::Paths) {
    step_ = Asked::Pass;
    return passes_->pass_round(
        quests_.front().is_glance,
        quests_.front().is_glance
            ? ""
            : fmt::format("looking for a bad link: {}, lap {}", name_of(quests_.front().trial), laps_));
  }
  if (step_ == Asked::Collect) round = after_counts();
  if (!round && step_ != Asked::None) {
    publish();
    if (quests_.front().trial == Trial{} && !quests_.front().is_glance && !quests_.front().infiniband_rail)
      plain_flows_ = passes_->flows();
    quests_.pop_front();
  }
  return round ? round : begin_quest();
}

std::optional<Round> LinkSearch::begin_quest() {
  step_ = Asked::None;
  for (; !quests_.empty() && !survey_.traces.is_sprayed; quests_.pop_front()) {
    const Quest& quest = quests_.front();
    IndexSet ports;
    for (std::uint32_t port = 0; port < layout_.endpoints.size(); ++port) {
      const SurveyedEndpoint& surveyed = layout_.endpoints[port];
      const bool belongs = is_on_infiniband(surveyed.endpoint) ? surveyed.rail == quest.infiniband_rail
                                                               : !quest.infiniband_rail;
      if (belongs && roll_.is_there(layout_.contacts[port].host) &&
          layout_.contacts[port].carriers.has(quest.trial.carrier))
        ports.add(port);
    }
    const PairSet pairs = pairs_.among(ports);
    if (pairs.empty()) continue;
    passes_.emplace(layout_, pairs, quest.trial, pass_);
    published_before_ = survey_.traces.searches[quest.trial].size();
    if (quest.trial.tos == 0 && !quest.infiniband_rail) take_over_paths();
    laps_ = 0;
    step_ = Asked::Pass;
    return passes_->pass_round(/*is_short=*/true, "tracing paths");
  }
  if (survey_.traces.is_sprayed)
    survey_.traces.hindrance =
        "packets of one flow take different paths, so no trace shows where a flow goes";
  return std::nullopt;
}

void LinkSearch::take_over_paths() {
  std::vector<FollowedFlow>& flows = passes_->flows();
  for (std::size_t at = 0; at < flows.size() && flows.size() == plain_flows_.size(); ++at) {
    if (plain_flows_[at].is_chosen() && plain_flows_[at].is_whole())
      std::tie(flows[at].hops, flows[at].tries) = std::tie(plain_flows_[at].hops, plain_flows_[at].tries);
  }
}

// Whether the flows that are dead in this trial's short pass were dead with small probes too.
bool LinkSearch::shows_nothing_new() const {
  const std::vector<FollowedFlow>& flows = passes_->flows();
  std::size_t newly_dead = 0;
  for (std::size_t at = 0; at < flows.size() && flows.size() == plain_flows_.size(); ++at)
    newly_dead += flows[at].lost + flows[at].lost_before >= 2 && plain_flows_[at].lost == 0 &&
                          plain_flows_[at].lost_before < 2
                      ? 1
                      : 0;
  return flows.size() == plain_flows_.size() && newly_dead < 3;
}

std::optional<Round> LinkSearch::after_counts() {
  const Quest& quest = quests_.front();
  if (laps_ == 0 && !quest.infiniband_rail && shows_nothing_new()) return std::nullopt;
  for (const auto& [pair, routers] : passes_->routers()) {
    if (quest.infiniband_rail || routers == 0 || routers > control::most_hops) continue;
    routers_.insert({pair, routers});
    fewest_routers_ = std::min(fewest_routers_ == 0 ? routers : fewest_routers_, routers);
  }
  const bool has_paths =
      std::ranges::any_of(passes_->flows(), [](const FollowedFlow& flow) { return !flow.hops.empty(); });
  const bool is_over =
      laps_ > 0 && (quest.is_glance || !has_paths || survey_.traces.is_sprayed || is_clear());
  if (quest.infiniband_rail ? is_over && !has_paths : is_over || fewest_routers_ == 0) return std::nullopt;
  step_ = is_over ? Asked::LastReading : Asked::Paths;
  ++laps_;
  // The tables stay as they are, and the counters are read again only at the end.
  return quest.infiniband_rail && laps_ > 1 && !is_over ? next_round() : paths_round();
}

Round LinkSearch::paths_round() {
  const Quest& quest = quests_.front();
  if (!quest.infiniband_rail) return tracing_.trace_round(flows_to_trace(), quest.trial.tos, "");
  std::vector<FollowedFlow*> flows;
  for (FollowedFlow& flow : passes_->flows()) flows.push_back(&flow);
  return tracing_.tables_round(flows, flows.front()->from, quest.trial.carrier == Carrier::Multicast);
}

// A trace must end before the receiver. Where nothing has arrived, the shortest path that is known stands in.
std::uint32_t LinkSearch::routers_between(std::uint32_t from, std::uint32_t to) const {
  for (const auto& pair : {std::pair(from, to), std::pair(to, from)}) {
    if (const auto found = passes_->routers().find(pair); found != passes_->routers().end())
      return found->second <= control::most_hops ? found->second : 0;
    if (const auto found = routers_.find(pair); found != routers_.end()) return found->second;
  }
  return fewest_routers_;
}

std::vector<FollowedFlow*> LinkSearch::flows_to_trace() {
  struct Waiting {
    std::array<std::vector<FollowedFlow*>, 2> by_loss;
    std::vector<FollowedFlow*> whole;
  };
  std::map<std::uint32_t, Waiting> by_sender;
  for (FollowedFlow& flow : passes_->flows()) {
    if (!flow.is_chosen()) flow.hops.resize(routers_between(flow.from, flow.to));
    if (flow.hops.empty()) continue;
    Waiting& waiting = by_sender[flow.from];
    if (!flow.is_chosen() || flow.may_tell_more)
      waiting.by_loss[flow.lost + flow.lost_before > 0 ? 0 : 1].push_back(&flow);
    if (laps_ == 2 && flow.is_chosen() && flow.is_whole() && flow.hops.size() > 2 &&
        waiting.whole.size() < traces_repeated)
      waiting.whole.push_back(&flow);
  }
  std::vector<FollowedFlow*> chosen;
  for (auto& [sender, waiting] : by_sender) {
    const std::size_t end = chosen.size() + (laps_ == 1 ? first_traces : later_traces);
    chosen.insert(chosen.end(), waiting.whole.begin(), waiting.whole.end());
    // By QP, so that they are spread over the receivers.
    for (std::vector<FollowedFlow*>& flows : waiting.by_loss)
      std::ranges::stable_sort(flows, {}, &FollowedFlow::qp);
    for (std::size_t turn = 0; turn < first_traces; ++turn) {
      for (const std::vector<FollowedFlow*>& flows : waiting.by_loss) {
        if (turn < flows.size() && chosen.size() < end) chosen.push_back(flows[turn]);
      }
    }
  }
  return chosen;
}

void LinkSearch::publish() {
  std::vector<TracedFlow>& published = survey_.traces.searches[quests_.front().trial];
  published.resize(published_before_);
  for (const FollowedFlow& flow : passes_->flows()) {
    if (!flow.is_chosen() || flow.hops.empty()) continue;
    published.push_back(flow);
    // A glance only shows the links. What it happens to lose is for the pairs to judge.
    if (quests_.front().is_glance) published.back().sent -= std::exchange(published.back().lost, 0);
  }
}

bool LinkSearch::is_clear() {
  if (laps_ < fewest_laps) return false;
  publish();
  const LinkVerdict verdict =
      infer_links(survey_, SwitchMap(survey_), survey_.traces.searches.at(quests_.front().trial));
  for (const BadLink& link : verdict.links) {
    for (const SwitchMap::Way& way : link.ways)
      suspects_.insert(suspects_.end(), {way.from_switch, way.to_switch, way.port});
  }
  const std::vector<FollowedFlow>& flows = passes_->flows();
  const auto lossy =
      std::ranges::count_if(flows, [](const FollowedFlow& flow) { return flow.lost + flow.lost_before > 0; });
  const auto pending = std::ranges::count_if(flows, [](const FollowedFlow& flow) {
    return flow.lost + flow.lost_before > 0 && !flow.hops.empty() &&
           (!flow.is_chosen() || flow.may_tell_more);
  });
  const bool has_answers = std::ranges::any_of(
      flows, [](const FollowedFlow& flow) { return flow.hops.size() > 1 && flow.hops[1] != silent_hop; });
  if (laps_ == (plain_flows_.empty() ? most_laps : laps_without_loss) || !has_answers) return true;
  if (lossy == 0) return laps_ >= (quests_.front().infiniband_rail ? fewest_laps : laps_without_loss);
  // A few flows whose paths are not known go on losing. Much more than that is another fault.
  const std::uint64_t least_lost = verdict.links.empty()
                                       ? 0
                                       : std::ranges::min(verdict.links, {}, &BadLink::lost).lost /
                                             (verdict.links.front().loss() > 0.1 ? 100 : 1);
  const bool has_found = !verdict.links.empty() || !verdict.ports.empty() || verdict.has_unnamed_fault;
  return has_found && verdict.lost <= 1 + least_lost / 30 &&
         (4 * pending <= lossy || laps_ > fewest_laps + 1) &&
         (laps_ >= laps_without_loss + 2 || std::ranges::all_of(verdict.links, &BadLink::is_certain));
}

std::optional<Round> LinkSearch::names_round(std::uint32_t host) {
  if (std::exchange(has_asked_names_, true) || survey_.traces.hops.size() == 1) return std::nullopt;
  return tracing_.names_round(host, suspects_);
}

bool LinkSearch::take(std::uint32_t host, control::Message& answer) {
  return step_ == Asked::Pass || step_ == Asked::Collect ? passes_->take(host, answer)
                                                         : tracing_.take(host, answer);
}

}  // namespace cm
