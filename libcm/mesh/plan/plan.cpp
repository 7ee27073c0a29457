#include "mesh/plan/plan.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "mesh/plan/answers.hpp"
#include "mesh/plan/result.hpp"

namespace cm {
namespace {

constexpr std::uint64_t most_pairs_detailed = 50'000;

}  // namespace

MeshPlan::MeshPlan(const MeshOptions& options, std::uint32_t leader, std::vector<bool> present)
    : LeaderPlan(options, leader, std::move(present)), opened_(options.hosts.size()), leader_(leader) {}

std::optional<Round> MeshPlan::next_round(TimePoint now) {
  switch (stage_) {
    case Stage::Start:
      stage_ = Stage::Open;
      return to_all(control::Open{.orders_joins = true}, round_limit + 4 * options().timeout,
                    "checking each host");
    case Stage::Open: join_waves_ = join_waves(opened_); [[fallthrough]];
    case Stage::Join: return join_waves_.empty() ? roster_round() : join_round();
    case Stage::Roster: break;
    case Stage::Pass: return collect_round();
    case Stage::Collect:
      schedules_.at(order_.trial).take(order_, answers_);
      // A pass that took far longer than it should was held up by a host, and the fabric was idle meanwhile.
      if (order_.soak) soaked_ += std::min(now - pass_began_, 2 * pass_length_ + order_.grace + 500ms);
      break;
    case Stage::Summarize: note_summarized(); break;
    case Stage::Beacons: break;
    case Stage::Links:
    case Stage::Load:
    case Stage::SlowLinks:
    case Stage::Names: return follow_up_round();
    case Stage::Over: return std::nullopt;
  }
  if (std::optional<Round> round = beacon_round()) return round;
  return work_round(now);
}

Round MeshPlan::join_round() {
  const JoinWave wave = std::move(join_waves_.front());
  join_waves_.pop_front();
  stage_ = Stage::Join;
  return {.request_for = [wave](std::uint32_t host) { return wave.at(host); },
          .same_for_all = false,
          .limit = round_limit + 4 * options().timeout,
          .asks = [wave](std::uint32_t host) { return wave.contains(host); }};
}

Round MeshPlan::roster_round() {
  layout_ = lay_out(options(), std::exchange(opened_, {}));
  std::vector<std::string> older;
  for (const control::Contact& contact : layout_.contacts) {
    if (contact.carriers.bits == 0) continue;
    level_ = std::min(level_, contact.level);
    const std::string& name = options().hosts[contact.host].name;
    if (contact.level < control::own_level && std::count(older.begin(), older.end(), name) == 0)
      older.push_back(name);
  }
  steps_ = steps_for(options(), base_carrier());
  std::vector<std::string> lacking;
  std::erase_if(steps_, [&](const Step& step) {
    if (step.least_level > level_) lacking.push_back(name_of(step.trial));
    return step.least_level > level_;
  });
  if (options().duration && level_ == 0) lacking.emplace_back("outages on the way to them");
  if (options().load && level_ == 0) lacking.emplace_back("--load");
  if (!lacking.empty()) {
    left_out_ = {(options().load ? error : warning)(
                     cause::untested,
                     fmt::format("Not tested, since some hosts run an older release: {}.", list_of(lacking)),
                     "Install the same release of cmkit on every host.")
                     .on(older)};
  }
  stage_ = Stage::Roster;
  return to_all(control::Roster{layout_.contacts}, round_limit);
}

Carrier MeshPlan::base_carrier() const {
  return able(Carrier::Datagram).empty() ? Carrier::Udp : Carrier::Datagram;
}

// As soon as it is known which pairs are silent.
std::optional<Round> MeshPlan::beacon_round() {
  const Trial plainest{base_carrier()};
  if (!wire_search_ && stage_ == Stage::Summarize && reports_.contains(plainest)) {
    const TrialSchedule& schedule = schedules_.at(plainest);
    const PairSet probed = schedule.pairs().among(able(plainest.carrier));
    wire_search_.emplace(layout_, probed, schedule.doubts().silent & probed);
  }
  std::optional<Round> round = wire_search_ ? wire_search_->next_round() : std::nullopt;
  if (round) stage_ = Stage::Beacons;
  return round;
}

// A summary follows each trial, and comes now and then in a soak, so that little goes with a host that is
// lost.
std::optional<Round> MeshPlan::work_round(TimePoint now) {
  std::string progress;
  if (std::optional<PassOrder> order = next_order(progress))
    return pass_round(std::move(*order), std::move(progress), now);
  if (!unsummarized_.empty() || (step_ >= 2 * steps_.size() && stage_ != Stage::Summarize))
    return summary_round();
  if (!links_ && !load_ && level_ > 0) return follow_up_round();
  stage_ = Stage::Over;
  return std::nullopt;
}

// What builds on all that the probes have found. A last summary then brings the ports' counters and findings.
std::optional<Round> MeshPlan::follow_up_round() {
  std::optional<Round> round;
  const auto is_over = [&](auto& search) {
    if (search) round = search->next_round();
    return !round;
  };
  if (stage_ < Stage::Links) {
    stage_ = Stage::Links;
    if (!options().skips_traces)
      links_.emplace(layout_, roll(), survey(), layout_.planned.among(able(Carrier::Datagram)), pass_.number);
  }
  if (stage_ == Stage::Links && is_over(links_)) {
    stage_ = Stage::Load;
    if (options().load)
      load_.emplace(options(), layout_, survey(), floods_.emplace(layout_, roll(), pass_.number));
  }
  if (stage_ == Stage::Load && is_over(load_)) {
    stage_ = Stage::SlowLinks;
    if (links_ && load_) slow_links_.emplace(*links_, *floods_, survey(), load_->class_of_rates());
  }
  if (stage_ == Stage::SlowLinks && is_over(slow_links_)) stage_ = Stage::Names;
  if (stage_ == Stage::Names && links_) round = links_->names_round(leader_);
  if (round) return round;
  stage_ = Stage::Over;
  return load_ ? std::optional(summary_round()) : std::nullopt;
}

// Nothing when a summary is due, and at the end.
std::optional<PassOrder> MeshPlan::next_order(std::string& progress) {
  for (; step_ < 2 * steps_.size(); ++step_) {
    if (step_ == steps_.size() && soaked_ < options().duration.value_or(0s)) {
      if (soaked_ - soaked_at_summary_ >= 1s + layout_.contacts.size() * 50ms) return std::nullopt;
      if (std::optional<PassOrder> order = next_soak_order(progress)) return order;
    }
    const Step& step = steps_[step_ % steps_.size()];
    const IndexSet endpoints = able(step.trial.carrier);
    const bool is_new = !schedules_.contains(step.trial);
    if (is_new) {
      const Known known{layout_.planned.among(endpoints), schedules_};
      schedules_.try_emplace(step.trial, step.trial, step.pairs(known), step.effort, options().flows,
                             known.in({}, &Doubts::losing));
    }
    if (std::optional<PassOrder> order = schedules_.at(step.trial).next(endpoints)) {
      if (is_new || order->pairs.size() != order_.pairs.size() || order->count != order_.count)
        progress =
            fmt::format("{}: {} pairs{}", name_of(step.trial), order->pairs.size(), is_new ? "" : " again");
      return order;
    }
    if (!unsummarized_.empty()) return std::nullopt;
  }
  return std::nullopt;
}

std::optional<PassOrder> MeshPlan::next_soak_order(std::string& progress) {
  const std::string line =
      fmt::format("soaking: {:.0f} of {:g} s", to_seconds(soaked_), to_seconds(*options().duration));
  for (std::size_t tried = 0; tried < steps_.size(); ++tried) {
    if (soak_step_ % steps_.size() == 0) progress = line;
    const Step& step = steps_[soak_step_++ % steps_.size()];
    if (!step.soaked) continue;
    if (auto order = schedules_.at(step.trial).next_of_soak(able(step.trial.carrier))) return order;
  }
  return std::nullopt;
}

Round MeshPlan::pass_round(PassOrder order, std::string progress, TimePoint now) {
  order_ = std::move(order);
  const Trial& trial = order_.trial;
  // No receiver gets more than the highest rate, even when many turn to one. A soak is gentler still.
  const std::uint32_t highest = control::highest_probe_rate(trial, level_);
  const std::uint32_t passes_a_second = order_.soak ? 2 : trial.timed ? 10 : highest;
  const auto intake = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(highest, std::uint64_t{passes_a_second} * order_.count * order_.load));
  const std::uint32_t fan_out = trial.carrier == Carrier::Multicast ? 1 : order_.pairs.widest_row();
  pass_ = {.number = pass_.number + 1,
           .trial = trial,
           .count = order_.count,
           .rate = std::max(intake * fan_out / order_.load, 1U),
           .soak = order_.soak,
           .size = trial.full && trial.carrier == Carrier::Multicast ? layout_.multicast_size : 0};
  pass_began_ = now;
  pass_length_ = trial.carrier == Carrier::Connection
                     ? options().timeout * (4 + order_.load / 64)
                     : from_seconds(1.0 * order_.count * order_.load / intake);
  shortfalls_.clear();
  unsummarized_.insert(trial);
  stage_ = Stage::Pass;
  const auto request_for = [this, senders = order_.pairs.reversed()](std::uint32_t host) {
    control::Pass request = pass_;
    for (const std::uint32_t index : layout_.positions[host])
      request.shares.push_back({order_.pairs.from(index).ranges(), senders.from(index).ranges()});
    return request;
  };
  return {request_for, false, round_limit + 4 * pass_length_, std::move(progress)};
}

