// What our datagrams carry: a 32-byte header with a check word, then a pattern that differs in every message.
// docs/formats.md has the layout.
#pragma once

#include <array>
#include <cstdint>

#include "core/bytes.hpp"
#include "node/channel.hpp"
#include "traffic/pattern.hpp"

namespace cm {

inline constexpr std::uint32_t header_size = 32;

enum class Kind : std::uint8_t {
  Data,
  Call,    ///< A sender asks who is listening.
  End,     ///< A sender has finished. The body is how many messages each step had.
  Answer,  ///< To a `Call`.
  Echo,    ///< To `Data` that asked for one.
  Report,  ///< To an `End`. The body is what the receiver counted.
  Probe,   ///< The mesh's.
  Load,    ///< The mesh's, under --load. Only some carry the pattern.
  Credit,  ///< Lets a connection send more `Load`.
  Beat,    ///< A watch's probe.
  BeatEcho,
};

namespace flag {
inline constexpr std::uint8_t timed = 1;
inline constexpr std::uint8_t wants_echo = 2;
/// The same bit on an `End`: the timed run went as fast as it could.
inline constexpr std::uint8_t unpaced = 2;
inline constexpr std::uint8_t wants_report = 4;
/// On an `End`: no more will follow. On a `Report`: the receiver leaves early.
inline constexpr std::uint8_t farewell = 8;
}  // namespace flag

struct Header {
  Kind kind = Kind::Data;
  std::uint8_t flags = 0;
  std::uint32_t stream = 0;    ///< One sender's traffic to one destination.
  std::uint64_t sequence = 0;  ///< 56 bits.
  std::uint8_t step = 0;       ///< Of a size sweep; 4 bits, like `last_step`.
  std::uint8_t last_step = 0;
  std::uint64_t extent = 0;  ///< Data: the total, or `timed_extent`. A reply: who sent it.
  std::uint32_t stamp = 0;   ///< Data and its echo: `stamp_of` the send. Call and End: reply spread in us.
  bool operator==(const Header&) const = default;
};

inline constexpr std::uint64_t largest_sequence = (std::uint64_t{1} << 56) - 1;

/// The sender's own clock in units of 16 ns. It wraps after 68 s, and only the sender reads it.
std::uint32_t stamp_of(TimePoint time);
Duration time_since(std::uint32_t stamp, TimePoint now);

/// The upper half is the length of the run, and the lower how much of it has passed, in milliseconds.
std::uint64_t timed_extent(Duration length, Duration elapsed);
Duration elapsed_in(std::uint64_t timed_extent);

/// A sweep doubles from the header's size, and ends with `largest`.
inline constexpr std::size_t most_steps = 12;
std::uint8_t last_sweep_step(std::uint32_t largest);
constexpr std::uint32_t sweep_size(std::uint8_t step) {
  return header_size << step;
}

namespace wire {

inline constexpr std::uint64_t magic = 0x016bc3;  // The last byte is the version.
inline constexpr std::uint64_t magic_mask = 0xffffff;
inline constexpr std::uint64_t next_sequence = 1 << 8;

std::uint64_t first_word(const Header& header);
std::uint64_t second_word(const Header& header);

// The check is in two parts, so that a batch pays once for what its messages share.
constexpr std::uint64_t shared_mix(std::uint64_t first, std::uint64_t extent, std::uint32_t stamp,
                                   std::uint32_t size) {
  return first * 0xd6e8feb86659fd93 + extent * 0xc2b2ae3d27d4eb4f +
         (std::uint64_t{size} << 32 | stamp) * 0xa0761d6478bd642f;
}
/// Its upper half is the check word, and all of it seeds the pattern.
constexpr std::uint64_t seed_of(std::uint64_t shared, std::uint64_t second) {
  return (shared + second) * 0xff51afd7ed558ccd;
}

constexpr std::uint64_t last_word(std::uint64_t seed, std::uint32_t stamp) {
  return (seed & 0xffffffff00000000) | stamp;
}

}  // namespace wire

/// Writes `count` messages of `size` bytes, numbered from `header.sequence`. One too short for a header is
/// zeros.
void write_messages(std::byte* to, std::size_t stride, std::uint32_t count, std::uint32_t size,
                    const Header& header);

/// Skips the messages of `size` bytes that are undamaged and numbered on from `expected`, whatever their
/// extent and stamp. With `write_messages`, this is the datapath's inner loop.
const Message* skip_in_order(const Message* message, const Message* end, std::uint32_t size,
                             const Header& expected);

/// What `End` and `Report` carry in place of the pattern.
using Body = std::array<std::uint64_t, most_steps>;
inline constexpr std::uint32_t size_with_body = header_size + sizeof(Body);

/// Writes `size_with_body` bytes. The header's sequence becomes the body's digest.
void write_with_body(std::byte* to, Header header, const Body& body);

enum class Condition {
  Intact,
  DamagedPayload,  ///< The header can be believed.
  DamagedHeader,
  Unmarked,  ///< Not ours, or too short to tell.
};

struct Packet {
  Condition condition = Condition::Unmarked;
  Header header;
  Body body;  ///< Only an intact `End` or `Report` sets it.
};

/// Reads no more than `readable` bytes of a message that was `size` bytes long.
Packet read_packet(const std::byte* data, std::uint32_t size, std::uint32_t readable);

}  // namespace cm
