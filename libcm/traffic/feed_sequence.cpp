#include "traffic/feed_sequence.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace cm {

void FeedSequence::take_from_another(std::uint32_t sender, const Numbered& packet) {
  if (const auto known = std::ranges::find(senders_, sender, &Sender::name); known != senders_.end()) {
    latest_ = static_cast<std::size_t>(known - senders_.begin());
    return take(sender, packet);
  }
  // A port, unlike an SSRC, may change while the numbers go on.
  if (!has_ssrc_ && !senders_.empty()) {
    Sender& latest = senders_[latest_];
    if (latest.former_name != sender && (!latest.keeps_name || latest.track.continues(packet.number))) {
      latest.former_name = std::exchange(latest.name, sender);
      latest.keeps_name = false;
      return latest.track.take(packet);
    }
  }
  if (senders_.size() == most_senders) close_one();
  latest_ = senders_.size();
  senders_.push_back({NumberTrack(mask_, packet, keeps_runs_), sender});
}

// Garbage first, and then the one that has been quiet for longest.
void FeedSequence::close_one() {
  const auto least = std::ranges::min_element(senders_, {}, [](const Sender& sender) {
    return std::pair(sender.track.counts().runs > 0, sender.track.current().last_advance);
  });
  least->track.finish();
  closed_.add(least->track.counts());
  senders_.erase(least);
}

std::uint64_t FeedSequence::missing() const {
  std::uint64_t lost = closed_.lost;
  for (const Sender& sender : senders_) lost += sender.track.counts().lost;
  return lost;
}

FeedSequence::Summary FeedSequence::summary() const {
  Summary all{closed_, closed_.runs};
  std::multiset<TimePoint> ends;
  for (const Sender& sender : senders_) {
    NumberTrack track = sender.track;
    track.finish();
    const NumberCounts counts = track.counts();
    all.counts.add(counts);
    if (counts.runs == 0) continue;
    // A sender that begins after another has ended takes its place.
    const bool follows = !ends.empty() && *ends.begin() <= track.began();
    if (follows) ends.erase(ends.begin());
    ends.insert(track.current().last_advance);
    all.restarts += counts.runs - (follows ? 0 : 1);
    all.runs.insert(all.runs.end(), track.earlier().begin(), track.earlier().end());
    if (keeps_runs_ && track.current().sent() > 1) all.runs.push_back(track.current());
  }
  // A packet that is all there is cannot be called garbage.
  if (all.counts.runs == 0 && all.counts.garbled == 1) all.counts = {.received = 1};
  return all;
}

}  // namespace cm
