// The payload header, and a receiver and a sender that are fed any datagrams, with sound check words too.
#include <fuzzer/FuzzedDataProvider.h>

#include "../unit/memory_network.hpp"
#include "fuzz.hpp"

namespace cm::fuzz {
namespace {

using namespace memory;

void check_reader(std::string_view input) {
  const std::span bytes = std::as_bytes(std::span(input));
  const Datagram datagram{.bytes = {bytes.begin(), bytes.end()}};
  const Packet packet = datagram.packet();
  if (packet.condition != Condition::Intact || datagram.is(Kind::End) || datagram.is(Kind::Report)) return;
  require(message_with(packet.header, static_cast<std::uint32_t>(input.size())) == datagram.bytes,
          "only what a sender writes is intact");
}

// Mostly small, so that numbers meet.
std::uint64_t number_from(FuzzedDataProvider& input) {
  const auto small = input.ConsumeIntegral<std::uint8_t>();
  return small < 240 ? small % 8 : input.ConsumeIntegral<std::uint64_t>();
}

Datagram datagram_from(FuzzedDataProvider& input, std::uint32_t first_stream) {
  const auto choices = input.ConsumeIntegral<std::uint16_t>();
  const auto bits = [&](int first, int count) {
    return static_cast<std::uint8_t>(choices >> first & ((1 << count) - 1));
  };
  Header header{.kind = static_cast<Kind>(bits(0, 3)),
                .flags = bits(3, 4),
                .stream = first_stream + bits(7, 1),
                .sequence = number_from(input) & largest_sequence,
                .step = bits(8, 1),
                .last_step = bits(9, 2),
                .extent = number_from(input),
                .stamp = static_cast<std::uint32_t>(number_from(input))};
  constexpr std::uint32_t sizes[] = {100, header_size, 8, 2000};
  Datagram datagram{origin_of(9 + bits(11, 1)), message_with(header, sizes[bits(12, 2)])};
  if (header.kind == Kind::End || header.kind == Kind::Report) {
    Body body;
    for (std::uint64_t& word : body) word = number_from(input);
    datagram.bytes.resize(size_with_body);
    write_with_body(datagram.bytes.data(), header, body);
    header.sequence = datagram.sequence();
  }
  if (bits(14, 2) == 3) {
    datagram.bytes[input.ConsumeIntegral<std::uint8_t>() % datagram.bytes.size()] ^= std::byte{1};
  } else if (datagram.bytes.size() >= header_size) {
    require(datagram.packet().header == header, "a header survives a round trip");
  }
  return datagram;
}

}  // namespace

void check(std::string_view bytes) {
  check_reader(bytes);
  FuzzedDataProvider input(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  TrafficPlan plan{
      .count = 4, .rate = 10, .sweep = input.ConsumeBool(), .receivers = 1, .wait = 1s, .timeout = 300ms};
  if (input.ConsumeBool()) plan.duration = 300ms;
  Network network;
  const MemoryHost& sender = network.add_sender(plan);
  const MemoryHost& receiver = network.add_receiver(plan);
  // The two hear only the input, and it needs the sender's random stream number.
  std::uint32_t stream = 0;
  network.copies = [&](Datagram& datagram, std::uint16_t) {
    if (datagram.origin.sender.lid == sender.channel.host) stream = datagram.packet().header.stream;
    return datagram.origin.sender.lid > receiver.channel.host ? 1 : 0;
  };
  network.run(1ms);
  std::uint64_t datagrams = 0;
  bool timed = plan.duration.has_value();
  for (Duration delay{}; input.remaining_bytes() > 0 && datagrams < 64; ++datagrams) {
    delay += input.ConsumeIntegral<std::uint8_t>() * 1ms;
    const Datagram datagram = datagram_from(input, stream);
    timed = timed || (datagram.packet().header.flags & flag::timed) != 0;
    network.inject(datagram, delay);
  }
  require(network.run(60s), "both ends stop once the datagrams do");

  std::uint64_t received = 0;
  for (const Flow& flow : receiver.outcome().flows) {
    received += flow.received.value();
    require(!flow.sent || *flow.received + flow.lost.value() <= *flow.sent,
            "no more is counted than was sent");
  }
  require(received <= datagrams, "no more is received than arrived");
  require(!receiver.causes().empty() || timed || received >= plan.count,
          "a counted run passes only with its count");
  require(!sender.causes().empty() || datagrams >= 2, "a sender passes only with an answer and a report");
}

}  // namespace cm::fuzz
