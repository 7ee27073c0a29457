#include "traffic/feed_copies.hpp"

#include <algorithm>
#include <cmath>

namespace cm {
namespace {

// Positions of two runs on one scale, where they may be below zero.
struct Stretch {
  std::int64_t first;
  std::int64_t end;
};

std::int64_t signed_position(std::uint64_t position) {
  return static_cast<std::int64_t>(position);
}

// What to add to a position of `b` to get that of the same packet in `a`. The numbers tell it but for whole
// wraps, and the times of the starts or of the ends tell those.
std::optional<std::int64_t> shift_between(const NumberRun& a, const NumberRun& b, std::uint64_t mask) {
  const Duration starts = b.began - a.began;
  const Duration ends = b.last_advance - a.last_advance;
  const double pace = std::min(a.pace(), b.pace());
  const double estimate =
      std::chrono::abs(starts) <= std::chrono::abs(ends)
          ? pace * to_seconds(starts)
          : static_cast<double>(a.highest()) - static_cast<double>(b.highest()) + pace * to_seconds(ends);
  const std::int64_t guess = std::llround(std::clamp(estimate, -0x1p60, 0x1p60));
  const std::uint64_t above = (b.origin - a.origin - static_cast<std::uint64_t>(guess)) & mask;
  const std::uint64_t below = (0 - above) & mask;
  if (std::min(above, below) > std::uint64_t{1} << 60) return std::nullopt;
  return above <= below ? guess + signed_position(above) : guess - signed_position(below);
}

// All of `whole` that the run lacks.
std::vector<Stretch> missing_from(const NumberRun& run, std::int64_t shift, const Stretch& whole) {
  std::vector<Stretch> missing{{whole.first, signed_position(run.lowest) + shift}};
  for (const SequenceWindow::Gap& gap : run.window.gaps()) {
    if (gap.first > run.lowest)
      missing.push_back({signed_position(gap.first) + shift, signed_position(gap.end) + shift});
  }
  missing.push_back({signed_position(run.window.next()) + shift, whole.end});
  return missing;
}

std::uint64_t overlap_of(std::span<const Stretch> one, std::span<const Stretch> other) {
  std::int64_t common = 0;
  while (!one.empty() && !other.empty()) {
    common += std::max<std::int64_t>(
        std::min(one[0].end, other[0].end) - std::max(one[0].first, other[0].first), 0);
    std::span<const Stretch>& earlier = one[0].end < other[0].end ? one : other;
    earlier = earlier.subspan(1);
  }
  return static_cast<std::uint64_t>(common);
}

// What a copy missed by starting late or ending early. Within a second, that is only the skew of the two.
std::uint64_t missed_at_ends(const NumberRun& run, const Stretch& own, const NumberRun& other,
                             const Stretch& whole) {
  return static_cast<std::uint64_t>((run.began - other.began > 1s ? own.first - whole.first : 0) +
                                    (other.last_advance - run.last_advance > 1s ? whole.end - own.end : 0));
}

// False, and nothing is added, if they have no number in common.
bool add_both(const NumberRun& a, const NumberRun& b, std::uint64_t mask, FeedPair& pair) {
  const std::optional<std::int64_t> shift = shift_between(a, b, mask);
  if (!shift) return false;
  const Stretch of_a{signed_position(a.lowest), signed_position(a.window.next())};
  const Stretch of_b{signed_position(b.lowest) + *shift, signed_position(b.window.next()) + *shift};
  if (overlap_of({&of_a, 1}, {&of_b, 1}) == 0) return false;
  const Stretch whole{std::min(of_a.first, of_b.first), std::max(of_a.end, of_b.end)};
  pair.sent += static_cast<std::uint64_t>(whole.end - whole.first);
  pair.lost_a += missed_at_ends(a, of_a, b, whole);
  pair.lost_b += missed_at_ends(b, of_b, a, whole);
  pair.lost_both += overlap_of(missing_from(a, 0, whole), missing_from(b, *shift, whole));
  return true;
}

bool keeps_all(const FeedSequence::Summary& copy) {
  return copy.runs.size() == copy.counts.runs &&
         std::ranges::all_of(copy.runs, [](const NumberRun& run) { return run.window.has_all_gaps(); });
}

}  // namespace

CopyComparison compare_copies(const FeedSequence::Summary& a, const FeedSequence::Summary& b,
                              std::uint64_t mask) {
  CopyComparison comparison{{.lost_a = a.counts.lost, .lost_b = b.counts.lost},
                            a.runs.empty() || b.runs.empty(),
                            keeps_all(a) && keeps_all(b)};
  const auto add_alone = [&](const NumberRun& run, std::uint64_t& lost_by_other) {
    comparison.pair.sent += run.sent();
    lost_by_other += run.sent();
    comparison.pair.lost_both += run.lost();
  };
  std::vector<const NumberRun*> unmatched;
  unmatched.reserve(b.runs.size());
  for (const NumberRun& run : b.runs) unmatched.push_back(&run);
  for (const NumberRun& run : a.runs) {
    // A sender that restarts may use the same numbers again, so the copy is the run nearest in time.
    std::ranges::sort(unmatched, {}, [&](const NumberRun* other) {
      return std::max(run.began, other->began) - std::min(run.last_advance, other->last_advance);
    });
    const bool has_copy = !unmatched.empty() && add_both(run, *unmatched.front(), mask, comparison.pair);
    if (!has_copy) {
      add_alone(run, comparison.pair.lost_b);
      continue;
    }
    unmatched.erase(unmatched.begin());
    comparison.match = true;
  }
  for (const NumberRun* run : unmatched) add_alone(*run, comparison.pair.lost_a);
  return comparison;
}

}  // namespace cm
