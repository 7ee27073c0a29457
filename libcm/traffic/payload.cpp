#include "traffic/payload.hpp"

namespace cm {
namespace {

constexpr Duration stamp_unit = 16ns;

bool is_a_few_blocks(std::uint32_t size) {
  return size > header_size && size < header_size + least_wide_pattern && size % pattern_block == 0;
}

template <auto Fill>
void write_run(std::byte* to, const std::byte* end, std::size_t stride, std::uint32_t size,
               const Header& header) {
  const std::uint64_t first = wire::first_word(header);
  const std::uint64_t extent = header.extent;
  const std::uint32_t stamp = header.stamp;
  const std::uint64_t shared = wire::shared_mix(first, extent, stamp, size);
  for (std::uint64_t second = wire::second_word(header); to != end;
       to += stride, second += wire::next_sequence) {
    const std::uint64_t seed = wire::seed_of(shared, second);
    store(to, first);
    store(to + 8, second);
    store(to + 16, extent);
    store(to + 24, wire::last_word(seed, stamp));
    Fill(to + header_size, size - header_size, seed);
  }
}

// The messages that were written together with the first: they share its size, extent and stamp.
template <auto Holds>
const Message* skip_run(const Message* message, const Message* end, std::uint64_t first,
                        std::uint64_t second) {
  const std::uint32_t size = message->size;
  const auto extent = load<std::uint64_t>(message->data + 16);
  const auto stamp = load<std::uint32_t>(message->data + 24);
  const std::uint64_t shared = wire::shared_mix(first, extent, stamp, size);
  for (; message != end && message->size == size; ++message, second += wire::next_sequence) {
    const std::byte* data = message->data;
    const std::uint64_t seed = wire::seed_of(shared, second);
    if (load<std::uint64_t>(data) != first || load<std::uint64_t>(data + 8) != second ||
        load<std::uint64_t>(data + 16) != extent ||
        load<std::uint64_t>(data + 24) != wire::last_word(seed, stamp) ||
        !Holds(data + header_size, size - header_size, seed)) {
      break;
    }
  }
  return message;
}

std::uint64_t digest_of(const Body& body) {
  std::uint64_t digest = 0;
  for (const std::uint64_t word : body) digest = std::rotl(wire::seed_of(digest, word), 29);
  return digest & largest_sequence;
}

Header header_of(std::uint64_t first, std::uint64_t second, std::uint64_t extent, std::uint32_t stamp) {
  return {.kind = static_cast<Kind>(first >> 24 & 0xf),
          .flags = static_cast<std::uint8_t>(first >> 28 & 0xf),
          .stream = static_cast<std::uint32_t>(first >> 32),
          .sequence = second >> 8,
          .step = static_cast<std::uint8_t>(second & 0xf),
          .last_step = static_cast<std::uint8_t>(second >> 4 & 0xf),
          .extent = extent,
          .stamp = stamp};
}

bool read_body(const std::byte* data, std::uint32_t readable, Packet& packet) {
  if (readable < size_with_body) return false;
  for (std::size_t at = 0; at < packet.body.size(); ++at) {
    packet.body[at] = load<std::uint64_t>(data + header_size + 8 * at);
  }
  return digest_of(packet.body) == packet.header.sequence;
}

}  // namespace

std::uint32_t stamp_of(TimePoint time) {
  return static_cast<std::uint32_t>(time.time_since_epoch() / stamp_unit);
}

Duration time_since(std::uint32_t stamp, TimePoint now) {
  return static_cast<std::uint32_t>(stamp_of(now) - stamp) * stamp_unit;
}

std::uint64_t timed_extent(Duration length, Duration elapsed) {
  return static_cast<std::uint64_t>(length / 1ms) << 32 | static_cast<std::uint32_t>(elapsed / 1ms);
}

Duration elapsed_in(std::uint64_t timed_extent) {
  return static_cast<std::uint32_t>(timed_extent) * 1ms;
}

std::uint8_t last_sweep_step(std::uint32_t largest) {
  std::uint8_t step = 0;
  while (step + 1U < most_steps && sweep_size(step) < largest) ++step;
  return step;
}

std::uint64_t wire::first_word(const Header& header) {
  return magic | static_cast<std::uint64_t>(header.kind) << 24 | std::uint64_t{header.flags} << 28 |
         std::uint64_t{header.stream} << 32;
}

std::uint64_t wire::second_word(const Header& header) {
  return header.sequence << 8 | std::uint64_t{header.last_step} << 4 | header.step;
}

void write_messages(std::byte* to, std::size_t stride, std::uint32_t count, std::uint32_t size,
                    const Header& header) {
  std::byte* const end = to + count * stride;
  if (size < header_size) {
    for (; to != end; to += stride) std::memset(to, 0, size);
  } else if (is_a_few_blocks(size)) {
    write_run<fill_blocks>(to, end, stride, size, header);
  } else {
    write_run<fill_pattern>(to, end, stride, size, header);
  }
}

const Message* skip_in_order(const Message* message, const Message* end, std::uint32_t size,
                             const Header& expected) {
  const auto skip = is_a_few_blocks(size) ? skip_run<holds_blocks> : skip_run<holds_pattern>;
  const std::uint64_t first = wire::first_word(expected);
  std::uint64_t second = wire::second_word(expected);
  while (message != end && message->size == size) {
    const Message* next = skip(message, end, first, second);
    if (next == message) break;
    second += (next - message) * wire::next_sequence;
    message = next;
  }
  return message;
}

void write_with_body(std::byte* to, Header header, const Body& body) {
  header.sequence = digest_of(body);
  write_messages(to, size_with_body, 1, size_with_body, header);
  for (std::size_t at = 0; at < body.size(); ++at) store(to + header_size + 8 * at, body[at]);
}

Packet read_packet(const std::byte* data, std::uint32_t size, std::uint32_t readable) {
  Packet packet;
  readable = std::min(size, readable);
  if (readable < header_size) return packet;
  // With the magic put right, so that damage to it does not make the message pass for a stock peer's.
  const std::uint64_t as_sent = load<std::uint64_t>(data);
  const std::uint64_t first = (as_sent & ~wire::magic_mask) | wire::magic;
  const auto second = load<std::uint64_t>(data + 8);
  packet.header = header_of(first, second, load<std::uint64_t>(data + 16), load<std::uint32_t>(data + 24));
  const Header& header = packet.header;
  const std::uint64_t seed =
      wire::seed_of(wire::shared_mix(first, header.extent, header.stamp, size), second);
  const bool checks = load<std::uint32_t>(data + 28) == seed >> 32;
  if (!checks && as_sent != first) return packet;
  if (!checks || as_sent != first || header.step > header.last_step || header.last_step >= most_steps) {
    packet.condition = Condition::DamagedHeader;
    return packet;
  }
  const bool has_body = header.kind == Kind::End || header.kind == Kind::Report;
  const bool intact = has_body ? read_body(data, readable, packet)
                               : holds_pattern(data + header_size, readable - header_size, seed);
  packet.condition = intact ? Condition::Intact : Condition::DamagedPayload;
  return packet;
}

}  // namespace cm
