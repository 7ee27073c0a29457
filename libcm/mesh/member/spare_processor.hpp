// Whether a host whose adapter is software was idle enough for a flood to have met the limit of the path.
#pragma once

namespace cm {

/// The two ends of a connection wait for each other, so their work adds up: when each is busy half the time,
/// the processors set the rate, though neither is full.
constexpr bool had_processor_to_spare(double idle_seconds, double flood_seconds) {
  constexpr double least_spare = 0.6;  // Of one processor.
  return idle_seconds >= least_spare * flood_seconds;
}

}  // namespace cm
