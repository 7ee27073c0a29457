#include "traffic/replies.hpp"

namespace cm {
namespace {

// Bounds on what senders, who are not trusted, can make a receiver hold.
constexpr std::size_t most_waiting = 1 << 17;
constexpr std::size_t most_destinations = 1 << 16;
constexpr Duration longest_spread = 2s;

Duration spread_in(const Header& header) {
  return std::min<Duration>(header.stamp * 1us, longest_spread);
}

}  // namespace

Replies::Replies(std::uint64_t identity, Duration join_time)
    : identity_(identity), join_time_(join_time), random_(wire::seed_of(identity, 0) >> 32) {}

void Replies::answer(const Inflow& inflow, const Header& call, TimePoint now) {
  spread_ = spread_in(call);
  add(inflow,
      {.kind = Kind::Answer,
       .stream = call.stream,
       .sequence = static_cast<std::uint64_t>(join_time_.count())},
      header_size, now);
}

void Replies::echo(const Inflow& inflow, const Header& data, std::uint32_t size, TimePoint now) {
  add(inflow,
      {.kind = Kind::Echo,
       .stream = data.stream,
       .step = data.step,
       .last_step = data.last_step,
       .stamp = data.stamp},
      size, now);
}

void Replies::report(const Inflow& inflow, const Header& end, TimePoint earliest) {
  spread_ = spread_in(end);
  add_reports(inflow, end.stream, 0, earliest);
}

void Replies::take_leave(const Inflow& inflow, std::uint32_t stream, TimePoint now) {
  // Nobody acknowledges it, so it is repeated to get through a lossy path.
  for (Duration delay{}; delay < 150ms; delay += 30ms)
    add_reports(inflow, stream, flag::farewell, now + delay);
}

void Replies::add_reports(const Inflow& inflow, std::uint32_t stream, std::uint8_t flags,
                          TimePoint earliest) {
  for (std::uint8_t step = 0; step <= inflow.last_step(); ++step) {
    add(inflow,
        {.kind = Kind::Report,
         .flags = flags,
         .stream = stream,
         .step = step,
         .last_step = inflow.last_step()},
        size_with_body, earliest);
  }
}

void Replies::add(const Inflow& inflow, Header header, std::uint32_t size, TimePoint asked) {
  if (waiting_.size() >= most_waiting) return;
  header.extent = identity_;
  const Duration delay(std::uniform_int_distribution<Duration::rep>(0, spread_.count())(random_));
  waiting_.push({asked + delay, asked, &inflow, header, size});
}

Need Replies::take_turn(Channel& channel, TimePoint now) {
  for (; !waiting_.empty() && waiting_.top().due <= now; waiting_.pop()) {
    Reply reply = waiting_.top();
    const std::optional<Destination> destination = destination_of(*reply.inflow, channel);
    if (!destination) continue;
    const SendBuffers buffers = channel.reserve(1, reply.size);
    if (buffers.count == 0) return Need::sends_until(never);
    if (reply.header.kind == Kind::Report) {
      write_with_body(buffers.first, reply.header, reply.inflow->tally(reply.header.step).body());
    } else {
      // The sender takes the time that an echo was held off the round trip.
      if (reply.header.kind == Kind::Echo) reply.header.sequence = (now - reply.asked).count();
      write_messages(buffers.first, buffers.stride, 1, reply.size, reply.header);
    }
    channel.send(1, reply.size, *destination);
  }
  return waiting_.empty() ? Need::nothing() : Need::receive_until(waiting_.top().due);
}

std::optional<Destination> Replies::destination_of(const Inflow& inflow, Channel& channel) {
  const QueueAddress& sender = inflow.origin().sender;
  if (const auto known = destinations_.find(sender); known != destinations_.end()) return known->second;
  if (destinations_.size() >= most_destinations || sender.gid.is_multicast()) return std::nullopt;
  std::optional<Destination>& destination = destinations_[sender];
  try {
    destination = channel.destination_for(sender, std::nullopt);
  } catch (const Failure& failure) {
    problem_ = failure.finding();
    problem_->severity = Severity::Warning;
  }
  return destination;
}

}  // namespace cm
