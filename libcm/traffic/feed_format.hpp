// Where someone else's packets keep their sequence numbers.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace cm {

struct FeedFormat {
  enum class Kind { Raw, Rtp, Field };

  Kind kind = Kind::Raw;
  std::uint32_t offset = 0;
  std::uint32_t bytes = 0;
  bool little_endian = false;

  bool is_numbered() const { return kind != Kind::Raw; }
  /// The largest number, after which it wraps.
  std::uint64_t mask() const { return bytes >= 8 ? UINT64_MAX : (std::uint64_t{1} << 8 * bytes) - 1; }
  /// As `parse_feed_format` reads it.
  std::string text() const;
  bool operator==(const FeedFormat&) const = default;
};

/// "raw", "rtp" or "OFFSET:BYTES[:le]". Throws `Failure(bad_argument)`.
FeedFormat parse_feed_format(std::string_view text);

struct FeedHeader {
  enum class Kind { Numbered, Control, Malformed };

  Kind kind = Kind::Malformed;  ///< `Control` is RTCP on the port of the data.
  std::uint64_t number = 0;
  std::uint32_t ssrc = 0;
};

/// For a format with numbers. Reads nothing outside `packet`.
FeedHeader read_feed_header(const FeedFormat& format, std::span<const std::byte> packet);

}  // namespace cm
