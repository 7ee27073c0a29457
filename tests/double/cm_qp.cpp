// The QP that librdmacm manages for an id.
#include "cm.hpp"

namespace verbs_double {
namespace {

int attributes_for(const Id& id, ibv_qp_attr& attr, int& mask) {
  if (!id.port) return EINVAL;
  attr = {.qp_state = attr.qp_state};
  mask = IBV_QP_STATE;
  if (attr.qp_state == IBV_QPS_INIT) {
    mask |= IBV_QP_PORT | (id.is_datagram() ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    attr.port_num = id.port->number;
    attr.qkey = id.qkey();
    if (id.is(Transport::IWarp)) return 0;
    const int index = id.port->pkey_index(id.pkey);
    if (index < 0) return ENOENT;
    mask |= IBV_QP_PKEY_INDEX;
    attr.pkey_index = static_cast<uint16_t>(index);
  } else if (attr.qp_state == IBV_QPS_RTR && !id.is_datagram()) {
    mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
            IBV_QP_MIN_RNR_TIMER;
    attr.ah_attr = address_vector(id);
    attr.path_mtu = static_cast<ibv_mtu>(id.path.mtu);
    attr.dest_qp_num = id.remote_qpn;
  } else if (attr.qp_state == IBV_QPS_RTS) {
    mask |= IBV_QP_SQ_PSN;
    if (id.is_datagram()) return 0;
    mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    attr.timeout = id.ack_timeout;
    attr.retry_cnt = id.retry_count;
    attr.rnr_retry = id.rnr_retry_count;
  }
  return 0;
}

int create_for(Id& id, ibv_qp_init_attr_ex& init) {
  if (!(init.comp_mask & IBV_QP_INIT_ATTR_PD) || !init.pd) init.pd = id.pd;
  init.comp_mask |= IBV_QP_INIT_ATTR_PD;
  if (id.qp || !id.verbs || init.pd->context != id.verbs) return EINVAL;
  if (!init.send_cq || !init.recv_cq) {
    violation("rdma_create_qp", "the double makes no CQs for an id: give both");
    return ENOSYS;
  }
  Qp* qp = nullptr;
  if (const int error = create_qp(init, qp)) return error;
  id.qp = &qp->qp_base;
  int error = move_qp(id, IBV_QPS_INIT);
  if (!error && id.is_datagram()) error = move_qp(id, IBV_QPS_RTR);
  if (!error && id.is_datagram()) error = move_qp(id, IBV_QPS_RTS);
  if (error) {
    id.qp = nullptr;
    destroy_qp(*qp, "rdma_create_qp");
    return error;
  }
  id.pd = init.pd;
  return 0;
}

}  // namespace

// The caller may have destroyed it through ibv_destroy_qp, which leaves the id's pointer behind.
Qp* qp_of(const Id& id) {
  if (!id.port) return nullptr;
  for (const auto& [qpn, qp] : id.port->device->qps) {
    if (&qp->qp_base == id.qp) return qp;
  }
  return nullptr;
}

int move_qp(Id& id, ibv_qp_state state) {
  if (!id.qp) return 0;
  if (!is_live(id.qp, Qp::kKind, "librdmacm")) return EINVAL;
  ibv_qp_attr attr{.qp_state = state};
  int mask = 0;
  if (const int error = attributes_for(id, attr, mask)) return error;
  return modify_qp(qp_of(id.qp), attr, mask);
}

extern "C" {

int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* init) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  return minus_one_with(create_for(id_of(id), *init));
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* init) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  ibv_qp_init_attr_ex extended{init->qp_context, init->send_cq,    init->recv_cq,       init->srq, init->cap,
                               init->qp_type,    init->sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
  const int error = create_for(id_of(id), extended);
  init->cap = extended.cap;
  return minus_one_with(error);
}

void rdma_destroy_qp(rdma_cm_id* id) {
  const auto lock = lock_world();
  if (!is_live(id, Id::kKind, __func__) || !is_live(id->qp, Qp::kKind, __func__)) return;
  if (destroy_qp(qp_of(id->qp), __func__) != 0) violation(__func__, "leaks a QP that is attached to a group");
  id->qp = nullptr;
}

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* attr, int* mask) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  return minus_one_with(attributes_for(id_of(id), *attr, *mask));
}

}  // extern "C"
}  // namespace verbs_double
