// The options that say what is probed and what passes, which `mesh` and `watch` share.
#pragma once

#include "common/command_line.hpp"
#include "mesh/options.hpp"

namespace tools {

/// `checks` are those that the help of --only lists.
std::vector<Option> probe_options(cm::MeshOptions& options, const std::string& checks);

}  // namespace tools
