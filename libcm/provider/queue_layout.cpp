#include "provider/queue_layout.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "device/quirks.hpp"

namespace cm {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t page = 4096;
constexpr std::uint64_t most_bytes_a_process = 512 << 20;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

// A layout within `room` that holds `burst` messages, at the cost of the send queue and then of the spill
// area.
std::optional<QueueLayout> tight_layout(QueueLayout layout, const Port& port, std::uint32_t burst,
                                        std::uint64_t room) {
  const std::uint32_t deepest = std::exchange(layout.receive_depth, burst);
  layout.send_depth = 1;
  for (const std::uint32_t spill :
       {layout.spill_size, std::min(layout.spill_size, port.active_mtu - layout.buffer_size), 0U}) {
    layout.spill_size = spill;
    if (layout.locked_bytes() > room) continue;
    if (layout.pins_queues) return layout;
    const std::uint64_t spare = (round_up(layout.bytes(), page) - layout.bytes()) / layout.receive_stride();
    layout.receive_depth = static_cast<std::uint32_t>(std::min<std::uint64_t>(burst + spare, deepest));
    return layout;
  }
  return std::nullopt;
}

}  // namespace

std::size_t QueueLayout::send_stride() const {
  return round_up(buffer_size, cache_line);
}

std::size_t QueueLayout::receive_stride() const {
  return round_up(header_size + buffer_size, cache_line);
}

std::size_t QueueLayout::receive_offset(std::uint32_t slot) const {
  return send_depth * send_stride() + (shared_receive_buffer ? 0 : slot * receive_stride());
}

std::size_t QueueLayout::spill_offset() const {
  return receive_offset(receive_depth - 1) + receive_stride();
}

// By mlx5's sizes: 64 bytes for a completion, 16 for each piece of a receive, and up to 256 for a send.
std::size_t QueueLayout::locked_bytes() const {
  const std::size_t buffers = round_up(bytes(), page);
  if (!pins_queues) return buffers;
  const auto completions = [](std::size_t depth) { return round_up(std::bit_ceil(depth + 1) * 64, page); };
  const std::size_t work = std::bit_ceil(std::size_t{send_depth}) * 256 +
                           std::bit_ceil(std::size_t{receive_depth}) * (spill_size > 0 ? 32 : 16);
  return buffers + completions(send_depth) + completions(receive_depth) + round_up(work, page);
}

bool QueueLayout::shrink() {
  // A short send queue only slows the test, while a short receive queue loses datagrams.
  const bool receives_can = receive_depth > 1 && !shared_receive_buffer;
  if (send_depth > 1 && (!receives_can || 4 * send_depth > receive_depth)) {
    send_depth /= 2;
  } else if (receives_can) {
    receive_depth = receive_depth * 3 / 4;
  } else {
    return false;
  }
  return true;
}

QueueLayout plan_queues(const NodeConfig& config, const Port& port, std::optional<std::uint64_t> lockable) {
  const QueueOptions& wanted = config.queues;
  const bool connected = is_connected(config.role);
  QueueLayout layout{.buffer_size = wanted.buffer_size != 0 ? wanted.buffer_size : port.active_mtu,
                     .header_size = connected ? 0 : grh_size,
                     .send_depth = std::clamp(wanted.send_depth, 1U, port.limits.queue_depth),
                     .receive_depth = std::clamp(wanted.receive_depth, 1U, port.limits.queue_depth),
                     .shared_receive_buffer = connected && !wanted.keeps_each_message,
                     .pins_queues = quirks_of(port).pins_queues && !wanted.features.device_memory};
  if (!connected) {
    const bool whole_packet = port.limits.scatter_entries < 2;
    layout.buffer_size = whole_packet ? port.active_mtu : std::min(layout.buffer_size, port.active_mtu);
    // A port may receive more than its active MTU, but a QP that expects nothing needs no room.
    const std::uint32_t largest = std::max(port.max_mtu, port.active_mtu);
    if (wanted.receive_depth > 0 && port.limits.scatter_entries > 1)
      layout.spill_size = largest - layout.buffer_size;
  }
  const QueueLayout whole = layout;
  // A quarter is left for what else the process locks, such as a mesh's connections.
  const std::uint64_t all =
      lockable ? std::min(*lockable / 4 * 3, most_bytes_a_process) : most_bytes_a_process;
  const std::uint64_t share = std::max(all / wanted.sharers, page);
  while (layout.locked_bytes() > share && layout.shrink()) {
  }
  // A stock tool posts a receive for each message, and what it would hold must not be dropped here.
  const auto burst =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(config.plan.count, whole.receive_depth));
  if (connected || !lockable || layout.receive_depth >= burst) return layout;
  const std::uint64_t room = std::min(*lockable, most_bytes_a_process) / wanted.sharers / page * page;
  return tight_layout(whole, port, burst, room).value_or(layout);
}

}  // namespace cm
