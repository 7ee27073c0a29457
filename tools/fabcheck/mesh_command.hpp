// fabcheck mesh: does every pair of these hosts pass traffic, and if not, where does it fail?
#pragma once

#include "fabcheck/subcommand.hpp"

namespace tools {

std::unique_ptr<Subcommand> mesh_command();

}  // namespace tools
