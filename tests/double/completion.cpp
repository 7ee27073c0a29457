// Completion queues and their channels.
#include <bit>
#include <chrono>

#include "world.hpp"

namespace verbs_double {
namespace {

CompletionChannel& channel_of(ibv_comp_channel* channel) {
  return *static_cast<CompletionChannel*>(channel);
}

Completion take(Cq& cq) {
  const Completion completion = cq.entries.front();
  cq.entries.pop();
  // As on hardware, a send keeps its slot until its completion, or a later one, has been polled.
  if (completion.sender) completion.sender->sends_retired = completion.send_number;
  return completion;
}

int poll_cq(ibv_cq* handle, int room, ibv_wc* completions) {
  const auto lock = lock_world();
  Cq& cq = cq_of(handle);
  if (cq.entries.empty()) return 0;
  if (const int error = injected("ibv_poll_cq")) return -code_with(error);
  int count = 0;
  while (count < room && !cq.entries.empty()) completions[count++] = take(cq).wc;
  return count;
}

int req_notify_cq(ibv_cq* handle, int solicited_only) {
  const auto lock = lock_world();
  if (const int error = injected("ibv_req_notify_cq")) return code_with(error);
  Cq& cq = cq_of(handle);
  cq.armed = std::max(cq.armed, solicited_only ? Cq::Armed::Solicited : Cq::Armed::Any);
  return 0;
}

int advance(Cq& cq, const char* function) {
  if (cq.entries.empty()) return ENOENT;
  if (const int error = injected(function)) return error;
  cq.current = take(cq);
  cq.status = cq.current.wc.status;
  cq.wr_id = cq.current.wc.wr_id;
  return 0;
}

int start_poll(ibv_cq_ex* handle, ibv_poll_cq_attr*) {
  const auto lock = lock_world();
  Cq& cq = *static_cast<Cq*>(handle);
  if (cq.polling) violation("ibv_start_poll", "blocks, since the last poll was not ended");
  const int error = advance(cq, "ibv_start_poll");
  cq.polling = error == 0;
  return error;
}

int next_poll(ibv_cq_ex* handle) {
  const auto lock = lock_world();
  return advance(*static_cast<Cq*>(handle), "ibv_next_poll");
}

void end_poll(ibv_cq_ex* handle) {
  const auto lock = lock_world();
  Cq& cq = *static_cast<Cq*>(handle);
  if (!cq.polling) violation("ibv_end_poll", "no poll was started");
  cq.polling = false;
}

const Completion& current(ibv_cq_ex* cq) {
  return static_cast<Cq*>(cq)->current;
}

// As in the real providers, a field that was not asked for has no reader.
void install_readers(Cq& cq) {
  cq.start_poll = start_poll;
  cq.next_poll = next_poll;
  cq.end_poll = end_poll;
  cq.read_opcode = [](ibv_cq_ex* self) { return current(self).wc.opcode; };
  cq.read_vendor_err = [](ibv_cq_ex* self) { return current(self).wc.vendor_err; };
  cq.read_wc_flags = [](ibv_cq_ex* self) { return current(self).wc.wc_flags; };
  const auto offer = [&](uint64_t flag, auto& reader, auto read) {
    if (cq.wc_flags & flag) reader = read;
  };
  offer(IBV_WC_EX_WITH_BYTE_LEN, cq.read_byte_len, [](ibv_cq_ex* self) { return current(self).wc.byte_len; });
  offer(IBV_WC_EX_WITH_IMM, cq.read_imm_data, [](ibv_cq_ex* self) { return current(self).wc.imm_data; });
  offer(IBV_WC_EX_WITH_QP_NUM, cq.read_qp_num, [](ibv_cq_ex* self) { return current(self).wc.qp_num; });
  offer(IBV_WC_EX_WITH_SRC_QP, cq.read_src_qp, [](ibv_cq_ex* self) { return current(self).wc.src_qp; });
  offer(IBV_WC_EX_WITH_SLID, cq.read_slid, [](ibv_cq_ex* self) { return uint32_t{current(self).wc.slid}; });
  offer(IBV_WC_EX_WITH_SL, cq.read_sl, [](ibv_cq_ex* self) { return current(self).wc.sl; });
  offer(IBV_WC_EX_WITH_DLID_PATH_BITS, cq.read_dlid_path_bits,
        [](ibv_cq_ex* self) { return current(self).wc.dlid_path_bits; });
  offer(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP, cq.read_completion_ts,
        [](ibv_cq_ex* self) { return current(self).timestamp; });
}

Cq* make_cq(ibv_context* context, const ibv_cq_init_attr_ex& init) {
  const DeviceSpec& spec = context_of(context).device.spec;
  if (init.cqe == 0 || init.cqe > spec.limits.completions || init.comp_vector != 0) return null_with(EINVAL);
  if (init.channel && init.channel->context != context) return null_with(EINVAL);
  uint64_t offered = IBV_WC_STANDARD_FLAGS;
  if (spec.features.timestamps) offered |= IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
  if (init.wc_flags & ~offered) return null_with(EOPNOTSUPP);
  const size_t locked =
      spec.habits.pins_queues ? whole_pages(0, std::bit_ceil(size_t{init.cqe} + 1) * 64) : 0;
  if (const int error = lock_memory(context_of(context).device, locked)) return null_with(error);
  Cq& cq = create<Cq>();
  cq.locked_bytes = locked;
  cq.context = context;
  cq.channel = init.channel;
  cq.cq_context = init.cq_context;
  cq.cqe = static_cast<int>(init.cqe);
  cq.wc_flags = init.wc_flags;
  install_readers(cq);
  if (cq.channel) ++cq.channel->refcnt;
  ++context_of(context).users;
  return &cq;
}

ibv_cq_ex* create_cq_ex(ibv_context* context, ibv_cq_init_attr_ex* init) {
  const auto lock = lock_world();
  if (const int error = injected("ibv_create_cq_ex")) return null_with(error);
  return make_cq(context, *init);
}

}  // namespace

void install_completion_ops(Context& context) {
  context.context.ops.poll_cq = poll_cq;
  context.context.ops.req_notify_cq = req_notify_cq;
  if (context.device.spec.features.extended_cq) context.create_cq_ex = create_cq_ex;
}

void complete(Cq& cq, const Completion& completion, bool solicited) {
  if (cq.overrun) return;
  if (cq.entries.size() == static_cast<size_t>(cq.cqe)) {
    cq.overrun = true;
    violation("completion queue", "overrun");
    return raise_event(cq, IBV_EVENT_CQ_ERR);
  }
  Completion& entry = cq.entries.push() = completion;
  if (cq.wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP) {
    entry.timestamp = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
  }
  const bool urgent = solicited || completion.wc.status != IBV_WC_SUCCESS;
  if (cq.armed == Cq::Armed::Any || (cq.armed == Cq::Armed::Solicited && urgent)) {
    cq.armed = Cq::Armed::No;
    if (cq.channel) channel_of(cq.channel).events.push(&cq);
  }
}

extern "C" {

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return null_with(error);
  auto& channel = create<CompletionChannel>();
  channel.context = context;
  channel.fd = channel.events.fd();
  ++context_of(context).users;
  return &channel;
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  const auto lock = lock_world();
  if (!is_live(channel, CompletionChannel::kKind, __func__)) return code_with(EINVAL);
  if (channel->refcnt > 0) return code_with(EBUSY);
  if (fcntl(channel->fd, F_GETFD) < 0) violation(__func__, "the caller closed the library's descriptor");
  --context_of(channel->context).users;
  release(channel);
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int entries, void* cq_context, ibv_comp_channel* channel,
                      int vector) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return null_with(error);
  return ibv_cq_ex_to_cq(
      make_cq(context, {static_cast<uint32_t>(entries), cq_context, channel, static_cast<uint32_t>(vector)}));
}

