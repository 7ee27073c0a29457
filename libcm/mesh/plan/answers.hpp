// Reads a member's words about its ports and peers. What lies outside the roster is dropped.
#pragma once

#include "mesh/plan/layout.hpp"
#include "mesh/plan/roll.hpp"

namespace cm {

// These two are false for an answer that makes no sense. `opened` is by host.
bool take_opened(Roll& roll, std::uint32_t host, control::Opened& answer,
                 std::vector<control::Opened>& opened);
/// All of a summary but its trials.
bool take_port_news(Roll& roll, std::uint32_t host, control::Summary& answer, Layout& layout);

/// The endpoints that can use `carrier`, on hosts that are still there.
IndexSet able_in(const Layout& layout, const Roll& roll, Carrier carrier);

void add_pairs(PairSet& pairs, std::uint32_t endpoint, const control::Peers& peers);
void add_report(TrialResult& result, std::uint32_t endpoint, const control::TrialReport& report);

}  // namespace cm
