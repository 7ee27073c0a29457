// The wire: what becomes of a posted send.
#include <span>

#include "world.hpp"

namespace verbs_double {
namespace {

using Bytes = std::span<const uint8_t>;
using Grh = std::array<uint8_t, sizeof(ibv_grh)>;

Qp* find_qp(Port* port, uint32_t qpn) {
  if (!port) return nullptr;
  const auto found = port->device->qps.find(qpn);
  return found == port->device->qps.end() ? nullptr : found->second;
}

bool can_receive(const Qp& qp) {
  return qp.state() == IBV_QPS_RTR || qp.state() == IBV_QPS_RTS;
}

bool admits_pkey(const Qp& from, const Qp& to) {
  if (from.device->is(Transport::IWarp)) return true;
  if (pkeys_match(from.port->spec.pkeys[from.attr().pkey_index], to.port->spec.pkeys[to.attr().pkey_index])) {
    return true;
  }
  ++to.port->bad_pkeys;
  return false;
}

// Shows the packet to the test's hook, which may change `bytes`.
Verdict cross_network(const Qp& from, const Qp& to, const Send& send, Bytes& bytes) {
  World& state = world();
  bytes = send.bytes;
  if (!state.hook) return Verdict::Deliver;
  const bool reliable = from.record->type == IBV_QPT_RC;
  const ibv_ah_attr& address = reliable ? from.path.attr : send.path.attr;
  state.hook_bytes = send.bytes;
  Packet packet{.source_device = from.record->device,
                .destination_device = to.record->device,
                .source_qpn = from.record->qpn,
                .destination_qpn = to.record->qpn,
                .traffic_class = address.is_global ? address.grh.traffic_class : uint8_t{0},
                .service_level = address.sl,
                .multicast = !reliable && send.remote_qpn == kMulticastQpn,
                .reliable = reliable,
                .bytes = state.hook_bytes};
  const Verdict verdict = state.hook(packet);
  bytes = state.hook_bytes;
  return verdict;
}

ibv_wc_status scatter(const Qp& qp, const Receive& receive, Bytes header, Bytes payload) {
  size_t capacity = 0;
  for (const ibv_sge& sge : receive.sges) capacity += sge.length;
  if (capacity < header.size() + payload.size()) return IBV_WC_LOC_LEN_ERR;
  for (const ibv_sge& sge : receive.sges) {
    if (header.empty() && payload.empty()) break;
    if (sge.length == 0) continue;
    uint8_t* to = registered_bytes(qp.qp_base.pd, sge, true);
    if (!to) return IBV_WC_LOC_PROT_ERR;
    if (qp.scatters_to_cqe && header.size() + payload.size() <= 32 && is_device_memory(sge.lkey))
      violation("ibv_poll_cq", "copies a small message to an offset in device memory");
    size_t room = sge.length;
    for (Bytes* part : {&header, &payload}) {
      const size_t count = std::min(room, part->size());
      to = std::copy_n(part->data(), count, to);
      *part = part->subspan(count);
      room -= count;
    }
  }
  return IBV_WC_SUCCESS;
}

// A failed completion has no valid opcode, so none is given.
Completion failure(const Qp& qp, uint64_t wr_id, ibv_wc_status status) {
  return {{.wr_id = wr_id, .status = status, .qp_num = qp.record->qpn}};
}

// Fills and completes the oldest receive. `wc` brings what is known of the source.
ibv_wc_status consume_receive(Qp& qp, const Send& send, ibv_wc wc, Bytes header, Bytes payload) {
  const Receive& receive = qp.receives.front();
  wc.wr_id = receive.wr_id;
  wc.status = scatter(qp, receive, header, payload);
  wc.opcode = IBV_WC_RECV;
  wc.byte_len = static_cast<uint32_t>(header.size() + payload.size());
  wc.qp_num = qp.record->qpn;
  if (send.immediate) {
    wc.wc_flags |= IBV_WC_WITH_IMM;
    wc.imm_data = *send.immediate;
  }
  qp.receives.pop();
  qp.must_receive_first = false;
  complete(cq_of(qp.qp_base.recv_cq),
           wc.status == IBV_WC_SUCCESS ? Completion{wc} : failure(qp, wc.wr_id, wc.status),
           send.flags & IBV_SEND_SOLICITED);
  return wc.status;
}

void write_ipv4_header(uint8_t* ip, const ibv_global_route& route, const Gid& source, size_t length) {
  const uint8_t start[12] = {0x45,
                             route.traffic_class,
                             static_cast<uint8_t>(length >> 8),
                             static_cast<uint8_t>(length),
                             0,
                             0,
                             0x40,
                             0,
                             route.hop_limit,
                             IPPROTO_UDP};
  std::copy_n(start, sizeof start, ip);
  std::copy_n(&source[12], 4, ip + 12);
  std::copy_n(&route.dgid.raw[12], 4, ip + 16);
  uint32_t sum = 0;
  for (int i = 0; i < 20; i += 2) sum += ip[i] << 8 | ip[i + 1];
  while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
  ip[10] = static_cast<uint8_t>(~sum >> 8);
  ip[11] = static_cast<uint8_t>(~sum);
}

// The 40 bytes in front of a datagram. Those that are undefined are not zero, so that reading them shows.
Grh routing_header(const Qp& from, const Send& send) {
  constexpr size_t kTransportHeaders = 24;  // BTH, DETH and ICRC.
  constexpr size_t kIpv4AndUdpHeaders = 28;
  constexpr uint8_t kNextHeaderIba = 0x1b;
  Grh header;
  header.fill(0xa5);
  if (!send.path.attr.is_global) return header;
  const ibv_global_route& route = send.path.attr.grh;
  const Port& port = *from.device->port(send.path.attr.port_num);
  const Gid& source = port.gids[route.sgid_index];
  const bool over_udp = port.spec.gids[route.sgid_index].type == IBV_GID_TYPE_ROCE_V2;
  const size_t length = send.bytes.size() + kTransportHeaders;
  if (over_udp && is_ipv4(source)) {
    write_ipv4_header(&header[20], route, source, length + kIpv4AndUdpHeaders);
    return header;
  }
  const ibv_grh grh{
      htobe32(6U << 28 | route.traffic_class << 20 | (route.flow_label & IB_GRH_FLOWLABEL_MASK)),
      htobe16(static_cast<uint16_t>(length)),
      over_udp ? uint8_t{IPPROTO_UDP} : kNextHeaderIba,
      route.hop_limit,
      to_ibv(source),
      route.dgid};
  std::memcpy(header.data(), &grh, sizeof grh);
  return header;
}

// Returns false if the datagram was one that the receiver cannot survive.
bool deliver_datagram(const Qp& from, Qp& to, const Send& send) {
  constexpr uint32_t kUseOwnQkey = 0x80000000;
  if (to.record->type != IBV_QPT_UD || !can_receive(to) || !to.port->active()) return true;
  // An Ethernet port takes frames above its own MTU; an InfiniBand link does not carry them.
  if (to.device->is(Transport::InfiniBand) && send.bytes.size() > mtu_bytes(to.port->spec.active_mtu)) {
    return true;
  }
  Bytes bytes;
  const Verdict verdict = cross_network(from, to, send, bytes);
  if (verdict == Verdict::Drop || !admits_pkey(from, to)) return true;
  if ((send.remote_qkey & kUseOwnQkey ? from.attr().qkey : send.remote_qkey) != to.attr().qkey) {
    ++to.port->bad_qkeys;
    return true;
  }
  ibv_wc wc{.src_qp = from.record->qpn, .slid = from.port->spec.lid, .sl = send.path.attr.sl};
  if (send.path.attr.is_global) wc.wc_flags = IBV_WC_GRH;
  const Grh header = routing_header(from, send);
  for (int copies = verdict == Verdict::Duplicate ? 2 : 1; copies > 0 && !to.receives.empty(); --copies) {
    if (consume_receive(to, send, wc, header, bytes) != IBV_WC_SUCCESS) return false;
  }
  return true;
}

// Whatever happens to a datagram on the way, its sender sees success.
ibv_wc_status send_datagram(Qp& from, const Send& send, std::vector<Qp*>& broken) {
  if (!from.port->active()) return IBV_WC_WR_FLUSH_ERR;
  if (send.bytes.size() > mtu_bytes(from.port->spec.active_mtu)) return IBV_WC_SUCCESS;
  const auto deliver = [&](Qp* to) {
    if (!deliver_datagram(from, *to, send)) broken.push_back(to);
  };
  if (send.remote_qpn != kMulticastQpn) {
    Qp* to = find_qp(send.path.destination, send.remote_qpn);
    if (to && to->port == send.path.destination) deliver(to);
    return IBV_WC_SUCCESS;
  }
  const Gid group = gid_of(send.path.attr.grh.dgid);
  const bool blocks_own = from.record->create_flags & IBV_QP_CREATE_BLOCK_SELF_MCAST_LB;
  for (const Device& device : world().devices) {
    const auto members = device.attached.find(group);
    if (members == device.attached.end() || !device.is(from.device->spec.transport)) continue;
    for (Qp* to : members->second) {
      if (to->port && to->port->joined.contains(group) && (to != &from || !blocks_own)) deliver(to);
    }
  }
  return IBV_WC_SUCCESS;
}

// Whether both the message and its acknowledgement would be accepted.
bool are_connected(const Qp& from, const Qp& to) {
  constexpr uint32_t kPsnMask = 0xffffff;
  return to.record->type == IBV_QPT_RC && can_receive(to) && from.port->active() && to.port->active() &&
         to.path.destination == from.port && to.attr().dest_qp_num == from.record->qpn &&
         ((to.attr().rq_psn ^ from.attr().sq_psn) & kPsnMask) == 0 && admits_pkey(from, to);
}

// Returns nothing while the message has to wait for the peer.
std::optional<ibv_wc_status> send_reliably(Qp& from, const Send& send, std::vector<Qp*>& broken) {
  Qp* to = find_qp(from.path.destination, from.attr().dest_qp_num);
  if (to && to->state() < IBV_QPS_RTR) return std::nullopt;  // Retries cover a peer that is being set up.
  if (!to || !are_connected(from, *to)) return IBV_WC_RETRY_EXC_ERR;
  if (to->receives.empty()) {
    if (from.device->is(Transport::IWarp)) return IBV_WC_REM_OP_ERR;
    if (from.attr().rnr_retry == 0) return IBV_WC_RNR_RETRY_EXC_ERR;
    return std::nullopt;
  }
  Bytes bytes;
  for (int retries = from.attr().retry_cnt; cross_network(from, *to, send, bytes) == Verdict::Drop;
       --retries) {
    if (retries == 0) return IBV_WC_RETRY_EXC_ERR;
  }
  const ibv_mtu mtu = std::min(from.attr().path_mtu, to->attr().path_mtu);
  ibv_wc_status received = IBV_WC_LOC_LEN_ERR;
  if (from.attr().path_mtu == to->attr().path_mtu || bytes.size() <= mtu_bytes(mtu)) {
    ibv_wc wc{.src_qp = from.record->qpn, .slid = from.port->spec.lid};
    if (to->device->is(Transport::RoCE)) wc.wc_flags = IBV_WC_GRH;  // Soft-RoCE sets it with no header.
    received = consume_receive(*to, send, wc, {}, bytes);
  }
  if (received == IBV_WC_SUCCESS) return IBV_WC_SUCCESS;
  broken.push_back(to);
  return received == IBV_WC_LOC_LEN_ERR ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR;
}

void finish_send(Qp& qp, ibv_wc_status status) {
  const Send& send = qp.sends.front();
  if (status != IBV_WC_SUCCESS || qp.signal_all || (send.flags & IBV_SEND_SIGNALED)) {
    const ibv_wc wc{.wr_id = send.wr_id, .status = status, .opcode = IBV_WC_SEND, .qp_num = qp.record->qpn};
    complete(cq_of(qp.qp_base.send_cq), {wc, 0, &qp, send.number}, false);
  }
  qp.sends.pop();
}

void flush(Qp& qp) {
  while (!qp.sends.empty()) finish_send(qp, IBV_WC_WR_FLUSH_ERR);
  for (; !qp.receives.empty(); qp.receives.pop()) {
    complete(cq_of(qp.qp_base.recv_cq), failure(qp, qp.receives.front().wr_id, IBV_WC_WR_FLUSH_ERR), false);
  }
}

}  // namespace

void progress(Qp& qp) {
  while (qp.state() == IBV_QPS_RTS && !qp.sends.empty()) {
    const Send& send = qp.sends.front();
    // QPs change state only once the send has left its queue, since a change comes back to this function.
    std::vector<Qp*> broken;
    std::optional<ibv_wc_status> status = send.status;
    if (status == IBV_WC_SUCCESS) {
      status =
          qp.record->type == IBV_QPT_UD ? send_datagram(qp, send, broken) : send_reliably(qp, send, broken);
    }
    if (!status) return;
    finish_send(qp, *status);
    if (status != IBV_WC_SUCCESS) {
      set_state(qp, IBV_QPS_ERR);
      if (qp.device->is(Transport::IWarp)) abort_iwarp_connection(qp);
    }
    for (Qp* receiver : broken) set_state(*receiver, IBV_QPS_ERR);
  }
  if (qp.state() == IBV_QPS_ERR) flush(qp);
}

void progress_senders_to(Port* port, uint32_t qpn) {
  for (const Device& device : world().devices) {
    for (const auto& [number, qp] : device.qps) {
      if (!qp->sends.empty() && qp->path.destination == port && qp->attr().dest_qp_num == qpn) progress(*qp);
    }
  }
}

}  // namespace verbs_double
