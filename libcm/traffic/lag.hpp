// The warning for a sender that cannot keep its pace.
#pragma once

#include "core/failure.hpp"

namespace cm {

/// The rates are messages a second, of `queues` QPs or sockets together.
Finding lag_warning(std::int64_t size, double wanted, double managed, std::size_t queues);

/// Makes one of all such warnings for each size.
void merge_lag_warnings(Findings& findings);

}  // namespace cm
