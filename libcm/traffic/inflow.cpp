#include "traffic/inflow.hpp"

namespace cm {
namespace {

constexpr Duration shortest_outage = 200ms;
constexpr std::size_t most_outages_listed = 1000;

}  // namespace

Inflow::Inflow(const Origin& origin, const Header& first, TimePoint joined, bool is_prompt)
    : origin_(origin),
      joined_(joined),
      steps_(first.last_step + 1),
      is_prompt_(is_prompt),
      timed_((first.flags & flag::timed) != 0),
      wants_report_((first.flags & flag::wants_report) != 0) {
  if (timed_ || first.kind == Kind::End) return;
  for (Step& step : steps_) step.total = std::min(first.extent, largest_sequence);
}

const Message* Inflow::take_in_order(const Message* const begin, const Message* end, TimePoint now) {
  if (!in_order_allowed_) return begin;
  Step& step = *current_;
  expected_.sequence = step.window.next();
  if (step.total) end = begin + std::min<std::uint64_t>(end - begin, *step.total - expected_.sequence);
  const Message* message = skip_in_order(begin, end, step.size, expected_);
  if (message == begin) return begin;
  step.window.advance(message - begin);
  note_heard(step, now);
  return message;
}

bool Inflow::take(const Packet& packet, std::uint32_t size, std::uint32_t largest, Channel& channel,
                  TimePoint now) {
  using Arrival = SequenceWindow::Arrival;
  const Header& header = packet.header;
  if (cut_short_) return false;
  Step& step = steps_[std::min(header.step, last_step())];
  if (header.last_step != last_step() || header.sequence >= step.total.value_or(largest_sequence) ||
      (step.size != 0 && size != step.size)) {
    ++step.unreadable;
    return false;
  }
  if (step.size == 0) begin_step(step, header, size, now);
  current_ = &step;
  in_order_allowed_ = size <= largest;
  expected_ = header;
  expected_.flags &= ~flag::wants_echo & 0xf;

  const std::uint64_t awaited = step.window.next();
  const Arrival arrival = step.window.add(header.sequence);
  const bool fresh = arrival != Arrival::Duplicate && arrival != Arrival::Late;
  if (packet.condition != Condition::Intact) {
    ++(fresh ? step.damaged : step.unreadable);
  } else if (fresh && size > largest) {
    ++step.oversize;
  }
  if (arrival == Arrival::AfterGap && awaited > 0) note_gap(step, header.sequence - awaited, channel, now);
  if (fresh) note_heard(step, now);
  return fresh;
}

void Inflow::begin_step(Step& step, const Header& header, std::uint32_t size, TimePoint now) {
  const Duration running = timed_ ? elapsed_in(header.extent) : Duration::zero();
  if (current_ == nullptr) {
    first_heard_ = now;
    covered_from_ = std::max(joined_, now - running);
  }
  step.size = size;
  step.first_heard = now;
  // A timed run may be joined at any time. What it sent until the join took effect is not loss.
  if (!timed_ || running <= now - joined_) return;
  step.before_join = header.sequence;
  if (current_ != nullptr) return;
  steps_before_join_ = header.step;
  if (!is_prompt_) return;
  join_delay_ = now - joined_;
  sent_while_joining_ = static_cast<std::uint64_t>(static_cast<double>(header.sequence) *
                                                   to_seconds(*join_delay_) / to_seconds(running));
}

void Inflow::note_gap(Step& step, std::uint64_t length, Channel& channel, TimePoint now) {
  if (channel.overflowed()) {
    step.overrun += length;
    return;
  }
  const Duration silence = now - last_heard_;
  // At a low rate, a single loss is a long silence but no outage.
  if (silence < shortest_outage || length < 2) return;
  step.outage_time += silence;
  if (++step.outage_count > most_outages_listed) return;
  step.outages.push_back({to_seconds(last_heard_ - first_heard_), to_seconds(silence), length});
}

void Inflow::note_heard(Step& step, TimePoint now) {
  last_heard_ = step.last_heard = now;
  if (now == step.first_heard) step.first_batch = step.window.distinct();
}

void Inflow::note_ending(const Header& header, const Origin& origin) {
  is_flood_ = timed_ && (header.flags & flag::unpaced) != 0;
  // A sender that had to replace its QP wants its report at the new one.
  if (origin.sender.gid == origin_.sender.gid && origin.sender.lid == origin_.sender.lid)
    origin_.sender.qpn = origin.sender.qpn;
}

void Inflow::take_end(const Body& totals, TimePoint now) {
  if (end_heard_ || cut_short_) return;
  end_heard_ = now;
  for (std::size_t at = 0; at < steps_.size(); ++at) {
    steps_[at].total = std::clamp(totals[at], steps_[at].window.next(), largest_sequence);
    if (at < steps_before_join_) steps_[at].before_join = *steps_[at].total;
  }
}

void Inflow::take_unreadable() {
  ++(current_ != nullptr ? *current_ : steps_.front()).unreadable;
}

void Inflow::cut_short() {
  cut_short_ = true;
  in_order_allowed_ = false;
  for (Step* step = current_; step != steps_.data() + steps_.size(); ++step)
    step->total = step->window.next();
}

bool Inflow::has_ended() const {
  if (end_heard_ || cut_short_) return true;
  return !wants_report_ && steps_.back().total == steps_.back().window.next();
}

bool Inflow::has_gaps() const {
  return std::any_of(steps_.begin(), steps_.end(), [](const Step& step) {
    return step.window.distinct() + step.before_join < step.total.value_or(step.window.next());
  });
}

std::uint64_t Inflow::promised() const {
  return timed_ ? largest_sequence : steps_.back().total.value_or(0);
}

Totals Inflow::totals() const {
  Totals totals;
  for (const Step& step : steps_) {
    const SequenceWindow& window = step.window;
    totals.received += window.distinct() - step.damaged;
    totals.missing += window.next() - std::min(window.next(), window.distinct() + step.before_join);
  }
  return totals;
}

Tally Inflow::tally(std::uint8_t at, bool with_tail) const {
  const Step& step = steps_[at];
  const SequenceWindow& window = step.window;
  const std::uint64_t total = with_tail ? step.total.value_or(window.next()) : window.next();
  Tally tally{.sent = std::max(total - step.before_join, window.distinct()),
              .received = window.distinct() - step.damaged,
              .duplicated = window.duplicated(),
              .reordered = window.reordered(),
              .corrupt = step.damaged + step.unreadable,
              .lost_in_receiver = step.overrun + (overflowed_at_tail_ ? total - window.next() : 0),
              .oversize = step.oversize,
              .rate_count = window.distinct() - step.first_batch,
              .nanoseconds = static_cast<std::uint64_t>((step.last_heard - step.first_heard).count()),
              .outages = step.outage_count,
              .outage_nanoseconds = static_cast<std::uint64_t>(step.outage_time.count())};
  tally.lost = tally.sent - window.distinct();
  // The end of a timed run bounds its time better than its last burst does.
  if (timed_ && end_heard_ && at == last_step() && step.size != 0 && tally.lost == 0) {
    tally.rate_count = window.distinct();
    tally.nanoseconds = (std::max(*end_heard_, step.last_heard) - step.first_heard).count();
  }
  return tally;
}

Flow Inflow::flow(std::uint8_t at, bool with_tail) const {
  const Step& step = steps_[at];
  Flow flow{.from = origin_.sender.host_text(), .outages = step.outages, .is_flood = is_flood_};
  tally(at, with_tail).fill(flow);
  if (step.size != 0 || at < last_step()) flow.size = step.size != 0 ? step.size : sweep_size(at);
  if (step.before_join > 0) flow.sent_before_join = step.before_join;
  if (join_delay_ && at == steps_before_join_) {
    flow.join_delay_ms = to_seconds(*join_delay_) * 1000;
    flow.sent_while_joining = sent_while_joining_;
  }
  if (const auto& gaps = step.window.gaps();
      at == 0 && step.before_join == 0 && !gaps.empty() && gaps[0].first == 0)
    flow.lost_at_start = gaps[0].end;
  if (end_heard_ && step.size != 0 && *step.total > step.window.next() + 1 && at == last_step() &&
      *end_heard_ - last_heard_ >= shortest_outage && !overflowed_at_tail_) {
    flow.outages.push_back(
        {to_seconds(time_heard()), to_seconds(*end_heard_ - last_heard_), *step.total - step.window.next()});
  }
  return flow;
}

}  // namespace cm
