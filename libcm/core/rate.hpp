// A sender's pace as people give it: in messages or in bits a second.
#pragma once

#include <cstdint>
#include <string_view>

namespace cm {

struct Rate {
  enum class Unit { Messages, Bits };

  double per_second = 0;  ///< 0 is no pace.
  Unit unit = Unit::Messages;

  /// Bits are those of the payload, with no headers.
  double messages_per_second(std::uint32_t message_size) const;
  bool operator==(const Rate&) const = default;
};

/// "1000" is messages. "100Mbit", "1.5Gbps", "64 kb/s" and "9600bit/s" are bits, in powers of ten. Throws
/// `Failure(bad_argument)`, also for "100M" and "100MB/s", which could be meant either way.
Rate parse_rate(std::string_view text);

}  // namespace cm
