// The order in which InfiniBand ports join the mesh's group.
//
// The subnet manager gives a new group the rate and the MTU of the port that joins first, and then refuses
// any port that has less. So the weakest go first, and the result does not hang on a race.
#pragma once

#include <deque>

#include "mesh/control/messages.hpp"

namespace cm {

/// By host, the rails that join together.
using JoinWave = std::map<std::uint32_t, control::JoinGroup>;

/// The ports that wait to join, weakest first. `opened` is by host.
std::deque<JoinWave> join_waves(const std::vector<control::Opened>& opened);

}  // namespace cm
