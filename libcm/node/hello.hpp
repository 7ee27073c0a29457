// What two of ours tell each other before any test traffic: in CM private data, or over TCP.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/pkey.hpp"

namespace cm {

/// The test that a node is for.
struct Plan {
  std::uint32_t size = 100;
  std::uint64_t count = 10;
  std::uint32_t connections = 1;
  std::uint32_t mtu = 0;  ///< The RC path MTU that the user asked for, or 0.
  bool timed = false;     ///< The client sends for a time; `count` is then that of the replies.
  bool sweep = false;
  bool ping_pong = false;
  bool check = false;         ///< RC payloads are checked.
  std::uint64_t token = 0;    ///< Says which mesh run, and which of its endpoints, is calling.
  bool tells_damage = false;  ///< After a checked RC run, it can say how many messages arrived damaged.

  /// False for a run that only sets up.
  bool moves_data() const { return size > 0 && (count > 0 || timed); }
  /// False for a program that uses the library. It has no count, and `size` is the largest that it takes.
  bool is_test() const { return connections > 0; }
  bool operator==(const Plan&) const = default;
};

/// What an InfiniBand subnet administrator says of the way between two ports.
struct SubnetPath {
  std::uint32_t mtu = 0;  ///< The smallest of its links'.
  std::uint8_t sl = 0;
  bool operator==(const SubnetPath&) const = default;
};

struct Hello {
  /// Fits the smallest private data, an RC request's 56 bytes.
  static constexpr std::size_t wire_size = 48;

  Plan plan;
  std::uint32_t active_mtu = 0;
  std::optional<Pkey> pkey;
  std::uint16_t udp_port = 0;  ///< Where the `ip` provider takes datagrams.
  bool refusing = false;       ///< The sender will not take part.
  // These two share their bytes, and the first also those of `udp_port`.
  std::uint64_t port_guid = 0;  ///< From an `scm` server on InfiniBand, so that its client can find the path.
  std::optional<SubnetPath> path;  ///< From a client on InfiniBand, which alone asks for it.

  std::string encode() const;
  /// Nothing for a stock peer's private data, which is empty or zeros. Padding may follow.
  static std::optional<Hello> decode(std::string_view bytes);
  bool operator==(const Hello&) const = default;
};

}  // namespace cm
