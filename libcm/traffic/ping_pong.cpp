#include "traffic/ping_pong.hpp"

#include <fmt/format.h>

#include "node/verify.hpp"
#include "traffic/tally.hpp"

namespace cm {
namespace {

constexpr std::uint32_t page = 4096;
constexpr std::byte stock_byte{0x7b};

// A stock server with -c wants a zero at the start of each page.
void fill_stock_pattern(std::byte* to, std::uint32_t size) {
  std::fill_n(to, size, stock_byte);
  for (std::size_t at = 0; at < size; at += page) to[at] = {};
}

// A stock client without -c has no zero there.
bool is_stock_page(const std::byte* data, std::uint32_t size) {
  return (data[0] == stock_byte || data[0] == std::byte{}) &&
         std::count(data + 1, data + size, stock_byte) == size - 1;
}

std::uint64_t seed_for(std::uint64_t message, bool from_client) {
  return wire::seed_of(2 * message + 1, from_client ? 1 : 0);
}

}  // namespace

QueueOptions queues_for_ping_pong(QueueOptions queues, std::uint32_t size, std::uint32_t receive_depth) {
  // With a few buffers, a message need not wait for the acknowledgement of the one before it.
  queues.send_depth = size <= 1 << 20 ? 4 : 1;
  // A receive is posted again only after the answer has left, and iWARP does not wait for one.
  queues.receive_depth = std::max(receive_depth, 2U);
  queues.buffer_size = std::max(size, header_size);  // Room for the count of damage.
  queues.for_latency = true;
  return queues;
}

PingPong::PingPong(const PingPongPlan& plan, std::function<bool()> peer_has_left)
    : plan_(plan), peer_has_left_(std::move(peer_has_left)) {}

Need PingPong::take_turn(Channel& channel, TimePoint now) {
  if (!began_) began_ = last_progress_ = now;
  const std::span<const Message> batch = channel.receive();
  for (const Message& message : batch) take(message, channel, now);
  const bool owes_message = sent_ < std::min(plan_.count, received_ + (plan_.is_client ? 1 : 0));
  if (owes_message) return send(channel, now) ? Need::another_turn() : wait(channel, true, now);
  if (received_ < plan_.count) return batch.empty() ? wait(channel, false, now) : Need::another_turn();
  if (plan_.tells_damage) return swap_damage(channel, now);
  // The last reply shows the client that all its messages arrived, even if their acknowledgement is lost.
  if (plan_.is_client) return Need::nothing();
  channel.confirm();
  return channel.sends().confirmed == sent_ ? Need::nothing() : wait(channel, true, now);
}

bool PingPong::send(Channel& channel, TimePoint now) {
  const SendBuffers buffers = channel.reserve(1, plan_.size);
  if (buffers.count == 0) return false;
  if (plan_.own_pattern) {
    fill_pattern(buffers.first, plan_.size, seed_for(sent_, plan_.is_client));
  } else if (std::find(filled_.begin(), filled_.end(), buffers.first) == filled_.end()) {
    fill_stock_pattern(buffers.first, plan_.size);
    filled_.push_back(buffers.first);
  }
  channel.send(1, plan_.size, 0);
  ++sent_;
  last_sent_ = last_progress_ = now;
  return true;
}

void PingPong::take(const Message& message, Channel& channel, TimePoint now) {
  if (received_ == plan_.count) return take_surplus(message, now);
  if (message.size != plan_.size) {
    fail(error(cause::parameter_mismatch,
               fmt::format("The peer sends {} bytes, and this end {}.", message.size, plan_.size),
               "Give both ends the same -s."));
  }
  if (plan_.check) check(message.data);
  if (sent_ > 0) round_trips_.add(now - last_sent_);
  if (plan_.timestamps) {
    const std::uint64_t gap =
        channel.last_timestamp() - std::exchange(last_timestamp_, channel.last_timestamp());
    if (received_ > 0)
      gaps_ = {std::min(gaps_.least, gap), std::max(gaps_.most, gap), gaps_.sum + gap, gaps_.count + 1};
  }
  ++received_;
  last_progress_ = now;
}

void PingPong::take_surplus(const Message& message, TimePoint now) {
  if (!plan_.tells_damage || std::exchange(heard_damage_, true)) {
    fail(error(cause::parameter_mismatch, fmt::format("The peer sends more than {} messages.", plan_.count),
               "Give both ends the same -n."));
  }
  const Packet packet = read_packet(message.data, message.size, header_size);
  if (packet.condition == Condition::Intact) corrupt_at_peer_ = std::min(packet.header.sequence, plan_.count);
  if (!ended_) ended_ = last_progress_;
  last_progress_ = now;
}

// One more round trip, which is not measured.
Need PingPong::swap_damage(Channel& channel, TimePoint now) {
  if (!ended_) ended_ = last_progress_;
  if (!told_damage_ && (plan_.is_client || heard_damage_)) {
    const SendBuffers buffers = channel.reserve(1, header_size);
    if (buffers.count == 0) return wait(channel, true, now);
    write_messages(buffers.first, buffers.stride, 1, header_size, {.sequence = damage_seen()});
    channel.send(1, header_size, 0);
    told_damage_ = true;
    last_progress_ = now;
  }
  if (!heard_damage_) return wait(channel, false, now);
  if (plan_.is_client) return Need::nothing();
  channel.confirm();
  return channel.sends().confirmed > sent_ ? Need::nothing() : wait(channel, true, now);
}

std::uint64_t PingPong::damage_seen() const {
  return corrupt_ + (heard_damage_ && !corrupt_at_peer_ ? 1 : 0);
}

void PingPong::check(const std::byte* data) {
  const std::uint64_t seed = seed_for(received_, !plan_.is_client);
  for (std::uint64_t at = 0; at < plan_.size; at += page) {
    const auto size = static_cast<std::uint32_t>(std::min<std::uint64_t>(page, plan_.size - at));
    if (plan_.own_pattern ? holds_pattern(data + at, size, seed + at / 8 * pattern_step)
                          : is_stock_page(data + at, size)) {
      continue;
    }
    if (corrupt_++ == 0) damaged_page_ = at / page;
    return;
  }
}

Need PingPong::wait(Channel& channel, bool for_sends, TimePoint now) {
  // A send that the peer never acknowledged fails here, which says more than the silence does.
  if (now - last_progress_ > 10ms) channel.confirm();
  const bool left = peer_has_left_();
  if (channel.fault() && !left) return Need::another_turn();
  if (!left && now - last_progress_ < plan_.timeout) {
    const TimePoint deadline = last_progress_ + plan_.timeout;
    return for_sends ? Need::sends_until(deadline) : Need::receive_until(deadline);
  }
  // A client of ours leaves only once it has the last reply.
  const bool has_all =
      received_ == plan_.count && sent_ == plan_.count && heard_damage_ == plan_.tells_damage;
  if (left && has_all) return Need::nothing();
  const std::string progress = fmt::format("after {} of {} round trips", received_, plan_.count);
  if (left) fail(error(cause::peer_lost, fmt::format("The peer left {}.", progress), "Read its own output."));
  if (received_ > 0) {
    fail(error(cause::peer_lost,
               fmt::format("The peer fell silent for {:g} s {}.", to_seconds(plan_.timeout), progress),
               "Read its own output: it has died, has a smaller -n, or the path has failed."));
  }
  fail(error(cause::rdma_blocked,
             fmt::format("The connection was set up, but no message arrived within {:g} s.",
                         to_seconds(plan_.timeout)),
             check_both_ways(plan_.transport) + " A stock peer must have the same -s, -m and kind of GID.")
           .likely());
}

void PingPong::report(const Names& names, Outcome& outcome) const {
  Flow out{.kind = FlowKind::Rc, .from = names.local, .to = names.peer, .size = plan_.size, .sent = sent_};
  out.rtt_us = round_trips_.round_trips();
  set_rate(out, received_, elapsed());
  Flow in{.kind = FlowKind::Rc, .from = names.peer, .to = names.local, .size = plan_.size};
  in.received = received_ - corrupt_;
  in.unverified = plan_.check ? 0 : received_;
  if (plan_.check) in.corrupt = damage_seen();
  // Each message that came back answers one of this end's.
  if (plan_.is_client || received_ == plan_.count) out.received = received_ - corrupt_at_peer_.value_or(0);
  out.corrupt = corrupt_at_peer_;
  if (received_ == plan_.count) {
    in.sent = received_;
    in.lost = out.lost = 0;
  }
  outcome.flows.push_back(std::move(out));
  outcome.flows.push_back(std::move(in));
}

}  // namespace cm
