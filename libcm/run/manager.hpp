// Questions to an InfiniBand subnet manager that need no privilege. Each waits a few seconds at most.
#pragma once

#include "core/port.hpp"

namespace cm {

/// `no_subnet_manager`, if the manager of this active port has gone. Nothing if it answers, or cannot be
/// asked.
std::optional<Finding> find_manager_gone(const Port& port);

/// Whether the manager refuses a path to `peer`, as it does soon after that port's link goes down.
bool manager_denies_path(const Port& port, Pkey pkey, const Gid& peer);

}  // namespace cm
