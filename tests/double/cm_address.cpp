// Binding an id, and resolving its address and route.
#include <infiniband/ib.h>

#include "cm.hpp"

namespace verbs_double {
namespace {

using State = Id::State;

bool usable(const Interface& interface) {
  return !interface.port->device->removed;
}

const Interface* interface_with(const Gid& ip) {
  for (const Interface& interface : world().interfaces) {
    if (interface.ip == ip && usable(interface)) return &interface;
  }
  return nullptr;
}

Port* infiniband_port_with(const Gid& gid) {
  for (Device& device : world().devices) {
    for (Port& port : device.ports) {
      if (device.is(Transport::InfiniBand) && !device.removed && port.gid_index(gid) >= 0) return &port;
    }
  }
  return nullptr;
}

// IPoIB takes the pkey from its broadcast address, where the membership bit is always set.
uint16_t pkey_of(const Interface& interface) {
  return interface.pkey | kFullMember;
}

bool same_subnet(const Gid& one, const Gid& other) {
  return is_ipv4(one) == is_ipv4(other) && std::memcmp(one.data(), other.data(), is_ipv4(one) ? 15 : 8) == 0;
}

// Stands in for the routing table. All hosts share the process, so it prefers one that is not the target.
const Interface* default_source(const Gid& destination) {
  const auto& interfaces = world().interfaces;
  for (const Interface& each : interfaces) {
    if (usable(each) && each.ip != destination && same_subnet(each.ip, destination)) return &each;
  }
  if (const Interface* same = interface_with(destination)) return same;
  for (const Interface& each : interfaces) {
    if (usable(each) && each.default_route && is_ipv4(each.ip) == is_ipv4(destination)) return &each;
  }
  return nullptr;
}

int choose_device(Id& id, const Address& address) {
  if (address.family == AF_IB) {
    id.port = infiniband_port_with(address.ip);
    id.pkey = address.pkey;
    return id.port ? 0 : ENODEV;
  }
  const Interface* interface = interface_with(address.ip);
  // Any loopback address belongs to this machine, but only some have an RDMA device.
  if (!interface) return is_ipv4(address.ip) && address.ip[12] == IN_LOOPBACKNET ? ENODEV : EADDRNOTAVAIL;
  if (interface->port->device->is(Transport::RoCE) && interface->port->gid_index(address.ip) < 0)
    return ENODEV;
  id.port = interface->port;
  id.pkey = pkey_of(*interface);
  return 0;
}

int choose_source(Id& id, const Address& destination) {
  if (destination.family == AF_IB) {
    for (const Interface& each : world().interfaces) {
      const Port& port = *each.port;
      if (!usable(each) || !port.device->is(Transport::InfiniBand)) continue;
      if (port.gids[0] == destination.ip || port.pkey_index(destination.pkey) < 0) continue;
      id.local.ip = port.gids[0];
      id.local.pkey = destination.pkey;
      return choose_device(id, id.local);
    }
    return ENODEV;
  }
  const Interface* source = default_source(destination.ip);
  if (!source) return ENETUNREACH;
  id.local.ip = source->ip;
  return choose_device(id, id.local);
}

bool port_taken(const Id& id, const Address& address) {
  return std::ranges::any_of(world().ids, [&](const Id* other) {
    if (other == &id || other->passive || other->ps != id.ps || other->local.port != address.port)
      return false;
    if (id.reuse_address && other->reuse_address && other->state != State::Listening) return false;
    if (id.one_family_only && other->one_family_only && other->local.family != address.family) return false;
    return address.is_any() || other->local.is_any() || other->local.ip == address.ip;
  });
}

// Returns the status of the event.
int find_neighbour(Id& id) {
  id.remote_port = nullptr;
  id.remote_pkey = id.pkey;
  if (id.remote.family == AF_IB) {
    id.remote_port = infiniband_port_with(id.remote.ip);  // Nobody is asked until the route is resolved.
    return 0;
  }
  if (is_multicast(id.remote.ip)) return 0;
  const Interface* target = interface_with(id.remote.ip);
  if (!target || !target->port->active() || !id.is(target->port->device->spec.transport)) return -ETIMEDOUT;
  id.remote_port = target->port;
  id.remote_pkey = pkey_of(*target);
  return 0;
}

int resolve_address(Id& id, const sockaddr* source, const sockaddr* destination) {
  const std::optional<Address> remote = read_address(destination);
  if (!remote) return EINVAL;
  if (id.state == State::Idle) {
    const bool given = source && source->sa_family != AF_UNSPEC;
    const std::optional<Address> local = given ? read_address(source) : Address{remote->family};
    if (!local) return EINVAL;
    if (const int error = bind_id(id, *local)) return error;
  }
  if (id.state != State::Bound || id.local.family != remote->family) return EINVAL;
  if (!id.port) {
    if (const int error = choose_source(id, *remote)) return error;
  }
  if (!id.port->active()) return ENETUNREACH;
  id.remote = *remote;
  const StepFault* fault = fault_at(CmStep::ResolveAddress, id);
  if (fault && !fault->status) {
    id.state = State::Waiting;
  } else if (const int status = fault ? *fault->status : find_neighbour(id)) {
    post(id, RDMA_CM_EVENT_ADDR_ERROR, status);
  } else {
    id.state = State::AddressResolved;
    post(id, RDMA_CM_EVENT_ADDR_RESOLVED);
  }
  return 0;
}

// The subnet administrator gives a path only within a partition, and not between two limited members.
int ask_for_path(const Id& id) {
  if (!id.is(Transport::InfiniBand)) return 0;
  if (!id.remote_port || !id.remote_port->active()) return -EINVAL;
  const int own = id.port->pkey_index(id.pkey);
  const int other = id.remote_port->pkey_index(id.remote_pkey);
  if (own < 0 || other < 0) return -EINVAL;
  return pkeys_match(id.port->spec.pkeys[own], id.remote_port->spec.pkeys[other]) ? 0 : -EINVAL;
}

Gid gid_for(const Port* port, const Address& address) {
  const bool is_address = !port || address.family == AF_IB || port->device->is(Transport::RoCE);
  return is_address ? address.ip : port->gids[0];
}

__be16 port_in(const sockaddr& address) {
  return htobe16(read_address(&address).value_or(Address{}).port);
}

}  // namespace

bool Address::is_any() const {
  return ip == Gid{} || (is_ipv4(ip) && (ip[12] | ip[13] | ip[14] | ip[15]) == 0);
}

size_t address_length(sa_family_t family) {
  switch (family) {
    case AF_INET: return sizeof(sockaddr_in);
    case AF_INET6: return sizeof(sockaddr_in6);
    case AF_IB: return sizeof(sockaddr_ib);
    default: return 0;
  }
}

std::optional<Address> read_address(const sockaddr* address) {
  if (!address || address_length(address->sa_family) == 0) return std::nullopt;
  Address result{address->sa_family};
  if (result.family == AF_INET) {
    const auto* ipv4 = reinterpret_cast<const sockaddr_in*>(address);
    result.ip[10] = result.ip[11] = 0xff;
    std::memcpy(&result.ip[12], &ipv4->sin_addr, 4);
    result.port = be16toh(ipv4->sin_port);
  } else if (result.family == AF_INET6) {
    const auto* ipv6 = reinterpret_cast<const sockaddr_in6*>(address);
    result.ip = std::to_array(ipv6->sin6_addr.s6_addr);
    result.port = be16toh(ipv6->sin6_port);
  } else {
    const auto* ib = reinterpret_cast<const sockaddr_ib*>(address);
    result.ip = std::to_array(ib->sib_addr.sib_raw);
    result.port = static_cast<uint16_t>(be64toh(ib->sib_sid & ib->sib_sid_mask));
    result.pkey = be16toh(ib->sib_pkey);
  }
  return result;
}

void write_address(const Address& address, rdma_port_space space, sockaddr_storage& storage) {
  storage = {address.family};
  if (address.family == AF_INET) {
    auto& ipv4 = reinterpret_cast<sockaddr_in&>(storage);
    std::memcpy(&ipv4.sin_addr, &address.ip[12], 4);
    ipv4.sin_port = htobe16(address.port);
  } else if (address.family == AF_INET6) {
    auto& ipv6 = reinterpret_cast<sockaddr_in6&>(storage);
    std::ranges::copy(address.ip, ipv6.sin6_addr.s6_addr);
    ipv6.sin6_port = htobe16(address.port);
  } else if (address.family == AF_IB) {
    auto& ib = reinterpret_cast<sockaddr_ib&>(storage);
    std::ranges::copy(address.ip, ib.sib_addr.sib_raw);
    ib.sib_pkey = htobe16(address.pkey);
    ib.sib_sid = htobe64(static_cast<uint64_t>(space) << 16 | address.port);
    ib.sib_sid_mask = UINT64_MAX;
  }
}

int bind_id(Id& id, Address address) {
  if (id.state != State::Idle) return EINVAL;
  if (!address.is_any()) {
    if (const int error = choose_device(id, address)) return error;
  }
  if (address.port != 0 && port_taken(id, address)) {
    id.port = nullptr;
    return EADDRINUSE;
  }
  while (address.port == 0 || port_taken(id, address)) address.port = world().next_ephemeral_port++;
  id.local = address;
  id.state = State::Bound;
  return 0;
}

void fill_path(Id& id) {
  constexpr uint8_t kExactly = 2;
  ibv_sa_path_rec& path = id.path;
  path = {.dgid = to_ibv(gid_for(id.remote_port, id.remote)),
          .sgid = to_ibv(gid_for(id.port, id.local)),
          .reversible = 1,
          .numb_path = 1,
          .pkey = htobe16(id.pkey),
          .mtu_selector = kExactly,
          .mtu = static_cast<uint8_t>(id.port->spec.active_mtu),
          .rate_selector = kExactly,
          .rate = IBV_RATE_100_GBPS};
  if (id.is(Transport::InfiniBand)) {
    path.slid = htobe16(id.port->spec.lid);
    path.dlid = htobe16(id.remote_port->spec.lid);
    path.mtu = std::min(path.mtu, static_cast<uint8_t>(id.remote_port->spec.active_mtu));
  } else {  // A RoCE path is made up locally, with no word from the other end.
    path.hop_limit = 64;
    path.traffic_class = id.tos;
    if (id.port->spec.priorities.contains(id.tos)) path.sl = id.port->spec.priorities.at(id.tos);
  }
}

void publish_addresses(Id& id) {
  write_address(id.local, id.ps, id.route.addr.src_storage);
  write_address(id.remote, id.ps, id.route.addr.dst_storage);
  if (!id.port) return;
  id.verbs = cm_context(*id.port->device);
  id.port_num = id.port->number;
  if (!id.pd) id.pd = &id.port->device->cm_pd;
  // The kernel reads this pkey from the interface's broadcast address, and Ethernet's holds none.
  id.route.addr.addr.ibaddr = {to_ibv(gid_for(id.port, id.local)), to_ibv(gid_for(id.remote_port, id.remote)),
                               htobe16(id.is(Transport::InfiniBand) ? id.pkey : uint16_t{0})};
}

void publish_path(Id& id) {
  if (id.is(Transport::IWarp)) return;
  id.route.path_rec = &id.path;
  id.route.num_paths = 1;
}

ibv_ah_attr address_vector(const Id& id) {
  ibv_ah_attr attr{.dlid = be16toh(id.path.dlid),
                   .sl = id.path.sl,
                   .static_rate = id.path.rate,
                   .port_num = id.port->number};
  if (id.is(Transport::RoCE)) {
    attr.is_global = 1;
    attr.grh = {.dgid = id.path.dgid,
                .sgid_index = static_cast<uint8_t>(id.port->gid_index(id.local.ip)),
                .hop_limit = id.path.hop_limit,
                .traffic_class = id.path.traffic_class};
  }
  return attr;
}

extern "C" {

int rdma_bind_addr(rdma_cm_id* id, sockaddr* address) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  const std::optional<Address> local = read_address(address);
  if (const int error = local ? bind_id(id_of(id), *local) : EINVAL) return minus_one_with(error);
  publish_addresses(id_of(id));
  return 0;
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* source, sockaddr* destination, int) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  return minus_one_with(resolve_address(id_of(id), source, destination));
}

int rdma_resolve_route(rdma_cm_id* handle, int) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  Id& id = id_of(handle);
  if (id.state != State::AddressResolved) return minus_one_with(EINVAL);
  const StepFault* fault = fault_at(CmStep::ResolveRoute, id);
  if (fault && !fault->status) {
    id.state = State::Waiting;
  } else if (const int status = fault ? *fault->status : ask_for_path(id)) {
    post(id, RDMA_CM_EVENT_ROUTE_ERROR, status);
  } else {
    fill_path(id);
    id.state = State::RouteResolved;
    post(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
  }
  return 0;
}

__be16 rdma_get_src_port(rdma_cm_id* id) {
  return port_in(id->route.addr.src_addr);
}

__be16 rdma_get_dst_port(rdma_cm_id* id) {
  return port_in(id->route.addr.dst_addr);
}

}  // extern "C"
}  // namespace verbs_double
