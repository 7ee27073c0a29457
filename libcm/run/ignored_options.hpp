// Warnings for options that were given, and make no difference to the run.
#pragma once

#include "core/failure.hpp"
#include "node/config.hpp"

namespace cm {

/// "`option` is ignored: `reason`."
Finding ignored_option(std::string_view option, std::string_view reason);

/// Those that only the port and the path of a ready node show to be such.
Findings options_without_effect(const std::string& provider, const NodeConfig& config,
                                const PathFacts& facts);

}  // namespace cm
