#include "run/host_file.hpp"

#include "run/whole_file.hpp"

namespace cm {

std::vector<Host> read_hosts(const std::string& argument) {
  if (!argument.starts_with('@')) return parse_host_list(argument);
  const std::string path = argument.substr(1);
  return parse_host_file(read_whole_file(path, 16), path);
}

void give_default_rails(std::vector<Host>& hosts, std::string_view rails) {
  if (rails.empty()) return;
  const std::vector<Rail> by_default = parse_rails(rails);
  for (Host& host : hosts) {
    if (host.rails.empty()) host.rails = by_default;
  }
}

}  // namespace cm
