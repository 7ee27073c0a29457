#include "run/host_file.hpp"

#include "run/whole_file.hpp"

namespace cm {

std::vector<Host> read_hosts(const std::string& argument) {
  if (!argument.starts_with('@')) return parse_host_list(argument);
  const std::string path = argument.substr(1);
  return parse_host_file(read_whole_file(path, 16), path);
}

}  // namespace cm
