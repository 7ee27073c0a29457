// Files that the user names, read or written in one piece. Failures are `Failure(bad_argument)`.
#pragma once

#include <string>
#include <string_view>

namespace cm {

/// Pipes and devices work too; reading stops at the limit.
std::string read_whole_file(const std::string& path, std::size_t most_mebibytes);
std::string read_standard_input(std::size_t most_mebibytes);

/// A regular file is replaced in one step or not at all, so that no reader ever sees half of it. It keeps its
/// owner, mode and ACL, and symbolic links to it stay. A pipe, a device or /dev/fd/N is written as it is.
void write_whole_file(const std::string& path, std::string_view text);

/// Fails as `write_whole_file` would, short of running out of room, and changes nothing.
void check_writable(const std::string& path);

/// Whether both lead to one regular file that exists.
bool is_same_file(const std::string& one, const std::string& other);

}  // namespace cm
