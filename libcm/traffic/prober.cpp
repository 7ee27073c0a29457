#include "traffic/prober.hpp"

namespace cm {

void Prober::begin_pass(std::uint32_t pass, std::uint8_t tos, std::function<void(const Echo&)> on_echo,
                        std::uint32_t run) {
  pass_ = pass;
  tos_ = tos;
  run_ = run;
  on_echo_ = std::move(on_echo);
  counts_.erase(counts_.begin(), counts_.lower_bound({pass_, 0}));
  stop_sending();
}

Need Prober::take_turn(Channel& channel, TimePoint now) {
  const Need to_receive = receive(channel);
  const Need to_send = sender_.send_due(now);
  return to_receive | to_send | pulses_.send_due(now);
}

Totals Prober::totals() const {
  Totals totals;
  for (const ProbeSeries::Target& target : series().targets) totals.sent += target.sent;
  for (const auto& [key, count] : counts_) totals.received += count.window().distinct();
  return totals;
}

void Prober::pulse_to(std::span<const std::uint32_t> peers, TimePoint now) {
  for (const ProbeSeries::Target& target : pulses_.series().targets) pulses_sent_[target.peer] += target.sent;
  ProbeSeries series{.count = ProbeSeries::endless,
                     .rate = PulseWatch::rate * static_cast<double>(std::max<std::size_t>(peers.size(), 1)),
                     .run = 1,
                     .start = now};
  for (const std::uint32_t peer : peers) series.targets.push_back({peer, probe_size, pulses_sent_[peer]});
  pulses_.start(std::move(series), PulseWatch::pass, 0);
}

Need Prober::receive(Channel& channel) {
  const std::span<const Message> batch = channel.receive();
  if (batch.empty()) return Need::receive_until(never);
  // Not the turn's time, which may be earlier than the stamp of a probe that this batch answers.
  const TimePoint now = Clock::now();
  if (channel.overflowed()) {
    overflowed_ = true;
    watch_.note_overflow(now);
    if (beats_ != nullptr) beats_->note_overflow();
  }
  for (const Message& message : batch) take(channel, message, now);
  return Need::another_turn();
}

bool Prober::drain(Channel* channel) {
  // A flood must not keep it here.
  constexpr int most_batches = 1024;
  for (int batch = 0; channel != nullptr && batch < most_batches; ++batch) {
    if (receive(*channel).kind != Need::Kind::AnotherTurn) break;
  }
  return std::exchange(overflowed_, false) || (channel != nullptr && channel->overflowed());
}

void Prober::take(const Channel& channel, const Message& message, TimePoint now) {
  const Packet packet = read_packet(message.data, message.size, channel.buffer_size());
  const Header& header = packet.header;
  const bool intact = packet.condition == Condition::Intact;
  if ((!intact && packet.condition != Condition::DamagedPayload) || header.stream != self_.token) return;
  if (beats_ != nullptr && (header.kind == Kind::Beat || header.kind == Kind::BeatEcho))
    return beats_->take_beat(header, intact, channel.origin(message), now);
  const ProbeMark mark = ProbeMark::from_extent(header.extent);
  if (mark.pass != pass_ && mark.pass != pass_ + 1 && mark.pass != PulseWatch::pass) return;
  const std::optional<std::uint32_t> flows = paths_.flows_of(mark.sender);
  if (!flows) return;
  if (header.kind == Kind::Echo && mark.pass == pass_ && on_echo_) {
    const EchoNote note = EchoNote::from_sequence(header.sequence);
    on_echo_({mark.sender, note.size, time_since(header.stamp, now) - note.held});
  }
  if (header.kind != Kind::Probe || header.sequence > UINT32_MAX) return;
  if (mark.pass == PulseWatch::pass) return watch_.add(mark.sender, header.sequence, now);
  const FlowOrder order = order_of(mark.sender, self_.position, mark.pass, *flows);
  ProbeCount& count = counts_.try_emplace({mark.pass, mark.sender}, order).first->second;
  count.add(header.sequence, intact);
  count.note_header(channel.origin(message));
  if ((header.flags & flag::wants_echo) != 0 && !self_.sends_to_group) echo(header, message.size, now);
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
