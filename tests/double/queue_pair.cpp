// The life and states of a queue pair.
#include <bit>
#include <cstdlib>

#include "world.hpp"

namespace verbs_double {
namespace {

// The attributes that a transition needs and those that it allows, from the InfiniBand specification.
struct Transition {
  ibv_qp_type type;
  ibv_qp_state from;
  ibv_qp_state to;
  int required;
  int optional;
};

constexpr int kPlace = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
constexpr int kRcRunning = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER;
constexpr int kRcReceive = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr int kRcSend =
    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC;

constexpr Transition kTransitions[] = {
    {IBV_QPT_UD, IBV_QPS_RESET, IBV_QPS_INIT, kPlace | IBV_QP_QKEY, 0},
    {IBV_QPT_UD, IBV_QPS_INIT, IBV_QPS_INIT, 0, kPlace | IBV_QP_QKEY},
    {IBV_QPT_UD, IBV_QPS_INIT, IBV_QPS_RTR, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
    {IBV_QPT_UD, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN, IBV_QP_CUR_STATE | IBV_QP_QKEY},
    {IBV_QPT_UD, IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | IBV_QP_QKEY},
    {IBV_QPT_RC, IBV_QPS_RESET, IBV_QPS_INIT, kPlace | IBV_QP_ACCESS_FLAGS, 0},
    {IBV_QPT_RC, IBV_QPS_INIT, IBV_QPS_INIT, 0, kPlace | IBV_QP_ACCESS_FLAGS},
    {IBV_QPT_RC, IBV_QPS_INIT, IBV_QPS_RTR, kRcReceive, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX},
    {IBV_QPT_RC, IBV_QPS_RTR, IBV_QPS_RTS, kRcSend, kRcRunning},
    {IBV_QPT_RC, IBV_QPS_RTS, IBV_QPS_RTS, 0, kRcRunning},
};

bool is_legal(const Qp& qp, ibv_qp_state to, int mask) {
  mask &= ~IBV_QP_STATE;
  if (to == IBV_QPS_RESET) return mask == 0;
  if (to == IBV_QPS_ERR) return mask == 0 && qp.state() != IBV_QPS_RESET;
  // Only the connection manager can connect an iWARP QP.
  if (qp.device->is(Transport::IWarp)) return to == IBV_QPS_INIT;
  return std::ranges::any_of(kTransitions, [&](const Transition& rule) {
    return rule.type == qp.record->type && rule.from == qp.state() && rule.to == to &&
           (mask & ~rule.optional) == rule.required;
  });
}

void copy_masked(ibv_qp_attr& to, const ibv_qp_attr& from, int mask) {
  const auto copy = [&](int bit, auto field) {
    if (mask & bit) to.*field = from.*field;
  };
  copy(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
  copy(IBV_QP_PKEY_INDEX, &ibv_qp_attr::pkey_index);
  copy(IBV_QP_PORT, &ibv_qp_attr::port_num);
  copy(IBV_QP_QKEY, &ibv_qp_attr::qkey);
  copy(IBV_QP_AV, &ibv_qp_attr::ah_attr);
  copy(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
  copy(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
  copy(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
  copy(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
  copy(IBV_QP_RQ_PSN, &ibv_qp_attr::rq_psn);
  copy(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn);
  copy(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
  copy(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
  copy(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
  copy(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
}

int check_request(const Device& device, const ibv_qp_init_attr_ex& init, const QpRecord& record) {
  const Limits& limits = device.spec.limits;
  const Features& features = device.spec.features;
  const bool datagrams = init.qp_type == IBV_QPT_UD && !device.is(Transport::IWarp);
  if (init.qp_type != IBV_QPT_RC && !datagrams) return EOPNOTSUPP;
  const uint32_t offered_flags = features.block_self_multicast ? IBV_QP_CREATE_BLOCK_SELF_MCAST_LB : 0;
  if (init.srq || (record.create_flags & ~offered_flags)) return EOPNOTSUPP;
  if ((init.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) && !features.wr_api) return EOPNOTSUPP;
  for (const ibv_cq* cq : {init.send_cq, init.recv_cq}) {
    if (!cq || cq->context != init.pd->context) return EINVAL;
  }
  const ibv_qp_cap& cap = init.cap;
  const bool fits = std::max(cap.max_send_wr, cap.max_recv_wr) <= limits.work_requests &&
                    std::max(cap.max_send_sge, cap.max_recv_sge) <= limits.sges &&
                    cap.max_inline_data <= limits.inline_bytes;
  return fits ? 0 : EINVAL;
}

// A send takes whole blocks of 64 bytes, a receive 16 bytes for each piece, and each ring a power of two.
size_t ring_bytes(ibv_qp_type type, const ibv_qp_cap& cap) {
  const size_t headers = type == IBV_QPT_UD ? 64 : 192;
  const size_t send = (headers + std::max(cap.max_inline_data + 4, cap.max_send_sge * 16) + 63) / 64 * 64;
  const size_t receive = std::bit_ceil(size_t{cap.max_recv_sge} * 16);
  return whole_pages(
      0, std::bit_ceil(cap.max_send_wr * send) + std::bit_ceil(size_t{cap.max_recv_wr}) * receive);
}

// Completions may outlive the send queue that they came from.
void empty_queues(Qp& qp) {
  auto& entries = cq_of(qp.qp_base.send_cq).entries;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].sender == &qp) entries[i].sender = nullptr;
  }
  qp.sends.clear();
  qp.receives.clear();
  qp.sends_retired = qp.sends_posted;
}

ibv_qp* create_qp_ex(ibv_context*, ibv_qp_init_attr_ex* init) {
  const auto lock = lock_world();
  if (const int error = injected("ibv_create_qp_ex")) return null_with(error);
  Qp* qp = nullptr;
  if (const int error = create_qp(*init, qp)) return null_with(error);
  return &qp->qp_base;
}

}  // namespace

void install_qp_ops(Context& context) {
  context.create_qp_ex = create_qp_ex;
}

int create_qp(ibv_qp_init_attr_ex& init, Qp*& created) {
  if (!(init.comp_mask & IBV_QP_INIT_ATTR_PD) || !init.pd) return EINVAL;
  Device& device = context_of(init.pd->context).device;
  QpRecord record{device.spec.name, device.next_qpn, init.qp_type, init.cap};
  if (init.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) record.create_flags = init.create_flags;
  if (init.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) record.send_ops_flags = init.send_ops_flags;
  if (const int error = check_request(device, init, record)) return error;

  const size_t locked = device.spec.habits.pins_queues ? ring_bytes(init.qp_type, init.cap) : 0;
  if (const int error = lock_memory(device, locked)) return error;

  // Inline data shares a slot with the gather list, so more may be granted than was asked for.
  const auto gather_bytes = static_cast<uint32_t>(init.cap.max_send_sge * sizeof(ibv_sge));
  init.cap.max_inline_data =
      std::clamp(gather_bytes, init.cap.max_inline_data, device.spec.limits.inline_bytes);
  record.attr.cap = init.cap;

  Qp& qp = create<Qp>();
  qp.qp_base = {.context = init.pd->context,
                .qp_context = init.qp_context,
                .pd = init.pd,
                .send_cq = init.send_cq,
                .recv_cq = init.recv_cq,
                .qp_num = record.qpn,
                .qp_type = init.qp_type};
  qp.device = &device;
  qp.locked_bytes = locked;
  const char* scatter = std::getenv("MLX5_SCATTER_TO_CQE");
  qp.scatters_to_cqe = device.spec.habits.scatters_to_cqe && (!scatter || scatter != std::string_view("0"));
  qp.record = &world().qp_records.emplace_back(record);
  qp.signal_all = init.sq_sig_all != 0;
  if (init.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) install_wr_api(qp);
  device.qps[device.next_qpn++] = &qp;
  ++pd_of(init.pd).users;
  ++cq_of(init.send_cq).users;
  ++cq_of(init.recv_cq).users;
  created = &qp;
  return 0;
}

void set_state(Qp& qp, ibv_qp_state state) {
  if (qp.state() == state) return;
  qp.attr().qp_state = qp.attr().cur_qp_state = state;
  if (state == IBV_QPS_RESET) empty_queues(qp);
  progress(qp);
  if (qp.record->type == IBV_QPT_RC) progress_senders_to(qp.port, qp.record->qpn);
}

int modify_qp(Qp& qp, const ibv_qp_attr& attr, int mask) {
  ibv_qp_state to = mask & IBV_QP_STATE ? attr.qp_state : qp.state();
  if (!is_legal(qp, to, mask)) return EINVAL;
  qp.was_used |= to == IBV_QPS_RTR;
  if (to == IBV_QPS_RESET && qp.was_used && qp.device->spec.habits.reset_means_error) to = IBV_QPS_ERR;
  Port* port = mask & IBV_QP_PORT ? qp.device->port(attr.port_num) : qp.port;
  if ((mask & kPlace) && !port) return EINVAL;
  if ((mask & IBV_QP_PKEY_INDEX) && !qp.device->is(Transport::IWarp) &&
      attr.pkey_index >= port->spec.pkeys.size()) {
    return EINVAL;
  }
  if ((mask & IBV_QP_PATH_MTU) && (attr.path_mtu < IBV_MTU_256 || attr.path_mtu > IBV_MTU_4096))
    return EINVAL;
  if (mask & IBV_QP_AV) {
    if (const int error = find_path(*qp.device, attr.ah_attr, qp.path)) return error;
  }
  qp.port = port;
  copy_masked(qp.attr(), attr, mask);
  qp.qp_base.state = to;  // The library's copy, which errors on the wire do not change.
  set_state(qp, to);
  return 0;
}

int destroy_qp(Qp& qp, const char* function) {
  if (qp.attachments > 0) return EBUSY;
  forget_async_events(qp.qp_base.context, &qp, function);
  empty_queues(qp);
  qp.device->qps.erase(qp.record->qpn);
  if (qp.device->is(Transport::IWarp)) abort_iwarp_connection(qp);
  if (qp.record->type == IBV_QPT_RC) progress_senders_to(qp.port, qp.record->qpn);
  unlock_memory(*qp.device, qp.locked_bytes);
  --pd_of(qp.qp_base.pd).users;
  --cq_of(qp.qp_base.send_cq).users;
  --cq_of(qp.qp_base.recv_cq).users;
  release(&qp);
  return 0;
}

extern "C" {

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* init) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return null_with(error);
  ibv_qp_init_attr_ex extended{init->qp_context, init->send_cq,    init->recv_cq,       init->srq, init->cap,
                               init->qp_type,    init->sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
  Qp* qp = nullptr;
  if (const int error = create_qp(extended, qp)) return null_with(error);
  init->cap = extended.cap;
  return &qp->qp_base;
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) {
  return qp_of(qp).wr_start ? &qp_of(qp) : nullptr;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int mask) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return code_with(error);
  return code_with(modify_qp(qp_of(qp), *attr, mask));
}

int ibv_query_qp(ibv_qp* handle, ibv_qp_attr* attr, int, ibv_qp_init_attr* init) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return code_with(error);
  const Qp& qp = qp_of(handle);
  *attr = qp.attr();
  *init = {handle->qp_context, handle->send_cq, handle->recv_cq, nullptr,
           attr->cap,          handle->qp_type, qp.signal_all};
  return 0;
}

int ibv_destroy_qp(ibv_qp* qp) {
  const auto lock = lock_world();
  return code_with(is_live(qp, Qp::kKind, __func__) ? destroy_qp(qp_of(qp), __func__) : EINVAL);
}

}  // extern "C"
}  // namespace verbs_double
