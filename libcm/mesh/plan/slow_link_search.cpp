#include "mesh/plan/slow_link_search.hpp"

#include "core/quantile.hpp"
#include "diagnosis/port_rates.hpp"
#include "mesh/plan/load_result.hpp"

namespace cm {
namespace {

constexpr std::uint32_t most_flood_laps = 20;
constexpr std::uint32_t floods_on_a_doubtful_link = 5;
// What a flood counts as, among flows that lose probes.
constexpr std::uint64_t weight_of_a_flood = 100;

}  // namespace

SlowLinkSearch::SlowLinkSearch(LinkSearch& links, FloodRounds& floods, const Survey& loaded, std::uint8_t tos)
    : links_(links), floods_(floods), tos_(tos), port_gbps_(loaded.endpoints.size()) {
  if (!loaded.load || links.traces().is_sprayed) return;
  const PortRates rates(loaded, *loaded.load);
  for (std::uint32_t qp = 0; qp < control::most_load_flows; ++qp) {
    for (const auto& [pair, routers] : links.routers()) {
      const auto [from, to] = pair;
      if (routers < 2 || floods.port(from).qpn == 0 || floods.port(to).qpn == 0 ||
          !rates.is_good({from, true}) || !rates.is_good({to, false}))
        continue;
      flows_.push_back({{from, to, std::vector<Hop>(routers)}, qp, floods.port(to).qpn});
      port_gbps_[from] = rates.best({from, true})->gbps;
    }
  }
}

std::optional<Round> SlowLinkSearch::next_round() {
  if (std::optional<Round> round = floods_.count_round()) return round;
  note_rates();
  std::optional<Round> round = trace_round();
  if (!round) round = flood_round();
  if (round) return round;
  std::ranges::copy_if(flows_, std::back_inserter(links_.traces().loaded),
                       [](const FollowedFlow& flow) { return flow.sent > 0; });
  flows_.clear();
  return std::nullopt;
}

// Once more after a flood or two, when the switches will answer again.
std::optional<Round> SlowLinkSearch::trace_round() {
  if (trace_laps_ > std::min(flood_laps_ / 2, 2U)) return std::nullopt;
  ++trace_laps_;
  std::vector<FollowedFlow*> unknown;
  for (FollowedFlow& flow : flows_) {
    if (!flow.is_whole()) unknown.push_back(&flow);
  }
  return unknown.empty() ? std::nullopt : std::optional(links_.trace_rounds().trace_round(unknown, tos_, ""));
}

std::optional<Round> SlowLinkSearch::flood_round() {
  using Stretch = std::pair<Hop, Hop>;
  const auto links_of = [](const FollowedFlow& flow) {
    std::vector<Stretch> links;
    for (std::size_t place = 1; place < flow.hops.size(); ++place)
      links.emplace_back(flow.hops[place - 1], flow.hops[place]);
    return links;
  };
  // By the hop that a link leads to: the floods that it has carried, and how many of them were slow.
  std::map<Hop, std::pair<std::uint32_t, std::uint32_t>> carried;
  std::set<Stretch> flooded;
  for (const FollowedFlow& flow : flows_) {
    for (const Stretch& link : flow.sent > 0 ? links_of(flow) : std::vector<Stretch>()) {
      flooded.insert(link);
      ++carried[link.second].first;
      carried[link.second].second += flow.lost > 0 ? 1 : 0;
    }
  }
  const auto is_wanted = [&](const Stretch& link) {
    const auto [floods, slow] = carried[link.second];
    return !flooded.contains(link) || (slow > 0 && floods < floods_on_a_doubtful_link);
  };
  std::vector<Bout> bouts;
  std::set<Hop> busy_hops;
  IndexSet busy_ports;
  for (FollowedFlow& flow : flows_) {
    const std::vector<Stretch> links = links_of(flow);
    if (flow.sent > 0 || !flow.is_whole() || busy_ports.has(flow.from) || busy_ports.has(flow.to) ||
        std::ranges::none_of(links, is_wanted) ||
        std::ranges::any_of(links, [&](const Stretch& link) { return busy_hops.contains(link.second); }))
      continue;
    for (const Stretch& link : links) busy_hops.insert(link.second);
    busy_ports.add(flow.from);
    busy_ports.add(flow.to);
    bouts.push_back({flow.to, {{flow.from, 2 * port_gbps_[flow.from], flow.qp}}});
    flooding_.push_back(&flow);
  }
  if (bouts.empty() || flood_laps_++ == most_flood_laps) return std::nullopt;
  return floods_.send_round(std::move(bouts), {tos_}, "under load: the links between switches");
}

void SlowLinkSearch::note_rates() {
  const std::vector<Bout> bouts = floods_.take_finished();
  for (std::size_t at = 0; at < bouts.size(); ++at) {
    if (bouts[at].has_run()) {
      rates_[flooding_[at]] = throughput_of(bouts[at], tos_);
    } else {
      flooding_[at]->hops.clear();
    }
  }
  flooding_.clear();
  judge();
}

void SlowLinkSearch::judge() {
  std::vector<double> all;
  all.reserve(rates_.size());
  for (const auto& [flow, rate] : rates_) all.push_back(rate.gbps);
  const double least = least_rate_share * quantile(all, 0.6);
  for (FollowedFlow& flow : flows_) {
    const auto rate = rates_.find(&flow);
    if (rate == rates_.end()) continue;
    flow.gbps = rate->second.gbps;
    flow.sent = weight_of_a_flood;
    flow.lost =
        rate->second.limit == Limit::Path && rate->second.gbps_at_most < least ? weight_of_a_flood : 0;
  }
}

bool SlowLinkSearch::take(std::uint32_t host, control::Message& answer) {
  return flooding_.empty() ? links_.take(host, answer) : floods_.take(host, answer);
}

}  // namespace cm
