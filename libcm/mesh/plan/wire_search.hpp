// When ports are silent, three rounds of beacons show where their cables lead.
#pragma once

#include "mesh/plan/layout.hpp"
#include "mesh/plan/leader_plan.hpp"

namespace cm {

class WireSearch {
 public:
  /// `silent` are those of the `probed` pairs over which nothing came. `layout` must outlive it.
  WireSearch(const Layout& layout, const PairSet& probed, const PairSet& silent);

  /// Nothing when it is over, or there is nothing to look for.
  std::optional<Round> next_round();
  bool take(std::uint32_t host, const control::Message& answer);
  const Wiring& wiring() const { return wiring_; }

 private:
  bool take_beacons(std::uint32_t host, const control::Beacons& answer);

  const Layout& layout_;
  std::map<std::uint32_t, control::BeaconOrder> orders_;  ///< By endpoint.
  std::uint32_t rounds_ = 0;
  Wiring wiring_;
};

}  // namespace cm
