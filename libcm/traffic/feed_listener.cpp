#include "traffic/feed_listener.hpp"

namespace cm {

FeedListener::FeedListener(const FeedPlan& plan, std::vector<FeedGroup> groups, TimePoint joined)
    : plan_(plan),
      joined_(joined),
      groups_(groups.size()),
      spare_sources_(4096 + 2 * groups.size()),
      end_(plan.wait ? deadline_after(joined, *plan.wait) : joined + plan.duration),
      awaits_first_(plan.wait.has_value()) {
  for (std::size_t at = 0; at < groups.size(); ++at) {
    groups_by_address_[{groups[at].gid, groups[at].port}] = &groups_[at];
    groups_[at].asked = std::move(groups[at]);
  }
}

Need FeedListener::take_turn(Channel& channel, TimePoint now) {
  std::span<const Message> batch = channel.receive();
  const bool was_empty = batch.empty();
  const bool after_overrun = !was_empty && channel.overflowed();
  overran_ = overran_ || after_overrun;
  while (!batch.empty()) {
    // What the kernel handed over as one has one origin and one time.
    std::size_t count = 1;
    while (count < batch.size() && batch[count].position == batch[0].position) ++count;
    const TimePoint time = channel.arrival_of(batch[0]).value_or(now);
    if (time <= end_) take(batch.first(count), channel, time, after_overrun);
    batch = batch.subspan(count);
  }
  if (now < end_) return was_empty ? Need::receive_until(end_) : Need::another_turn();
  // What came in time may still be queued, behind a feed that never lets the queue empty.
  if (!draining_since_) draining_since_ = now;
  if (!was_empty && now - *draining_since_ < 1s) return Need::another_turn();
  overran_at_tail_ = channel.overflowed();
  done_ = true;
  return Need::nothing();
}

void FeedListener::take(std::span<const Message> packets, Channel& channel, TimePoint time,
                        bool after_overrun) {
  const Origin origin = channel.origin(packets.front());
  const auto found = groups_by_address_.find({origin.group, origin.group_port});
  if (found == groups_by_address_.end()) return;
  if (std::exchange(awaits_first_, false)) end_ = time + plan_.duration;
  Group& group = *found->second;
  Source& source = source_of(group, origin);
  const auto count = static_cast<std::uint32_t>(packets.size());
  group.cadence.add(time, count);
  source.cadence.add(time, count);
  source.bursts.add(time, count);
  const bool has_numbers = plan_.format.is_numbered() && &source != group.others.get();
  const bool has_ssrc = plan_.format.kind == FeedFormat::Kind::Rtp;
  for (const Message& packet : packets) {
    source.bytes += packet.size;
    source.largest = std::max(source.largest, packet.size);
    if (!has_numbers) continue;
    const FeedHeader header =
        read_feed_header(plan_.format, {packet.data, std::min(packet.size, channel.buffer_size())});
    if (header.kind == FeedHeader::Kind::Malformed) ++source.malformed;
    if (header.kind != FeedHeader::Kind::Numbered) continue;
    source.numbers.take(has_ssrc ? header.ssrc : origin.sender.qpn, {header.number, time, after_overrun});
  }
  if (source.cadence.last != source.cadence.first) return;
  source.first_packets = source.cadence.packets;
  source.first_bytes = source.bytes;
}

FeedListener::Source& FeedListener::source_of(Group& group, const Origin& origin) {
  const std::pair key(origin.sender.gid, origin.sender.lid);
  if (const auto known = group.sources.find(key); known != group.sources.end()) return known->second;
  Source fresh{origin, FeedSequence(plan_.format, plan_.is_compared)};
  // A join with sources lets no other in, and a group's first has a right to its place.
  const bool has_right = group.sources.empty() || !group.asked.sources.empty();
  if (has_right || (group.sources.size() < most_sources && spare_sources_ > 0)) {
    spare_sources_ -= std::min<std::size_t>(spare_sources_, 1);
    return group.sources.emplace(key, std::move(fresh)).first->second;
  }
  if (!group.others) group.others = std::make_unique<Source>(std::move(fresh));
  return *group.others;
}

Totals FeedListener::totals() const {
  Totals totals;
  for (const Group& group : groups_) {
    totals.received += group.cadence.packets;
    for (const auto& [key, source] : group.sources) totals.missing += source.numbers.missing();
  }
  return totals;
}

std::vector<std::size_t> FeedListener::silent_groups() const {
  std::vector<std::size_t> silent;
  for (std::size_t at = 0; at < groups_.size(); ++at) {
    if (groups_[at].cadence.packets == 0) silent.push_back(at);
  }
  return silent;
}

FeedSequence::Summary FeedListener::numbers_of(std::size_t position) const {
  FeedSequence::Summary all;
  for (const auto& [key, source] : groups_[position].sources) {
    FeedSequence::Summary one = source.numbers.summary();
    all.counts.add(one.counts);
    all.restarts += one.restarts;
    std::ranges::move(one.runs, std::back_inserter(all.runs));
  }
  return all;
}

}  // namespace cm
