// Reads a member's words about its peers into sets of pairs. What lies outside the roster is dropped.
#pragma once

#include "mesh/control/messages.hpp"

namespace cm {

void add_pairs(PairSet& pairs, std::uint32_t endpoint, const control::Peers& peers);
void add_report(TrialResult& result, std::uint32_t endpoint, const control::TrialReport& report);

}  // namespace cm
