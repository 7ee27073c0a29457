#include "traffic/flood_sender.hpp"

#include <algorithm>

namespace cm {
namespace {

// A slow flood wakes about this often, so that many fit on one machine.
constexpr Duration flood_tick = 4ms;
constexpr Duration shortest_nap = 300us;
constexpr Duration longest_flush = 100ms;

}  // namespace

Need FloodSender::take_turn(Channel& channel, TimePoint now) {
  if (!began_) begin(channel, now);
  account_for(now - std::exchange(last_turn_, now));
  if (now - *began_ >= flood_.length) return finish(channel, now);

  if (flood_.needs_credit) take_credit(channel);
  if (posted_ == credit_) {
    channel.confirm();
    return wait_for_room(channel.sends().outstanding() > 0 ? blocked_ : starved_, now);
  }
  std::uint64_t most = std::min<std::uint64_t>(credit_ - posted_, UINT32_MAX);
  if (pacer_) {
    pacer_->limit_lag(posted_, now, flood_tick);
    const std::uint64_t due = pacer_->due_by(now);
    if (due <= posted_) return Need::receive_until(std::min(pacer_->time_of(posted_), now + flood_tick));
    most = std::min(most, due - posted_);
  }
  const SendBuffers buffers = channel.reserve(static_cast<std::uint32_t>(most), flood_.size);
  if (buffers.count == 0) return wait_for_room(blocked_, now);
  write(buffers);
  channel.send(buffers.count, flood_.size, flood_.destination);
  posted_ += buffers.count;
  ++batches_;
  return Need::another_turn();
}

void FloodSender::begin(const Channel& channel, TimePoint now) {
  constexpr double longest_burst = 32;
  began_ = last_turn_ = now;
  confirmed_before_ = channel.sends().confirmed + channel.sends().outstanding();
  if (flood_.rate == 0) return;
  const double burst = std::clamp(flood_.rate * to_seconds(flood_tick), 1.0, longest_burst);
  pacer_.emplace(now, flood_.rate, static_cast<std::uint32_t>(burst));
}

void FloodSender::account_for(Duration gap) {
  // A full queue holds at least three batches.
  const bool ran_dry = gap > 2 * flood_tick && gap > 3 * batch_time();
  Duration* account = ran_dry ? &stalled_ : waiting_in_;
  if (account != nullptr) *account += gap;
  waiting_in_ = nullptr;
}

void FloodSender::take_credit(Channel& channel) {
  for (const Message& message : channel.receive()) {
    const Packet packet = read_packet(message.data, message.size, channel.buffer_size());
    if (packet.condition == Condition::Intact && packet.header.kind == Kind::Credit)
      credit_ = std::max(credit_, packet.header.sequence);
  }
}

void FloodSender::write(const SendBuffers& buffers) const {
  const std::uint64_t first = wire::first_word({.kind = Kind::Load, .stream = flood_.token});
  const std::uint64_t extent = flood_.mark.extent();
  const std::uint64_t shared = wire::shared_mix(first, extent, 0, flood_.size);
  std::byte* to = buffers.first;
  for (std::uint64_t sequence = posted_, end = posted_ + buffers.count; sequence != end;
       ++sequence, to += buffers.stride) {
    const std::uint64_t second = sequence * wire::next_sequence;
    const std::uint64_t seed = wire::seed_of(shared, second);
    store(to, first);
    store(to + 8, second);
    store(to + 16, extent);
    store(to + 24, wire::last_word(seed, 0));
    if (sequence % flood_check_stride == 0) fill_pattern(to + header_size, flood_.size - header_size, seed);
  }
}

Need FloodSender::wait_for_room(Duration& account, TimePoint now) {
  waiting_in_ = &account;
  // A socket cannot tell when it has room, and on a slow path it need not be asked often.
  const Duration nap = std::min(batch_time() / 2, flood_tick);
  return nap < shortest_nap || flood_.needs_credit ? Need::sends_until(now + flood_tick)
                                                   : Need::receive_until(now + nap);
}

Need FloodSender::finish(Channel& channel, TimePoint now) {
  channel.confirm();
  confirmed_ = channel.sends().confirmed - std::min(channel.sends().confirmed, confirmed_before_);
  const bool is_over = flood_.needs_credit || channel.sends().outstanding() == 0 ||
                       now - *began_ >= flood_.length + longest_flush;
  return is_over ? Need::nothing() : Need::sends_until(now + flood_tick);
}

FloodSender::Delays FloodSender::delays() const {
  const auto share = [&](Duration part) {
    return std::min(to_seconds(part) / to_seconds(flood_.length), 1.0);
  };
  return {share(blocked_), share(starved_), share(stalled_)};
}

}  // namespace cm
