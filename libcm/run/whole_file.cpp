#include "run/whole_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <csignal>
#include <cstdio>
#include <filesystem>

#include "core/owned.hpp"
#include "core/random.hpp"
#include "core/text.hpp"

namespace cm {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot(std::string_view verb, const std::string& path, int error_number) {
  const bool is_full = error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG;
  fail(error(cause::bad_argument, fmt::format("Cannot {} \"{}\": {}.", verb, path, error_text(error_number)),
             is_full ? "Make room, or choose another place." : "Check the path and its permissions."));
}

std::string read_all(int descriptor, const std::string& name, std::size_t most_mebibytes) {
  std::string text;
  if (struct stat file{};
      ::fstat(descriptor, &file) == 0 && std::cmp_less_equal(file.st_size, most_mebibytes << 20)) {
    text.reserve(file.st_size);
  }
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

void write_all(int descriptor, std::string_view text, const std::string& path) {
  while (!text.empty()) {
    const ssize_t length = ::write(descriptor, text.data(), text.size());
    if (length >= 0) {
      text.remove_prefix(length);
    } else if (errno == EAGAIN) {  // An inherited pipe may be non-blocking.
      pollfd writable{descriptor, POLLOUT};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      cannot("write", path, errno);
    }
  }
}

// Where a path leads once its symbolic links are followed, even if the last one dangles.
struct OutputTarget {
  explicit OutputTarget(const std::string& path) : name(path), file(path) {
    if (struct stat found{}; ::stat(path.c_str(), &found) == 0) {
      old = found;
    } else if (errno != ENOENT || path.empty()) {
      cannot("write", path, errno);
    }
    if (old && S_ISDIR(old->st_mode)) cannot("write", path, EISDIR);
    // `stat` has ruled out a loop, unless the links change meanwhile.
    for (int links = 0; links < 40; ++links) {
      std::error_code problem;
      if (fs::equivalent(file.parent_path(), "/proc/self/fd", problem)) {
        if (!old) cannot("write", path, EBADF);
        inherited = static_cast<int>(parse_unsigned(file.filename().native()).value_or(-1));
        return;
      }
      const fs::path target = fs::read_symlink(file, problem);
      if (problem) return;
      file = file.parent_path() / target;
    }
    cannot("write", path, ELOOP);
  }

  // Renaming over anything else would destroy it.
  bool is_replaceable() const { return !inherited && (!old || S_ISREG(old->st_mode)); }

  std::string name;
  fs::path file;
  std::optional<struct stat> old;
  std::optional<int> inherited;  // As /dev/stdout is. Opening it anew would lose its place in a file.
};

// Keeps a signal from ending the program while it has a half-made file.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ}) sigaddset(&held, signal);
    pthread_sigmask(SIG_BLOCK, &held, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// A new file beside the destination. It is removed unless it takes the destination's place.
class Replacement {
 public:
  explicit Replacement(const OutputTarget& destination)
      : destination_(destination),
        path_(destination.file.parent_path() / fmt::format(".cmkit-{:x}.part", random_word())),
        file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, destination.old ? 0600 : 0666)) {
    if (!file_)
      cannot(destination.old ? "make a file in the directory of" : "write", destination.name, errno);
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    if (!path_.empty()) ::unlink(path_.c_str());
  }

  void copy_permissions() const {
    if (!destination_.old) return;
    const struct stat& old = *destination_.old;
    struct stat own {};
    check(::fstat(file_.get(), &own));
    if ((own.st_uid != old.st_uid || own.st_gid != old.st_gid) &&
        ::fchown(file_.get(), old.st_uid, old.st_gid) != 0) {
      fail(error(cause::bad_argument,
                 fmt::format("Cannot replace \"{}\" and keep its owner and group: {}.", destination_.name,
                             error_text(errno)),
                 "Run as its owner, remove it first, or choose another file."));
    }
    constexpr char acl_name[] = "system.posix_acl_access";
    std::string acl(XATTR_SIZE_MAX, '\0');
    const ssize_t length = ::getxattr(destination_.file.c_str(), acl_name, acl.data(), acl.size());
    if (length > 0) {
      check(::fsetxattr(file_.get(), acl_name, acl.data(), length, 0));
    } else {
      ::fremovexattr(file_.get(), acl_name);  // The directory may have handed one down.
    }
    if ((own.st_mode & 0777) != (old.st_mode & 0777)) check(::fchmod(file_.get(), old.st_mode & 0777));
  }

  void commit(std::string_view text) {
    write_all(file_.get(), text, destination_.name);
    check(::fsync(file_.get()));  // NFS tells of a full disk no sooner than this.
    check(std::rename(path_.c_str(), destination_.file.c_str()));
    path_.clear();
  }

 private:
  void check(int result) const {
    if (result != 0) cannot("write", destination_.name, errno);
  }

  const HeldSignals held_;
  const OutputTarget& destination_;
  fs::path path_;
  Descriptor file_;
};

// A rename asks only the directory, and so would replace a file that its owner has made read-only.
OutputTarget permitted_destination(const std::string& path) {
  OutputTarget destination(path);
  if (destination.old && !destination.inherited &&
      ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
    cannot("write", path, errno);
  }
  return destination;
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
  const OutputTarget destination = permitted_destination(path);
  if (destination.is_replaceable()) {
    Replacement replacement(destination);
    replacement.copy_permissions();
    replacement.commit(text);
  } else if (destination.inherited) {
    write_all(*destination.inherited, text, path);
  } else {
    const Descriptor stream(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!stream) cannot("write", path, errno);
    write_all(stream.get(), text, path);
  }
}

void check_writable(const std::string& path) {
  const OutputTarget destination = permitted_destination(path);
  if (destination.is_replaceable()) Replacement(destination).copy_permissions();
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code absent;
  return fs::is_regular_file(one, absent) && fs::equivalent(one, other, absent);
}

}  // namespace cm
