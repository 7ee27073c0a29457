// Looks for the links behind what the pairs have shown: it traces lossy and clean flows in turn, probes them,
// and stops when the answer is clear. A healthy routed fabric gets one glance, so that a pass can say what it
// covered.
#pragma once

#include <deque>

#include "mesh/plan/flow_passes.hpp"

namespace cm {

class LinkSearch {
 public:
  /// `probed` is what the pairs have shown, and `usable` those that can still be probed. The references must
  /// outlive it.
  LinkSearch(const Layout& layout, const Roll& roll, Survey probed, const PairSet& usable,
             std::uint32_t& pass);

  /// False if no pair crosses a link that could be named.
  bool has_quests() const { return !quests_.empty(); }
  /// Nothing when it is over.
  std::optional<Round> next_round();
  bool take(std::uint32_t host, control::Message& answer);
  /// Asks `host` for the hops' names. Nothing if there are none, or it has been asked.
  std::optional<Round> names_round(std::uint32_t host);

  Traces& traces() { return survey_.traces; }
  const Traces& traces() const { return survey_.traces; }
  TraceRounds& trace_rounds() { return tracing_; }
  /// The routed pairs that it follows, with the routers on each.
  const std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t>& routers() const { return routers_; }

 private:
  struct Quest {
    Trial trial;
    bool is_glance = false;
    std::optional<std::uint32_t> infiniband_rail;
  };
  /// Named for the request that is out.
  enum class Asked { None, Pass, Collect, Paths, LastReading };

  void plan_quests(const PairSet& usable);
  std::optional<Round> begin_quest();
  void take_over_paths();
  bool shows_nothing_new() const;
  std::optional<Round> after_counts();
  Round paths_round();
  std::vector<FollowedFlow*> flows_to_trace();
  std::uint32_t routers_between(std::uint32_t from, std::uint32_t to) const;
  void publish();
  bool is_clear();

  const Layout& layout_;
  const Roll& roll_;
  Survey survey_;
  std::uint32_t& pass_;
  TraceRounds tracing_{layout_, survey_.traces};
  PairSet pairs_;
  std::deque<Quest> quests_;  ///< The first is under way.
  std::optional<FlowPasses> passes_;
  std::vector<FollowedFlow>
      plain_flows_;  ///< As the search with small probes of class 0 left them, if there was one.
  Asked step_ = Asked::None;
  std::uint32_t laps_ = 0;
  std::size_t published_before_ = 0;  ///< Flows of the same trial on other rails.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> routers_;
  std::uint32_t fewest_routers_ = 0;
  std::vector<Hop> suspects_;
  bool has_asked_names_ = false;
};

}  // namespace cm
