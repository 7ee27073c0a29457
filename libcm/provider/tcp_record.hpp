// The 52-byte record in which ibv_rc_pingpong sends a QP's address.
#pragma once

#include "node/config.hpp"

namespace cm {

struct TcpRecord {
  static constexpr std::size_t wire_size = 52;

  QueueAddress address;
  /// The PSN starts with an upper-case letter, which stock reads but never writes.
  bool ours = false;

  /// For a record of ours the PSN must come from `marked_psn`.
  std::string encode() const;
  static std::optional<TcpRecord> decode(std::string_view bytes);
};

/// A random 24-bit PSN whose first hex digit is a letter.
std::uint32_t marked_psn();

}  // namespace cm
