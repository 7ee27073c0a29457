// Running out of memory, threads or descriptors, which libraries report as exceptions or as something else.
#pragma once

#include "core/failure.hpp"

namespace cm {

/// For a handler of `std::exception`: Asio and the standard library throw too.
Finding finding_of(const std::exception& thrown);

/// Throws `resource_limit` if the process has too few descriptors left to look at the host. Call it before
/// concluding that something is absent: libraries take a file that they could not open for a missing device,
/// interface or name.
void require_spare_descriptors();

/// `failure`, or the want of descriptors if that is what lies behind it. Call it before any are closed.
Finding unless_out_of_descriptors(Finding failure);

}  // namespace cm
