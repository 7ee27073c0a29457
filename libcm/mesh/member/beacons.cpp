#include "mesh/member/beacons.hpp"

#include <algorithm>

#include "diagnosis/host_faults.hpp"
#include "inspect/neighbour.hpp"
#include "traffic/probe.hpp"

namespace cm {
namespace {

constexpr int beacon_repeats = 3;
constexpr Duration beacon_pause = 80ms;
constexpr std::size_t most_beacon_sources = 16;
// Above this, a datagram that runs out of hops has gone round in a loop.
constexpr std::uint32_t ample_hop_limit = 16;

}  // namespace

BeaconRound::BeaconRound(EventLoop& loop, std::vector<OwnPort> ports, std::span<const SparePort> spare,
                         std::uint16_t udp_port, std::uint32_t token)
    : loop_(loop), ports_(std::move(ports)), udp_port_(udp_port), token_(token) {
  const auto add_source = [&](const std::optional<Address>& address) {
    if (address && address->family() == Address::Family::Ipv4 && sources_.size() < most_beacon_sources)
      sources_.push_back(*address);
  };
  for (const OwnPort& own : ports_) add_source(own.port.site().address);
  for (const SparePort& other : spare) add_source(Address::parse(other.endpoint.address));
  for (const Address::Family family : {Address::Family::Ipv4, Address::Family::Ipv6}) {
    if (BeaconSocket socket = BeaconSocket::listening(family, udp_port))
      listen(listeners_.emplace_back(loop, std::move(socket)));
  }
}

void BeaconRound::listen(Listener& listener) {
  // A flood must not keep it here.
  for (int count = 0; count < 4096; ++count) {
    const std::optional<BeaconSocket::Arrival> arrival = listener.socket.receive();
    if (!arrival) break;
    const auto size = static_cast<std::uint32_t>(arrival->bytes.size());
    const Packet packet = read_packet(arrival->bytes.data(), size, size);
    const ProbeMark mark = ProbeMark::from_extent(packet.header.extent);
    if (packet.condition != Condition::Intact || packet.header.stream != token_ || mark.pass != 0 ||
        std::ranges::count(ports_, mark.sender, &OwnPort::position) > 0 ||
        heard_.size() == control::most_beacons_heard)
      continue;
    heard_.insert({mark.sender, static_cast<std::uint32_t>(packet.header.sequence), arrival->netdev});
  }
  listener.watch.when_readable([this, &listener] { listen(listener); });
}

// A beacon is a probe of pass 0, whose sequence is its addressee.
void BeaconRound::send_one(const BeaconSocket& socket, std::uint32_t rail, std::uint32_t addressee,
                           const Address& to) const {
  std::array<std::byte, probe_size> bytes{};
  write_messages(bytes.data(), probe_size, 1, probe_size,
                 {.kind = Kind::Probe,
                  .stream = token_,
                  .sequence = addressee,
                  .extent = ProbeMark{0, ports_[rail].position}.extent()});
  socket.send(bytes, to, udp_port_);
}

// A listener's rp_filter drops a source that does not belong on the wire, and which one does is the question.
// So it goes once from each of this host's addresses, and once over IPv6, which has no such filter.
void BeaconRound::call_all_on_wire(std::uint32_t rail) const {
  for (const Address& source : sources_)
    send_one(BeaconSocket::sending(site(rail).netdev, source), rail, control::no_endpoint,
             *Address::parse("255.255.255.255"));
  send_one(BeaconSocket::sending(site(rail).netdev, Address::any(Address::Family::Ipv6)), rail,
           control::no_endpoint, *Address::parse("ff02::1"));
}

void BeaconRound::for_each_foreign_gateway(
    const std::function<void(const Errand&, const Errand&)>& visit) const {
  std::map<std::uint32_t, const Errand*> by_rail;
  for (const Errand& errand : errands_) {
    if (errand.route && errand.route->gateway) by_rail[errand.rail] = &errand;
  }
  for (const auto& [rail, own] : by_rail) {
    for (const auto& [other_rail, other] : by_rail) {
      if (own->route->gateway != other->route->gateway) visit(*own, *other);
    }
  }
}

bool BeaconRound::send(const control::SendBeacons& request) {
  if (request.orders.size() != ports_.size() || !errands_.empty()) return false;
  for (std::uint32_t rail = 0; rail < ports_.size(); ++rail) {
    if (request.orders[rail].peers.size() > control::most_beacon_peers) return false;
    for (const std::uint32_t position : request.orders[rail].peers) {
      const Peer* peer = site(rail).has_own_wire ? ports_[rail].peers.find(position) : nullptr;
      if (peer == nullptr || !peer->address || peer->address->family() != site(rail).address->family())
        continue;
      errands_.push_back({rail, position, *peer->address,
                          find_route_by(site(rail).netdev, *peer->address, *site(rail).address),
                          BeaconSocket::sending(site(rail).netdev, *site(rail).address)});
    }
  }
  for_each_foreign_gateway([&](const Errand& own, const Errand& other) {
    ask_for_neighbour(site(own.rail).netdev, *other.route->gateway, *site(other.rail).address);
  });
  for (int repeat = 0; repeat < beacon_repeats; ++repeat) {
    for (std::uint32_t rail = 0; rail < ports_.size(); ++rail) {
      if (request.orders[rail].to_all && site(rail).has_own_wire) call_all_on_wire(rail);
    }
    for (const Errand& errand : errands_) send_one(errand.socket, errand.rail, errand.peer, errand.address);
    loop_.run_for(beacon_pause);
  }
  return true;
}

void BeaconRound::judge_hop_limit(const Errand& errand) {
  if (!errand.route || !errand.route->gateway) return;
  const std::uint32_t hop_limit = errand.route->hop_limit.value_or(errand.socket.usual_hop_limit());
  const std::optional<Address> router =
      hop_limit == 1 ? errand.route->gateway : errand.socket.router_out_of_hops();
  LocalPort& port = ports_[errand.rail].port;
  if (router && hop_limit < ample_hop_limit &&
      std::ranges::count(port.findings(), cause::ttl_too_low, &Finding::cause) == 0)
    port.add_finding(hop_limit_too_low(errand.address.text(), router->text(), hop_limit));
}

control::Beacons BeaconRound::collect() {
  loop_.run_for(beacon_pause);
  for (Listener& listener : listeners_) listen(listener);
  control::Beacons found{{heard_.begin(), heard_.end()}};
  for (const Errand& errand : errands_) judge_hop_limit(errand);
  // A router that has both gateways may answer for either on each of its ports, but then with one link
  // address.
  for_each_foreign_gateway([&](const Errand& own, const Errand& other) {
    const std::string answer = link_address_of(site(own.rail).netdev, *other.route->gateway);
    if (!answer.empty() && answer != link_address_of(site(own.rail).netdev, *own.route->gateway))
      found.gateways.push_back({own.rail, other.rail});
  });
  return found;
}

}  // namespace cm
