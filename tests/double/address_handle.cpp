// Address handles, and the attachment of QPs to groups.
#include "world.hpp"

namespace verbs_double {
namespace {

template <class Predicate>
Port* find_port(Transport transport, Predicate matches) {
  for (Device& device : world().devices) {
    for (Port& port : device.ports) {
      if (device.is(transport) && matches(port)) return &port;
    }
  }
  return nullptr;
}

Gid mapped_ipv4(const uint8_t* address) {
  Gid gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::copy_n(address, 4, &gid[12]);
  return gid;
}

}  // namespace

int find_path(Device& device, const ibv_ah_attr& attr, Path& path) {
  const Port* port = device.port(attr.port_num);
  if (!port || (port->spec.needs_grh && !attr.is_global)) return EINVAL;
  path = {attr};
  const Gid destination = gid_of(attr.grh.dgid);
  if (attr.is_global) {
    if (attr.grh.sgid_index >= port->gids.size()) return EINVAL;
    if (port->gids[attr.grh.sgid_index] == Gid{}) return ENODATA;
  }
  if (device.is(Transport::InfiniBand)) {
    path.destination = find_port(Transport::InfiniBand, [&](const Port& each) {
      return each.spec.lid == attr.dlid && (!attr.is_global || each.gid_index(destination) >= 0);
    });
    return 0;
  }
  if (!attr.is_global || destination == Gid{}) return EINVAL;
  if (is_multicast(destination)) return 0;
  // On RoCE the kernel finds the neighbour's MAC address during the call.
  if (is_ipv4(destination) != is_ipv4(port->gids[attr.grh.sgid_index])) return ENETUNREACH;
  path.destination =
      find_port(Transport::RoCE, [&](const Port& each) { return each.gid_index(destination) >= 0; });
  return path.destination ? 0 : ETIMEDOUT;
}

int attach(Qp& qp, const Gid& group, uint16_t lid) {
  Device& device = *qp.device;
  if (device.is(Transport::IWarp)) return EOPNOTSUPP;
  if (qp.record->type != IBV_QPT_UD || !is_multicast(group)) return EINVAL;
  if (device.is(Transport::InfiniBand) && lid < kFirstMulticastLid) return EINVAL;
  if (!device.attached.contains(group) && device.attached.size() >= device.spec.limits.groups) return ENOMEM;
  std::vector<Qp*>& members = device.attached[group];
  if (std::ranges::count(members, &qp) > 0) return 0;
  if (members.size() >= device.spec.limits.qps_per_group) return ENOMEM;
  members.push_back(&qp);
  ++qp.attachments;
  return 0;
}

int detach(Qp& qp, const Gid& group) {
  auto& attached = qp.device->attached;
  const auto members = attached.find(group);
  if (members == attached.end() || std::erase(members->second, &qp) == 0) return EINVAL;
  if (members->second.empty()) attached.erase(members);
  --qp.attachments;
  return 0;
}

extern "C" {

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return null_with(error);
  Device& device = context_of(pd->context).device;
  if (device.is(Transport::IWarp)) return null_with(EOPNOTSUPP);
  Path path;
  if (const int error = find_path(device, *attr, path)) return null_with(error);
  Ah& ah = create<Ah>();
  ah.context = pd->context;
  ah.pd = pd;
  ah.path = path;
  ++pd_of(pd).users;
  world().ah_records.push_back({device.spec.name, *attr});
  return &ah;
}

int ibv_destroy_ah(ibv_ah* ah) {
  const auto lock = lock_world();
  if (!is_live(ah, Ah::kKind, __func__)) return code_with(EINVAL);
  --pd_of(ah->pd).users;
  release(ah);
  return 0;
}

int ibv_init_ah_from_wc(ibv_context* context, uint8_t port_number, ibv_wc* wc, ibv_grh* grh,
                        ibv_ah_attr* attr) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  *attr = {.dlid = wc->slid, .sl = wc->sl, .src_path_bits = wc->dlid_path_bits, .port_num = port_number};
  if (!(wc->wc_flags & IBV_WC_GRH)) return 0;
  const Port* port = context_of(context).device.port(port_number);
  if (!port) return minus_one_with(EINVAL);
  attr->is_global = 1;
  attr->grh.hop_limit = grh->hop_limit;
  Gid own = gid_of(grh->dgid);
  if (const uint32_t first_word = be32toh(grh->version_tclass_flow); first_word >> 28 == 6) {
    attr->grh.dgid = grh->sgid;
    attr->grh.flow_label = first_word & IB_GRH_FLOWLABEL_MASK;
    attr->grh.traffic_class = static_cast<uint8_t>(first_word >> 20);
  } else {
    const uint8_t* ip = reinterpret_cast<const uint8_t*>(grh) + 20;
    attr->grh.traffic_class = ip[1];
    attr->grh.hop_limit = ip[8];
    attr->grh.dgid = to_ibv(mapped_ipv4(ip + 12));
    own = mapped_ipv4(ip + 16);
  }
  // A group is in no GID table, so this fails for a multicast datagram.
  const int index = port->gid_index(own);
  if (index < 0) return minus_one_with(EINVAL);
  attr->grh.sgid_index = static_cast<uint8_t>(index);
  return 0;
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, uint8_t port) {
  ibv_ah_attr attr;
  return ibv_init_ah_from_wc(pd->context, port, wc, grh, &attr) == 0 ? ibv_create_ah(pd, &attr) : nullptr;
}

int ibv_attach_mcast(ibv_qp* qp, const ibv_gid* group, uint16_t lid) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return code_with(error);
  return code_with(attach(qp_of(qp), gid_of(*group), lid));
}

int ibv_detach_mcast(ibv_qp* qp, const ibv_gid* group, uint16_t) {
  const auto lock = lock_world();
  return code_with(is_live(qp, Qp::kKind, __func__) ? detach(qp_of(qp), gid_of(*group)) : EINVAL);
}

}  // extern "C"
}  // namespace verbs_double
