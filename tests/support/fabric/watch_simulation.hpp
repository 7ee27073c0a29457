// Runs the real plan of a watch over a simulated fabric, on a made-up clock. The members are stand-ins, but
// they count with the real `BeatCounter`, and each has a clock of its own.
#pragma once

#include <random>

#include "mesh/plan/watch/watch_plan.hpp"
#include "support/fabric/topology.hpp"

namespace cm::simulated {

class WatchSimulation {
 public:
  /// The hosts are h0, h1..., and h0 leads.
  WatchSimulation(const Shape& shape, std::uint64_t seed, Duration interval = 10s);

  void plant(const Fault& fault) { topology_.plant(fault); }
  /// It sends nothing and answers nothing meanwhile. What comes for it waits, as far as its queue has room.
  void pause(std::uint32_t host, Duration from, Duration until) { pauses_.push_back({host, from, until}); }
  /// Has every message go through its wire form, for what that costs the leader.
  void use_wire_form() { uses_wire_form_ = true; }

  struct Change : EventChange {
    Duration noticed{};
  };
  /// What is raised and cleared until then.
  std::vector<Change> run_until(Duration end);
  static double seconds_of(TimePoint time) { return to_seconds(time - start); }

  /// The ordered pairs of ports that have had beats.
  std::size_t pairs_probed() const { return probed_.size(); }
  std::size_t most_beats_a_tick() const { return most_beats_a_tick_; }
  double leader_cpu_seconds() const { return leader_cpu_seconds_; }
  std::uint64_t control_bytes() const { return control_bytes_; }

 private:
  static constexpr TimePoint start{1000h};

  struct Pause {
    std::uint32_t host;
    Duration from;
    Duration until;
  };
  struct Outgoing {
    std::uint64_t id = 0;
    std::uint32_t burst = 1;
    std::uint64_t sent = 0;
  };
  struct Port {
    std::map<std::uint64_t, Outgoing> streams;  ///< By peer; 0 is the group.
    std::uint16_t streams_begun = 0;
    BeatCounter counter;
    std::vector<BeatCounter::Beat> queue;
    bool overflowed = false;
  };

  void tick();
  void send(std::uint32_t from, std::uint32_t to, const Trial& trial, const BeatCounter::Beat& beat);
  void put(const Round& round);
  control::Message answer(std::uint32_t host, const control::Message& request);
  control::Marked mark(std::uint32_t host, const control::Mark& request);
  const Pause* pause_of(std::uint32_t host) const;
  std::uint32_t stamp_of(std::uint32_t host) const;
  void as_leader(const std::function<void()>& work);

  Topology topology_;
  std::mt19937_64 random_;
  MeshOptions options_;
  EventBook events_{"test", options_.watch->interval};
  WatchPlan plan_{options_, 0, events_, start, start};
  std::vector<Port> ports_;  ///< Host by host. A port's id is its place here, plus 1.
  std::vector<Pause> pauses_;
  Duration now_{};
  std::set<std::pair<std::uint32_t, std::uint64_t>> probed_;
  std::size_t most_beats_a_tick_ = 0;
  bool uses_wire_form_ = false;
  double leader_cpu_seconds_ = 0;
  std::uint64_t control_bytes_ = 0;
};

}  // namespace cm::simulated