int ibv_destroy_cq(ibv_cq* handle) {
  const auto lock = lock_world();
  if (!is_live(handle, Cq::kKind, __func__)) return code_with(EINVAL);
  Cq& cq = cq_of(handle);
  if (cq.users > 0) return code_with(EBUSY);
  if (cq.unacked > 0) violation(__func__, "blocks on unacknowledged completion events");
  forget_async_events(cq.context, handle, __func__);
  if (cq.channel) {
    channel_of(cq.channel).events.discard([&](const Cq* each) { return each == &cq; });
    --cq.channel->refcnt;
  }
  unlock_memory(context_of(cq.context).device, cq.locked_bytes);
  --context_of(cq.context).users;
  release(handle);
  return 0;
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** handle, void** cq_context) {
  auto lock = lock_world();
  auto& events = channel_of(channel).events;
  if (const int error = events.wait(lock)) return minus_one_with(error);
  if (const int error = injected(__func__)) return minus_one_with(error);
  Cq* cq = events.pop();
  ++cq->unacked;
  *handle = ibv_cq_ex_to_cq(cq);
  *cq_context = cq->cq_context;
  return 0;
}

void ibv_ack_cq_events(ibv_cq* handle, unsigned count) {
  const auto lock = lock_world();
  if (!is_live(handle, Cq::kKind, __func__)) return;
  Cq& cq = cq_of(handle);
  if (count > cq.unacked) violation(__func__, "more events than were fetched");
  cq.unacked -= std::min<size_t>(count, cq.unacked);
}

}  // extern "C"
}  // namespace verbs_double
