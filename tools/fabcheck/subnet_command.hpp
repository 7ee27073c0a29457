// fabcheck subnet: what an InfiniBand subnet manager says.
#pragma once

#include "fabcheck/subcommand.hpp"

namespace tools {

std::unique_ptr<Subcommand> subnet_command();

}  // namespace tools
