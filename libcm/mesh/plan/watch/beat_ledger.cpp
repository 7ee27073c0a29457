#include "mesh/plan/watch/beat_ledger.hpp"

#include <set>

#include "traffic/pulse_watch.hpp"

namespace cm {
namespace {

constexpr std::size_t most_streams_a_port = 1024;
// A silence that has no end yet may be a busy kernel's backlog, until it has lasted this long.
constexpr Duration shortest_open_cut = 2s;
// So long a neighbour may take to be found, or a join to work.
constexpr Duration shortest_blocking = 4s;
constexpr std::uint64_t fewest_beats_in_a_silence = 6;

std::uint64_t rise_of(std::uint64_t value, std::uint64_t earlier) {
  return value - std::min(value, earlier);
}

}  // namespace

void BeatLedger::begin_round() {
  // A stream that its sender no longer lists has ended. One whose sender is silent may well go on.
  std::erase_if(streams_, [&](const auto& entry) {
    const Stream& stream = entry.second;
    return !stream.goes_on || stream.listed_round < senders_.at(stream.way.from).round;
  });
  ++round_;
}

void BeatLedger::take_mark(const control::PortMark& mark, std::uint32_t stamp, TimePoint asked,
                           const std::function<std::vector<std::uint64_t>()>& members) {
  Sender& sender = senders_[mark.id];
  sender.round = round_;
  // The host read its clock after it was asked, so the reading that was held up least gives the latest time.
  constexpr std::size_t readings_kept = 6;
  Clockwork& clock = sender.clock;
  clock.readings.emplace_back(stamp, asked);
  if (clock.readings.size() > readings_kept) clock.readings.pop_front();
  std::tie(clock.stamp, clock.time) = clock.readings.back();
  for (const auto& [earlier_stamp, time] : clock.readings)
    clock.time = std::max(clock.time, time + static_cast<std::int32_t>(stamp - earlier_stamp) * 1ms);

  for (const control::SentStream& sent :
       std::span(mark.streams).first(std::min(mark.streams.size(), most_streams_a_port))) {
    if (port_of_stream(sent.id) != mark.id) continue;
    const Trial trial{.carrier = sent.peer == 0 ? Carrier::Multicast : Carrier::Datagram,
                      .tos = sent.tos,
                      .full = sent.full};
    for (const std::uint64_t to : sent.peer == 0 ? members() : std::vector{sent.peer}) {
      const auto [entry, is_new] = streams_.try_emplace({to, sent.id}, Stream{{mark.id, to, trial}});
      Stream& stream = entry->second;
      if (is_new) std::tie(stream.sent_when_listed, stream.listed) = std::pair(sent.sent, clock.time);
      stream.listed_round = round_;
      stream.sent = sent.sent;
      stream.marked = clock.time;
      stream.goes_on = sent.goes_on;
      if (sent.least_rtt_ns != 0)
        stream.round_trips = {stream.round_trips[1], {sent.least_rtt_ns, sent.median_rtt_ns}};
    }
  }
}

void BeatLedger::take_counts(const control::PortBeats& counts) {
  for (auto entry = streams_.lower_bound({counts.id, 0});
       entry != streams_.end() && entry->first.first == counts.id; ++entry) {
    entry->second.counted_round = round_;
    entry->second.is_excused = counts.overflowed;
  }
  for (const HeardStream& heard : counts.streams) {
    if (const auto found = streams_.find({counts.id, heard.id}); found != streams_.end())
      add_counts(found->second, heard);
  }
}

void BeatLedger::add_counts(Stream& stream, const HeardStream& heard) {
  const Clockwork& clock = senders_.at(stream.way.from).clock;
  const bool is_new = !stream.heard || stream.heard->first != heard.first;
  if (is_new)
    stream.first_heard = std::min(clock.time_of(heard.first_stamp), clock.time_of(heard.last_stamp));
  if (is_new || heard.next != stream.heard->next) stream.last_heard = clock.time_of(heard.last_stamp);
  // Of a stream that is older than this leader, only the cuts can be dated.
  const bool is_inherited = is_new && stream.sent_when_listed > 0;
  const HeardStream before = is_inherited ? heard : is_new ? HeardStream{.next = heard.first} : *stream.heard;
  stream.heard = heard;
  stream.heard->gaps.clear();

  const std::uint64_t arrived = rise_of(heard.arrived, before.arrived);
  const std::uint64_t missing =
      rise_of(rise_of(heard.next, before.next), arrived + rise_of(heard.excused, before.excused));
  std::vector<BeatGap> gaps;
  std::ranges::copy_if(heard.gaps, std::back_inserter(gaps), [&](const BeatGap& gap) {
    return is_inherited ? clock.time_of(gap.stamp_after) > since_ : gap.first >= before.next;
  });
  std::uint64_t scattered = missing;
  for (const BeatGap& gap : gaps) scattered = rise_of(scattered, gap.count);
  const double other_loss =
      static_cast<double>(scattered) / static_cast<double>(std::max<std::uint64_t>(scattered + arrived, 1));
  std::uint64_t lost = missing;
  for (const BeatGap& gap : gaps) {
    // The cut began and ended somewhere between two beats.
    const Duration span = (gap.stamp_after - gap.stamp_before) * 1ms;
    const Duration margin =
        std::max<Duration>(
            span / static_cast<std::int64_t>(std::min<std::uint64_t>(gap.count, INT32_MAX) + 1), beat_tick) /
        2;
    if (to_seconds(span - 2 * margin) < shortest_outage_seconds ||
        !is_beyond_chance(gap.count, other_loss, arrived + 1))
      continue;
    lost = rise_of(lost, gap.count);
    cuts_.push_back(
        {stream.way, clock.time_of(gap.stamp_before) + margin, clock.time_of(gap.stamp_after) - margin});
  }
  totals_[stream.way.from].sent += arrived + missing;
  totals_[stream.way.from].lost_sending += missing;
  totals_[stream.way.to].received += arrived;
  totals_[stream.way.to].lost_receiving += missing;
  if (arrived + lost == 0) return;
  BeatTally& tally = current_.tallies[stream.way];
  tally.sent += arrived + lost;
  tally.lost += lost;
  tally.corrupt += rise_of(heard.corrupt, before.corrupt);
  if (stream.way.trial.tos != 0 && heard.tos >> 2 != stream.way.trial.tos >> 2)
    tally.other_tos = heard.tos & 0xfc;
}

void BeatLedger::end_interval(TimePoint now) {
  current_.ended = now;
  intervals_.push_back(std::exchange(current_, {now}));
  if (intervals_.size() > intervals_kept) intervals_.pop_front();
  std::erase_if(
      cuts_, [&](const BeatCut& cut) { return !cut.is_new && cut.ended < intervals_.front().began - 30s; });
}

void BeatLedger::keep_only(const std::function<bool(std::uint64_t)>& is_known) {
  const auto is_gone = [&](const BeatWay& way) { return !is_known(way.from) || !is_known(way.to); };
  std::erase_if(streams_, [&](const auto& entry) { return is_gone(entry.second.way); });
  std::erase_if(senders_, [&](const auto& entry) { return !is_known(entry.first); });
  std::erase_if(totals_, [&](const auto& entry) { return !is_known(entry.first); });
}

std::vector<std::uint64_t> BeatLedger::streams_to(std::uint64_t port) const {
  std::vector<std::uint64_t> ids;
  for (auto entry = streams_.lower_bound({port, 0}); entry != streams_.end() && entry->first.first == port;
       ++entry)
    ids.push_back(entry->first.second);
  return ids;
}

BeatStanding BeatLedger::standing_of(const Stream& stream, Duration shortest_cut) const {
  using enum BeatStanding::State;
  BeatStanding standing{stream.way, Unknown, stream.first_heard, stream.last_heard};
  if (const auto& [older, newer] = stream.round_trips; older.first != 0) {
    standing.round_trips = RoundTrips{.p50 = std::max(older.second, newer.second) / 1000.0,
                                      .min = std::min(older.first, newer.first) / 1000.0};
  }
  if (stream.counted_round != round_) return standing;
  if (stream.heard) standing.silence = stream.heard->silent_ms * 1ms;
  if (stream.listed_round != round_ || stream.is_excused) return standing;
  if (!stream.heard) {
    if (rise_of(stream.sent, stream.sent_when_listed) >= fewest_beats_in_a_silence &&
        stream.marked - stream.listed >= shortest_blocking)
      standing.state = NeverHeard;
    return standing;
  }
  const std::uint64_t unheard = rise_of(stream.sent, stream.heard->next);
  const auto& tallies = intervals_.empty() ? current_.tallies : intervals_.back().tallies;
  const auto tally = tallies.find(stream.way);
  const double other_loss =
      tally == tallies.end() || tally->second.sent == 0
          ? 0
          : static_cast<double>(tally->second.lost) / static_cast<double>(tally->second.sent);
  if (unheard >= fewest_beats_in_a_silence && stream.marked - stream.last_heard >= shortest_cut &&
      is_beyond_chance(unheard, other_loss, 1)) {
    standing.state = Cut;
  } else if (unheard < fewest_beats_in_a_gap) {
    standing.state = Flowing;
  }
  return standing;
}

std::vector<BeatStanding> BeatLedger::standings() const {
  std::vector<BeatStanding> all;
  all.reserve(streams_.size());
  // The streams of one cut fall silent a beat or two apart. The first alone would blame both of its ends.
  constexpr Duration spread = 4 * beat_tick;
  std::set<TimePoint> beginnings;
  for (const auto& [key, stream] : streams_) {
    if (standing_of(stream, shortest_open_cut).state == BeatStanding::State::Cut)
      beginnings.insert(stream.last_heard);
  }
  for (const auto& [key, stream] : streams_) {
    const auto sibling = beginnings.lower_bound(stream.last_heard - spread);
    const bool follows_a_cut = sibling != beginnings.end() && *sibling <= stream.last_heard + spread;
    all.push_back(standing_of(stream, follows_a_cut ? shortest_open_cut - spread : shortest_open_cut));
  }
  return all;
}

}  // namespace cm
