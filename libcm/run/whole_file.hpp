// Files that the user names, read or written in one piece. Failures are `Failure(bad_argument)`.
#pragma once

#include <string>
#include <string_view>

namespace cm {

/// Pipes and devices work too; reading stops at the limit.
std::string read_whole_file(const std::string& path, std::size_t most_mebibytes);
std::string read_standard_input(std::size_t most_mebibytes);

/// A regular file is replaced in one step, so that a web server or a metrics collector never sees half of it.
void write_whole_file(const std::string& path, std::string_view text);

}  // namespace cm
