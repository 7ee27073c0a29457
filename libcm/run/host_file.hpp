// The values of `--hosts` and `--rails`.
#pragma once

#include "core/host_list.hpp"

namespace cm {

/// LIST, or @FILE of at most 16 MiB. Throws `Failure(bad_argument)`.
std::vector<Host> read_hosts(const std::string& argument);

/// For the hosts that name none of their own. Empty text gives none.
void give_default_rails(std::vector<Host>& hosts, std::string_view rails);

}  // namespace cm
