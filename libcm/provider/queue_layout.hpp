// How deep a QP's queues are, and where their buffers lie in one registered region.
#pragma once

#include "node/config.hpp"

namespace cm {

/// Every UD receive starts with room for a global route header.
inline constexpr std::uint32_t grh_size = 40;

struct QueueLayout {
  std::uint32_t buffer_size = 0;
  std::uint32_t header_size = 0;
  std::uint32_t send_depth = 0;
  std::uint32_t receive_depth = 0;
  /// RC runs one message at a time, so its receives share one buffer.
  bool shared_receive_buffer = false;
  /// Where the tail of an oversize datagram goes, for all receives alike. Without it such a datagram would
  /// break the QP or vanish, depending on the driver.
  std::uint32_t spill_size = 0;
  bool pins_queues = false;  ///< The driver locks the CQs and the work queues too.

  std::size_t send_stride() const;
  std::size_t receive_stride() const;
  std::size_t receive_offset(std::uint32_t slot) const;
  std::size_t spill_offset() const;
  std::size_t bytes() const { return spill_offset() + spill_size; }
  /// What it all takes of the memlock limit.
  std::size_t locked_bytes() const;

  /// Halves whichever queue takes more memory. False if neither can shrink.
  bool shrink();
};

/// What `config` asks for, within the port's limits and this node's share of `lockable` bytes.
QueueLayout plan_queues(const NodeConfig& config, const Port& port, std::optional<std::uint64_t> lockable);

}  // namespace cm
