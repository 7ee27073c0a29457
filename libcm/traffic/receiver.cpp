#include "traffic/receiver.hpp"

namespace cm {
namespace {

constexpr std::size_t most_streams = 1 << 18;
// How long to stay after the last message: for duplicates, or for stragglers and a sender's repeated `End`.
constexpr Duration short_linger = 200ms;
constexpr Duration long_linger = 1s;
// So that a sender with the same --duration is heard to its end.
constexpr Duration cutoff_grace = 1s;

}  // namespace

Receiver::Receiver(Listening listening, ReplyHandler on_reply)
    : listening_(std::move(listening)),
      on_reply_(std::move(on_reply)),
      replies_(listening_.identity, listening_.join_time.value_or(Duration::zero())),
      groups_(std::max<std::size_t>(listening_.groups.size(), 1)),
      short_groups_(groups_.size()),
      silent_since_(listening_.joined) {
  for (std::size_t at = 0; at < groups_.size(); ++at) {
    const GroupTerms terms = listening_.terms.empty() ? GroupTerms() : listening_.terms[at];
    groups_[at].senders_wanted = std::max(plan_.senders, terms.sources);
    wants_several_senders_ = wants_several_senders_ || groups_[at].senders_wanted > 1;
    if (!listening_.groups.empty())
      group_positions_.emplace(std::pair(listening_.groups[at].first, terms.port), at);
  }
}

Need Receiver::take_turn(Channel& channel, TimePoint now) {
  const std::span<const Message> batch = channel.receive();
  take_batch(batch, channel, now);
  if (batch.empty()) has_caught_up_ = true;
  const Need replying = replies_.take_turn(channel, now);
  if (done_) return Need::nothing();
  const TimePoint end = deadline();
  // A full queue is read to its end first, unless it never ends.
  if (now < end || (!batch.empty() && now - end < long_linger)) {
    return replying | (batch.empty() ? Need::receive_until(end) : Need::another_turn());
  }
  if (now - end < long_linger) {
    channel.confirm();
    if (!replying.is_done() || channel.sends().outstanding() > 0) {
      return replying | Need::sends_until(end + long_linger);
    }
  }
  if (channel.overflowed()) {
    for (Stream* stream : streams_in_order_) stream->inflow.note_overflow_at_tail();
  }
  done_ = true;
  return Need::nothing();
}

void Receiver::take_batch(std::span<const Message> batch, Channel& channel, TimePoint now) {
  const Message* const end = batch.data() + batch.size();
  for (const Message* message = batch.data(); message != end;) {
    const Message* next = latest_ != nullptr ? latest_->inflow.take_in_order(message, end, now) : message;
    if (next != message) {
      note_progress(*latest_, now);
    } else {
      take(*next++, channel, now);
    }
    message = next;
  }
}

void Receiver::take(const Message& message, Channel& channel, TimePoint now) {
  const Packet packet = read_packet(message.data, message.size, channel.buffer_size());
  const Header& header = packet.header;
  if (packet.condition == Condition::Unmarked || packet.condition == Condition::DamagedHeader) {
    return take_stranger(message, packet.condition == Condition::DamagedHeader, channel, now);
  }
  if (header.kind > Kind::End) {
    if (on_reply_) on_reply_(packet, channel.origin(message), now);
    return;
  }
  Stream* stream = find_stream(header, message, channel);
  if (stream == nullptr) return;
  if (header.kind == Kind::Data) {
    latest_ = stream;
    if (!stream->inflow.take(packet, message.size, plan_.size, channel, now)) return;
    if ((header.flags & flag::wants_echo) != 0) {
      replies_.echo(stream->inflow, header, std::min(message.size, channel.buffer_size()), now);
    }
    if (plan_.duration && cutoff_ == never) {
      cutoff_ = now + *plan_.duration * (header.last_step + 1) + cutoff_grace;
    }
    note_progress(*stream, now);
  } else if (packet.condition != Condition::Intact) {
    stream->inflow.take_unreadable();
  } else if (header.kind == Kind::End) {
    stream->inflow.note_ending(header, channel.origin(message));
    // Now, while the channel remembers it, and before the report leaves.
    if (!stream->ended && channel.overflowed()) stream->inflow.note_overflow_at_tail();
    take_end(*stream, packet, now);
  } else if (!stream->inflow.has_data()) {
    replies_.answer(stream->inflow, header, now);
    expect_peer(now);
  }
}

void Receiver::take_end(Stream& stream, const Packet& packet, TimePoint now) {
  const bool first = !stream.ended;
  const std::uint64_t promised = stream.inflow.promised();
  stream.inflow.take_end(packet.body, now);
  if (stream.inflow.promised() > promised) credit(stream.group, stream.inflow.promised() - promised, 0);
  if (stream.inflow.promised() < promised) withdraw(stream.group, promised - stream.inflow.promised());
  if (first) note_progress(stream, now);
  if (!stream.inflow.wants_report()) return;

  const bool farewell = (packet.header.flags & flag::farewell) != 0;
  const bool awaits = !farewell && (stream.awaits_farewell || !stream.report_time);
  awaiting_farewell_ += awaits;
  awaiting_farewell_ -= std::exchange(stream.awaits_farewell, awaits);
  // The `End` may have overtaken some data.
  if (!stream.report_time) stream.report_time = stream.inflow.has_gaps() ? now + short_linger : now;
  if (!awaits || (!first && now < *stream.report_time)) return;
  replies_.report(stream.inflow, packet.header, std::max(now, *stream.report_time));
  longest_spread_ = std::max<Duration>(longest_spread_, std::min<Duration>(packet.header.stamp * 1us, 2s));
  if (now - *stream.report_time < plan_.timeout) expect_peer(now);
}

void Receiver::take_stranger(const Message& message, bool damaged, Channel& channel, TimePoint now) {
  const Origin origin = channel.origin(message);
  // A sender of ours sends nothing unmarked.
  if (const auto ours = streams_by_origin_.find({origin.sender, origin.group});
      ours != streams_by_origin_.end()) {
    return ours->second->inflow.take_unreadable();
  }
  Strangers::Source& source = strangers_[origin];
  const std::optional<std::size_t> group = group_of(origin);
  if (group) groups_[*group].had_datagrams = true;
  if (damaged) {
    ++source.damaged;
    return;
  }
  const bool fits = listening_.unmarked == Unmarked::UpToTheSize
                        ? message.size <= plan_.size
                        : listening_.unmarked == Unmarked::OfTheSize && message.size == plan_.size;
  if (!fits || !group) {
    source.ignored_size = std::max(source.ignored_size, message.size);
    // As many as the test has are probably its sender's, with another size. Then the long wait can end.
    if (++source.ignored == plan_.count && message.size > plan_.size) expect_peer(now);
    return;
  }
  if (!first_sender_) first_sender_ = origin.sender;
  if (plan_.duration && cutoff_ == never) cutoff_ = now + *plan_.duration;
  // Traffic beyond what the test needs must not keep it from ending.
  if (is_short(groups_[*group]) || (plan_.duration && now < cutoff_)) expect_peer(now);
  ++groups_[*group].unverified;
  credit(*group, 1, source.counted++ == 0 ? 1 : 0);
}

Receiver::Stream* Receiver::find_stream(const Header& header, const Message& message, Channel& channel) {
  if (const auto known = streams_.find(header.stream); known != streams_.end()) return &known->second;
  const Origin origin = channel.origin(message);
  const std::optional<std::size_t> group = group_of(origin);
  if (group) groups_[*group].had_datagrams = true;
  // An `End` alone, on a group, is the tail of a run that was over before this one began.
  const bool stale = header.kind == Kind::End && !listening_.groups.empty();
  if (!group || stale || streams_.size() >= most_streams) return nullptr;
  Stream& stream =
      streams_
          .try_emplace(header.stream, Stream{Inflow(origin, header, listening_.joined, has_caught_up_),
                                             *group, header.stream})
          .first->second;
  streams_in_order_.push_back(&stream);
  streams_by_origin_[{origin.sender, origin.group}] = &stream;
  if (!first_sender_) first_sender_ = origin.sender;
  ++open_streams_;
  credit(*group, stream.inflow.promised(), 1);
  return &stream;
}

std::optional<std::size_t> Receiver::group_of(const Origin& origin) const {
  if (listening_.groups.empty()) return 0;
  const auto found = group_positions_.find({origin.group, listening_.terms.empty() ? 0 : origin.group_port});
  return found != group_positions_.end() ? std::optional(found->second) : std::nullopt;
}

bool Receiver::is_short(const Group& group) const {
  return group.senders < group.senders_wanted || (!plan_.duration && group.promised < plan_.count);
}

void Receiver::credit(std::size_t position, std::uint64_t promised, std::uint32_t senders) {
  Group& group = groups_[position];
  const bool was_short = is_short(group);
  group.promised = std::min(group.promised + promised, largest_sequence);
  group.senders += senders;
  if (was_short && !is_short(group)) --short_groups_;
}

// For a sender that gave up before its count.
void Receiver::withdraw(std::size_t position, std::uint64_t promised) {
  Group& group = groups_[position];
  const bool was_short = is_short(group);
  group.promised -= std::min(group.promised, promised);
  if (!was_short && is_short(group)) ++short_groups_;
}

void Receiver::note_progress(Stream& stream, TimePoint now) {
  expect_peer(now);
  if (stream.ended) return;
  // Only a stream that is heard after the cutoff is cut: one that has gone silent has lost its tail.
  if (now >= cutoff_ && !stream.inflow.has_ended()) {
    stream.inflow.cut_short();
    if (stream.inflow.wants_report()) replies_.take_leave(stream.inflow, stream.number, now);
  }
  if (!stream.inflow.has_ended()) return;
  stream.ended = true;
  --open_streams_;
  saw_gaps_ = saw_gaps_ || stream.inflow.has_gaps();
}

void Receiver::expect_peer(TimePoint now) {
  silent_since_ = now;
  listening_.presence->note(now);
}

TimePoint Receiver::deadline() const {
  const bool stock_sender_may_go_on =
      plan_.duration && streams_.empty() && silent_since_ + short_linger < cutoff_;
  if (has_everything() && !stock_sender_may_go_on) {
    if (awaiting_farewell_ > 0) return silent_since_ + long_linger + 3 * longest_spread_;
    return silent_since_ + std::min(saw_gaps_ ? long_linger : short_linger, plan_.timeout);
  }
  if (!listening_.presence->was_heard()) return deadline_after(silent_since_, plan_.wait);
  const TimePoint silence = std::max(silent_since_, listening_.presence->last_heard()) + plan_.timeout;
  // A sender that has not shown itself yet has as long as the first had.
  const bool awaits_sender = wants_several_senders_ && open_streams_ == 0;
  return awaits_sender ? std::max(silence, deadline_after(listening_.joined, plan_.wait)) : silence;
}

std::vector<std::size_t> Receiver::silent_groups() const {
  std::vector<std::size_t> silent;
  for (std::size_t at = 0; at < groups_.size(); ++at) {
    if (!groups_[at].had_datagrams) silent.push_back(at);
  }
  return silent;
}

Totals Receiver::totals() const {
  Totals totals;
  for (const Group& group : groups_) totals.received += group.unverified;
  for (const Stream* stream : streams_in_order_) totals = totals + stream->inflow.totals();
  return totals;
}

}  // namespace cm
