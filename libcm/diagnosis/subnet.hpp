// From what an InfiniBand subnet says to why a join or a path would be refused.
#pragma once

#include "core/failure.hpp"
#include "inspect/subnet.hpp"

namespace cm {

/// A query that the question depends on and that failed gives the error `subnet_query_failed`, never a
/// verdict on what it asked about.
Findings diagnose_subnet(const SubnetQuestion& question, const SubnetEvidence& evidence);

/// For a port that is active. `problem` is a clause that says how the manager failed to answer.
Finding manager_gone(const std::string& port_name, std::uint16_t manager_lid, const std::string& problem);

}  // namespace cm
