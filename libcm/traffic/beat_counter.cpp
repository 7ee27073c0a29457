#include "traffic/beat_counter.hpp"

#include <algorithm>

namespace cm {

void BeatCounter::add(const Beat& beat, TimePoint now) {
  auto found = streams_.find(beat.stream);
  if (found == streams_.end()) {
    if (streams_.size() == most_streams) return;
    const HeardStream heard{
        .id = beat.stream, .first = beat.sequence, .next = beat.sequence, .first_stamp = beat.stamp};
    found = streams_.emplace(beat.stream, Stream{heard}).first;
  }
  Stream& stream = found->second;
  HeardStream& heard = stream.heard;
  if (beat.sequence < heard.first) return;
  stream.window.add(beat.sequence - heard.first);
  stream.last_heard = now;
  stream.idle_reports = 0;
  heard.arrived = stream.window.distinct();
  heard.corrupt += beat.is_intact ? 0 : 1;
  heard.tos = beat.tos;
  if (beat.sequence < heard.next) return;
  const std::uint64_t skipped = beat.sequence - heard.next;
  if (is_excusing()) {
    heard.excused += skipped;
  } else if (skipped >= fewest_beats_in_a_gap) {
    if (heard.gaps.size() == most_gaps) heard.gaps.erase(heard.gaps.begin());
    heard.gaps.push_back({heard.next, skipped, heard.last_stamp, beat.stamp});
  }
  heard.next = beat.sequence + 1;
  heard.last_stamp = beat.stamp;
}

std::vector<HeardStream> BeatCounter::report(TimePoint now,
                                             const std::function<bool(std::uint64_t)>& is_awaited) {
  constexpr std::uint32_t reports_after_the_end = 3;
  constexpr std::uint32_t gaps_kept_ms = 600'000;
  std::vector<HeardStream> report;
  for (auto entry = streams_.begin(); entry != streams_.end();) {
    Stream& stream = entry->second;
    if (is_awaited(entry->first)) stream.idle_reports = 0;
    if (++stream.idle_reports > reports_after_the_end) {
      entry = streams_.erase(entry);
      continue;
    }
    std::erase_if(stream.heard.gaps, [&](const BeatGap& gap) {
      return stream.heard.last_stamp - gap.stamp_after > gaps_kept_ms;
    });
    report.emplace_back(stream.heard).silent_ms =
        static_cast<std::uint32_t>(std::min<std::int64_t>((now - stream.last_heard) / 1ms, UINT32_MAX));
    ++entry;
  }
  return report;
}

}  // namespace cm
