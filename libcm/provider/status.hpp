// Turns the statuses of completions and CM events into findings.
#pragma once

#include <rdma/rdma_cma.h>

#include "core/failure.hpp"
#include "node/config.hpp"

namespace cm {

Finding completion_failed(ibv_wc_status status, bool connected);

/// How far a node had got when the CM failed it.
struct CmProgress {
  const Port* port = nullptr;  ///< Null until the id has a device.
  std::size_t group = 0;       ///< The position of the group whose join failed.
  std::size_t groups_joined = 0;
};

/// `status` is the event's, with a -1 from the library replaced by the negative errno.
Finding cm_event_failed(rdma_cm_event_type type, int status, const NodeConfig& config,
                        const CmProgress& progress);

/// Its evidence has the `group` and, of a node with several, the number of `groups_joined`.
Finding join_failed(int error_number, const NodeConfig& config, const CmProgress& progress);

/// For a CM call that failed at once.
Finding cm_call_failed(std::string_view call, int error_number, const NodeConfig& config);

/// Whether the peer turned this node down, as against not being there.
bool is_rejection(rdma_cm_event_type type, int status);

Finding nobody_listens(const NodeConfig& config);
Finding no_route_to(const Address& destination, const NodeConfig& config);
Finding not_a_local_address(const Address& address);
Finding device_was_removed(const std::string& device);

}  // namespace cm
