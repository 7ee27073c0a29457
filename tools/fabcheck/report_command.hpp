// fabcheck report: a saved run, for people and for other programs.
#pragma once

#include "fabcheck/subcommand.hpp"

namespace tools {

std::unique_ptr<Subcommand> report_command();

}  // namespace tools
