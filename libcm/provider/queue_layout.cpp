#include "provider/queue_layout.hpp"

#include <algorithm>
#include <utility>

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
    if (layout.bytes() > room) continue;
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
                     .shared_receive_buffer = connected};
  if (!connected) {
    const bool whole_packet = port.limits.scatter_entries < 2;
    layout.buffer_size = whole_packet ? port.active_mtu : std::min(layout.buffer_size, port.active_mtu);
    // A port may receive more than its active MTU, but a QP that expects nothing needs no room.
    const std::uint32_t largest = std::max(port.max_mtu, port.active_mtu);
    if (wanted.receive_depth > 0 && port.limits.scatter_entries > 1)
      layout.spill_size = largest - layout.buffer_size;
  }
  const QueueLayout whole = layout;
  // A quarter is left for the queues themselves, which hardware drivers lock too.
  const std::uint64_t all =
      lockable ? std::min(*lockable / 4 * 3, most_bytes_a_process) : most_bytes_a_process;
  const std::uint64_t share = std::max(all / wanted.sharers, page);
  while (round_up(layout.bytes(), page) > share && layout.shrink()) {
  }
  // A stock tool posts a receive for each message, and what it would hold must not be dropped here.
  const auto burst =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(config.plan.count, whole.receive_depth));
  if (connected || !lockable || layout.receive_depth >= burst) return layout;
  const std::uint64_t room = std::min(*lockable, most_bytes_a_process) / wanted.sharers / page * page;
  return tight_layout(whole, port, burst, room).value_or(layout);
}

}  // namespace cm
