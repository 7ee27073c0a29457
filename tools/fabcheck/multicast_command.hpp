// fabcheck multicast: is this network ready for a feed?
#pragma once

#include "fabcheck/subcommand.hpp"

namespace tools {

std::unique_ptr<Subcommand> multicast_command();

}  // namespace tools
