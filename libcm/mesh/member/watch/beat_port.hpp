// The beats that one port sends and takes. They go on by themselves, whatever becomes of rosters and leaders.
#pragma once

#include "mesh/member/member_rail.hpp"
#include "traffic/histogram.hpp"

namespace cm {

/// The ports of the latest roster.
struct BeatRoster {
  std::map<std::uint64_t, std::uint32_t> positions;  ///< By id.
  std::set<std::uint32_t> hosts;                     ///< That have some port in it.
};

class BeatPort final : private BeatListener {
 public:
  /// The port must be open. `rail` and `options` must outlive it, and so must it the rail's probers.
  BeatPort(MemberRail& rail, const MeshOptions& options, std::uint32_t token);

  std::uint64_t id() const { return id_; }
  /// Call whenever the rail has new probers.
  void listen();
  /// Sends what is due in one tick.
  void tick();
  /// Reports its streams, and then ends those that `share` no longer has and starts the new ones.
  control::PortMark mark(const control::BeatShare* share, const BeatRoster& roster);
  control::PortBeats count(const std::vector<std::uint64_t>& awaited, const BeatRoster& roster);

 private:
  struct Outgoing {
    std::uint64_t id = 0;
    std::uint32_t host = 0;
    std::uint32_t position = 0;           ///< Until its address is known.
    std::optional<QueueAddress> address;  ///< On InfiniBand, the subnet manager must first give the path.
    std::uint32_t size = probe_size;
    std::uint32_t burst = 1;
    std::uint64_t sent = 0;
    TimePoint began = Clock::now();
    TimePoint last_ordered = began;
    TimePoint next_search;  ///< For a neighbour that the kernel has not found.
    std::pair<std::uint64_t, TimePoint> awaited_echo;
    Histogram round_trips;
  };
  using Key = std::pair<std::uint64_t, Trial>;  ///< The peer, or 0 for the group.

  void take_beat(const Header& header, bool intact, const Origin& origin, TimePoint now) override;
  void note_overflow() override { counter_.note_overflow(); }
  void take_echo(const Header& header, TimePoint now);
  void order(const Key& key, std::uint32_t position, std::uint32_t burst);
  std::uint32_t ticks_between(const Trial& trial) const;
  /// False if the send queue is full.
  bool send(const Trial& trial, Outgoing& stream, const Header& header);
  std::optional<Destination> destination_of(Node& node, const Trial& trial, Outgoing& stream);
  PortProber* prober() const;

  MemberRail& rail_;
  const MeshOptions& options_;
  const std::uint32_t token_;
  const std::uint64_t id_;
  /// Plain UDP on a port that has no datagrams of its own.
  const Carrier unicast_ = rail_.port->inbox(Carrier::Datagram) != nullptr ? Carrier::Datagram : Carrier::Udp;
  std::map<Key, Outgoing> streams_;
  std::uint16_t streams_begun_ = 0;
  std::uint64_t ticks_ = 0;
  std::uint32_t echoes_in_tick_ = 0;
  BeatCounter counter_;
  std::vector<std::uint64_t> round_trips_ =
      std::vector<std::uint64_t>(std::size(control::round_trip_bounds_us) + 1);
  Duration round_trips_sum_{};
};

}  // namespace cm
