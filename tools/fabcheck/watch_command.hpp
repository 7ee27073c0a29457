// fabcheck watch: when did it break, for how long, and where?
#pragma once

#include "fabcheck/subcommand.hpp"

namespace tools {

std::unique_ptr<Subcommand> watch_command();

}  // namespace tools
