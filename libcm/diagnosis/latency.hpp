// Round trips that stand out. A busy host delays some probes and a slow path all, so the shortest ones count.
#pragma once

#include "diagnosis/survey.hpp"

namespace cm {

/// The trial that times a few pairs of each port.
Trial timed_trial(const Survey& survey);

/// Hosts that sleep between probes differ by less than this, on paths whose usual round trip is `usual_us`.
constexpr double outstanding_round_trip(double usual_us) {
  return 3 * usual_us + 200;
}

}  // namespace cm
