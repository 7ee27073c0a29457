// A QP with its completion queues and buffers, and the steps between its states.
#pragma once

#include "provider/buffers.hpp"
#include "provider/device.hpp"
#include "provider/queue_layout.hpp"

namespace cm {

/// The connection manager makes and destroys QPs through calls of its own.
struct QpMaker {
  /// Returns null with errno set.
  std::function<ibv_qp*(ibv_qp_init_attr_ex&)> create;
  std::function<void(ibv_qp*)> destroy;
};

struct Queue {
  /// Lowers the depths, and the inline size, until the device and the memlock limit allow them.
  static std::unique_ptr<Queue> create(Device& device, const NodeConfig& config, const Port& port,
                                       const QpMaker& maker);

  QueueLayout layout;
  Buffers buffers;
  CompletionChannel notifications;
  CompletionQueue send_completions;
  CompletionQueue receive_completions;
  ibv_cq_ex* timed_receives = nullptr;  ///< The same queue as `receive_completions`, when it has timestamps.
  std::unique_ptr<ibv_qp, std::function<void(ibv_qp*)>> qp;
  ibv_qp_ex* extended_qp = nullptr;  ///< Set when sends use the ibv_wr_* calls.
  std::uint32_t inline_size = 0;

  /// For a QP that cannot start again. `qp` is null if this throws.
  void replace_qp(const Device& device, const NodeConfig& config, const Port& port, const QpMaker& maker);
  void reset();
  /// RESET to INIT. `qkey` is for UD only.
  void initialize(std::uint8_t port, std::uint16_t pkey_index, std::uint32_t qkey);
  /// INIT to RTS, for UD.
  void start_datagrams();
  /// INIT to RTS, for RC, with the timers and retries that the stock tool uses.
  void connect(const ibv_ah_attr& path, std::uint32_t mtu, const QueueAddress& local,
               const QueueAddress& remote);
};

}  // namespace cm
