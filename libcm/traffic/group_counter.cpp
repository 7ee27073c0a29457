#include "traffic/group_counter.hpp"

namespace cm {

Need GroupCounter::take_turn(Channel& channel, TimePoint /*now*/) {
  const std::span<const Message> batch = channel.receive();
  if (batch.empty()) return Need::receive_until(never);
  const TimePoint now = Clock::now();
  overflowed_ = overflowed_ || channel.overflowed();
  for (const Message& message : batch) take(channel, message, now);
  return Need::another_turn();
}

void GroupCounter::drain(Channel* channel) {
  if (channel == nullptr) return;
  // A live feed on the same group must not keep it here.
  constexpr int most_batches = 1024;
  for (int batch = 0; batch < most_batches && take_turn(*channel, {}).kind == Need::Kind::AnotherTurn;)
    ++batch;
  overflowed_ = overflowed_ || channel->overflowed();
}

void GroupCounter::take(const Channel& channel, const Message& message, TimePoint now) {
  const Packet packet = read_packet(message.data, message.size, channel.buffer_size());
  const Header& header = packet.header;
  const bool intact = packet.condition == Condition::Intact;
  if ((!intact && packet.condition != Condition::DamagedPayload) || header.stream != token_ ||
      header.kind != Kind::Probe)
    return;
  const ProbeMark mark = ProbeMark::from_extent(header.extent);
  const std::uint64_t group = numbering_.group_of(header.sequence);
  if (mark.pass < pass_ || group >= groups_ || !observer_.allows(mark.sender)) return;
  // A pass may begin at the senders before its request comes here.
  if (mark.pass > pass_) end_pass(mark.pass - 1);
  if (!first_arrival_) first_arrival_ = now;
  last_arrival_ = now;
  FromSender& from = counts_[mark.sender];
  from.by_group.resize(groups_);
  SequenceWindow& window = from.by_group[group];
  const std::uint64_t before = window.distinct();
  window.add(header.sequence % numbering_.most_probes());
  arrived_ += window.distinct() - before;
  if (!intact) ++from.corrupt;
  if ((header.flags & flag::wants_echo) != 0 && observer_.echo) observer_.echo(header, message.size, now);
}

std::map<std::uint32_t, GroupCounter::FromSender> GroupCounter::end_pass(std::uint32_t pass) {
  if (std::exchange(pass_, pass + 1) != pass) counts_.clear();
  arrived_ = 0;
  return std::exchange(counts_, {});
}

}  // namespace cm
