// From what an InfiniBand subnet says to why a join or a path would be refused.
#pragma once

#include "core/failure.hpp"
#include "inspect/subnet.hpp"

namespace cm {

/// A query that the question depends on and that failed gives the error `subnet_query_failed`, never a
/// verdict on what it asked about.
Findings diagnose_subnet(const SubnetQuestion& question, const SubnetEvidence& evidence);

}  // namespace cm
