#include "traffic/feed_format.hpp"

#include <fmt/format.h>

#include "core/failure.hpp"
#include "core/text.hpp"

namespace cm {
namespace {

std::uint64_t number_in(std::span<const std::byte> field, bool little_endian = false) {
  std::uint64_t number = 0;
  for (std::size_t at = 0; at < field.size(); ++at)
    number = number << 8 | std::to_integer<std::uint64_t>(field[little_endian ? field.size() - 1 - at : at]);
  return number;
}

// RFC 3550, section 5.1; and RFC 5761, section 4, for the packet types that are RTCP's.
FeedHeader read_rtp(std::span<const std::byte> packet) {
  constexpr std::size_t shortest_rtcp = 8;
  constexpr std::size_t fixed_header = 12;
  if (packet.size() < shortest_rtcp) return {};
  const auto first = std::to_integer<std::size_t>(packet[0]);
  const auto type = std::to_integer<unsigned>(packet[1]);
  if (first >> 6 != 2) return {};
  if (type >= 192 && type <= 223) return {FeedHeader::Kind::Control};
  if (packet.size() < fixed_header + 4 * (first & 0xf)) return {};
  return {FeedHeader::Kind::Numbered, number_in(packet.subspan(2, 2)),
          static_cast<std::uint32_t>(number_in(packet.subspan(8, 4)))};
}

}  // namespace

std::string FeedFormat::text() const {
  if (kind != Kind::Field) return kind == Kind::Rtp ? "rtp" : "raw";
  return fmt::format("{}:{}{}", offset, bytes, little_endian ? ":le" : "");
}

FeedFormat parse_feed_format(std::string_view text) {
  constexpr std::uint64_t last_offset = 65000;
  std::string name = lower_case(std::string(text));
  if (name == "raw") return {};
  if (name == "rtp") return {FeedFormat::Kind::Rtp, 2, 2};
  const bool little_endian = name.ends_with(":le");
  if (little_endian || name.ends_with(":be")) name.resize(name.size() - 3);
  const std::size_t colon = name.find(':');
  const auto offset = parse_unsigned(name.substr(0, colon));
  const auto bytes = colon != std::string::npos ? parse_unsigned(name.substr(colon + 1)) : std::nullopt;
  if (!offset || !bytes || *offset > last_offset || *bytes < 1 || *bytes > 8) {
    fail(error(
        cause::bad_argument,
        fmt::format("\"{}\" is not raw, rtp or OFFSET:BYTES[:le], with an offset up to {} and 1 to 8 bytes.",
                    printable(text), last_offset),
        "For a 32-bit number at the start of the payload, give 0:4."));
  }
  return {FeedFormat::Kind::Field, static_cast<std::uint32_t>(*offset), static_cast<std::uint32_t>(*bytes),
          little_endian};
}

FeedHeader read_feed_header(const FeedFormat& format, std::span<const std::byte> packet) {
  if (format.kind == FeedFormat::Kind::Rtp) return read_rtp(packet);
  if (packet.size() < format.offset + format.bytes) return {};
  return {FeedHeader::Kind::Numbered,
          number_in(packet.subspan(format.offset, format.bytes), format.little_endian)};
}

}  // namespace cm
