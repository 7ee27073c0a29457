#include "traffic/sender.hpp"

#include <fmt/format.h>

#include "core/random.hpp"

namespace cm {
namespace {

constexpr Duration call_pause = 100ms;
constexpr Duration end_pause = 20ms;
// Nobody acknowledges these, so they are repeated to get through a lossy path.
constexpr std::uint64_t unanswered_ends = 10;
constexpr std::uint64_t farewells = 2;
// A paced message that is this late for the end of a timed run still goes.
constexpr Duration end_grace = 100ms;
constexpr Duration echo_patience = 250ms;
// So that a short run has round trips too.
constexpr std::uint64_t always_echoed = 16;
// So many in a row are not lost by chance.
constexpr std::uint64_t most_missed_echoes = 32;

// The time over which receivers spread their replies: enough for 20,000 a second to come back.
Duration spread_for(std::uint64_t replies) {
  return replies <= 4 ? Duration::zero() : std::min<Duration>(replies * 50us, 2s);
}

}  // namespace

Sender::Sender(Sending sending)
    : sending_(std::move(sending)),
      streams_(std::max<std::size_t>(sending_.groups.size(), 1)),
      last_step_(plan_.sweep ? last_sweep_step(plan_.size) : 0),
      takes_reports_(sending_.peer_reports || plan_.receivers > 0),
      spread_(spread_for(std::uint64_t{plan_.receivers} * streams_)),
      first_stream_(random_word()),
      receivers_(streams_, last_step_, plan_.receivers) {
  if (sending_.peer_reports) receivers_.assume_one();
  steps_.reserve(last_step_ + 1);
}

Need Sender::take_turn(Channel& channel, TimePoint now) {
  if (!takes_reports_) return send(channel, now);
  const std::span<const Message> batch = channel.receive();
  for (const Message& message : batch) {
    // Most of it is this QP's own multicast, looped back, so the pattern is checked only in replies.
    if (read_packet(message.data, message.size, header_size).header.kind <= Kind::End) continue;
    take_reply(read_packet(message.data, message.size, channel.buffer_size()), channel.origin(message), now);
  }
  const Need need = send(channel, now);
  return batch.empty() || need.is_done() ? need : Need::another_turn();
}

void Sender::take_reply(const Packet& packet, const Origin& origin, TimePoint now) {
  const Header& header = packet.header;
  const std::uint32_t stream = header.stream - first_stream_;
  if (packet.condition != Condition::Intact || stream >= streams_) return;
  if (header.kind == Kind::Answer && phase_ == Phase::Calling) {
    receivers_.take_answer(stream, header, origin);
  } else if (header.kind == Kind::Echo && header.step < steps_.size()) {
    if (!receivers_.take_echo(header, now)) return;
    missed_echoes_ = 0;
    if (awaited_echo_ == header.stamp) {
      awaited_echo_.reset();
      ++steps_[header.step].echoes;
    }
    // Echoes are not numbered, so copies of one could put off the end for ever.
    if (has_sent_all()) return;
  } else {
    const bool due = has_sent_all() || (header.flags & flag::farewell) != 0;
    if (header.kind != Kind::Report || !due || !receivers_.take_report(stream, packet)) return;
  }
  last_reply_ = now;
}

Need Sender::send(Channel& channel, TimePoint now) {
  switch (phase_) {
    case Phase::Starting:
      marking_ = channel.marking(destination_of(0));
      last_progress_ = now;
      plan_.receivers > 0 ? enter(Phase::Calling, now) : begin_step(now);
      return Need::another_turn();
    case Phase::Calling: return call(channel, now);
    case Phase::Sending: return send_data(channel, now);
    case Phase::Confirming: return confirm_step(channel, now);
    case Phase::Ending: return end(channel, now);
    case Phase::Parting:
      if (rounds_ < farewells) return send_round(channel, Kind::End, flag::farewell, Duration::zero(), now);
      enter(Phase::Flushing, now);
      [[fallthrough]];
    case Phase::Flushing:
      channel.confirm();
      if (channel.sends().outstanding() > 0) return await_sends(channel, now);
      enter(Phase::Done, now);
      [[fallthrough]];
    case Phase::Done: break;
  }
  return Need::nothing();
}

void Sender::enter(Phase phase, TimePoint now) {
  phase_ = phase;
  phase_began_ = next_round_ = now;
  cursor_ = 0;
  rounds_ = 0;
}

void Sender::begin_step(TimePoint now) {
  enter(Phase::Sending, now);
  const auto position = static_cast<std::uint8_t>(steps_.size());
  const std::uint32_t size = position == last_step_ ? plan_.size : sweep_size(position);
  if (plan_.rate > 0) pacer_.emplace(now, plan_.messages_a_second(size), plan_.burst);
  steps_.push_back({.size = size,
                    .began = now,
                    .sequences = std::vector<std::uint64_t>(streams_),
                    .goal = !plan_.duration ? plan_.count * streams_
                            : pacer_        ? pacer_->total_in(*plan_.duration)
                                            : largest_sequence});
  next_echo_ = last_reply_ = now;
  missed_echoes_ = 0;
}

Need Sender::call(Channel& channel, TimePoint now) {
  const TimePoint deadline = deadline_after(phase_began_, plan_.wait);
  if (!receivers_.is_full() && now < deadline) {
    return send_round(channel, Kind::Call, 0, call_pause + 2 * spread_, now) | Need::receive_until(deadline);
  }
  // Those that did answer are still worth measuring.
  receivers_.is_empty() ? enter(Phase::Flushing, now) : begin_step(now);
  return Need::another_turn();
}

Need Sender::send_data(Channel& channel, TimePoint now) {
  Step& step = steps_.back();
  if (step.issued == 0) failed_before_step_ = channel.sends().failed;
  if (awaited_echo_) {
    if (now < echo_deadline_) return Need::receive_until(echo_deadline_);
    awaited_echo_.reset();
    if (now - last_reply_ >= plan_.timeout) return give_up(now);
  }
  const TimePoint end = plan_.duration ? step.began + *plan_.duration : never;
  const bool all_issued = step.issued >= step.goal;
  if (all_issued && plan_.duration && pacer_ && now < end) return Need::receive_until(end);
  // A run that sent nothing would pass without having tested anything.
  if (all_issued || (step.issued > 0 && now - (pacer_ ? end_grace : Duration::zero()) >= end)) {
    enter(Phase::Confirming, now);
    return Need::another_turn();
  }
  if (!pacer_) return send_batch(channel, step.goal - step.issued, now, now);
  const TimePoint scheduled = pacer_->time_of(step.issued);
  if (now < scheduled) {
    channel.confirm();
    return takes_reports_ ? Need::exactly(scheduled) : Need::receive_until(scheduled);
  }
  // Round trips count from the schedule, so that a stall shows in them.
  const std::uint64_t due = std::min(pacer_->due_by(now), step.goal) - step.issued;
  return send_batch(channel, std::max<std::uint64_t>(due / streams_, 1), scheduled, now);
}

Need Sender::send_batch(Channel& channel, std::uint64_t most, TimePoint stamp, TimePoint now) {
  Step& step = steps_.back();
  if (!plan_.duration) {
    while (step.sequences[cursor_] == plan_.count) cursor_ = (cursor_ + 1) % streams_;
    most = std::min(most, plan_.count - step.sequences[cursor_]);
  }
  const bool echoed = takes_reports_ && (plan_.ping_pong || stamp >= next_echo_ ||
                                         (step.issued < always_echoed && spread_ == 0s));
  // A group may have listeners that never answer, but a peer that has gone leaves nobody to send to.
  if (echoed && sending_.peer_reports && missed_echoes_ >= most_missed_echoes &&
      now - last_reply_ >= plan_.timeout)
    return give_up(now);
  const SendBuffers buffers = channel.reserve(
      echoed ? 1 : static_cast<std::uint32_t>(std::min<std::uint64_t>(most, UINT32_MAX)), step.size);
  if (buffers.count == 0) return await_sends(channel, now);

  Header header = header_for(Kind::Data, cursor_);
  header.sequence = step.sequences[cursor_];
  header.stamp = stamp_of(stamp);
  if (plan_.duration) header.extent = timed_extent(*plan_.duration, now - step.began);
  if (echoed) {
    header.flags |= flag::wants_echo;
    ++missed_echoes_;
    // At full speed, echoes would take much of what is being measured.
    next_echo_ = stamp + std::max<Duration>(pacer_ ? 1ms : 10ms, 2 * spread_ / static_cast<int>(streams_));
  }
  if (plan_.ping_pong) {
    awaited_echo_ = header.stamp;
    echo_deadline_ = now + std::min(echo_patience, plan_.timeout);
  }
  write_messages(buffers.first, buffers.stride, buffers.count, step.size, header);
  channel.send(buffers.count, step.size, destination_of(cursor_));
  step.sequences[cursor_] += buffers.count;
  step.issued += buffers.count;
  step.last_sent = last_progress_ = now;
  if (++cursor_ == streams_) cursor_ = 0;
  return Need::another_turn();
}

Need Sender::give_up(TimePoint now) {
  gave_up_ = true;
  enter(Phase::Confirming, now);
  return Need::another_turn();
}

Need Sender::confirm_step(Channel& channel, TimePoint now) {
  channel.confirm();
  if (channel.sends().outstanding() > 0) return await_sends(channel, now);
  Step& step = steps_.back();
  step.ended = now;
  step.unsent = std::min(step.issued, step.unsent + channel.sends().failed - failed_before_step_);
  if (step.unsent > 0) send_problem_ = channel.send_problem();
  if (steps_.size() <= last_step_ && !gave_up_) {
    begin_step(now);
  } else {
    // A stock receiver would count an `End`, so only the new modes send one.
    enter(takes_reports_ || plan_.duration ? Phase::Ending : Phase::Done, now);
  }
  return Need::another_turn();
}

Need Sender::end(Channel& channel, TimePoint now) {
  const TimePoint deadline = std::max(phase_began_, last_reply_) + plan_.timeout + spread_;
  if (takes_reports_ ? receivers_.awaits_report() && now < deadline : rounds_ < unanswered_ends) {
    const Duration pause = takes_reports_ ? call_pause + 2 * spread_ : end_pause;
    const Need need = send_round(channel, Kind::End, 0, pause, now);
    return takes_reports_ ? need | Need::receive_until(deadline) : need;
  }
  enter(takes_reports_ ? Phase::Parting : Phase::Flushing, now);
  return Need::another_turn();
}

// A round is one message on each stream that still needs one. A call always does: it also tells the receivers
// that have answered to keep waiting.
Need Sender::send_round(Channel& channel, Kind kind, std::uint8_t flags, Duration pause, TimePoint now) {
  if (now < next_round_) return Need::receive_until(next_round_);
  const bool needed =
      kind == Kind::Call || !takes_reports_ || flags != 0 || receivers_.awaits_report(cursor_);
  if (needed) {
    const std::uint32_t size = kind == Kind::Call ? header_size : size_with_body;
    const SendBuffers buffers = channel.reserve(1, size);
    if (buffers.count == 0) return await_sends(channel, now);
    Header header = header_for(kind, cursor_);
    header.flags |= flags;
    if (kind == Kind::End && plan_.is_flood()) header.flags |= flag::unpaced;
    header.stamp = static_cast<std::uint32_t>(spread_ / 1us);
    if (kind == Kind::Call) {
      write_messages(buffers.first, buffers.stride, 1, size, header);
    } else {
      Body totals{};
      for (std::size_t at = 0; at < steps_.size(); ++at) totals[at] = steps_[at].sequences[cursor_];
      write_with_body(buffers.first, header, totals);
    }
    channel.send(1, size, destination_of(cursor_));
    last_progress_ = now;
  }
  if (++cursor_ == streams_) {
    cursor_ = 0;
    ++rounds_;
    next_round_ = now + pause;
  }
  return Need::another_turn();
}

Need Sender::await_sends(Channel& channel, TimePoint now) {
  const SendCounts& sends = channel.sends();
  const std::uint64_t finished = sends.confirmed + sends.failed;
  if (std::exchange(finished_sends_, finished) != finished) {
    last_progress_ = now;
    return Need::another_turn();
  }
  if (now - last_progress_ < plan_.timeout) return Need::sends_until(last_progress_ + plan_.timeout);
  fail(error(cause::no_traffic,
             fmt::format("The device has completed no send for {:g} s.", to_seconds(plan_.timeout)),
             "Look for pause frames that hold the port, and read the kernel's log (dmesg).")
           .with("outstanding", sends.outstanding()));
}

void Sender::resume(TimePoint now) {
  last_progress_ = last_reply_ = now;
  if (phase_ != Phase::Sending || !pacer_) return;
  // What was due meanwhile is lost, as an application's messages would be; a burst of it would test nothing.
  Step& step = steps_.back();
  const std::uint64_t due = std::min(pacer_->due_by(now), step.goal);
  const std::uint64_t each = (due - std::min(due, step.issued)) / streams_;
  for (std::uint64_t& sequence : step.sequences) {
    const std::uint64_t skipped = plan_.duration ? each : std::min(each, plan_.count - sequence);
    sequence += skipped;
    step.issued += skipped;
    step.unsent += skipped;
  }
}

Header Sender::header_for(Kind kind, std::size_t stream) const {
  return {.kind = kind,
          .flags = static_cast<std::uint8_t>((plan_.duration ? flag::timed : 0) |
                                             (takes_reports_ ? flag::wants_report : 0)),
          .stream = static_cast<std::uint32_t>(first_stream_ + stream),
          .step = static_cast<std::uint8_t>(kind == Kind::Data ? steps_.size() - 1 : 0),
          .last_step = last_step_,
          .extent = plan_.duration ? 0 : plan_.count};
}

Destination Sender::destination_of(std::size_t stream) const {
  return sending_.groups.empty() ? sending_.peer : static_cast<Destination>(stream);
}

Totals Sender::totals() const {
  Totals totals;
  for (const Step& step : steps_) totals.sent += step.issued;
  return totals;
}

}  // namespace cm
