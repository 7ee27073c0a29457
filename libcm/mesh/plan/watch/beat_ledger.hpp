// The leader's account of all streams of beats: what each pair lost in the latest intervals, and when it was
// cut.
#pragma once

#include <deque>
#include <unordered_map>

#include "mesh/control/messages.hpp"

namespace cm {

/// One kind of beat between two ports, by their ids.
struct BeatWay {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  Trial trial;
  auto operator<=>(const BeatWay&) const = default;
};

struct BeatTally {
  std::uint64_t sent = 0;  ///< Outside cuts, as is `lost`.
  std::uint64_t lost = 0;
  std::uint64_t corrupt = 0;
  std::optional<std::uint8_t> other_tos;
};

struct BeatCut {
  BeatWay way;
  TimePoint began;
  TimePoint ended;
  bool is_new = true;
};

/// How one stream stood at the end of the interval.
struct BeatStanding {
  BeatWay way;
  enum class State {
    Unknown,  ///< An end has not answered, or too little has been sent.
    Flowing,
    Cut,
    NeverHeard,
  } state = State::Unknown;
  TimePoint first_heard = never;
  TimePoint last_heard;
  std::optional<Duration> silence;  ///< If the receiver has answered.
  std::optional<RoundTrips> round_trips;
};

struct BeatInterval {
  TimePoint began;
  TimePoint ended;
  std::map<BeatWay, BeatTally> tallies;
};

struct PortTotals {
  std::uint64_t sent = 0;
  std::uint64_t lost_sending = 0;
  std::uint64_t received = 0;
  std::uint64_t lost_receiving = 0;
};

class BeatLedger {
 public:
  /// Loss is judged over so many intervals.
  static constexpr std::size_t intervals_kept = 3;

  /// Cuts that ended before `since` were an earlier leader's to report.
  explicit BeatLedger(TimePoint since) : since_(since), current_{since} {}

  /// `asked` is when the request went out. `members` are the ports that the group's beats should reach.
  void take_mark(const control::PortMark& mark, std::uint32_t stamp, TimePoint asked,
                 const std::function<std::vector<std::uint64_t>()>& members);
  void take_counts(const control::PortBeats& counts);
  /// Forgets what the ports answered, so that a count is compared only with the mark before it.
  void begin_round();
  void end_interval(TimePoint now);
  /// Forgets the ports that are gone.
  void keep_only(const std::function<bool(std::uint64_t port)>& is_known);

  std::vector<std::uint64_t> streams_to(std::uint64_t port) const;
  std::vector<BeatStanding> standings() const;
  std::deque<BeatInterval>& intervals() { return intervals_; }
  const std::deque<BeatInterval>& intervals() const { return intervals_; }
  /// Those that have ended, and were noticed in the intervals that are kept.
  std::vector<BeatCut>& cuts() { return cuts_; }
  PortTotals totals_of(std::uint64_t port) const {
    return totals_.contains(port) ? totals_.at(port) : PortTotals();
  }

 private:
  /// A host's clock against the leader's.
  struct Clockwork {
    TimePoint time_of(std::uint32_t other) const {
      return time + static_cast<std::int32_t>(other - stamp) * 1ms;
    }
    std::uint32_t stamp = 0;
    TimePoint time;
    std::deque<std::pair<std::uint32_t, TimePoint>> readings;
  };
  struct Sender {
    Clockwork clock;
    std::uint64_t round = 0;  ///< Of its latest mark.
  };
  struct Stream {
    BeatWay way;
    std::uint64_t listed_round = 0;
    std::uint64_t counted_round = 0;
    std::uint64_t sent = 0;
    std::uint64_t sent_when_listed = 0;  ///< A port that has just joined cannot have had the earlier ones.
    TimePoint listed;
    TimePoint marked;
    /// The least and the median of the last two sets, in nanoseconds. One set may be a busy host's.
    std::array<std::pair<std::uint32_t, std::uint32_t>, 2> round_trips{};
    bool goes_on = true;
    bool is_excused = false;
    std::optional<HeardStream> heard;
    TimePoint first_heard = never;
    TimePoint last_heard;
  };

  void add_counts(Stream& stream, const HeardStream& heard);
  BeatStanding standing_of(const Stream& stream, Duration shortest_cut) const;

  const TimePoint since_;
  std::uint64_t round_ = 1;
  std::unordered_map<std::uint64_t, Sender> senders_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Stream> streams_;  ///< By receiver and id.
  std::unordered_map<std::uint64_t, PortTotals> totals_;
  BeatInterval current_;
  std::deque<BeatInterval> intervals_;
  std::vector<BeatCut> cuts_;
};

}  // namespace cm
