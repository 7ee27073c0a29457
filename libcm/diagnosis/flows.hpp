// From the counts of a run's flows to findings: one for each kind of trouble, however many flows have it.
#pragma once

#include "core/result.hpp"

namespace cm {

/// A flow may lose `max_loss` percent and pass. Damage never passes.
Findings judge_flows(std::span<const Flow> flows, double max_loss);

}  // namespace cm
