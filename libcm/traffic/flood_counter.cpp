#include "traffic/flood_counter.hpp"

#include <algorithm>

namespace cm {

FloodCounter::FloodCounter(std::uint32_t token, bool gives_credit)
    : token_(token),
      first_word_(wire::first_word({.kind = Kind::Load, .stream = token})),
      gives_credit_(gives_credit) {}

void FloodCounter::expect(std::uint32_t pass, Duration length) {
  pass_ = pass;
  length_ = length;
  sources_ = {};
  overflowed_ = false;
  first_ = window_start_ = window_end_ = std::nullopt;
}

Need FloodCounter::take_turn(Channel& channel, TimePoint now) {
  const std::span<const Message> batch = channel.receive();
  if (batch.empty()) {
    note_caught_up();
    // What was dropped after the last message shows only now. An earlier pass's drops may show too, but not
    // yet.
    if (first_ && !gives_credit_ && channel.overflowed()) overflowed_ = true;
    return give_credit(channel, now);
  }
  take(batch, channel.buffer_size());
  taken_ += batch.size();
  if (sources_[0].size != 0) {
    if (first_ && !gives_credit_ && channel.overflowed()) overflowed_ = true;
    latest_ = read(now);
    if (!first_) first_ = latest_;
  }
  return give_credit(channel, now) | Need::another_turn();
}

void FloodCounter::take(std::span<const Message> batch, std::uint32_t readable) {
  Source* source = sources_.data();
  for (const Message& message : batch) {
    const std::byte* data = message.data;
    if (message.size != source->size || message.size == 0 ||
        load<std::uint64_t>(data + 16) != source->extent) {
      Source* other = source_of(message, readable);
      if (other == nullptr) continue;
      source = other;
    }
    const auto second = load<std::uint64_t>(data + 8);
    const std::uint64_t seed = wire::seed_of(source->shared, second);
    const bool is_sound = load<std::uint64_t>(data) == first_word_ &&
                          load<std::uint64_t>(data + 24) == wire::last_word(seed, 0) &&
                          (second / wire::next_sequence % flood_check_stride != 0 ||
                           holds_pattern(data + header_size, message.size - header_size, seed));
    ++source->received;
    if (!is_sound) ++source->corrupt;
  }
}

// Null for what is not of this pass. A new sender must first show a sound header.
FloodCounter::Source* FloodCounter::source_of(const Message& message, std::uint32_t readable) {
  if (message.size < header_size || message.size > readable) return nullptr;
  const auto extent = load<std::uint64_t>(message.data + 16);
  for (Source& source : sources_) {
    if (source.size == message.size && source.extent == extent) return &source;
    if (source.size != 0) continue;
    const Packet packet = read_packet(message.data, message.size, header_size);
    if (packet.condition != Condition::Intact || packet.header.kind != Kind::Load ||
        packet.header.stream != token_ || ProbeMark::from_extent(extent).pass != pass_)
      return nullptr;
    source = {extent, wire::shared_mix(first_word_, extent, 0, message.size), message.size};
    return &source;
  }
  return nullptr;
}

FloodCounter::Reading FloodCounter::read(TimePoint now) const {
  Reading reading{now, {}};
  std::ranges::transform(sources_, reading.received.begin(), &Source::received);
  return reading;
}

void FloodCounter::note_caught_up() {
  if (!first_ || latest_.time < first_->time + flood_warm_up || latest_.time > first_->time + length_) return;
  (window_start_ ? window_end_ : window_start_) = latest_;
}

// Half of the queue, since receives are posted again in batches.
Need FloodCounter::give_credit(Channel& channel, TimePoint now) {
  if (!gives_credit_ || taken_ < next_credit_) return Need::receive_until(never);
  const SendBuffers buffers = channel.reserve(1, header_size);
  if (buffers.count == 0) return Need::sends_until(now + 1ms);
  write_messages(buffers.first, buffers.stride, 1, header_size,
                 {.kind = Kind::Credit,
                  .stream = token_,
                  .sequence = taken_ + std::max(channel.receive_depth() / 2, 1U)});
  channel.send(1, header_size, 0);
  next_credit_ = taken_ + std::max(channel.receive_depth() / 8, 1U);
  return Need::receive_until(never);
}

FloodCounter::Count FloodCounter::count_from(std::uint32_t sender) const {
  const auto* const source = std::ranges::find_if(sources_, [&](const Source& one) {
    return one.size != 0 && ProbeMark::from_extent(one.extent).sender == sender;
  });
  if (source == sources_.end() || !first_) return {};
  const auto at = static_cast<std::size_t>(source - sources_.begin());
  const auto rate = [&](std::uint64_t messages, Duration time) {
    return 8.0 * source->size * static_cast<double>(messages) / to_seconds(time);
  };
  const auto between = [&](const Reading& start, const Reading& end) {
    return rate(end.received[at] - start.received[at], end.time - start.time);
  };
  // A receiver that never caught up has no window, and a path that delivered only a burst has no span.
  const bool has_window = window_start_ && window_end_ &&
                          2 * (window_end_->time - window_start_->time) >= length_ - flood_warm_up;
  return {source->received, source->corrupt,
          has_window                                     ? between(*window_start_, *window_end_)
          : 2 * (latest_.time - first_->time) >= length_ ? between(*first_, latest_)
                                                         : rate(source->received, length_)};
}

Totals FloodCounter::totals() const {
  Totals totals;
  for (const Source& source : sources_) totals.received += source.received;
  return totals;
}

}  // namespace cm
