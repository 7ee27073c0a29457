// The check of a whole fabric. Every host of a list runs it; one of them leads and gets the result.
#pragma once

#include "mesh/options.hpp"
#include "node/event_loop.hpp"

namespace cm {

struct MeshOutcome {
  enum class Part {
    Leader,
    Member,  ///< `run` has the leader's verdict, and no flows or findings.
    Alone,   ///< It did not get to the end with the leader; `run` says why, and has the flows that it saw
             ///< itself.
  };
  Part part;
  RunResult run;
  std::string leader;
};

/// Whether this host is listed, and another leads.
bool is_member(const MeshOptions& options);

/// Throws `Failure` only before it has met anyone: for a list that lacks this host, or a port that is in use.
MeshOutcome run_mesh(EventLoop& loop, const MeshOptions& options, const MeshProgress& progress);

}  // namespace cm
