// The requests and answers of --load, under the rules of messages.hpp. A member takes them only if its own
// options say --load.
#pragma once

#include <tuple>

#include "core/result.hpp"
#include "core/time.hpp"

namespace cm::control {

/// No request makes a member send for longer, so the load ends within a second of the leader's last word.
inline constexpr Duration flood_time = 800ms;
inline constexpr std::uint32_t connected_flood_size = 64 << 10;

/// The QPs that a port may send floods from, each on a path of its own.
inline constexpr std::uint32_t most_load_flows = 4;

struct OpenLoad {
  std::uint32_t first_pass = 0;  ///< The others follow it without a gap.

  auto fields() { return std::tie(first_pass); }
};

struct LoadPort {
  bool is_ready = false;
  std::uint32_t qpn = 0;  ///< Where it takes floods of datagrams; 0 if it has none.

  auto fields() { return std::tie(is_ready, qpn); }
};

struct LoadOpened {
  std::vector<LoadPort> ports;

  auto fields() { return std::tie(ports); }
};

struct LoadOrder {
  std::uint32_t rail = 0;
  std::uint32_t peer = 0;
  std::uint32_t qpn = 0;              ///< The peer's; 0 asks for a connection.
  std::uint64_t bits_per_second = 0;  ///< 0 is no limit.
  std::uint32_t flow = 0;             ///< Which QP sends the datagrams.

  auto fields() { return std::tie(rail, peer, qpn, bits_per_second, flow); }
};

struct SendLoad {
  std::uint32_t pass = 0;
  std::uint8_t tos = 0;
  bool with_probes = false;
  std::vector<LoadOrder> orders;  ///< At most one for each rail.

  auto fields() { return std::tie(pass, tos, with_probes, orders); }
};

struct FloodSent {
  std::string failure;  ///< Why it did not run to its end.
  std::uint32_t size = 0;
  std::uint64_t sent = 0;
  // Thousandths of the time. `FloodSender::Delays` has the meanings.
  std::uint16_t blocked = 0;
  std::uint16_t starved = 0;
  std::uint16_t stalled = 0;
  bool lacked_processor = false;  ///< The adapter is software, and the host had little time to spare.
  Flow probes;

  auto fields() { return std::tie(failure, size, sent, blocked, starved, stalled, lacked_processor, probes); }
};

struct LoadSent {
  std::vector<FloodSent> floods;  ///< For each order.

  auto fields() { return std::tie(floods); }
};

struct FloodExpected {
  std::uint32_t rail = 0;
  std::uint32_t peer = 0;
  std::uint64_t sent = 0;

  auto fields() { return std::tie(rail, peer, sent); }
};

struct CountLoad {
  std::uint32_t patience_ms = 0;  ///< What is missing when nothing has come for so long is lost.
  std::vector<FloodExpected> floods;

  auto fields() { return std::tie(patience_ms, floods); }
};

struct FloodCounted {
  std::uint64_t received = 0;
  std::uint64_t corrupt = 0;
  std::uint64_t bits_per_second = 0;
  bool overflowed = false;
  bool lacked_processor = false;

  auto fields() { return std::tie(received, corrupt, bits_per_second, overflowed, lacked_processor); }
};

struct LoadCounted {
  std::vector<FloodCounted> floods;  ///< For each that was expected.

  auto fields() { return std::tie(floods); }
};

}  // namespace cm::control
