#include "provider/verbs_channel.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include "provider/status.hpp"

namespace cm {

VerbsChannel::VerbsChannel(std::unique_ptr<Queue> queue, Routes routes, std::uint32_t batch)
    : routes_(std::move(routes)),
      queue_(std::move(queue)),
      layout_(queue_->layout),
      batch_(batch),
      send_entries_(layout_.send_depth),
      send_requests_(layout_.send_depth),
      receive_entries_(2 * std::size_t{layout_.receive_depth}),
      receive_requests_(layout_.receive_depth),
      first_payload_(queue_->buffers.at(layout_.receive_offset(0) + layout_.header_size)),
      payload_stride_(layout_.shared_receive_buffer ? 0 : layout_.receive_stride()),
      completions_(batch),
      messages_(batch) {
  buffer_size_ = layout_.buffer_size;
  receive_depth_ = layout_.receive_depth;
  const Buffers& buffers = queue_->buffers;
  const bool datagram = queue_->qp->qp_type == IBV_QPT_UD;
  for (std::uint32_t slot = 0; slot < layout_.send_depth; ++slot) {
    send_entries_[slot] = buffers.entry(slot * layout_.send_stride(), 0);
    send_requests_[slot] = {.wr_id = slot,
                            .next = &send_requests_[(slot + 1) % layout_.send_depth],
                            .sg_list = &send_entries_[slot],
                            .num_sge = 1,
                            .opcode = datagram ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND};
  }
  for (std::uint32_t slot = 0; slot < layout_.receive_depth; ++slot) {
    ibv_sge* entries = &receive_entries_[2 * std::size_t{slot}];
    entries[0] = buffers.entry(layout_.receive_offset(slot), layout_.header_size + layout_.buffer_size);
    entries[1] = buffers.entry(layout_.spill_offset(), layout_.spill_size);
    receive_requests_[slot] = {.wr_id = slot, .sg_list = entries, .num_sge = layout_.spill_size > 0 ? 2 : 1};
  }
}

void VerbsChannel::start(std::uint32_t qkey) {
  qkey_ = qkey;
  for (ibv_send_wr& request : send_requests_) request.imm_data = htonl(queue_->qp->qp_num);
  spent_end_ = &spent_;
  for (ibv_recv_wr& request : receive_requests_) spent_end_ = &(*spent_end_ = &request)->next;
  repost();
  if (fault_) fail(*fault_);
}

void VerbsChannel::discard_work() {
  for (ibv_cq* completions : {queue_->send_completions.get(), queue_->receive_completions.get()}) {
    while (ibv_poll_cq(completions, static_cast<int>(batch_), completions_.data()) > 0) {
    }
  }
  if (sends_.outstanding() > 0 && !send_problem_)
    send_problem_ = completion_failed(IBV_WC_WR_FLUSH_ERR, false);
  sends_.failed += sends_.outstanding();
  oldest_send_ = next_send_;
  fault_.reset();
}

SendBuffers VerbsChannel::reserve(std::uint32_t most, std::uint32_t /*size*/) {
  const std::uint32_t depth = layout_.send_depth;
  most = std::min({most, batch_, depth - next_send_});
  if (sends_.outstanding() + most > depth) confirm();
  const auto room = static_cast<std::uint32_t>(depth - sends_.outstanding());
  const std::size_t stride = layout_.send_stride();
  return {queue_->buffers.at(next_send_ * stride), stride, fault_ ? 0 : std::min(most, room)};
}

void VerbsChannel::send(std::uint32_t count, std::uint32_t size, Destination destination) {
  const DatagramRoute& route = routes_[destination];
  ibv_ah* const handle = route.handle.get();
  const std::uint32_t qpn = route.qpn;
  const std::uint32_t qkey = route.qkey;
  const unsigned flags = size <= queue_->inline_size ? IBV_SEND_INLINE : 0;
  ibv_send_wr* request = &send_requests_[next_send_];
  for (ibv_send_wr* const end = request + count; request != end; ++request) {
    request->sg_list->length = size;
    request->send_flags = flags;
    request->wr.ud = {handle, qpn, qkey};
  }
  // One completion, for the chain's tail, confirms all of it.
  request[-1].send_flags |= IBV_SEND_SIGNALED;

  if (queue_->buffers.on_device()) {
    const std::size_t stride = layout_.send_stride();
    succeeded(queue_->buffers.copy_to_device(next_send_ * stride, count * stride), "ibv_memcpy_to_dm");
  }
  if (queue_->extended_qp != nullptr) {
    post_extended(count);
  } else {
    post_chain(count);
  }
  sends_.posted += count;
  next_send_ += count;
  if (next_send_ == layout_.send_depth) next_send_ = 0;
}

void VerbsChannel::post_chain(std::uint32_t count) {
  ibv_send_wr& tail = send_requests_[next_send_ + count - 1];
  ibv_send_wr* const after = std::exchange(tail.next, nullptr);
  ibv_send_wr* refused = nullptr;
  if (!succeeded(ibv_post_send(queue_->qp.get(), &send_requests_[next_send_], &refused), "ibv_post_send")) {
    send_problem_ = fault_;
  }
  tail.next = after;
}

void VerbsChannel::post_extended(std::uint32_t count) {
  ibv_qp_ex* qp = queue_->extended_qp;
  ibv_wr_start(qp);
  for (const ibv_send_wr& request : std::span(send_requests_).subspan(next_send_, count)) {
    qp->wr_id = request.wr_id;
    // Soft-RoCE needs the inline flag as well as the inline call.
    qp->wr_flags = request.send_flags;
    ibv_wr_send(qp);
    const ibv_sge& entry = *request.sg_list;
    if ((request.send_flags & IBV_SEND_INLINE) != 0) {
      ibv_wr_set_inline_data(qp, queue_->buffers.at(request.wr_id * layout_.send_stride()), entry.length);
    } else {
      ibv_wr_set_sge(qp, entry.lkey, entry.addr, entry.length);
    }
  }
  if (!succeeded(ibv_wr_complete(qp), "ibv_wr_complete")) send_problem_ = fault_;
}

void VerbsChannel::confirm() {
  if (sends_.outstanding() == 0) return;
  ibv_wc done[16];
  const int count = ibv_poll_cq(queue_->send_completions.get(), std::size(done), done);
  if (count < 0) return note_fault(call_failed("ibv_poll_cq", EIO));
  const std::uint32_t depth = layout_.send_depth;
  for (const ibv_wc& completion : std::span(done).first(count)) {
    const auto slot = static_cast<std::uint32_t>(completion.wr_id);
    const std::uint32_t covered = (slot + depth - oldest_send_) % depth + 1;
    oldest_send_ = (slot + 1) % depth;
    if (completion.status == IBV_WC_SUCCESS) {
      sends_.confirmed += covered;
      continue;
    }
    sends_.failed += covered;
    note_fault(completion_failed(completion.status, queue_->qp->qp_type == IBV_QPT_RC));
    send_problem_ = fault_;
  }
}

Destination VerbsChannel::destination_for(const QueueAddress& address, std::optional<std::uint8_t> tos) {
  return routes_.find_or_add(address, tos, qkey_);
}

void VerbsChannel::admit_only(const Gid& group, std::span<const Address> sources) {
  admitted_[group].assign(sources.begin(), sources.end());
}

std::span<const Message> VerbsChannel::receive() {
  return admitted_.empty() ? receive_from_all() : receive_from_admitted();
}

std::span<const Message> VerbsChannel::receive_from_admitted() {
  const auto is_unwanted = [this](const Message& message) {
    const Origin from = origin(message);
    const auto sources = admitted_.find(from.group);
    return sources != admitted_.end() &&
           std::ranges::count(sources->second, from.sender.gid, &Address::gid) == 0;
  };
  // An empty batch lets the caller sleep, so all that was in the queue must have been polled by then.
  for (std::size_t polled = 0; polled <= layout_.receive_depth;) {
    const std::span<Message> batch = receive_from_all();
    const auto kept = std::remove_if(batch.begin(), batch.end(), is_unwanted);
    if (batch.empty() || kept != batch.begin()) return {batch.begin(), kept};
    polled += batch.size();
  }
  return {};
}

std::span<Message> VerbsChannel::receive_from_all() {
  if (spent_count_ >= std::min(batch_, layout_.receive_depth / 4 + 1)) repost();
  const int count = poll_receives();
  if (count == 0) {
    if (spent_count_ > 0) repost();
    caught_up_ = true;
    return {};
  }
  if (caught_up_) earlier_backlog_ = std::exchange(backlog_, 0);
  backlog_ += count;
  caught_up_ = static_cast<std::uint32_t>(count) < batch_;

  const std::uint32_t header_size = layout_.header_size;
  const std::byte* const first_payload = first_payload_;
  const std::size_t stride = payload_stride_;
  ibv_recv_wr* const requests = receive_requests_.data();
  const ibv_wc* completion = completions_.data();
  Message* message = messages_.data();
  ibv_recv_wr** spent_end = spent_end_;
  std::uint32_t good = 0;
  // After one error the rest are flushes.
  for (; good != static_cast<std::uint32_t>(count) && completion->status == IBV_WC_SUCCESS;
       ++good, ++completion) {
    const std::uint64_t slot = completion->wr_id;
    *message++ = {first_payload + slot * stride, completion->byte_len - header_size, good};
    spent_end = &(*spent_end = requests + slot)->next;
  }
  spent_end_ = spent_end;
  spent_count_ += good;
  if (good != static_cast<std::uint32_t>(count)) {
    // A failed send flushes the receives, and its own status says why.
    if (completion->status == IBV_WC_WR_FLUSH_ERR) confirm();
    note_fault(completion_failed(completion->status, queue_->qp->qp_type == IBV_QPT_RC));
  }
  if (queue_->buffers.on_device() &&
      !succeeded(queue_->buffers.copy_from_device(layout_.receive_offset(0), layout_.receive_stride()),
                 "ibv_memcpy_from_dm")) {
    return {};
  }
  return {messages_.data(), good};
}

int VerbsChannel::poll_receives() {
  const int count =
      queue_->timed_receives != nullptr
          ? poll_with_timestamp()
          : ibv_poll_cq(queue_->receive_completions.get(), static_cast<int>(batch_), completions_.data());
  if (count < 0) note_fault(call_failed("ibv_poll_cq", EIO));
  return std::max(count, 0);
}

int VerbsChannel::poll_with_timestamp() {
  ibv_cq_ex* completions = queue_->timed_receives;
  ibv_poll_cq_attr attributes{};
  if (const int result = ibv_start_poll(completions, &attributes); result != 0)
    return result == ENOENT ? 0 : -1;
  completions_[0] = {.wr_id = completions->wr_id, .status = completions->status};
  if (completions->status == IBV_WC_SUCCESS) {
    completions_[0].byte_len = ibv_wc_read_byte_len(completions);
    last_timestamp_ = ibv_wc_read_completion_ts(completions);
  }
  ibv_end_poll(completions);
  return 1;
}

void VerbsChannel::repost() {
  *spent_end_ = nullptr;
  ibv_recv_wr* refused = nullptr;
  succeeded(ibv_post_recv(queue_->qp.get(), spent_, &refused), "ibv_post_recv");
  spent_end_ = &spent_;
  spent_count_ = 0;
}

Origin VerbsChannel::origin(const Message& message) const {
  return routes_.source().origin_of(completions_[message.position], message.data - grh_size);
}

bool VerbsChannel::overhear(const QueueAddress& group) {
  const auto mgid = std::bit_cast<ibv_gid>(group.gid.bytes);
  if (overhearing_ || ibv_attach_mcast(queue_->qp.get(), &mgid, group.lid) != 0) return false;
  overhearing_.reset(queue_->qp.get(),
                     [mgid, lid = group.lid](ibv_qp* qp) { ibv_detach_mcast(qp, &mgid, lid); });
  return true;
}

bool VerbsChannel::overflowed() {
  // No counter shows one QP's drops. But the queue can only have run dry if a whole queue's worth of
  // completions was then polled without a pause.
  return std::max(backlog_, earlier_backlog_) + std::min(batch_, layout_.receive_depth / 4) >=
         layout_.receive_depth;
}

bool VerbsChannel::arm(bool for_sends) {
  if (!std::exchange(receives_armed_, true)) {
    succeeded(ibv_req_notify_cq(queue_->receive_completions.get(), 0), "ibv_req_notify_cq");
  }
  if (for_sends && !std::exchange(sends_armed_, true)) {
    succeeded(ibv_req_notify_cq(queue_->send_completions.get(), 0), "ibv_req_notify_cq");
  }
  return true;
}

void VerbsChannel::woken() {
  ibv_cq* completions = nullptr;
  void* context = nullptr;
  while ((receives_armed_ || sends_armed_) &&
         ibv_get_cq_event(queue_->notifications.get(), &completions, &context) == 0) {
    ibv_ack_cq_events(completions, 1);
    (completions == queue_->send_completions.get() ? sends_armed_ : receives_armed_) = false;
  }
}

void VerbsChannel::note_fault(Finding finding) {
  if (!fault_) fault_ = std::move(finding);
}

bool VerbsChannel::succeeded(int result, const char* call) {
  if (result != 0) note_fault(call_failed(call, result == -1 ? errno : std::abs(result)));
  return result == 0;
}

}  // namespace cm
