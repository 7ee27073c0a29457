// fabcheck doctor: is this host ready, and can it reach a peer?
#pragma once

#include "fabcheck/subcommand.hpp"

namespace tools {

std::unique_ptr<Subcommand> doctor_command();

}  // namespace tools
