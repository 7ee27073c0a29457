// Who sends beats to whom. A port has the same few peers and the same cost, however large the fabric is.
#pragma once

#include "mesh/plan/watch/watched_fabric.hpp"

namespace cm {

/// What the latest diagnosis wants a closer look at. All are ids of ports.
struct BeatFocus {
  std::map<std::uint64_t, std::set<std::uint64_t>>
      kept;                                  ///< Pairs with a fault, which must not be turned from.
  std::vector<std::uint64_t> group_senders;  ///< Whom some do not hear, the worst first.
  std::set<std::uint64_t> keen;              ///< They lose too little yet to say where.
};

/// By position. Each port has four peers for good, which time a cut from its start to its end, and four that
/// change with `turn`, so that every pair gets its turn.
std::vector<control::BeatShare> beat_shares(const WatchedFabric& fabric, const BeatFocus& focus,
                                            std::uint64_t turn);

}  // namespace cm
