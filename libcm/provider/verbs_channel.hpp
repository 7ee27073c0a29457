// The datapath over a QP. Work requests are built once and linked in rings, so a batch costs one post.
#pragma once

#include "provider/queue.hpp"
#include "provider/routes.hpp"

namespace cm {

class VerbsChannel final : public Channel {
 public:
  VerbsChannel(std::unique_ptr<Queue> queue, Routes routes, std::uint32_t batch);

  Queue& queue() { return *queue_; }
  Routes& routes() { return routes_; }

  /// Posts every receive. The QP must have left RESET. `qkey` is the QP's own, which replies use.
  void start(std::uint32_t qkey);
  /// After the QP was reset: gives up what was in flight, and forgets the fault.
  void discard_work();
  /// An adapter hands a QP all that comes for its group, whoever sent it.
  void admit_only(const Gid& group, std::span<const Address> sources);

  SendBuffers reserve(std::uint32_t most, std::uint32_t size) override;
  void send(std::uint32_t count, std::uint32_t size, Destination destination) override;
  void confirm() override;
  Destination destination_for(const QueueAddress& address, std::optional<std::uint8_t> tos) override;
  std::optional<Marking> marking(Destination destination) const override {
    return routes_.marking(destination);
  }
  std::span<const Message> receive() override;
  Origin origin(const Message& message) const override;
  bool overflowed() override;
  std::uint64_t last_timestamp() const override { return last_timestamp_; }
  int descriptor() const override { return queue_->notifications->fd; }
  bool arm(bool for_sends) override;
  void woken() override;

 private:
  void post_chain(std::uint32_t count);
  void post_extended(std::uint32_t count);
  std::span<Message> receive_from_all();
  std::span<const Message> receive_from_admitted();
  int poll_receives();
  int poll_with_timestamp();
  void repost();
  void note_fault(Finding finding);
  bool succeeded(int result, const char* call);

  // The QP goes before the address handles that its sends may still name.
  Routes routes_;
  std::unique_ptr<Queue> queue_;
  const QueueLayout layout_;
  const std::uint32_t batch_;
  std::uint32_t qkey_ = 0;

  std::vector<ibv_sge> send_entries_;
  std::vector<ibv_send_wr> send_requests_;
  std::uint32_t next_send_ = 0;
  std::uint32_t oldest_send_ = 0;

  std::vector<ibv_sge> receive_entries_;
  std::vector<ibv_recv_wr> receive_requests_;
  const std::byte* first_payload_;
  const std::size_t payload_stride_;
  ibv_recv_wr* spent_ = nullptr;  ///< Receives that have completed, linked, waiting to be posted again.
  ibv_recv_wr** spent_end_ = &spent_;
  std::uint32_t spent_count_ = 0;
  std::vector<ibv_wc> completions_;
  std::vector<Message> messages_;
  std::uint64_t backlog_ = 0;          ///< Receives polled since the queue was last seen empty.
  std::uint64_t earlier_backlog_ = 0;  ///< The same, for the stretch before.
  bool caught_up_ = true;
  std::uint64_t last_timestamp_ = 0;
  std::map<Gid, std::vector<Address>> admitted_;

  bool receives_armed_ = false;
  bool sends_armed_ = false;
};

}  // namespace cm
