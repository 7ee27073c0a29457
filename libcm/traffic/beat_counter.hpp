// Counts the streams of beats that reach one port. A beat is a watch's probe: it has its stream in `extent`,
// and in `stamp` its sender's clock in milliseconds.
//
// Only numbers that are skipped count as lost, and only the sender's clock times them. So a host that stands
// still, at either end, looks like no fault of the path.
#pragma once

#include <map>
#include <tuple>

#include <functional>
#include "core/time.hpp"
#include "traffic/window.hpp"

namespace cm {

inline constexpr Duration beat_tick = 80ms;
/// Fewer in a row are loss, and no cut.
inline constexpr std::uint64_t fewest_beats_in_a_gap = 4;

/// A stream's id has its port's in the upper bits.
inline constexpr unsigned stream_number_bits = 16;
constexpr std::uint64_t port_of_stream(std::uint64_t stream) {
  return stream >> stream_number_bits;
}
/// It wraps after 49 days, so only differences mean anything.
constexpr std::uint32_t beat_stamp_of(TimePoint time) {
  return static_cast<std::uint32_t>(time.time_since_epoch() / 1ms);
}

struct BeatGap {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::uint32_t stamp_before = 0;
  std::uint32_t stamp_after = 0;
  auto fields() { return std::tie(first, count, stamp_before, stamp_after); }
};

/// All of it is since the stream was first heard, so a report that goes astray takes nothing along.
struct HeardStream {
  std::uint64_t id = 0;
  std::uint64_t first = 0;
  std::uint64_t next = 0;
  std::uint64_t arrived = 0;
  std::uint64_t excused = 0;  ///< Lost while this port's own queue was full.
  std::uint64_t corrupt = 0;
  std::uint32_t first_stamp = 0;
  std::uint32_t last_stamp = 0;
  std::uint32_t silent_ms = 0;
  std::uint8_t tos = 0;       ///< Of the latest.
  std::vector<BeatGap> gaps;  ///< The latest.
  auto fields() {
    return std::tie(id, first, next, arrived, excused, corrupt, first_stamp, last_stamp, silent_ms, tos,
                    gaps);
  }
};

class BeatCounter {
 public:
  static constexpr std::size_t most_streams = 1024;
  static constexpr std::size_t most_gaps = 16;

  struct Beat {
    std::uint64_t stream = 0;
    std::uint64_t sequence = 0;
    std::uint32_t stamp = 0;
    std::uint8_t tos = 0;
    bool is_intact = true;
  };

  void add(const Beat& beat, TimePoint now);
  /// Call once a tick. Time is counted so, since a process that stands still has no ticks.
  void note_tick() { ++ticks_; }
  void note_overflow() { excused_until_ = ticks_ + 25; }
  bool is_excusing() const { return ticks_ < excused_until_; }

  /// Forgets the streams that have ended. One that is silent may be cut instead, and is kept while it
  /// `is_awaited`.
  std::vector<HeardStream> report(TimePoint now, const std::function<bool(std::uint64_t stream)>& is_awaited);

 private:
  struct Stream {
    HeardStream heard;
    SequenceWindow window;  ///< From `heard.first`.
    TimePoint last_heard;
    std::uint32_t idle_reports = 0;
  };

  std::map<std::uint64_t, Stream> streams_;
  std::uint64_t ticks_ = 0;
  std::uint64_t excused_until_ = 0;
};

}  // namespace cm
