// The sightings that have a time: cuts that the beats have shown, and hosts that are out of reach.
#pragma once

#include "mesh/plan/watch/beat_ledger.hpp"
#include "mesh/plan/watch/event_book.hpp"
#include "mesh/plan/watch/watched_fabric.hpp"

namespace cm {

/// What the rules of one interval share.
struct WatchEvidence {
  const MeshOptions& options;
  const WatchedFabric& fabric;
  const Survey& survey;  ///< Its endpoints, and what the hosts say of themselves.
  const std::vector<BeatStanding>& standings;
  TimePoint now;
};

/// `cuts` are those that have ended. Only where one is new are they looked into again.
std::vector<Sighting> sight_cuts(const WatchEvidence& evidence, std::span<const BeatCut> cuts);

/// Whether the leader reaches so few hosts that the fault may well be its own.
bool is_cut_off(const WatchedFabric& fabric);
/// `began` is when this host began to lead, and `cut_off` when it last was that.
std::vector<Sighting> sight_absent_hosts(const WatchEvidence& evidence, TimePoint began, TimePoint cut_off);

}  // namespace cm
