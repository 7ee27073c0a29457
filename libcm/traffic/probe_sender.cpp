#include "traffic/probe_sender.hpp"

namespace cm {
namespace {

// A slow series wakes no more often than this.
constexpr Duration tick = 2ms;
constexpr std::uint32_t most_turns_at_once = 64;
constexpr Duration retry_pause = 200us;
// How long a series waits in all for room in its send queues. The rest is then not sent.
constexpr Duration longest_stall = 3s;

}  // namespace

void ProbeSender::start(ProbeSeries series, std::uint32_t pass, std::uint8_t tos) {
  pass_ = pass;
  tos_ = tos;
  series_ = std::move(series);
  const double turns_a_second = series_.rate / std::min(series_.run, std::max(series_.count, 1U));
  turns_at_once_ = static_cast<std::uint32_t>(
      std::clamp<double>(turns_a_second * to_seconds(tick), 1, most_turns_at_once));
  pacer_ = Pacer(series_.start, turns_a_second, turns_at_once_);
  turn_ = 0;
  turns_ = series_.targets.size() * ((std::uint64_t{series_.count} + series_.run - 1) / series_.run);
  retry_time_ = {};
  stalled_ = {};
  held_.clear();
  held_until_.reset();
}

void ProbeSender::stop() {
  turn_ = turns_;
  held_.clear();
}

std::optional<TimePoint> ProbeSender::sends_until() const {
  if (turn_ == turns_ && held_.empty()) return std::nullopt;
  return pacer_.time_of(turns_ - 1);
}

Need ProbeSender::send_due(TimePoint now) {
  if (turn_ == turns_) return push_held(now);
  if (now < retry_time_) return Need::receive_until(retry_time_);
  pacer_.limit_lag(turn_, now, series_.most_lag);
  const std::uint64_t due = std::min({pacer_.due_by(now), turn_ + turns_at_once_, turns_});
  for (; turn_ < due; ++turn_) {
    ProbeSeries::Target& target = series_.targets[turn_ % series_.targets.size()];
    if (series_.count == ProbeSeries::endless) {
      send_run(target, target.sent + 1, now);
      continue;
    }
    const auto first = static_cast<std::uint32_t>(turn_ / series_.targets.size()) * series_.run;
    if (target.sent < first || send_run(target, std::min(first + series_.run, series_.count), now)) continue;
    stalled_ += retry_pause;
    if (stalled_ >= longest_stall) stop();
    retry_time_ = now + retry_pause;
    return Need::receive_until(retry_time_);
  }
  if (turn_ == turns_) return push_held(now);
  const TimePoint next = pacer_.time_of(turn_);
  return next <= now ? Need::another_turn() : Need::receive_until(next);
}

// A full socket keeps its last batch until it is next asked for room. Left there, that would count as lost.
Need ProbeSender::push_held(TimePoint now) {
  if (held_.empty()) return Need::receive_until(never);
  if (!held_until_) held_until_ = now + longest_stall;
  std::erase_if(held_, [&](const auto& entry) {
    const auto path = paths_.path_to(entry.second.first, entry.second.second, tos_);
    return !path || path->channel.reserve(1, probe_size).count > 0 || path->channel.fault() ||
           now >= *held_until_;
  });
  return Need::receive_until(held_.empty() ? never : now + retry_pause);
}

// False while the queue is full.
bool ProbeSender::send_run(ProbeSeries::Target& target, std::uint32_t end, TimePoint now) {
  const FlowOrder order = FlowOrder::between(self_.position, self_.sends_to_group ? 0 : target.peer, pass_,
                                             paths_.own_flows(), series_.run);
  const std::uint32_t flow = order.flow_of(target.first_sequence + target.sent);
  const auto path = paths_.path_to(target.peer, flow, tos_);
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
    const std::uint64_t failed = path->channel.sends().failed;
    path->channel.send(buffers.count, target.size, path->destination);
    // What this host's own kernel refuses is not the network's loss.
    if (path->channel.sends().failed > failed) break;
    target.sent += buffers.count;
    if (path->channel.sends().outstanding() > 0 && series_.count != ProbeSeries::endless)
      held_.try_emplace(&path->channel, target.peer, flow);
  }
  return true;
}

}  // namespace cm
