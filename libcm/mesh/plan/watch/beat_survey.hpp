// From the beats of the latest intervals to the survey that a mesh would have made.
#pragma once

#include "mesh/plan/watch/beat_schedule.hpp"
#include "mesh/plan/watch/outages.hpp"

namespace cm {

/// A cut of class 0 takes all other beats along, and that is no second fault. This takes those out of the
/// ledger's latest interval, and makes the standing of those that are still silent unknown.
void discount_cuts(BeatLedger& ledger, std::vector<BeatStanding>& standings, TimePoint now);

/// Adds the trials. Only the ports that work take part.
void add_beat_trials(const WatchedFabric& fabric, const BeatLedger& ledger,
                     std::span<const BeatStanding> standings, Survey& survey);

BeatFocus focus_of(const BeatLedger& ledger, std::span<const BeatStanding> standings);

/// When the ports of a finding lost or damaged beats; for one without ports, when any did.
Episode lossy_stretch(const WatchedFabric& fabric, const BeatLedger& ledger, const Finding& finding);

}  // namespace cm
