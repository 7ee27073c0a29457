// fabcheck info: what this host has.
#pragma once

#include "fabcheck/subcommand.hpp"

namespace tools {

std::unique_ptr<Subcommand> info_command();

}  // namespace tools
