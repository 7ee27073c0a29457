// Posting work requests, through ibv_post_* and through ibv_wr_*.
#include <span>

#include "world.hpp"

namespace verbs_double {
namespace {

std::span<const ibv_sge> sges_of(const ibv_send_wr& wr) {
  return {wr.sg_list, static_cast<size_t>(wr.num_sge)};
}

size_t length_of(const ibv_send_wr& wr) {
  size_t length = 0;
  for (const ibv_sge& sge : sges_of(wr)) length += sge.length;
  return length;
}

// `ahead` counts the requests that will be queued before this one.
int check(const Qp& qp, const ibv_send_wr& wr, size_t ahead) {
  const ibv_qp_cap& cap = qp.attr().cap;
  const bool is_inline = wr.send_flags & IBV_SEND_INLINE;
  const bool immediate = wr.opcode == IBV_WR_SEND_WITH_IMM && !qp.device->is(Transport::IWarp);
  if (qp.state() < IBV_QPS_RTS || (wr.opcode != IBV_WR_SEND && !immediate)) return EINVAL;
  if (static_cast<uint32_t>(wr.num_sge) > cap.max_send_sge) return EINVAL;
  if (is_inline && length_of(wr) > cap.max_inline_data) return EINVAL;
  if (qp.record->type == IBV_QPT_UD) {
    if (!is_live(wr.wr.ud.ah, Ah::kKind, "ibv_post_send") || wr.wr.ud.ah->pd != qp.qp_base.pd) return EINVAL;
  }
  return qp.sends_posted - qp.sends_retired + ahead < cap.max_send_wr ? 0 : ENOMEM;
}

ibv_wc_status gather(const Qp& qp, const ibv_send_wr& wr, std::vector<uint8_t>& bytes) {
  bytes.clear();
  if (const uint32_t most = qp.device->spec.limits.message_bytes; most > 0 && length_of(wr) > most)
    return IBV_WC_LOC_LEN_ERR;
  for (const ibv_sge& sge : sges_of(wr)) {
    if (sge.length == 0) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): verbs carries addresses as integers
    const auto* from = reinterpret_cast<const uint8_t*>(sge.addr);
    if (!(wr.send_flags & IBV_SEND_INLINE)) from = registered_bytes(qp.qp_base.pd, sge, false);
    if (!from) return IBV_WC_LOC_PROT_ERR;
    bytes.insert(bytes.end(), from, from + sge.length);
  }
  return IBV_WC_SUCCESS;
}

void submit(Qp& qp, const ibv_send_wr& wr) {
  if (qp.must_receive_first) violation("ibv_post_send", "on iWARP the client must send first");
  qp.must_receive_first = false;
  Send& send = qp.sends.push();
  send.wr_id = wr.wr_id;
  send.number = ++qp.sends_posted;
  send.flags = wr.send_flags;
  send.immediate = wr.opcode == IBV_WR_SEND_WITH_IMM ? std::optional(wr.imm_data) : std::nullopt;
  send.status = gather(qp, wr, send.bytes);
  if (qp.record->type == IBV_QPT_UD) {
    send.path = static_cast<const Ah*>(wr.wr.ud.ah)->path;
    send.remote_qpn = wr.wr.ud.remote_qpn;
    send.remote_qkey = wr.wr.ud.remote_qkey;
  }
  progress(qp);
}

// Soft-iWARP returns negative numbers where the other providers return positive ones.
int posting_result(const Qp& qp, int error) {
  return qp.device->is(Transport::IWarp) ? -error : error;
}

int post_send(ibv_qp* handle, ibv_send_wr* wr, ibv_send_wr** bad) {
  const auto lock = lock_world();
  Qp& qp = qp_of(handle);
  int error = injected("ibv_post_send");
  for (; wr && !error; wr = wr->next) {
    error = check(qp, *wr, 0);
    if (error) break;
    submit(qp, *wr);
  }
  if (error) *bad = wr;
  return posting_result(qp, error);
}

int check(const Qp& qp, const ibv_recv_wr& wr) {
  const ibv_qp_cap& cap = qp.attr().cap;
  if (qp.state() == IBV_QPS_RESET || static_cast<uint32_t>(wr.num_sge) > cap.max_recv_sge) return EINVAL;
  return qp.receives.size() < cap.max_recv_wr ? 0 : ENOMEM;
}

int post_recv(ibv_qp* handle, ibv_recv_wr* wr, ibv_recv_wr** bad) {
  const auto lock = lock_world();
  Qp& qp = qp_of(handle);
  const bool was_empty = qp.receives.empty();
  int error = injected("ibv_post_recv");
  for (; wr && !error; wr = wr->next) {
    error = check(qp, *wr);
    if (error) break;
    Receive& receive = qp.receives.push();
    receive.wr_id = wr->wr_id;
    receive.sges.assign(wr->sg_list, wr->sg_list + wr->num_sge);
  }
  if (error) *bad = wr;
  if (qp.state() == IBV_QPS_ERR) progress(qp);
  if (was_empty && qp.record->type == IBV_QPT_RC) progress_senders_to(qp.port, qp.record->qpn);
  return posting_result(qp, error);
}

// Staged requests belong to the posting thread, so only wr_complete takes the lock.
Ring<StagedSend>& staged(ibv_qp_ex* qp) {
  return static_cast<Qp*>(qp)->staged;
}

StagedSend& newest(ibv_qp_ex* qp) {
  return staged(qp)[staged(qp).size() - 1];
}

void stage(ibv_qp_ex* qp, ibv_wr_opcode opcode, __be32 immediate) {
  StagedSend& send = staged(qp).push();
  // In this API only the call that sets the data makes a send inline.
  send.wr = {.wr_id = qp->wr_id, .opcode = opcode, .send_flags = qp->wr_flags & ~IBV_SEND_INLINE};
  send.wr.imm_data = immediate;
  send.sges.clear();
}

void set_inline_data(ibv_qp_ex* qp, void* address, size_t length) {
  StagedSend& send = newest(qp);
  const auto* bytes = static_cast<const uint8_t*>(address);
  send.inline_bytes.assign(bytes, bytes + length);
  send.sges = {{reinterpret_cast<uintptr_t>(send.inline_bytes.data()), static_cast<uint32_t>(length), 0}};
  send.wr.send_flags |= IBV_SEND_INLINE;
}

// Posts all of the batch or none of it.
int wr_complete(ibv_qp_ex* handle) {
  const auto lock = lock_world();
  Qp& qp = *static_cast<Qp*>(handle);
  int error = injected("ibv_wr_complete");
  for (size_t i = 0; i < qp.staged.size() && !error; ++i) {
    StagedSend& send = qp.staged[i];
    send.wr.sg_list = send.sges.data();
    send.wr.num_sge = static_cast<int>(send.sges.size());
    error = check(qp, send.wr, i);
  }
  for (size_t i = 0; i < qp.staged.size() && !error; ++i) submit(qp, qp.staged[i].wr);
  qp.staged.clear();
  return error;
}

}  // namespace

