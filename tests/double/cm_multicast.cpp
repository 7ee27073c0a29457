// Joining and leaving groups.
#include <infiniband/ib.h>

#include "cm.hpp"

namespace verbs_double {
namespace {

constexpr int kKernelNotSupported = 524;  // ENOTSUPP, which has no name outside the kernel.

std::vector<uint8_t> bytes_of(const sockaddr* address) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(address);
  return {bytes, bytes + address_length(address->sa_family)};
}

Gid infiniband_group(const Id& id, const Address& address) {
  const auto pkey_high = static_cast<uint8_t>(id.pkey >> 8);
  const auto pkey_low = static_cast<uint8_t>(id.pkey);
  const Gid& ip = address.ip;
  if (address.is_any()) {  // The subnet administrator makes one up.
    const size_t serial = world().multicast_lids.size() + 1;
    Gid group{0xff, 0x12, 0xa0, 0x1b, pkey_high, pkey_low};
    group[14] = static_cast<uint8_t>(serial >> 8);
    group[15] = static_cast<uint8_t>(serial);
    return group;
  }
  const bool is_mgid = ip[0] == 0xff && ip[1] >> 4 == 1 && ip[2] == 0xa0 && ip[3] == 0x1b;
  if (address.family == AF_IB || is_mgid) return ip;
  Gid group{0xff, 0x12, 0x60, 0x01, pkey_high, pkey_low};
  if (id.ps == RDMA_PS_IPOIB) group[3] = 0x1b;
  if (address.family == AF_INET6) {
    std::copy(ip.begin() + 6, ip.end(), group.begin() + 6);
  } else {
    group[2] = 0x40;
    std::copy(ip.begin() + 12, ip.end(), group.begin() + 12);
    group[12] &= 0x0f;
  }
  return group;
}

// Fills in how to reach the group. Returns 0 or an errno.
int map_group(const Id& id, const Address& address, ibv_ah_attr& attr) {
  attr = {.is_global = 1, .port_num = id.port->number};
  if (id.is(Transport::IWarp)) return ENOSYS;
  if (id.is(Transport::InfiniBand)) {
    const Gid group = infiniband_group(id, address);
    auto& lids = world().multicast_lids;
    attr.dlid =
        lids.try_emplace(group, static_cast<uint16_t>(kFirstMulticastLid + lids.size())).first->second;
    attr.grh.dgid = to_ibv(group);
    attr.static_rate = IBV_RATE_100_GBPS;
    return 0;
  }
  if (address.is_any() || address.family == AF_IB) return EINVAL;
  const int index = id.port->gid_index(id.local.ip);
  const bool over_udp = id.port->spec.gids[index].type == IBV_GID_TYPE_ROCE_V2;
  if (over_udp && address.family == AF_INET6) return kKernelNotSupported;
  attr.grh = {.dgid = to_ibv(address.ip), .sgid_index = static_cast<uint8_t>(index)};
  attr.grh.hop_limit = over_udp ? 64 : 1;
  if (!over_udp && address.family == AF_INET) {
    attr.grh.dgid.raw[0] = 0xff;
    attr.grh.dgid.raw[1] = 0x0e;
  }
  return 0;
}

// A RoCE join is local, so only InfiniBand has anyone to refuse it.
int ask_to_join(const Id& id, const Gid& group) {
  if (!id.is(Transport::InfiniBand)) return 0;
  if (!id.port->active()) return -ETIMEDOUT;
  return is_multicast(group) && id.port->pkey_index(id.pkey) >= 0 ? 0 : -EINVAL;
}

int join(Id& id, const sockaddr* address, bool send_only, void* context) {
  const std::optional<Address> group = read_address(address);
  const bool placed = id.port && (id.state == Id::State::Bound || id.state == Id::State::AddressResolved);
  if (!group || !placed || !id.is_datagram()) return EINVAL;
  ibv_ah_attr attr;
  if (const int error = map_group(id, *group, attr)) return error;
  id.memberships.push_back({bytes_of(address), context, send_only, false, gid_of(attr.grh.dgid), attr.dlid});
  Membership& membership = id.memberships.back();
  const StepFault* fault = fault_at(CmStep::Join, id);
  if (fault && !fault->status) return 0;
  PendingEvent event{.type = RDMA_CM_EVENT_MULTICAST_ERROR,
                     .status = fault ? *fault->status : ask_to_join(id, membership.group),
                     .membership = &membership};
  if (event.status == 0) {
    event.type = RDMA_CM_EVENT_MULTICAST_JOIN;
    event.param.ud = {.ah_attr = attr, .qp_num = kMulticastQpn, .qkey = id.qkey()};
    membership.granted = true;
    if (!send_only) ++id.port->joined[membership.group];
  }
  post(id, std::move(event));
  return 0;
}

}  // namespace

void process_join(Id& id, const Membership& membership, rdma_cm_event& event) {
  if (!id.qp || membership.send_only || !is_live(id.qp, Qp::kKind, "rdma_get_cm_event")) return;
  int error = injected("ibv_attach_mcast");
  if (!error) error = attach(qp_of(id.qp), membership.group, membership.lid);
  event.status = minus_one_with(error);
  if (error) event.event = RDMA_CM_EVENT_MULTICAST_ERROR;
}

void revoke(Id& id, Membership& membership) {
  if (membership.granted && !membership.send_only && --id.port->joined[membership.group] == 0) {
    id.port->joined.erase(membership.group);
  }
  membership.granted = false;
}

extern "C" {

int rdma_join_multicast(rdma_cm_id* id, sockaddr* address, void* context) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  return minus_one_with(join(id_of(id), address, false, context));
}

int rdma_join_multicast_ex(rdma_cm_id* id, rdma_cm_join_mc_attr_ex* attr, void* context) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  if (attr->comp_mask != (RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS) ||
      attr->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED) {
    return minus_one_with(EINVAL);
  }
  const bool send_only = attr->join_flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER;
  return minus_one_with(join(id_of(id), attr->addr, send_only, context));
}

int rdma_leave_multicast(rdma_cm_id* handle, sockaddr* address) {
  const auto lock = lock_world();
  if (!is_live(handle, Id::kKind, __func__) || !read_address(address)) return minus_one_with(EINVAL);
  Id& id = id_of(handle);
  const auto membership = std::ranges::find(id.memberships, bytes_of(address), &Membership::address);
  if (membership == id.memberships.end()) return minus_one_with(EADDRNOTAVAIL);
  if (id.qp && !membership->send_only && is_live(id.qp, Qp::kKind, __func__)) {
    detach(qp_of(id.qp), membership->group);
  }
  revoke(id, *membership);
  forget_events(id, &*membership, __func__);
  id.memberships.erase(membership);
  return 0;
}

}  // extern "C"
}  // namespace verbs_double
