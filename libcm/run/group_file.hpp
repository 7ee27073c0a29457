// The value of `--group-list`.
#pragma once

#include "core/group_list.hpp"

namespace cm {

/// A file of at most 16 MiB. Throws `Failure(bad_argument)`.
std::vector<ListedGroup> read_group_list(const std::string& path);

}  // namespace cm
