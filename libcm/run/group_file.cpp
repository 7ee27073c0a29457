#include "run/group_file.hpp"

#include "run/whole_file.hpp"

namespace cm {

std::vector<ListedGroup> read_group_list(const std::string& path) {
  return parse_group_list(read_whole_file(path, 16), path);
}

}  // namespace cm