void install_posting_ops(Context& context) {
  context.context.ops.post_send = post_send;
  context.context.ops.post_recv = post_recv;
}

void install_wr_api(Qp& qp) {
  qp.wr_start = qp.wr_abort = [](ibv_qp_ex* self) { staged(self).clear(); };
  qp.wr_complete = wr_complete;
  if (qp.record->send_ops_flags & IBV_QP_EX_WITH_SEND) {
    qp.wr_send = [](ibv_qp_ex* self) { stage(self, IBV_WR_SEND, 0); };
  }
  if (qp.record->send_ops_flags & IBV_QP_EX_WITH_SEND_WITH_IMM) {
    qp.wr_send_imm = [](ibv_qp_ex* self, __be32 immediate) { stage(self, IBV_WR_SEND_WITH_IMM, immediate); };
  }
  qp.wr_set_ud_addr = [](ibv_qp_ex* self, ibv_ah* ah, uint32_t qpn, uint32_t qkey) {
    newest(self).wr.wr.ud = {ah, qpn, qkey};
  };
  qp.wr_set_sge = [](ibv_qp_ex* self, uint32_t lkey, uint64_t address, uint32_t length) {
    newest(self).sges = {{address, length, lkey}};
  };
  qp.wr_set_sge_list = [](ibv_qp_ex* self, size_t count, const ibv_sge* sges) {
    newest(self).sges.assign(sges, sges + count);
  };
  qp.wr_set_inline_data = set_inline_data;
}

}  // namespace verbs_double
