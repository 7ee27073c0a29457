// What the two ends' reports of a flood amount to.
#pragma once

#include "mesh/plan/flood_rounds.hpp"

namespace cm {

/// For a bout with one sender.
Throughput throughput_of(const Bout& bout, std::uint8_t tos);
/// `port_gbps` is the most that the receiver was seen to take.
SurveyedIncast incast_of(const Bout& bout, std::uint8_t tos, double port_gbps);

/// Adds the best flood of each pair, the ports' rates and the incasts.
void list_load(const Survey& survey, RunResult& run);

}  // namespace cm
