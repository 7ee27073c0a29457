// The pictures of the HTML report.
#pragma once

#include "core/result.hpp"

namespace cm {

/// A section each for loss, bandwidth, latency and path MTU where the run measured them, with an SVG map for
/// each rail and kind.
std::string heat_map_sections(const RunResult& run);

}  // namespace cm