Round MeshPlan::collect_round() {
  // Nobody knows how much a host sent before it was lost.
  for (std::uint32_t from = 0; from < layout_.contacts.size(); ++from) {
    if (is_there(layout_.contacts[from].host)) continue;
    order_.pairs.from(from).for_each([&](std::uint32_t to) { shortfalls_[to][0].add(from); });
  }
  answers_ = Doubts(layout_.planned.endpoints());
  stage_ = Stage::Collect;
  const auto request_for = [this](std::uint32_t host) {
    control::Collect request{static_cast<std::uint32_t>(order_.grace / 1ms),
                             static_cast<std::uint32_t>(options().max_loss * 1e4)};
    for (std::uint32_t rail = 0; rail < layout_.positions[host].size(); ++rail) {
      const auto found = shortfalls_.find(layout_.positions[host][rail]);
      if (found == shortfalls_.end()) continue;
      for (const auto& [sent, senders] : found->second)
        request.shortfalls.push_back({rail, senders.ranges(), sent});
    }
    return request;
  };
  return {request_for, shortfalls_.empty(), round_limit};
}

// A small run has the details of all pairs. A large one shares out a budget, and its follow-ups get the
// least.
Round MeshPlan::summary_round() {
  const std::uint32_t size = layout_.planned.endpoints();
  std::uint64_t first_flows = 0;
  std::uint64_t all_flows = 0;
  bool follows_up = true;
  bool is_timing = false;
  for (const Step& step : steps_) {
    if (step.listing != Step::Listing::None) all_flows += layout_.planned.size();
    if (step.listing == Step::Listing::AllPairs) first_flows += layout_.planned.size();
    if (unsummarized_.contains(step.trial) && step.listing != Step::Listing::FollowUp &&
        step.effort != TrialSchedule::Effort::Glance)
      follows_up = false;
    is_timing = is_timing || (step.trial.timed && unsummarized_ == std::set{step.trial});
  }
  const auto each = static_cast<std::uint32_t>(most_pairs_detailed / size / steps_.size());
  const bool fits = is_timing || (follows_up ? all_flows : first_flows) <= most_pairs_detailed;
  soaked_at_summary_ = soaked_;
  stage_ = Stage::Summarize;
  return to_all(
      control::Summarize{fits ? size : std::max(follows_up ? each / 4 : each, 1U), std::max(each, 4U), true},
      round_limit);
}

