#include "mesh/plan/multicast/join_rounds.hpp"

namespace cm {

std::optional<Round> JoinRounds::next_round() {
  if (turns_ > 0 && streams_.empty() && !is_timing_) return std::nullopt;
  orders_.clear();
  is_timing_ = !is_timing_;
  const Duration limit = round_limit + 6 * options_.timeout + options_.multicast->expected_join.value_or(0s);
  const auto orders_for = [this](std::uint32_t host) {
    return orders_.contains(host) ? orders_.at(host) : std::vector<control::RailGroup>();
  };
  if (!is_timing_) {
    choose_streams();
    for (const Stream& stream : streams_) add_order(stream.sender, stream.group);
    return Round{[=](std::uint32_t host) { return control::StreamGroups{orders_for(host)}; }, false, limit};
  }
  for (const Stream& stream : streams_)
    stream.receivers.for_each([&](std::uint32_t port) { add_order(port, stream.group); });
  return Round{[=](std::uint32_t host) { return control::TimeJoins{orders_for(host)}; }, false, limit,
               "timing joins and leaves"};
}

void JoinRounds::add_order(std::uint32_t port, std::uint32_t group) {
  orders_[layout_.contacts[port].host].push_back({layout_.contacts[port].place, group});
}

// The first sender cannot time its own join, so a second one follows. The weakest port goes first, since on
// InfiniBand it gives the group its rate and MTU.
void JoinRounds::choose_streams() {
  constexpr std::uint32_t most_turns = 2;
  streams_.clear();
  if (++turns_ > most_turns) return;
  std::vector<std::uint32_t> senders =
      IndexSet::from_ranges({0, pairs_.endpoints()}, pairs_.endpoints()).list();
  std::ranges::stable_sort(senders, {}, [&](std::uint32_t port) {
    return std::pair(layout_.contacts[port].rate_mbps, layout_.contacts[port].mtu);
  });
  std::set<std::uint32_t> rails;
  for (const std::uint32_t sender : senders) {
    IndexSet receivers = pairs_.from(sender);
    if (receivers.empty() || have_sent_.has(sender) || rails.contains(layout_.endpoints[sender].rail))
      continue;
    for (const auto& [port, timing] : timings_) {
      if (timing.has_joined) receivers.remove(port);
    }
    const std::optional<std::uint32_t> group = receivers.empty() ? std::nullopt : group_of(sender);
    if (!group) continue;
    rails.insert(layout_.endpoints[sender].rail);
    have_sent_.add(sender);
    streams_.push_back({sender, *group, std::move(receivers)});
  }
}

// A new one for each turn if there is one, so that nobody waits for the last turn's leave.
std::optional<std::uint32_t> JoinRounds::group_of(std::uint32_t sender) const {
  const std::vector<ListedGroup>& groups = options_.multicast->groups;
  const std::optional<Address> own = Address::parse(layout_.contacts[sender].address);
  for (std::size_t step = 0; step < groups.size(); ++step) {
    const auto group = static_cast<std::uint32_t>((turns_ - 1 + step) % groups.size());
    if (!groups[group].source || groups[group].source == own) return group;
  }
  return std::nullopt;
}

bool JoinRounds::take(std::uint32_t host, const control::Message& answer) {
  const std::vector<std::uint32_t>& ports = layout_.positions[host];
  if (const auto* done = std::get_if<control::Done>(&answer); done != nullptr && !is_timing_) {
    for (const control::Shortfall& shortfall : done->shortfalls) {
      for (Stream& stream : streams_) {
        if (shortfall.rail < ports.size() && stream.sender == ports[shortfall.rail]) stream.receivers = {};
      }
    }
    return true;
  }
  const auto* timed = std::get_if<control::JoinsTimed>(&answer);
  if (timed == nullptr || !is_timing_ || timed->timings.size() != orders_[host].size()) return false;
  for (std::size_t at = 0; at < timed->timings.size(); ++at)
    timings_[ports[orders_[host][at].rail]] = timed->timings[at];
  return true;
}

}  // namespace cm
