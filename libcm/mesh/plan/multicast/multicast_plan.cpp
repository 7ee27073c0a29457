#include "mesh/plan/multicast/multicast_plan.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "mesh/plan/answers.hpp"
#include "mesh/plan/result.hpp"
#include "traffic/probe.hpp"

namespace cm {
namespace {

// Any other label may be meant for something else, but one such as `role=receiver` is hardly.
std::optional<Finding> misplaced_role_warning(std::span<const Host> hosts) {
  for (const Host& host : hosts) {
    for (const auto& [key, value] : host.labels) {
      if (host.labels.contains(multicast_label) || (value != "sender" && value != "receiver")) continue;
      return warning(
          cause::bad_argument,
          fmt::format("The label {}={} gives no role, so {} both sends and receives.", key, value, host.name),
          fmt::format("Write {}={}.", multicast_label, value));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Round> MulticastPlan::next_round(TimePoint now) {
  if (stage_ == Stage::Groups) waves_.pop_front();
  // A stage that has nothing more to ask gives way to the next.
  for (bool repeats = true;; repeats = false) {
    if (!repeats && stage_ != Stage::Over) stage_ = static_cast<Stage>(static_cast<int>(stage_) + 1);
    std::optional<Round> round;
    if (stage_ == Stage::Joins) {
      if (!joins_) joins_.emplace(options(), layout_, able_pairs());
      round = joins_->next_round();
    } else if (stage_ == Stage::Groups) {
      if (!waves_.empty()) round = groups_round();
    } else if (stage_ == Stage::Passes) {
      if (!passes_) begin_passes();
      round = passes_->next_round(now);
    }
    if (round) return round;
    if (repeats) continue;
    switch (stage_) {
      case Stage::Open:
        return to_all(control::Open{}, round_limit + 4 * options().timeout, "checking each host");
      case Stage::Roster: return roster_round();
      case Stage::Unicast: return unicast_round(able_pairs(), {});
      case Stage::Recheck:
        rechecked_ = passes_->silent_pairs() & able_pairs();
        // A trial of its own, so that the first pass does not speak for now.
        return unicast_round(rechecked_, {.timed = true});
      case Stage::UnicastCount:
      case Stage::RecheckCount: return to_all(control::Collect{.grace_ms = 400}, round_limit);
      case Stage::Explain: return explain_round();
      case Stage::Summarize: return to_all(control::Summarize{.only_news = true}, round_limit);
      case Stage::Over: return std::nullopt;
      default: break;
    }
  }
}

Round MulticastPlan::roster_round() {
  layout_ = lay_out(options(), opened_);
  for (control::Opened& host : opened_) {
    for (control::Contact& contact : host.contacts)
      contact.waits_to_join = contact.carriers.has(Carrier::Datagram);
  }
  waves_ = join_waves(std::exchange(opened_, {}));
  IndexSet receivers;
  const std::uint32_t size = layout_.planned.endpoints();
  const auto host_of = [&](std::uint32_t port) -> const Host& {
    return options().hosts[layout_.contacts[port].host];
  };
  for (std::uint32_t port = 0; port < size; ++port) {
    if (receives_multicast(host_of(port))) receivers.add(port);
  }
  for (std::uint32_t port = 0; port < size; ++port) {
    // Where every group has its source, the other hosts have nothing to send.
    const std::optional<Address> own = Address::parse(layout_.contacts[port].address);
    const bool has_groups = !layout_.endpoints[port].present ||
                            std::ranges::any_of(options().multicast->groups, [&](const ListedGroup& group) {
                              return !group.source || group.source == own;
                            });
    layout_.planned.from(port) &= sends_multicast(host_of(port)) && has_groups ? receivers : IndexSet();
  }
  rechecked_ = without_unicast_ = filtered_ = PairSet(size);
  return to_all(control::Roster{layout_.contacts}, round_limit);
}

PairSet MulticastPlan::able_pairs() const {
  return layout_.planned.among(able_in(layout_, roll(), Carrier::Datagram));
}

Round MulticastPlan::unicast_round(const PairSet& pairs, const Trial& trial) {
  const PairSet both_ways = pairs | pairs.reversed();
  const control::Pass pass{.number = ++pass_,
                           .trial = trial,
                           .count = trial.timed ? 8U : 2U,
                           .rate = control::highest_rate(control::own_level) / 2};
  const auto request_for = [this, pass, both_ways](std::uint32_t host) {
    control::Pass request = pass;
    for (const std::uint32_t port : layout_.positions[host])
      request.shares.push_back({both_ways.from(port).ranges(), both_ways.from(port).ranges()});
    return request;
  };
  return {request_for, false, 2 * round_limit};
}

Round MulticastPlan::groups_round() {
  const std::size_t groups = options().multicast->groups.size();
  return {.request_for =
              [this](std::uint32_t host) { return control::OpenGroups{waves_.front().at(host).rails}; },
          .same_for_all = false,
          .limit = round_limit + 12 * options().timeout + static_cast<std::int64_t>(groups) * 20ms,
          .progress = "joining " + count_of(groups, "group"),
          .asks = [this](std::uint32_t host) { return waves_.front().contains(host); }};
}

void MulticastPlan::begin_passes() {
  const std::uint32_t wanted = options().multicast->size.value_or(0);
  std::vector<std::string> too_small;
  for (const auto& [port, groups] : ports_) {
    if (groups.mtu < probe_size) continue;
    layout_.multicast_size = std::min(layout_.multicast_size, groups.mtu);
    if (groups.mtu < wanted) too_small.push_back(layout_.endpoints[port].endpoint.name);
  }
  if (!too_small.empty()) {
    own_findings_.push_back(
        error(cause::message_too_large,
              fmt::format("--size {} does not fit {}, so the groups were tested with {} bytes.", wanted,
                          list_of(too_small), layout_.multicast_size),
              "Give a smaller size, or raise the MTU. On InfiniBand a group has an MTU of its own.")
            .with("multicast_size", layout_.multicast_size));
  } else if (wanted > 0) {
    layout_.multicast_size = wanted;
  }
  // Many joins take longer than one.
  Duration settling = 3s;
  for (const auto& [port, timing] : joins_->timings()) {
    if (timing.was_delivered)
      settling = std::max<Duration>(settling, 2 * std::min<std::uint64_t>(timing.join_us, 60'000'000) * 1us);
  }
  passes_.emplace(options(), layout_, roll(), ports_, settling, pass_);
}

Round MulticastPlan::explain_round() {
  const auto request_for = [this, senders = rechecked_.reversed()](std::uint32_t host) {
    control::SilentSenders request;
    for (const std::uint32_t port : layout_.positions[host])
      request.by_rail.push_back(senders.from(port).ranges());
    return request;
  };
  return {request_for, false, round_limit};
}

bool MulticastPlan::take_message(std::uint32_t host, control::Message& answer) {
  using namespace control;
  if (stage_ == Stage::Joins) return joins_->take(host, answer);
  if (stage_ == Stage::Passes) return passes_->take(host, answer);
  if (auto* opened = std::get_if<Opened>(&answer); opened != nullptr && stage_ == Stage::Open)
    return take_opened(roll(), host, *opened, opened_);
  if (auto* groups = std::get_if<GroupsOpened>(&answer); groups != nullptr && stage_ == Stage::Groups)
    return take_groups(host, *groups);
  if (auto* summary = std::get_if<Summary>(&answer); summary != nullptr && stage_ == Stage::Summarize)
    return take_port_news(roll(), host, *summary, layout_);
  if (std::holds_alternative<Done>(answer))
    return stage_ == Stage::Roster || stage_ == Stage::Unicast || stage_ == Stage::Recheck;
  if (stage_ < Stage::Unicast) return false;
  const std::vector<std::uint32_t>& ports = layout_.positions[host];
  if (auto* collected = std::get_if<Collected>(&answer);
      collected != nullptr && collected->results.size() == ports.size()) {
    for (std::size_t rail = 0; rail < ports.size() && stage_ == Stage::RecheckCount; ++rail)
      add_pairs(without_unicast_, ports[rail], collected->results[rail].silent);
    return stage_ == Stage::UnicastCount || stage_ == Stage::RecheckCount;
  }
  auto* explained = std::get_if<SilentSenders>(&answer);
  if (explained == nullptr || stage_ != Stage::Explain || explained->by_rail.size() != ports.size())
    return false;
  for (std::size_t rail = 0; rail < ports.size(); ++rail)
    add_pairs(filtered_, ports[rail], {.senders = explained->by_rail[rail]});
  return true;
}

bool MulticastPlan::take_groups(std::uint32_t host, const control::GroupsOpened& answer) {
  const std::vector<std::uint32_t>& rails = waves_.front().at(host).rails;
  if (answer.ports.size() != rails.size()) return false;
  for (std::size_t at = 0; at < rails.size(); ++at)
    ports_[layout_.positions[host][rails[at]]] = answer.ports[at];
  return true;
}

// A feed needs no unicast. Its absence counts only where it explains that of multicast.
void MulticastPlan::add_unicast(Survey& survey) const {
  TrialResult& unicast = survey.trials.try_emplace({}, layout_.planned.endpoints()).first->second;
  for (auto& [trial, result] : survey.trials) result.tested = result.tested - (filtered_ & rechecked_);
  const TrialResult& multicast = survey.trials.at({Carrier::Multicast});
  unicast.tested = multicast.tested;
  unicast[Symptom::Blocked] = without_unicast_ & rechecked_;
}

void MulticastPlan::add_receivers(Survey& survey) const {
  for (auto& [port, receiver] : survey.groups->receivers) {
    Endpoint& endpoint = survey.endpoints[port].endpoint;
    endpoint.groups_carried = static_cast<std::uint32_t>(receiver.carried.size());
    if (const auto found = joins_->timings().find(port); found != joins_->timings().end()) {
      const JoinTiming& timing = receiver.timing.emplace(found->second);
      if (timing.was_delivered) endpoint.join_delay_ms = static_cast<double>(timing.join_us) / 1000;
      if (timing.has_leave_delay()) endpoint.leave_delay_ms = static_cast<double>(timing.leave_us) / 1000;
    }
    const std::optional<Address> querier = Address::parse(receiver.querier.address);
    if (!querier) continue;
    endpoint.querier = querier->text();
    endpoint.querier_version = fmt::format(
        "{}v{}", querier->family() == Address::Family::Ipv4 ? "IGMP" : "MLD", receiver.querier.version);
    if (receiver.querier.interval_ms > 0)
      endpoint.query_interval_seconds = receiver.querier.interval_ms / 1000.0;
  }
}

RunResult MulticastPlan::result(const RunCircumstances& circumstances) {
  Survey survey{.endpoints = layout_.endpoints,
                .hosts = layout_.hosts,
                .host_findings = circumstances.absences,
                .compares_mtus = false,
                .expected_rails = options().expected_rails,
                .max_loss = options().max_loss / 100,
                .needs_routed_multicast = true,
                .groups = GroupSurvey{.groups = options().multicast->groups}};
  for (const Findings& more : {roll().findings(), own_findings_})
    survey.host_findings.insert(survey.host_findings.end(), more.begin(), more.end());
  if (std::optional<Finding> finding = misplaced_role_warning(options().hosts))
    survey.host_findings.push_back(std::move(*finding));
  survey.traces.hindrance = "`fabcheck mesh` traces paths, and this check does not";
  if (const std::optional<Duration> expected = options().multicast->expected_join)
    survey.groups->expected_join_ms = 1000 * to_seconds(*expected);
  if (passes_) {
    passes_->add_to(survey);
    add_unicast(survey);
    add_receivers(survey);
    std::set<Gid> senders;
    for (const control::Contact& contact : layout_.contacts) {
      const std::optional<Address> address = Address::parse(contact.address);
      if (address && sends_multicast(options().hosts[contact.host])) senders.insert(address->gid());
    }
    for (std::uint32_t group = 0; group < survey.groups->groups.size(); ++group) {
      const std::optional<Address>& source = survey.groups->groups[group].source;
      if (source && !senders.contains(source->gid())) survey.groups->unsent.add(group);
    }
  }
  const Step steps[] = {
      {.trial = {Carrier::Multicast}, .listing = Step::Listing::AllPairs},
      {.trial = {.carrier = Carrier::Multicast, .full = true}, .listing = Step::Listing::FollowUp}};
  return result_of(survey, layout_.planned, steps, options(), circumstances.stop);
}

}  // namespace cm
