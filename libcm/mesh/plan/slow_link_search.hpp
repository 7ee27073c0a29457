// Under --load on a routed fabric: floods traced flows, never two on one link, until each link has carried
// one and each link of a slow flow several.
#pragma once

#include "mesh/plan/flood_rounds.hpp"
#include "mesh/plan/link_search.hpp"

namespace cm {

class SlowLinkSearch {
 public:
  /// `loaded` has the ports' own rates. The references must outlive it.
  SlowLinkSearch(LinkSearch& links, FloodRounds& floods, const Survey& loaded, std::uint8_t tos);

  /// Nothing when it is over, and its flows are among the traces.
  std::optional<Round> next_round();
  bool take(std::uint32_t host, control::Message& answer);

 private:
  std::optional<Round> trace_round();
  std::optional<Round> flood_round();
  void note_rates();
  void judge();

  LinkSearch& links_;
  FloodRounds& floods_;
  const std::uint8_t tos_;
  std::vector<FollowedFlow> flows_;
  std::vector<double> port_gbps_;  ///< The best that each port has sent.
  std::map<const FollowedFlow*, Throughput> rates_;
  std::vector<FollowedFlow*> flooding_;
  std::uint32_t trace_laps_ = 0;
  std::uint32_t flood_laps_ = 0;
};

}  // namespace cm
