// fabcheck partitions: which ports are in which partition, and does traffic agree?
#pragma once

#include "fabcheck/subcommand.hpp"

namespace tools {

std::unique_ptr<Subcommand> partitions_command();

}  // namespace tools
