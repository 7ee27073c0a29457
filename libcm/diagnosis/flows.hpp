// From the counts of a run's flows to findings: one for each kind of trouble, however many flows have it.
#pragma once

#include "core/port.hpp"
#include "core/result.hpp"

namespace cm {

inline constexpr char fix_for_corruption[] =
    "Link checksums do not cover adapters and memory: suspect those, or a device that rewrites packets.";
inline constexpr char fix_for_duplication[] =
    "Look for a loop, a mirrored port, or a bond whose ports all forward.";
inline constexpr char fix_for_reordering[] = "Look for load balancing by packet, or adaptive routing.";

/// Puts the loss of the flows to `receiver` down to its own queue, as far as its adapter counted such drops.
void assign_adapter_drops(std::span<Flow> flows, const std::string& receiver, std::uint64_t drops);

/// A flow may lose `max_loss` percent and pass. Damage never passes.
Findings judge_flows(std::span<const Flow> flows, double max_loss, std::optional<Transport> transport = {});

}  // namespace cm
