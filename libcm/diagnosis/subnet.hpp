// From what an InfiniBand subnet says to why a join or a path would be refused.
#pragma once

#include "core/failure.hpp"
#include "probe/subnet.hpp"

namespace cm {

/// `port_down`, or `no_subnet_manager` for a link that is up and was never configured.
Finding inactive_port(const std::string& port_name, PortState state);

/// A query that the question depends on and that failed gives the error `subnet_query_failed`, never a
/// verdict on what it asked about.
Findings diagnose_subnet(const SubnetQuestion& question, const SubnetEvidence& evidence);

}  // namespace cm
