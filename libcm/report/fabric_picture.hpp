// The HTML report's drawing of the fabric that was traced.
#pragma once

#include "core/result.hpp"

namespace cm {

/// Empty if nothing was traced.
std::string fabric_section(const std::optional<TracedFabric>& fabric);

}  // namespace cm