// The pairs of a host that was lost in the middle of a trial say nothing. Those of its earlier trials stand.
void MeshPlan::note_summarized() {
  for (const Trial& trial : std::exchange(unsummarized_, {})) {
    PairSet& tested = reports_[trial].tested;
    const PairSet& pairs = schedules_.at(trial).pairs();
    if (tested.endpoints() == 0) tested = pairs.among(able(trial.carrier));
    // A first release counts the probes that a lost host never sent.
    if (level_ == 0) tested = tested.among(able(trial.carrier));
  }
}

bool MeshPlan::take_message(std::uint32_t host, control::Message& answer) {
  if (stage_ == Stage::Beacons) return wire_search_->take(host, answer);
  if (stage_ == Stage::Links || stage_ == Stage::Names) return links_->take(host, answer);
  if (stage_ == Stage::Load) return floods_->take(host, answer);
  if (stage_ == Stage::SlowLinks) return slow_links_->take(host, answer);
  const auto take_as = [&]<class Answer>(std::type_identity<Answer>) {
    Answer* content = std::get_if<Answer>(&answer);
    return content != nullptr && take_answer(host, *content);
  };
  return stage_ <= Stage::Join        ? take_as(std::type_identity<control::Opened>{})
         : stage_ == Stage::Collect   ? take_as(std::type_identity<control::Collected>{})
         : stage_ == Stage::Summarize ? take_as(std::type_identity<control::Summary>{})
                                      : take_as(std::type_identity<control::Done>{});
}

