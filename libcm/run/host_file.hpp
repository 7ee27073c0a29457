// The value of `--hosts`.
#pragma once

#include "core/host_list.hpp"

namespace cm {

/// LIST, or @FILE of at most 16 MiB. Throws `Failure(bad_argument)`.
std::vector<Host> read_hosts(const std::string& argument);

}  // namespace cm
