// The plan's driver: it puts each request to the hosts that came, and hands back their answers.
#pragma once

#include "mesh/control/directory.hpp"
#include "node/event_loop.hpp"

namespace cm {

/// Gathers the members, runs the plan and tells them the verdict. A run that is stopped has its results so
/// far. Throws if it cannot listen.
RunResult lead(EventLoop& loop, const MeshOptions& options, Directory& directory,
               const MeshProgress& progress);

}  // namespace cm
