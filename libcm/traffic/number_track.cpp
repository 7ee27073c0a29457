#include "traffic/number_track.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace cm {
namespace {

// These two are RFC 3550's MAX_MISORDER and MAX_DROPOUT.
constexpr std::uint64_t most_misordered = 100;
constexpr std::uint64_t most_dropped_at_once = 3000;
// A wide number does not come this close by chance.
constexpr std::uint64_t most_dropped_of_wide = 1 << 20;
// So many old numbers in a row are no burst of duplicates.
constexpr std::size_t most_held = 128;
constexpr std::uint64_t slight_misorder = 16;
constexpr Duration restart_pause = 100ms;
constexpr std::size_t most_runs_kept = 64;

std::size_t gaps_to_keep(bool keeps_runs) {
  return keeps_runs ? 1 << 18 : SequenceWindow::most_gaps;
}

}  // namespace

NumberRun::NumberRun(const Numbered& first, std::size_t gaps_kept)
    : window(gaps_kept), origin(first.number - first_position), began(first.time), last_advance(first.time) {
  window.add(first_position);
}

double NumberRun::pace() const {
  return last_advance > began
             ? static_cast<double>(highest() - first_position) / to_seconds(last_advance - began)
             : 0;
}

void NumberCounts::add(const NumberRun& run) {
  const SequenceWindow& window = run.window;
  if (window.distinct() == 1) {
    garbled += 1 + window.duplicated();
    return;
  }
  add({window.distinct(), run.lost(), std::min(run.lost(), run.overrun), window.duplicated(),
       window.reordered(), 0, 1});
}

void NumberCounts::add(const NumberCounts& other) {
  received += other.received;
  lost += other.lost;
  lost_in_receiver += other.lost_in_receiver;
  duplicated += other.duplicated;
  reordered += other.reordered;
  garbled += other.garbled;
  runs += other.runs;
}

NumberTrack::NumberTrack(std::uint64_t mask, const Numbered& first, bool keeps_runs)
    : mask_(mask),
      near_(std::min(most_misordered, mask / 4)),
      keeps_runs_(keeps_runs),
      began_(first.time),
      run_(first, gaps_to_keep(keeps_runs)) {}

bool NumberTrack::is_old(std::uint64_t number) const {
  return behind(number) <= mask_ / 2 &&
         (behind(number) < run_.sent() || behind(number) <= std::min(near_, run_.highest()));
}

bool NumberTrack::is_awaited(std::uint64_t number) const {
  return is_old(number) && (behind(number) < run_.sent() || behind(number) <= slight_misorder) &&
         run_.window.awaits(run_.highest() - behind(number));
}

bool NumberTrack::follows_held(std::uint64_t number) const {
  const std::uint64_t steps = (number - held_.back().number) & mask_;
  const std::uint64_t most = is_old(held_.front().number) ? near_ : std::min(most_dropped_at_once, mask_ / 4);
  return steps <= most || mask_ - steps < slight_misorder;
}

// They count up again from where the sender is likely to begin.
bool NumberTrack::held_start_over() const {
  const Numbered& first = held_.front();
  const bool paused = first.time - run_.last_advance >= restart_pause;
  return held_.size() >= (paused ? 3 : 8) && first.number != held_.back().number &&
         (first.number <= 1 || behind(first.number) + 3 >= run_.sent());
}

// How far the sender has gone to get there, or nothing if it has rather started again.
std::optional<std::uint64_t> NumberTrack::steps_to(const Numbered& packet) const {
  const std::uint64_t steps = ahead(packet.number);
  const Duration silence = packet.time - run_.last_advance;
  const bool knows_pace =
      packet.after_overrun || run_.last_advance - run_.began >= std::min<Duration>(silence, 1s);
  const double due = knows_pace ? std::clamp(run_.pace() * to_seconds(silence), 0.0, 0x1p32) : 0;
  const bool is_short = steps <= std::min(most_dropped_at_once, mask_ / 2);
  if (packet.number <= 1 && !is_short && !packet.after_overrun) return std::nullopt;

  // Only the time can tell how often a narrow number wrapped meanwhile.
  const double cycle = static_cast<double>(mask_) + 1;
  const double whole = static_cast<double>(steps) +
                       cycle * std::max(std::round((due - static_cast<double>(steps)) / cycle), 0.0);
  const bool fits_the_time = std::abs(whole - due) <= due / (whole > cycle / 2 ? 10 : 2);
  if (fits_the_time || (packet.after_overrun && whole <= std::max(4 * due, 0x1p24)))
    return static_cast<std::uint64_t>(whole);
  if (is_short || (mask_ > UINT16_MAX && steps <= most_dropped_of_wide)) return steps;
  return std::nullopt;
}

void NumberTrack::take_out_of_turn(const Numbered& packet) {
  if (held_.empty()) {
    const bool is_plain = continues(packet.number) || ahead(packet.number) == 0 || is_awaited(packet.number);
    return is_plain ? take_stray(packet) : hold(packet);
  }
  if (continues(packet.number)) {
    // A sender that began again has caught up with its old numbers.
    if (held_start_over() && behind(held_.back().number) <= slight_misorder) {
      follow_held();
      return take(packet);
    }
    take_stray(packet);
    return release_held();
  }
  if (follows_held(packet.number)) return hold(packet);
  if (held_.size() >= 3 && !std::exchange(held_through_a_stray_, true)) return take_stray(packet);
  release_held();
  take(packet);
}

void NumberTrack::hold(const Numbered& packet) {
  held_.push_back(packet);
  held_through_a_stray_ = false;
  const Numbered& first = held_.front();
  const bool moves_on = first.number != packet.number;
  if (moves_on && (held_.size() >= most_held || !is_old(first.number) || steps_to(first)))
    return follow_held();
  if (held_.size() >= most_held) release_held();
}

void NumberTrack::follow_held() {
  const std::vector<Numbered> held = std::exchange(held_, {});
  if (const std::optional<std::uint64_t> steps = steps_to(held.front())) {
    step(*steps, held.front());
  } else {
    closed_.add(run_);
    if (keeps_runs_ && earlier_.size() < most_runs_kept && run_.sent() > 1) earlier_.push_back(run_);
    run_ = NumberRun(held.front(), gaps_to_keep(keeps_runs_));
  }
  for (const Numbered& packet : std::span(held).subspan(1)) take(packet);
}

void NumberTrack::release_held() {
  for (const Numbered& packet : held_) take_stray(packet);
  held_.clear();
}

void NumberTrack::take_stray(const Numbered& packet) {
  if (continues(packet.number)) return step(ahead(packet.number), packet);
  if (!is_old(packet.number)) {
    ++closed_.garbled;
    return;
  }
  const std::uint64_t position = run_.highest() - behind(packet.number);
  if (run_.window.add(position) == SequenceWindow::Arrival::Reordered)
    run_.lowest = std::min(run_.lowest, position);
}

void NumberTrack::step(std::uint64_t steps, const Numbered& packet) {
  if (packet.after_overrun) run_.overrun += steps - 1;
  run_.window.add(run_.highest() + steps);
  run_.last_advance = packet.time;
}

void NumberTrack::finish() {
  while (!held_.empty()) {
    // With nothing after it, a gap is believed rather than passed over.
    const Numbered& first = held_.front();
    const bool ends_a_gap = !is_old(first.number) && run_.sent() > 1 && steps_to(first);
    ends_a_gap || held_start_over() ? follow_held() : release_held();
  }
}

NumberCounts NumberTrack::counts() const {
  NumberCounts all = closed_;
  all.add(run_);
  return all;
}

}  // namespace cm
