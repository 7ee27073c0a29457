// How the hosts find each other: each member calls the leader, who admits the hosts of its own list.
#pragma once

#include "mesh/control/connection.hpp"
#include "mesh/control/directory.hpp"

namespace cm {

struct Attendance {
  std::uint32_t token = 0;
  std::vector<std::unique_ptr<Connection>> members;  ///< By host. Null for the leader and the absent.
  Findings findings;                                 ///< About the absent.
};

/// Throws if it cannot listen.
Attendance gather_members(EventLoop& loop, const MeshOptions& options, Directory& directory,
                          const MeshProgress& progress);

struct Admission {
  std::uint32_t token = 0;
  std::unique_ptr<Connection> leader;
};

/// Throws if the leader cannot be reached in time, or refuses.
Admission call_leader(EventLoop& loop, const MeshOptions& options, Directory& directory);

}  // namespace cm
