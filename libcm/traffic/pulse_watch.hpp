// Times outages by pulses: slow probes that belong to no pass, and so go on while the hosts wait for each
// other.
#pragma once

#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "core/time.hpp"

namespace cm {

inline constexpr double shortest_outage_seconds = 0.2;
/// Fewer in a row may be bad luck at any rate of loss.
inline constexpr std::uint64_t fewest_in_an_outage = 8;

/// Whether a gap of `length` probes is more than a stream's other loss would bring about among `sent`.
inline bool is_beyond_chance(std::uint64_t length, double other_loss, std::uint64_t sent) {
  // Two probes in a row may well share their fate.
  return std::pow(other_loss, static_cast<double>(length) / 2) * static_cast<double>(sent) <= 1e-6;
}

class PulseWatch {
 public:
  static constexpr std::uint32_t pass = UINT32_MAX;  ///< What a pulse has for a pass's number.
  static constexpr double rate = 40;                 ///< A second, to each peer.

  struct Cut {
    std::uint32_t sender;
    TimePoint last_heard;
    TimePoint heard_again;
  };

  /// A sender that stands still skips no number, so its silence is no cut.
  void add(std::uint32_t sender, std::uint64_t sequence, TimePoint now) {
    Stream& stream = streams_.try_emplace(sender, Stream{sequence, now}).first->second;
    if (sequence < stream.next) return;
    const std::uint64_t gap = sequence - std::exchange(stream.next, sequence + 1);
    const TimePoint last_heard = std::exchange(stream.last_heard, now);
    const double other_loss =
        static_cast<double>(stream.lost) / static_cast<double>(stream.lost + ++stream.arrived);
    // The first pulses must show how much this path usually loses.
    const bool is_cut =
        gap >= fewest_in_an_outage && to_seconds(now - last_heard) >= shortest_outage_seconds &&
        stream.arrived > fewest_in_an_outage && is_beyond_chance(gap, other_loss, stream.arrived);
    if (!is_cut) {
      stream.lost += gap;
    } else if (last_heard > last_overflow_ + 1s && cuts_.size() < most_cuts) {
      cuts_.push_back({sender, last_heard, now});
    }
  }

  void note_overflow(TimePoint now) { last_overflow_ = now; }
  /// Those that have ended since the last call.
  std::vector<Cut> take_cuts() { return std::exchange(cuts_, {}); }

 private:
  static constexpr std::size_t most_cuts = 4096;
  struct Stream {
    std::uint64_t next;
    TimePoint last_heard;
    std::uint64_t arrived = 0;
    std::uint64_t lost = 0;  ///< Outside cuts.
  };

  std::map<std::uint32_t, Stream> streams_;
  std::vector<Cut> cuts_;
  TimePoint last_overflow_;
};

}  // namespace cm
