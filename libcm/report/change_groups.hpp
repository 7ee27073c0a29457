// From the changes of many flows to the few ports that they meet in.
#pragma once

#include "report/changes.hpp"

namespace cm {

/// `run` tells how many flows each port has.
std::vector<ChangeGroup> group_changes(std::span<const Change> flows, const RunResult& run);

}  // namespace cm
