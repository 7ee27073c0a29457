// Finds the paths of flows: by traces from their senders, or on InfiniBand from the switches' tables.
#pragma once

#include "mesh/plan/layout.hpp"
#include "mesh/plan/leader_plan.hpp"

namespace cm {

/// One QP's traffic to one peer.
struct FollowedFlow : TracedFlow {
  std::uint32_t qp = 0;
  std::uint32_t load_qpn = 0;  ///< For a flood.
  std::uint32_t tries = 0;
  std::uint64_t lost_before = 0;  ///< While it was not yet chosen.

  bool is_chosen() const { return tries > 0; }
};

class TraceRounds {
 public:
  /// Both must outlive it. It fills in the hops and the hindrance of `traces`.
  TraceRounds(const Layout& layout, Traces& traces) : layout_(layout), traces_(traces) {}

  /// Each flow has as many silent hops as its path is long. Those that are `whole` already are traced again,
  /// to see whether a flow keeps to one path.
  Round trace_round(const std::vector<FollowedFlow*>& flows, std::uint8_t tos, std::string progress);
  /// `reader` is an endpoint on the flows' rail.
  Round tables_round(const std::vector<FollowedFlow*>& flows, std::uint32_t reader, bool of_group);
  /// `first` are the hops that matter most.
  Round names_round(std::uint32_t host, std::vector<Hop> first);
  bool take(std::uint32_t host, control::Message& answer);

 private:
  bool take_traces(std::uint32_t host, const control::FlowsTraced& answer);
  bool take_routes(const control::RoutesRead& answer);
  void note_answers(FollowedFlow& flow, const std::vector<std::string>& addresses);
  Hop hop_at(const std::string& key, const HopFacts& facts);

  const Layout& layout_;
  Traces& traces_;
  std::size_t awaited_ = 0;  ///< The answer's place in `control::Message`.
  std::map<std::string, Hop> hops_;
  std::map<std::uint32_t, std::vector<FollowedFlow*>> asked_;  ///< By host.
  std::map<std::uint32_t, control::TraceFlows> requests_;
  std::vector<std::vector<FollowedFlow*>> by_pair_;
  std::vector<Hop> being_named_;
  std::map<std::uint32_t, std::map<Hop, std::uint32_t>> first_hops_;  ///< By sender, how often each was seen.
  std::size_t hops_seen_again_ = 0;
  std::size_t hops_that_differed_ = 0;
};

}  // namespace cm
