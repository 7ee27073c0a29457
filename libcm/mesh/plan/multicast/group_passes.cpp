#include "mesh/plan/multicast/group_passes.hpp"

#include <fmt/format.h>

#include <cmath>

#include "traffic/group_counter.hpp"

namespace cm {
namespace {

constexpr std::uint32_t full_size_intake = control::gentle_intake / 2;
constexpr Duration rate_pass = 2s;
// A querier's word is not to hold a run for days.
constexpr Duration longest_soak_by_timers = 1h;

IndexSet first_groups(const IndexSet& groups, std::size_t most) {
  IndexSet first;
  groups.for_each([&](std::uint32_t group) {
    if (most > 0) --most, first.add(group);
  });
  return first;
}

std::uint32_t most_groups_in(const std::map<std::uint32_t, IndexSet>& by_sender) {
  std::uint64_t most = 1;
  for (const auto& [sender, groups] : by_sender) most = std::max(most, groups.size());
  return static_cast<std::uint32_t>(most);
}

}  // namespace

GroupPasses::GroupPasses(const MeshOptions& options, const Layout& layout, const Roll& roll,
                         const std::map<std::uint32_t, control::PortGroups>& ports, Duration settling,
                         std::uint32_t& pass)
    : options_(options),
      layout_(layout),
      roll_(roll),
      groups_(static_cast<std::uint32_t>(options.multicast->groups.size())),
      settling_(settling),
      number_(pass),
      size_(layout.multicast_size) {
  std::map<std::uint32_t, std::uint32_t> senders_by_rail;
  for (const auto& [sender, own] : ports) {
    if (receives_multicast(options.hosts[layout.contacts[sender].host])) receivers_.try_emplace(sender);
    if (own.sendable.empty()) continue;
    sendable_[sender] = groups_in(own.sendable);
    senders_a_rail_ = std::max(senders_a_rail_, ++senders_by_rail[layout.endpoints[sender].rail]);
    for (const auto& [receiver, other] : ports) {
      IndexSet meant = layout.planned.has(sender, receiver) ? groups_in(other.joined) : IndexSet();
      meant &= sendable_[sender];
      if (!meant.empty()) pairs_.try_emplace({receiver, sender}, std::move(meant));
    }
  }
}

std::optional<Round> GroupPasses::next_round(TimePoint now) {
  if (is_sending_) return count_round();
  for (; phase_ != Phase::Over && !pairs_.empty();
       phase_ = static_cast<Phase>(static_cast<int>(phase_) + 1)) {
    if (laps_ == 0) phase_began_ = now;
    ordered_.clear();
    sought_.clear();
    if (std::optional<Round> round = round_of_phase(now)) {
      ++laps_;
      return round;
    }
    laps_ = 0;
  }
  return std::nullopt;
}

std::optional<Round> GroupPasses::round_of_phase(TimePoint now) {
  // One bad pass may be chance, or a busy host.
  const bool repeats = laps_ == 0 || (laps_ < 2 && std::ranges::any_of(pairs_, [](const auto& entry) {
                                        return entry.second.lost_in_latest();
                                      }));
  const bool has_rate = options_.multicast->rate.per_second > 0;
  switch (phase_) {
    case Phase::Reach:
      return laps_ == 0 ? whole_round(GroupPass::Search, control::gentle_intake, "sending to every group")
                        : search_round(now);
    case Phase::Small:
      return repeats ? whole_round(GroupPass::Small, control::gentle_intake, "counting every group")
                     : std::nullopt;
    case Phase::Full:
      return repeats ? whole_round(GroupPass::Full, full_size_intake, "every group at full size")
                     : std::nullopt;
    case Phase::Timed: return laps_ == 0 ? timed_round() : std::nullopt;
    case Phase::Rate: return laps_ == 0 && has_rate ? rate_round("sending at --rate") : std::nullopt;
    case Phase::Soak: {
      soaked_ = now - phase_began_;
      if (soaked_ >= soak_length()) return std::nullopt;
      const std::string progress =
          fmt::format("soaking: {:.0f} of {:.0f} s", to_seconds(soaked_), to_seconds(soak_length()));
      return has_rate ? rate_round(progress) : whole_round(GroupPass::Steady, full_size_intake, progress);
    }
    case Phase::Confirm: return search_round(now);
    case Phase::Over: break;
  }
  return std::nullopt;
}

Duration GroupPasses::soak_length() const {
  if (!options_.multicast->outlasts_timers) return options_.duration.value_or(0s);
  double announced = 0;
  double assumed = 0;
  for (const auto& [port, receiver] : receivers_) {
    // InfiniBand has no timers.
    if (!layout_.contacts[port].gid.empty()) continue;
    double& longest = receiver.querier.address.empty() ? assumed : announced;
    longest = std::max(longest, receiver.querier.membership_seconds());
  }
  const double seconds = announced > 0 ? announced : assumed;
  return seconds == 0 ? 0s : std::min(from_seconds(1.05 * seconds + 3), longest_soak_by_timers);
}

void GroupPasses::send_all_groups() {
  for (const auto& [sender, groups] : sendable_) {
    if (takes_part(sender)) ordered_[sender] = groups;
  }
}

// It takes about a second, unless one probe for each stream takes longer.
std::optional<Round> GroupPasses::whole_round(GroupPass kind, std::uint32_t intake, std::string progress) {
  send_all_groups();
  const std::uint32_t groups = most_groups_in(ordered_);
  const std::uint32_t count =
      std::clamp(intake / senders_a_rail_ / groups, 1U, kind == GroupPass::Search ? 8U : 256U);
  const std::uint32_t rate = std::max(intake / senders_a_rail_, 1U);
  return send_round(kind, count, kind == GroupPass::Steady ? std::min(rate, count * groups) : rate,
                    std::move(progress));
}

// Sends to what is missing, for as long as more of it turns up.
std::optional<Round> GroupPasses::search_round(TimePoint now) {
  constexpr std::uint32_t fewest_laps = 3;
  constexpr std::uint32_t most_laps_with_news = 40;
  constexpr std::size_t sample_of_a_silent_pair = 32;
  const bool may_be_joining = phase_ == Phase::Reach && now - phase_began_ < settling_;
  if (laps_ >= fewest_laps && !may_be_joining && (!has_news_ || laps_ >= most_laps_with_news))
    return std::nullopt;
  for (const auto& [pair, groups] : pairs_) {
    const auto [receiver, sender] = pair;
    if (!takes_part(sender) || !takes_part(receiver) || (phase_ == Phase::Confirm && !groups.has_stopped()))
      continue;
    const IndexSet missing = groups.missing();
    if (missing.empty()) continue;
    ordered_[sender] |= groups.carried().empty() ? first_groups(missing, sample_of_a_silent_pair) : missing;
    sought_[receiver] |= missing;
  }
  if (ordered_.empty()) return std::nullopt;
  for (auto& [receiver, groups] : sought_) {
    // A group that comes from some other sender would be on the wire anyway.
    for (auto entry = pairs_.lower_bound({receiver, 0});
         entry != pairs_.end() && entry->first.first == receiver; ++entry)
      groups -= entry->second.carried();
    groups = first_groups(groups, sample_of_a_silent_pair);
  }
  const auto senders = std::min(static_cast<std::uint32_t>(ordered_.size()), senders_a_rail_);
  const std::uint32_t groups = most_groups_in(ordered_);
  const std::uint32_t count = std::clamp(control::gentle_intake / senders / groups, 1U, 8U);
  // Spread over a third of a second at least.
  return send_round(GroupPass::Search, count,
                    std::clamp(control::gentle_intake / senders, 1U, 3 * count * groups),
                    "looking for the groups that are missing");
}

// All receivers of a rail answer one sender, so that their round trips can be compared.
std::optional<Round> GroupPasses::timed_round() {
  std::map<std::uint32_t, std::map<std::uint32_t, std::uint32_t>> reached;  // By sender and group.
  for (const auto& [pair, groups] : pairs_) {
    if (takes_part(pair.second))
      first_groups(groups.carried(), 1).for_each([&, sender = pair.second](std::uint32_t group) {
        ++reached[sender][group];
      });
  }
  std::map<std::uint32_t, std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>> best;  // By rail.
  std::uint32_t most_receivers = 1;
  for (const auto& [sender, by_group] : reached) {
    for (const auto& [group, receivers] : by_group) {
      auto& chosen = best[layout_.endpoints[sender].rail];
      if (receivers > std::get<0>(chosen)) chosen = {receivers, sender, group};
      most_receivers = std::max(most_receivers, receivers);
    }
  }
  for (const auto& [rail, chosen] : best) ordered_[std::get<1>(chosen)].add(std::get<2>(chosen));
  if (ordered_.empty()) return std::nullopt;
  const std::uint32_t rate = std::clamp(control::gentle_intake / most_receivers, 1U, 100U);
  return send_round(GroupPass::Timed, std::clamp(rate, 8U, 64U), rate, "timing round trips");
}

std::optional<Round> GroupPasses::rate_round(std::string progress) {
  send_all_groups();
  const double rate = std::clamp(std::round(options_.multicast->rate.messages_per_second(size_)), 1.0, 1e9);
  const double count = std::clamp<double>(std::round(rate * to_seconds(rate_pass) / most_groups_in(ordered_)),
                                          1, GroupNumbering(groups_).most_probes());
  return send_round(GroupPass::Steady, static_cast<std::uint32_t>(count), static_cast<std::uint32_t>(rate),
                    std::move(progress));
}

Round GroupPasses::send_round(GroupPass kind, std::uint32_t count, std::uint32_t rate, std::string progress) {
  kind_ = kind;
  is_sending_ = true;
  has_news_ = false;
  sent_.clear();
  pass_ = {.number = ++number_,
           .count = count,
           .size = kind == GroupPass::Full || kind == GroupPass::Steady ? size_ : probe_size,
           .rate = rate,
           .timed = kind == GroupPass::Timed};
  const auto request_for = [this](std::uint32_t host) {
    control::SendGroups request = pass_;
    const auto ranges_in = [](const std::map<std::uint32_t, IndexSet>& by_port, std::uint32_t port) {
      return by_port.contains(port) ? by_port.at(port).ranges() : Ranges();
    };
    for (const std::uint32_t port : layout_.positions[host])
      request.shares.push_back({ranges_in(ordered_, port), ranges_in(sought_, port)});
    return request;
  };
  const Duration length = from_seconds(1.0 * count * most_groups_in(ordered_) / rate);
  return {request_for, false, round_limit + 4 * length, std::move(progress)};
}

Round GroupPasses::count_round() {
  is_sending_ = false;
  std::vector<control::UnsentGroups> unsent;
  for (auto [sender, groups] : ordered_) {
    groups -= sent_[sender];
    if (!groups.empty()) unsent.push_back({sender, groups.ranges()});
  }
  std::vector<std::uint64_t> expected(layout_.contacts.size());
  for (const auto& [pair, groups] : pairs_) {
    if (sent_.contains(pair.second))
      expected[pair.first] += groups.expected_of(sent_[pair.second]) * pass_.count;
  }
  const auto request_for = [this, unsent, expected](std::uint32_t host) {
    control::CountGroups request{.unsent = unsent};
    for (const std::uint32_t port : layout_.positions[host]) request.expected.push_back(expected[port]);
    return request;
  };
  return {request_for, false, round_limit};
}

bool GroupPasses::take(std::uint32_t host, const control::Message& answer) {
  const std::vector<std::uint32_t>& ports = layout_.positions[host];
  if (const auto* sent = std::get_if<control::GroupsSent>(&answer); sent != nullptr && is_sending_) {
    if (sent->ports.size() != ports.size()) return false;
    for (std::size_t rail = 0; rail < ports.size(); ++rail) {
      const control::PortSent& own = sent->ports[rail];
      if (!ordered_.contains(ports[rail])) continue;
      (sent_[ports[rail]] = ordered_[ports[rail]]) -= groups_in(own.unsent);
      if (phase_ == Phase::Rate && own.microseconds > 0)
        rates_[ports[rail]] = 1e6 * static_cast<double>(own.probes) / static_cast<double>(own.microseconds);
    }
    return true;
  }
  const auto* counted = std::get_if<control::GroupsCounted>(&answer);
  if (counted == nullptr || is_sending_ || counted->ports.size() != ports.size()) return false;
  for (std::size_t rail = 0; rail < ports.size(); ++rail) take_counts(ports[rail], counted->ports[rail]);
  return true;
}

void GroupPasses::take_counts(std::uint32_t receiver, const control::PortCounted& counted) {
  for (const control::TimedReceiver& timed : counted.round_trips) {
    if (const auto pair = pairs_.find({timed.receiver, receiver}); pair != pairs_.end())
      pair->second.set_round_trips(timed.flow.rtt_us);
  }
  if (!receivers_.contains(receiver)) return;
  GroupReceiver& own = receivers_[receiver];
  own.querier = counted.querier;
  if (counted.has_sought) {
    own.sought = sought_[receiver];
    own.found = groups_in(counted.found);
  }
  std::map<std::uint32_t, const control::SenderCount*> by_sender;
  for (const control::SenderCount& count : counted.senders) by_sender[count.sender] = &count;
  for (const auto& [sender, sent] : sent_) {
    const auto pair = pairs_.find({receiver, sender});
    if (pair == pairs_.end()) continue;
    const control::SenderCount count =
        by_sender.contains(sender) ? *by_sender[sender] : control::SenderCount();
    if (pair->second.add({kind_, pass_.count, counted.overflowed}, sent, groups_in(count.heard), count))
      has_news_ = true;
  }
}

PairSet GroupPasses::silent_pairs() const {
  PairSet silent(layout_.planned.endpoints());
  for (const auto& [pair, groups] : pairs_) {
    if (groups.has_had_pass() && groups.carried().empty()) silent.add(pair.second, pair.first);
  }
  return silent;
}

void GroupPasses::add_to(Survey& survey) const {
  GroupSurvey& found = *survey.groups;
  found.receivers = receivers_;
  found.rates = rates_;
  found.soaked_seconds = to_seconds(soaked_);
  if (options_.multicast->rate.per_second > 0)
    found.rate = options_.multicast->rate.messages_per_second(size_);
  survey.multicast_size = size_;
  const std::uint32_t ports = layout_.planned.endpoints();
  TrialResult& small = survey.trials.try_emplace({Carrier::Multicast}, ports).first->second;
  TrialResult& full =
      survey.trials.try_emplace({.carrier = Carrier::Multicast, .full = true}, ports).first->second;
  for (auto [key, groups] : pairs_) {
    const Pair pair{key.second, key.first};
    if (phase_ != Phase::Over || !takes_part(pair.first) || !takes_part(pair.second)) {
      if (!groups.has_had_count()) continue;
      groups.forget_silence();
    }
    groups.report(pair, false, soaked_ > 0s, survey.max_loss, small);
    groups.report(pair, true, soaked_ > 0s, survey.max_loss, full);
    if (groups_ == 1) {
      for (TrialResult* result : {&small, &full}) {
        if (result->details.contains(pair))
          result->details[pair].flow.group = found.groups.front().group.text();
      }
    }
    const IndexSet carried = groups.carried();
    found.streams += groups.meant().size();
    found.full_size_sent += groups.full_size_sent();
    found.full_size_lost += groups.full_size_lost();
    found.delivered_streams += carried.size();
    found.receivers[pair.second].carried |= carried;
    if (!carried.empty() && !groups.missing().empty() &&
        !small[Symptom::Stopped].has(pair.first, pair.second))
      found.missing[pair] = groups.missing();
    // A stream that was never sent leaves its pair untested.
    if (carried.size() + groups.missing().size() < groups.meant().size())
      small[Symptom::Skipped].add(pair.first, pair.second);
  }
}

}  // namespace cm
