#include "mesh/plan/wire_search.hpp"

#include <algorithm>

namespace cm {

WireSearch::WireSearch(const Layout& layout, const PairSet& probed, const PairSet& silent) : layout_(layout) {
  if (silent.empty()) return;
  std::vector<IndexSet> rails(layout.endpoints.back().rail + 1);
  for (std::uint32_t port = 0; port < layout.endpoints.size(); ++port)
    rails[layout.endpoints[port].rail].add(port);
  const PairSet on_rails = probed - probed.between(rails);
  const PairSet unheard = silent & on_rails;
  const IndexSet suspects = mostly_silent(unheard, on_rails);
  std::uint32_t calling = 0;
  for (std::uint32_t port = 0; port < layout.endpoints.size(); ++port) {
    const std::optional<Address> address = Address::parse(layout.contacts[port].address);
    if (!address || address->is_loopback() || layout.contacts[port].level == 0) continue;
    control::BeaconOrder order{suspects.has(port) && calling++ < most_beacon_ports,
                               unheard.from(port).list()};
    order.peers.resize(std::min(order.peers.size(), control::most_beacon_peers));
    if (order.to_all || !order.peers.empty()) orders_[port] = std::move(order);
  }
}

std::optional<Round> WireSearch::next_round() {
  if (orders_.empty() || rounds_ == 3) return std::nullopt;
  const auto orders_of = [this](std::uint32_t host) {
    control::SendBeacons request;
    for (const std::uint32_t port : layout_.positions[host])
      request.orders.push_back(orders_.contains(port) ? orders_.at(port) : control::BeaconOrder{});
    return request;
  };
  ++rounds_;
  Round round = rounds_ == 1   ? to_all(control::ListenForBeacons{}, round_limit,
                                        "looking where the silent ports' cables lead")
                : rounds_ == 2 ? Round{orders_of, false, round_limit}
                               : to_all(control::CollectBeacons{}, round_limit);
  round.asks = [this](std::uint32_t host) {
    return !layout_.positions[host].empty() && layout_.contacts[layout_.positions[host].front()].level > 0;
  };
  return round;
}

bool WireSearch::take(std::uint32_t host, const control::Message& answer) {
  const auto* beacons = std::get_if<control::Beacons>(&answer);
  return rounds_ < 3 ? std::holds_alternative<control::Done>(answer)
                     : beacons != nullptr && take_beacons(host, *beacons);
}

bool WireSearch::take_beacons(std::uint32_t host, const control::Beacons& answer) {
  const std::vector<std::uint32_t>& own = layout_.positions[host];
  if (own.empty() || answer.heard.size() > control::most_beacons_heard) return false;
  for (const control::Beacon& beacon : answer.heard) {
    const bool is_broadcast = beacon.addressee == control::no_endpoint;
    // Anyone on the wire may have sent it, so one that makes no sense is not held against the host.
    if (!orders_.contains(beacon.sender) || (!is_broadcast && std::ranges::count(own, beacon.addressee) == 0))
      continue;
    const auto port = std::ranges::find(
        own, beacon.netdev, [&](std::uint32_t index) { return layout_.endpoints[index].endpoint.netdev; });
    wiring_.beacons.push_back({beacon.sender, is_broadcast ? std::nullopt : std::optional(beacon.addressee),
                               layout_.endpoints[own.front()].endpoint.host, beacon.netdev,
                               port != own.end() ? std::optional(*port) : std::nullopt});
  }
  for (const control::CrossedGateway& crossed : answer.gateways) {
    if (crossed.rail >= own.size() || crossed.other >= own.size() || crossed.rail == crossed.other)
      return false;
    wiring_.crossed_gateways[own[crossed.rail]] = own[crossed.other];
  }
  return true;
}

}  // namespace cm
