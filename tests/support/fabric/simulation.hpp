// Runs the real plan and the real diagnosis over a simulated fabric, on a made-up clock. The members are
// stand-ins, but they judge what arrives with the real `PairRecords`.
#pragma once

#include <random>

#include "mesh/member/pair_record.hpp"
#include "mesh/plan/plan.hpp"
#include "support/fabric/topology.hpp"

namespace cm::simulated {

/// Something that befalls a host, in the first pass that is under way at `time`.
struct Mishap {
  enum class Kind {
    Pause,  ///< It stops for `length` in mid-pass: the rest of its probes are not sent, and its queues
            ///< overflow.
    Loss,   ///< The leader hears no more from it.
  };
  Kind kind = Kind::Pause;
  std::uint32_t host = 0;
  Duration time{};
  Duration length{};
};

class Simulation {
 public:
  static constexpr std::uint32_t mtu = 4096;

  /// The hosts are h0, h1..., and h0 leads.
  Simulation(const Shape& shape, std::uint64_t seed);

  MeshOptions& options() { return options_; }
  void plant(const Fault& fault) { topology_.plant(fault); }
  void plant(const Mishap& mishap) { mishaps_.push_back(mishap); }

  const Topology& topology() const { return topology_; }
  /// Every port carries 100 Gb/s, unless this says otherwise. So do the uplinks of each leaf, all together.
  void limit(std::uint32_t host, bool sending, double gbps) { port_gbps_[{host, sending}] = gbps; }
  void limit_uplinks(double gbps) { uplink_gbps_ = gbps; }
  std::uint32_t flood_rounds() const { return flood_rounds_; }
  /// `stop_at` interrupts the leader.
  RunResult run(Duration stop_at = Duration::max());
  Duration elapsed() const { return now_; }
  Duration time_spent_soaking() const { return soaking_; }

 private:
  struct Port {
    std::uint32_t host = 0;
    std::uint32_t rail = 0;
    std::vector<std::uint32_t> to;
    std::vector<std::uint32_t> from;
    std::uint32_t sent = 0;  ///< To each peer, in this pass.
    bool overflowed = false;
    std::map<Trial, PairRecords> received;
    std::map<Trial, std::map<std::uint32_t, bool>> attempts;  ///< Whether the latest to each peer succeeded.
  };

  void put(MeshPlan& plan, const Round& round);
  void befall(MeshPlan& plan);
  control::Message answer(std::uint32_t host, const control::Message& request);
  control::Opened open(std::uint32_t host) const;
  control::Done send(std::uint32_t host, const control::Pass& pass);
  control::Collected collect(std::uint32_t host, const control::Collect& terms);
  control::Summary summarize(std::uint32_t host, const control::Summarize& terms);
  control::FlowsTraced trace(std::uint32_t host, const control::TraceFlows& request);
  control::LoadSent flood(const control::SendLoad& request);
  control::LoadCounted count_floods(std::uint32_t host, const control::CountLoad& terms) const;
  control::FlowCounts deliver_by_flow(std::uint32_t from, std::uint32_t to);
  ProbeCount deliver(std::uint32_t from, std::uint32_t to);
  bool attempt(std::uint32_t from, std::uint32_t to);
  bool arrives(const Stream& stream, Duration time);
  std::uint32_t endpoints() const { return static_cast<std::uint32_t>(ports_.size()); }
  Port& port_of(std::uint32_t host, std::uint32_t rail) {
    return ports_[rail * topology_.shape().hosts() + host];
  }

  Topology topology_;
  std::mt19937_64 random_;
  MeshOptions options_;
  std::vector<Mishap> mishaps_;
  std::vector<Port> ports_;  ///< In the roster's order.
  std::set<std::uint32_t> paused_;
  std::set<Trial> unsummarized_;
  control::Pass pass_;
  Duration now_{};
  Duration pass_began_{};
  Duration pass_length_{};
  Duration round_length_{};
  Duration soaking_{};
  std::map<std::pair<std::uint32_t, bool>, double> port_gbps_;
  double uplink_gbps_ = 100;
  std::uint32_t flood_rounds_ = 0;
};

}  // namespace cm::simulated
