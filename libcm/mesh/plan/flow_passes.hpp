// Passes of probes over a few pairs of each port, whose counts the leader keeps for each QP.
#pragma once

#include "mesh/plan/trace_rounds.hpp"

namespace cm {

/// For each port, a few of its `candidates`: spread over them, and first some that are `preferred`.
PairSet pairs_to_follow(const PairSet& candidates, const PairSet& preferred);

class FlowPasses {
 public:
  /// `layout` must outlive it, and so must `pass`, the number of the run's latest pass, which it counts on.
  FlowPasses(const Layout& layout, const PairSet& pairs, const Trial& trial, std::uint32_t& pass);

  /// A short pass only shows which flows are dead, and how long the paths are.
  Round pass_round(bool is_short, std::string progress);
  Round collect_round();
  bool take(std::uint32_t host, const control::Message& answer);

  /// In the order of their senders, and then of their receivers.
  std::vector<FollowedFlow>& flows() { return flows_; }
  const std::vector<FollowedFlow>& flows() const { return flows_; }
  /// The routers on the shortest path of each pair that has delivered a probe.
  const std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t>& routers() const { return routers_; }

 private:
  std::uint32_t qps_of(std::uint32_t sender) const;
  void add(std::uint32_t to, const control::FlowCounts& counts);

  const Layout& layout_;
  const PairSet pairs_;
  const PairSet senders_ = pairs_.reversed();
  std::uint32_t& number_;
  control::Pass pass_;
  bool is_collecting_ = false;
  std::vector<FollowedFlow> flows_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> first_flows_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t>
      sent_;  ///< In this pass, by pair, until it is counted.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> routers_;
};

}  // namespace cm
