// An absolute schedule: a late send does not move the later ones, so a stall shows and the rate holds.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/time.hpp"

namespace cm {

class Pacer {
 public:
  /// `rate` is messages a second, above 0. They leave `burst` at a time.
  Pacer(TimePoint start, double rate, std::uint32_t burst) : start_(start), rate_(rate), burst_(burst) {}

  TimePoint time_of(std::uint64_t message) const {
    return start_ + from_seconds(static_cast<double>(message - message % burst_) / rate_);
  }

  /// How many messages have a time that is not after `now`.
  std::uint64_t due_by(TimePoint now) const {
    if (now < start_) return 0;
    const auto bursts = static_cast<std::uint64_t>(to_seconds(now - start_) * rate_ / burst_) + 1;
    // Rounding must not let this disagree with `time_of`.
    if (time_of(bursts * burst_) <= now) return (bursts + 1) * burst_;
    return (time_of((bursts - 1) * burst_) <= now ? bursts : bursts - 1) * burst_;
  }

  /// Moves the rest of the schedule, if `message` is more than `most` overdue.
  void limit_lag(std::uint64_t message, TimePoint now, Duration most) {
    start_ += std::max(now - time_of(message) - most, Duration::zero());
  }

  /// How many messages a run of `length` has.
  std::uint64_t total_in(Duration length) const {
    return static_cast<std::uint64_t>(std::max(std::llround(to_seconds(length) * rate_), 1LL));
  }

 private:
  TimePoint start_;
  double rate_;
  std::uint32_t burst_;
};

}  // namespace cm
