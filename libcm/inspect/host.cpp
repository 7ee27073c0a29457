#include "inspect/host.hpp"

#include <rdma/rdma_cma.h>

#include <algorithm>

#include "device/interfaces.hpp"
#include "device/inventory.hpp"
#include "device/machine_limits.hpp"

namespace cm {
namespace {

using EventChannel = Owned<rdma_event_channel, rdma_destroy_event_channel>;

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// The subnet manager may change a port's prefix; the GUID stays.
bool has_guid_of(const Port& port, const Gid& gid) {
  return std::any_of(port.gids.begin(), port.gids.end(), [&](const GidEntry& entry) {
    return std::equal(gid.bytes.begin() + 8, gid.bytes.end(), entry.gid.bytes.begin() + 8);
  });
}

std::string try_binding(const EventChannel& channel, const Address& address) {
  rdma_cm_id* id = nullptr;
  if (rdma_create_id(channel.get(), &id, nullptr, RDMA_PS_TCP) != 0) return "";
  const Owned<rdma_cm_id, rdma_destroy_id> owner(id);
  sockaddr_storage storage = address.to_sockaddr();
  if (rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&storage)) != 0 || id->verbs == nullptr) return "";
  return Port{.device = ibv_get_device_name(id->verbs->device), .number = id->port_num}.name();
}

std::vector<LocalAddress> local_addresses(const std::optional<Address>& source) {
  std::vector<InterfaceAddress> listed = list_interface_addresses();
  const auto is_source = [&](const InterfaceAddress& entry) { return entry.address == source; };
  if (source && source->is_loopback() && std::none_of(listed.begin(), listed.end(), is_source)) {
    if (const auto unlisted = find_interface(*source)) listed.push_back(*unlisted);
  }
  std::vector<LocalAddress> addresses;
  addresses.reserve(listed.size());
  for (const InterfaceAddress& entry : listed) {
    addresses.push_back({entry.address, entry.prefix_length, entry.netdev, entry.up});
  }
  return addresses;
}

// A RoCE port's GID table lists its addresses. For the other kinds, the connection manager knows best.
void ask_connection_manager(HostEvidence& evidence) {
  const EventChannel channel(rdma_create_event_channel());
  if (!channel) {
    evidence.cm_error = errno;
    return;
  }
  const auto is_roce = [](const Port& port) { return port.transport == Transport::Roce; };
  if (std::all_of(evidence.ports.begin(), evidence.ports.end(), is_roce)) return;
  for (LocalAddress& local : evidence.addresses) {
    if (!local.is_link_local()) local.bound_port = try_binding(channel, local.address);
  }
}

}  // namespace

const Netdev* HostEvidence::find_netdev(const std::string& name) const {
  const auto found =
      std::find_if(netdevs.begin(), netdevs.end(), [&](const Netdev& netdev) { return netdev.name == name; });
  return found == netdevs.end() ? nullptr : &*found;
}

const LocalAddress* HostEvidence::find_address(const Address& address) const {
  const auto found = std::ranges::find(addresses, address, &LocalAddress::address);
  return found == addresses.end() ? nullptr : &*found;
}

std::vector<std::string> HostEvidence::netdevs_under(const std::string& name) const {
  std::vector<std::string> names{name};
  for (std::size_t next = 0; next < names.size(); ++next) {
    const Netdev* netdev = find_netdev(names[next]);
    if (netdev == nullptr) continue;
    for (const std::string& lower : netdev->lower) {
      if (!contains(names, lower)) names.push_back(lower);
    }
  }
  return names;
}

std::vector<std::string> HostEvidence::netdevs_of(const Port& port) const {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (!name.empty() && !contains(names, name)) names.push_back(name);
  };
  for (const GidEntry& entry : port.gids) add(entry.netdev);
  for (const Netdev& netdev : netdevs) {
    if (netdev.ipoib_gid && has_guid_of(port, *netdev.ipoib_gid)) add(netdev.name);
  }
  for (const LocalAddress& local : addresses) {
    if (local.bound_port == port.name()) add(local.netdev);
  }
  return names;
}

const Port* HostEvidence::port_of(const LocalAddress& local) const {
  // Under a bond, several ports may fit; the one that works is the one in use.
  const auto best = [&](const auto& fits) {
    const Port* found = nullptr;
    for (const Port& port : ports) {
      if (fits(port) && (found == nullptr || port.state > found->state)) found = &port;
    }
    return found;
  };
  const Port* found = best([&](const Port& port) {
    return local.bound_port == port.name() ||
           (port.transport == Transport::Roce && port.find_gid(local.address.gid()) != nullptr);
  });
  if (found != nullptr) return found;
  const std::vector<std::string> under = netdevs_under(local.netdev);
  return best([&](const Port& port) {
    const std::vector<std::string> own = netdevs_of(port);
    return std::find_first_of(under.begin(), under.end(), own.begin(), own.end()) != under.end();
  });
}

HostEvidence gather_host(const HostQuestion& question) {
  HostEvidence evidence{.addresses = local_addresses(question.source), .netdevs = list_netdevs()};
  for (Netdev& netdev : evidence.netdevs) netdev.rp_filter = reverse_path_mode(netdev.name);
  if (!question.needs_rdma) return evidence;
  evidence.verbs_devices = list_devices();
  evidence.ports = list_ports(evidence.device_problems);
  if (!evidence.verbs_devices.empty()) ask_connection_manager(evidence);
  evidence.stack = read_rdma_stack();
  evidence.lockable_bytes = lockable_bytes();
  return evidence;
}

HostEvidence gather_interfaces(std::vector<Port> ports) {
  HostEvidence evidence{
      .ports = std::move(ports), .addresses = local_addresses(std::nullopt), .netdevs = list_netdevs()};
  ask_connection_manager(evidence);
  return evidence;
}

void gather_path(HostEvidence& evidence, const HostQuestion& question, const LocalAddress* source) {
  if (!question.peer || question.peer->family() == Address::Family::InfiniBand) return;
  const Address& peer = *question.peer;
  if (source != nullptr && source->address.family() != peer.family()) return;
  const bool leaves_by_port =
      question.needs_rdma && source != nullptr && evidence.port_of(*source) != nullptr;
  if (leaves_by_port && !peer.is_multicast())
    evidence.route = find_route_by(source->netdev, peer, source->address);
  if (!evidence.route)
    evidence.route = find_route(peer, source != nullptr ? std::optional(source->address) : std::nullopt);
  if (!evidence.route || evidence.route->local || peer.is_multicast()) return;
  if (source != nullptr) evidence.filtered = find_reverse_path_drop(source->netdev, peer, source->address);

  // Bound traffic leaves by its own interface, wherever the route points.
  const bool on_link = source != nullptr && source->subnet_holds(peer);
  const Netdev* netdev = evidence.find_netdev(on_link ? source->netdev : evidence.route->netdev);
  if (netdev == nullptr || !netdev->up || !netdev->carrier || !netdev->resolves_neighbours) return;
  const Address next_hop = on_link ? peer : evidence.route->gateway.value_or(peer);
  evidence.neighbour = find_neighbour(netdev->name, next_hop, question.neighbour_wait);
}

}  // namespace cm
