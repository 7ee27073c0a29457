// The one clock that deadlines and measurements use. No figure compares two hosts' clocks.
#pragma once

#include <chrono>

namespace cm {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using TimePoint = Clock::time_point;
using namespace std::chrono_literals;

inline constexpr TimePoint never = TimePoint::max();

constexpr double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

constexpr Duration from_seconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

/// When a wait that begins at `start` ends. A limit of zero is no limit.
constexpr TimePoint deadline_after(TimePoint start, Duration limit) {
  return limit == Duration::zero() ? never : start + limit;
}

}  // namespace cm
