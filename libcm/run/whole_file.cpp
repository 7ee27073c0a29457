#include "run/whole_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>

#include "core/owned.hpp"

namespace cm {
namespace {

[[noreturn]] void cannot(std::string_view verb, const std::string& path, int error_number) {
  fail(error(cause::bad_argument, fmt::format("Cannot {} \"{}\": {}.", verb, path, error_text(error_number)),
             "Check the path and its permissions."));
}

std::string read_all(int descriptor, const std::string& name, std::size_t most_mebibytes) {
  std::string text;
  char block[65536];
  while (true) {
    const ssize_t length = ::read(descriptor, block, sizeof block);
    if (length == 0) return text;
    if (length < 0 && errno == EINTR) continue;
    if (length < 0) cannot("read", name, errno);
    if (text.size() + length > most_mebibytes << 20) {
      fail(error(cause::bad_argument,
                 fmt::format("\"{}\" is over the limit of {} MiB.", name, most_mebibytes),
                 "Check that it is the right file."));
    }
    text.append(block, length);
  }
}

// Returns 0 or an errno.
int write_all(const Descriptor& file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t length = ::write(file.get(), text.data(), text.size());
    if (length < 0 && errno != EINTR) return errno;
    if (length > 0) text.remove_prefix(length);
  }
  return 0;
}

}  // namespace

std::string read_whole_file(const std::string& path, std::size_t most_mebibytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) cannot("read", path, errno);
  return read_all(file.get(), path, most_mebibytes);
}

std::string read_standard_input(std::size_t most_mebibytes) {
  return read_all(STDIN_FILENO, "standard input", most_mebibytes);
}

void write_whole_file(const std::string& path, std::string_view text) {
  struct stat old {};
  const bool exists = ::lstat(path.c_str(), &old) == 0;
  // Renaming over a link, a pipe or a device would destroy it.
  const bool in_place = exists && !S_ISREG(old.st_mode);
  const std::string target = in_place ? path : fmt::format("{}.{}.part", path, ::getpid());
  const Descriptor file(::open(target.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (in_place ? O_TRUNC : O_EXCL),
                               exists ? old.st_mode & 0777 : 0666));
  if (!file) cannot("write", path, errno);
  int problem = write_all(file, text);
  if (problem == 0 && !in_place && std::rename(target.c_str(), path.c_str()) != 0) problem = errno;
  if (problem == 0) return;
  if (!in_place) ::unlink(target.c_str());
  cannot("write", path, problem);
}

}  // namespace cm
