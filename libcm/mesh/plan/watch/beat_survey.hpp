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

/// Makes the standing of the streams unknown that a dead port accounts for, or a membership that has run out.
/// True if class 0 is still cut somewhere, and so between switches.
bool leave_only_paths(std::vector<BeatStanding>& standings);

BeatFocus focus_of(const BeatLedger& ledger, std::span<const BeatStanding> standings);

// Of the ports of a finding; for one without ports, of any.
/// When they lost or damaged beats.
Episode lossy_stretch(const WatchedFabric& fabric, const BeatLedger& ledger, const Finding& finding);
/// When the first of their streams fell silent that still is.
std::optional<TimePoint> start_of_silence(const WatchedFabric& fabric,
                                          std::span<const BeatStanding> standings, const Finding& finding);

}  // namespace cm