bool MeshPlan::take_answer(std::uint32_t host, control::Opened& answer) {
  return take_opened(roll(), host, answer, opened_);
}

bool MeshPlan::take_answer(std::uint32_t host, control::Done& answer) {
  for (const control::Shortfall& shortfall : answer.shortfalls) {
    if (stage_ != Stage::Pass || shortfall.rail >= layout_.positions[host].size() ||
        shortfall.sent > pass_.count)
      return false;
    const std::uint32_t from = layout_.positions[host][shortfall.rail];
    IndexSet::from_ranges(shortfall.peers, layout_.planned.endpoints()).for_each([&](std::uint32_t to) {
      shortfalls_[to][shortfall.sent].add(from);
    });
  }
  return true;
}

bool MeshPlan::take_answer(std::uint32_t host, control::Collected& answer) {
  if (answer.results.size() != layout_.positions[host].size()) return false;
  for (std::size_t rail = 0; rail < answer.results.size(); ++rail) {
    const control::PassResult& result = answer.results[rail];
    const std::uint32_t index = layout_.positions[host][rail];
    layout_.contacts[index].carriers.bits &= result.carriers.bits;
    add_pairs(answers_.doubtful, index, result.doubtful);
    add_pairs(answers_.silent, index, result.silent);
    add_pairs(answers_.losing, index, result.losing);
    add_pairs(answers_.settled, index, layout_.contacts[index].level > 0 ? result.settled : result.losing);
  }
  return true;
}

bool MeshPlan::take_answer(std::uint32_t host, control::Summary& answer) {
  for (control::TrialReport& report : answer.reports) {
    if (!schedules_.contains(report.trial) || report.rail >= layout_.positions[host].size()) return false;
    // A first release repeats every trial in every summary.
    if (unsummarized_.contains(report.trial))
      reports_[report.trial].by_endpoint[layout_.positions[host][report.rail]] = std::move(report);
  }
  return take_port_news(roll(), host, answer, layout_);
}

IndexSet MeshPlan::able(Carrier carrier) const {
  return able_in(layout_, roll(), carrier);
}

Survey MeshPlan::survey() const {
  Survey survey{.endpoints = layout_.endpoints,
                .hosts = layout_.hosts,
                .wiring = wire_search_ ? wire_search_->wiring() : Wiring{},
                .host_findings = roll().findings(),
                .compares_mtus = options().wants(Check::Mtu),
                .rails_are_apart = options().pairing.mode != Pairing::Mode::All,
                .expected_mtu = options().expected_mtu,
                .expected_gbps = options().expected_gbps,
                .expected_rails = options().expected_rails,
                .strict = options().strict,
                .multicast_size = layout_.multicast_size,
                .max_loss = options().max_loss / 100,
                .needs_routed_multicast = options().group || options().only.contains(Check::Multicast),
                .expected_rtt_us = options().expected_rtt_us,
                .expected_rate_gbps = options().expected_rate_gbps,
                .lossless = options().lossless};
  if (load_) survey.load = load_->found();
  if (links_) survey.traces = links_->traces();
  if (options().skips_traces || level_ == 0)
    survey.traces.hindrance =
        level_ == 0 ? "some hosts run an older release, which cannot trace" : "--no-trace was given";
  survey.host_findings.insert(survey.host_findings.end(), left_out_.begin(), left_out_.end());
  for (const auto& [trial, reports] : reports_) {
    if (reports.tested.endpoints() == 0) continue;
    TrialResult& result = survey.trials.try_emplace(trial, layout_.planned.endpoints()).first->second;
    // An endpoint that broke on the way has its own finding, and its pairs say nothing.
    IndexSet sound;
    for (const auto& [index, report] : reports.by_endpoint) {
      add_report(result, index, report);
      if (layout_.contacts[index].carriers.has(trial.carrier)) sound.add(index);
    }
    result.tested = reports.tested.among(sound) - result[Symptom::Skipped];
    result.retested = schedules_.at(trial).retested() & result.tested;
  }
  return survey;
}

RunResult MeshPlan::result(const RunCircumstances& circumstances) {
  Survey found = survey();
  found.began = circumstances.began;
  found.host_findings.insert(found.host_findings.begin(), circumstances.absences.begin(),
                             circumstances.absences.end());
  return result_of(found, layout_.planned, steps_, options(), circumstances.stop);
}

}  // namespace cm
