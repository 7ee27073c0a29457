#include "mesh/member/tracer.hpp"

#include <fmt/format.h>
#include <infiniband/verbs.h>
#include <netdb.h>

#include <bit>
#include <thread>

#include "core/random.hpp"
#include "device/quirks.hpp"
#include "mesh/member/beacon_socket.hpp"

namespace cm {
namespace {

constexpr std::uint16_t roce_port = 4791;
constexpr Duration wait_for_a_hop = 150ms;
// However often the leader asks, and however fast the switches answer.
constexpr Duration least_time_for_a_hop = 20ms;

// Nothing, and a word in `answer`, if that cannot be known.
std::optional<std::uint16_t> source_port_of(Node& outlet, control::FlowsTraced& answer) {
  const PathFacts& facts = outlet.facts();
  if (facts.port->transport == Transport::Ip) {
    const int on = 1;
    setsockopt(outlet.channel()->descriptor(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    return facts.local.qpn;
  }
  const bool is_routable = facts.gid && facts.gid->type == GidType::RoceV2;
  const Quirks::SourcePort rule =
      is_routable ? quirks_of(*facts.port).source_port : Quirks::SourcePort::Unknown;
  // The kernel's hash_32, to 14 bits.
  if (rule == Quirks::SourcePort::ByQpNumber) return 0xc000 + (facts.local.qpn * 0x61c88647U >> 18);
  // Over IPv6 the label itself is hashed too, and a socket needs a lease to send it.
  if (rule == Quirks::SourcePort::ByFlowLabel && facts.gid->gid.is_ipv4()) {
    answer.ports_are_assumed = true;
    return ibv_flow_label_to_udp_sport(outlet.config().path.flow_label.value_or(0));
  }
  answer.hindrance = fmt::format(
      "it is not known how {} chooses a flow's UDP source port, so a trace could take another path",
      facts.port->device);
  return std::nullopt;
}

std::optional<BeaconSocket> socket_for(MemberRail& rail, HostLoad* load, const control::TraceOrder& order,
                                       std::uint8_t tos, control::FlowsTraced& answer) {
  const Peer* peer = rail.peers->find(order.peer);
  const Site& site = rail.port->site();
  const std::vector<Node*>& outlets = rail.port->outlets(Carrier::Datagram);
  Node* outlet = order.load_qpn != 0 ? (load != nullptr ? load->port(order.rail).outlet(order.flow) : nullptr)
                 : order.flow < outlets.size() ? outlets[order.flow]
                                               : nullptr;
  if (peer == nullptr || !peer->address || !site.address || outlet == nullptr || outlet->channel() == nullptr)
    return std::nullopt;
  const std::optional<std::uint16_t> source_port = source_port_of(*outlet, answer);
  if (!source_port) return std::nullopt;
  const auto target_port =
      rail.port->abilities().rdma
          ? roce_port
          : static_cast<std::uint16_t>(order.load_qpn != 0 ? order.load_qpn : peer->datagram.qpn);
  BeaconSocket socket =
      BeaconSocket::following(site.has_own_wire || rail.port->abilities().rdma ? site.netdev : "",
                              *site.address, *source_port, *peer->address, target_port, tos);
  return socket ? std::optional(std::move(socket)) : std::nullopt;
}

}  // namespace

std::optional<control::Message> trace_flows(EventLoop& loop, MemberRails& rails, HostLoad* load,
                                            const control::TraceFlows& request) {
  const std::vector<control::TraceOrder>& orders = request.orders;
  if (orders.size() > control::most_traces_a_rail * rails.size() ||
      std::ranges::any_of(orders, [&](const control::TraceOrder& order) {
        return order.rail >= rails.size() || order.hops >> control::most_hops != 0;
      }))
    return std::nullopt;
  control::FlowsTraced answer;
  std::vector<std::optional<BeaconSocket>> sockets;
  for (const control::TraceOrder& order : orders) {
    sockets.push_back(socket_for(rails[order.rail], load, order, request.tos, answer));
    answer.paths.emplace_back(sockets.back() ? control::most_hops : 0);
  }
  for (std::uint32_t hop = 0; hop < control::most_hops; ++hop) {
    const auto mark = std::bit_cast<std::array<std::byte, 4>>(random_word());
    std::vector<std::size_t> awaited;
    for (std::size_t at = 0; at < orders.size(); ++at) {
      if (!sockets[at] || (orders[at].hops >> hop & 1U) == 0) continue;
      // An error that came late would fail this send.
      sockets[at]->router_out_of_hops(mark);
      sockets[at]->send_for(hop + 1, mark);
      awaited.push_back(at);
    }
    for (Duration waited{}; !awaited.empty() && waited < wait_for_a_hop && loop.run_for(least_time_for_a_hop);
         waited += least_time_for_a_hop) {
      std::erase_if(awaited, [&](std::size_t at) {
        const std::optional<Address> router = sockets[at]->router_out_of_hops(mark);
        if (router) answer.paths[at][hop] = router->text();
        return router.has_value();
      });
    }
  }
  return answer;
}

control::HopNames name_hops(EventLoop& loop, const control::HopNames& addresses) {
  constexpr Duration longest_naming = 500ms;
  struct Shared {
    std::mutex mutex;
    std::vector<std::string> names;
    bool is_over = false;
  };
  const auto shared = std::make_shared<Shared>();
  // A resolver cannot be interrupted, so its thread may be left behind.
  std::thread([shared, texts = addresses.names] {
    for (const std::string& text : texts) {
      const Address address = Address::parse(text).value_or(Address());
      const sockaddr_storage raw = address.to_sockaddr();
      char name[NI_MAXHOST] = "";
      const int problem = getnameinfo(reinterpret_cast<const sockaddr*>(&raw), address.sockaddr_length(),
                                      name, sizeof name, nullptr, 0, NI_NAMEREQD);
      const std::lock_guard held(shared->mutex);
      if (shared->is_over) return;
      shared->names.emplace_back(problem == 0 ? name : "");
    }
  }).detach();
  const TimePoint deadline = Clock::now() + longest_naming;
  while (true) {
    const bool goes_on = loop.run_for(5ms) && Clock::now() < deadline;
    const std::lock_guard held(shared->mutex);
    shared->is_over = !goes_on || shared->names.size() == addresses.names.size();
    if (shared->is_over) return {shared->names};
  }
}

}  // namespace cm
