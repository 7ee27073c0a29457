// When a feed's packets came: the gaps between them, and the bursts.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/time.hpp"

namespace cm {

struct Cadence {
  void add(TimePoint time, std::uint32_t count) {
    if (packets == 0) first = last = time;
    packets += count;
    note_silence_until(time);
    last = std::max(last, time);
  }
  void note_silence_until(TimePoint time) {
    if (time - last <= longest_gap) return;
    longest_gap = time - last;
    longest_gap_began = last;
  }

  std::uint64_t packets = 0;
  TimePoint first;
  TimePoint last;
  Duration longest_gap{};
  TimePoint longest_gap_began;
};

/// The most packets in any millisecond, wherever that starts.
class BurstMeter {
 public:
  void add(TimePoint time, std::uint32_t count) {
    for (; oldest_ < recent_.size() && time - recent_[oldest_].time >= 1ms; ++oldest_)
      inside_ -= recent_[oldest_].count;
    if (2 * oldest_ >= recent_.size()) {
      recent_.erase(recent_.begin(), recent_.begin() + static_cast<std::ptrdiff_t>(oldest_));
      oldest_ = 0;
    }
    // One entry for each microsecond bounds the memory, whatever the clock does.
    if (recent_.empty() || time - recent_.back().time >= 1us) recent_.push_back({time, 0});
    recent_.back().count += count;
    inside_ += count;
    largest_ = std::max(largest_, inside_);
  }
  std::uint32_t largest() const { return largest_; }

 private:
  struct Moment {
    TimePoint time;
    std::uint32_t count;
  };

  std::vector<Moment> recent_;
  std::size_t oldest_ = 0;
  std::uint32_t inside_ = 0;
  std::uint32_t largest_ = 0;
};

}  // namespace cm
