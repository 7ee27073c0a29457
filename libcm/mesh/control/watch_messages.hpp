// The requests and answers of `fabcheck watch`, under the rules of messages.hpp. Rosters come and go, so a
// port is known by the id in its contact, which is new each time that it is opened.
#pragma once

#include "diagnosis/survey.hpp"
#include "traffic/beat_counter.hpp"

namespace cm::control {

// A member refuses orders beyond these bounds.
inline constexpr std::size_t most_beat_peers = 16;
inline constexpr std::uint32_t most_beats_a_tick = 96;

/// The upper ends of the buckets that round trips are counted in, before the last, which has none.
inline constexpr std::uint32_t round_trip_bounds_us[] = {5,   10,   20,   50,   100,   200,
                                                         500, 1000, 2000, 5000, 20000, 100000};

/// Each end's first message. All that follows is sealed with a key that is made from both.
struct Challenge {
  std::string nonce;
  auto fields() { return std::tie(nonce); }
};

/// A fault that has been raised. Its times are ages, so that no two clocks are compared.
struct SharedEvent {
  std::string id;
  Finding finding;
  std::uint64_t began_ms_ago = 0;
  std::uint64_t last_began_ms_ago = 0;  ///< Of its latest episode.
  std::uint64_t last_ended_ms_ago = 0;
  bool has_ended = false;
  std::uint32_t episodes = 1;
  auto fields() {
    return std::tie(id, finding, began_ms_ago, last_began_ms_ago, last_ended_ms_ago, has_ended, episodes);
  }
};
/// For the hosts that would take over, and those that have led. It is answered with `Done`.
struct Events {
  std::vector<SharedEvent> open;
  std::vector<SharedEvent> cleared;  ///< Since the last such message.
  auto fields() { return std::tie(open, cleared); }
};

/// It is answered with `Described`.
struct Describe {
  auto fields() { return std::tie(); }
};

struct BeatOrder {
  std::uint64_t peer = 0;
  std::uint32_t burst = 1;  ///< Beats of class 0 in each tick.
  auto fields() { return std::tie(peer, burst); }
};
struct BeatShare {
  std::uint64_t port = 0;
  std::vector<BeatOrder> orders;
  bool to_group = false;
  auto fields() { return std::tie(port, orders, to_group); }
};
/// From now on the ports send to these peers. A stream to one that was ordered before goes on.
struct Mark {
  std::vector<BeatShare> shares;
  auto fields() { return std::tie(shares); }
};
struct SentStream {
  std::uint64_t id = 0;
  std::uint64_t peer = 0;  ///< 0 for the group.
  std::uint8_t tos = 0;
  bool full = false;
  std::uint64_t sent = 0;
  std::uint32_t age_ms = 0;
  bool goes_on = true;
  std::uint32_t least_rtt_ns = 0;  ///< Since the last mark; 0 with too few echoes.
  std::uint32_t median_rtt_ns = 0;
  auto fields() { return std::tie(id, peer, tos, full, sent, age_ms, goes_on, least_rtt_ns, median_rtt_ns); }
};
struct PortMark {
  std::uint64_t id = 0;
  bool is_working = false;
  bool link_is_up = false;
  std::uint64_t link_downs = 0;
  std::vector<SentStream> streams;
  std::vector<std::uint64_t> round_trips;  ///< By bucket, since the port was opened.
  std::uint64_t round_trips_ns = 0;
  auto fields() {
    return std::tie(id, is_working, link_is_up, link_downs, streams, round_trips, round_trips_ns);
  }
};
struct Marked {
  std::uint32_t stamp = 0;   ///< The host's clock, as beats have it.
  bool has_changed = false;  ///< Its ports are no longer as it described them.
  std::vector<PortMark> ports;
  Findings findings;
  auto fields() { return std::tie(stamp, has_changed, ports, findings); }
};

/// It comes a while after the mark, so what was sent until then has arrived or is lost.
struct CountBeats {
  std::vector<std::uint64_t> awaited;  ///< The streams to this host that are not known to have ended.
  auto fields() { return std::tie(awaited); }
};
struct PortBeats {
  std::uint64_t id = 0;
  bool overflowed = false;
  std::vector<HeardStream> streams;
  auto fields() { return std::tie(id, overflowed, streams); }
};
struct BeatsCounted {
  std::vector<PortBeats> ports;
  auto fields() { return std::tie(ports); }
};

}  // namespace cm::control
