#include "traffic/prober.hpp"

namespace cm {
namespace {

// A slow series wakes no more often than this.
constexpr Duration tick = 2ms;
constexpr std::uint32_t most_turns_at_once = 64;
constexpr Duration retry_pause = 200us;
// How long a series waits in all for room in its send queues. The rest is then not sent.
constexpr Duration longest_stall = 3s;

}  // namespace

void Prober::begin_pass(std::uint32_t pass, std::uint8_t tos, std::function<void(const Echo&)> on_echo,
                        std::uint32_t run) {
  pass_ = pass;
  tos_ = tos;
  run_ = run;
  on_echo_ = std::move(on_echo);
  counts_.erase(counts_.begin(), counts_.lower_bound({pass_, 0}));
  stop_sending();
}

void Prober::send(ProbeSeries series) {
  series_ = std::move(series);
  const double turns_a_second = series_.rate / std::min(series_.run, std::max(series_.count, 1U));
  turns_at_once_ = static_cast<std::uint32_t>(
      std::clamp<double>(turns_a_second * to_seconds(tick), 1, most_turns_at_once));
  pacer_.emplace(series_.start, turns_a_second, turns_at_once_);
  turn_ = 0;
  turns_ = series_.targets.size() * ((series_.count + series_.run - 1) / series_.run);
  retry_time_.reset();
  stalled_ = {};
}

std::optional<TimePoint> Prober::sends_until() const {
  if (turn_ == turns_) return std::nullopt;
  return pacer_->time_of(turns_ - 1);
}

Need Prober::send_due(TimePoint now) {
  if (turn_ == turns_) return Need::receive_until(never);
  if (retry_time_ && now < *retry_time_) return Need::receive_until(*retry_time_);
  retry_time_.reset();
  // A burst after a stall could overrun the receivers, and a pass may as well take longer.
  pacer_->limit_lag(turn_, now, tick);
  const std::uint64_t due = std::min({pacer_->due_by(now), turn_ + turns_at_once_, turns_});
  for (; turn_ < due; ++turn_) {
    ProbeSeries::Target& target = series_.targets[turn_ % series_.targets.size()];
    const auto first = static_cast<std::uint32_t>(turn_ / series_.targets.size()) * series_.run;
    if (target.sent < first || send_run(target, std::min(first + series_.run, series_.count), now)) continue;
    stalled_ += retry_pause;
    if (stalled_ >= longest_stall) stop_sending();
    retry_time_ = now + retry_pause;
    return Need::receive_until(*retry_time_);
  }
  if (turn_ == turns_) return Need::receive_until(never);
  const TimePoint next = pacer_->time_of(turn_);
  return next <= now ? Need::another_turn() : Need::receive_until(next);
}

// False while the queue is full.
bool Prober::send_run(ProbeSeries::Target& target, std::uint32_t end, TimePoint now) {
  const FlowOrder order = order_of(self_.position, target.peer, pass_, paths_.own_flows());
  const auto path = paths_.path_to(target.peer, order.flow_of(target.first_sequence + target.sent), tos_);
  if (!path || target.size > path->channel.buffer_size()) return true;
  while (target.sent < end) {
    const std::uint32_t sequence = target.first_sequence + target.sent;
    const bool wants_echo = series_.echo_stride != 0 && sequence % series_.echo_stride == 0;
    // A socket sends a batch as one packet for the device to split, and a filter may drop it as one.
    const std::uint32_t wanted = wants_echo || series_.run <= 2 ? 1 : end - target.sent;
    const SendBuffers buffers = path->channel.reserve(wanted, target.size);
    if (buffers.count == 0) return path->channel.fault().has_value();
    write_messages(buffers.first, buffers.stride, buffers.count, target.size,
                   {.kind = Kind::Probe,
                    .flags = wants_echo ? flag::wants_echo : std::uint8_t{},
                    .stream = self_.token,
                    .sequence = sequence,
                    .extent = ProbeMark{pass_, self_.position}.extent(),
                    .stamp = stamp_of(wants_echo ? Clock::now() : now)});
    path->channel.send(buffers.count, target.size, path->destination);
    target.sent += buffers.count;
    totals_.sent += buffers.count;
  }
  return true;
}

Need Prober::receive(Channel& channel, TimePoint now) {
  const std::span<const Message> batch = channel.receive();
  if (batch.empty()) return Need::receive_until(never);
  overflowed_ = overflowed_ || channel.overflowed();
  for (const Message& message : batch)
    take(read_packet(message.data, message.size, channel.buffer_size()), message.size, now);
  return Need::another_turn();
}

bool Prober::drain(Channel* channel) {
  // A flood must not keep it here.
  constexpr int most_batches = 1024;
  for (int batch = 0; channel != nullptr && batch < most_batches; ++batch) {
    if (receive(*channel, Clock::now()).kind != Need::Kind::AnotherTurn) break;
  }
  return std::exchange(overflowed_, false) || (channel != nullptr && channel->overflowed());
}

void Prober::take(const Packet& packet, std::uint32_t size, TimePoint now) {
  const Header& header = packet.header;
  const bool intact = packet.condition == Condition::Intact;
  if ((!intact && packet.condition != Condition::DamagedPayload) || header.stream != self_.token) return;
  const ProbeMark mark = ProbeMark::from_extent(header.extent);
  if (mark.pass != pass_ && mark.pass != pass_ + 1) return;
  const std::optional<std::uint32_t> flows = paths_.flows_of(mark.sender);
  if (!flows) return;
  if (header.kind == Kind::Echo && mark.pass == pass_ && on_echo_) {
    const EchoNote note = EchoNote::from_sequence(header.sequence);
    on_echo_({mark.sender, note.size, time_since(header.stamp, now) - note.held});
  }
  if (header.kind != Kind::Probe || header.sequence > UINT32_MAX) return;
  const FlowOrder order = order_of(mark.sender, self_.position, mark.pass, *flows);
  counts_.try_emplace({mark.pass, mark.sender}, order).first->second.add(header.sequence, intact);
  ++totals_.received;
  if ((header.flags & flag::wants_echo) != 0 && !self_.sends_to_group) echo(header, size, now);
}

// It goes to the peer's known address, not to where the probe claims to be from.
void Prober::echo(const Header& probe, std::uint32_t size, TimePoint arrival) {
  const ProbeMark mark = ProbeMark::from_extent(probe.extent);
  const FlowOrder order = order_of(self_.position, mark.sender, mark.pass, paths_.own_flows());
  // The class of a pass that has not begun here is not known yet.
  const auto path = paths_.path_to(mark.sender, order.flow_of(probe.sequence), mark.pass == pass_ ? tos_ : 0);
  if (!path) return;
  const SendBuffers buffers = path->channel.reserve(1, probe_size);
  if (buffers.count == 0) return;
  write_messages(buffers.first, buffers.stride, 1, probe_size,
                 {.kind = Kind::Echo,
                  .stream = self_.token,
                  .sequence = EchoNote{size, Clock::now() - arrival}.sequence(),
                  .extent = ProbeMark{mark.pass, self_.position}.extent(),
                  .stamp = probe.stamp});
  path->channel.send(1, probe_size, path->destination);
}

FlowOrder Prober::order_of(std::uint32_t from, std::uint32_t to, std::uint32_t pass,
                           std::uint32_t flows) const {
  return FlowOrder::between(from, self_.sends_to_group ? 0 : to, pass, flows, run_);
}

ProbeCount Prober::count_from(std::uint32_t sender) {
  const auto found = counts_.find({pass_, sender});
  if (found != counts_.end()) return found->second;
  return ProbeCount(order_of(sender, self_.position, pass_, paths_.flows_of(sender).value_or(1)));
}

std::uint64_t Prober::arrived_from(std::uint32_t sender) const {
  const auto found = counts_.find({pass_, sender});
  return found != counts_.end() ? found->second.window().distinct() : 0;
}

}  // namespace cm
