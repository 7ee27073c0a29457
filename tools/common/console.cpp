#include "common/console.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "core/failure.hpp"
#include "core/text.hpp"

namespace tools {

Console::Console(std::string tool, bool json)
    : tool_(std::move(tool)), json_(json), terminal_(isatty(STDERR_FILENO) == 1) {
  // A closed pipe must not end the run before it has left its groups and said so.
  std::signal(SIGPIPE, SIG_IGN);
}

void Console::line(std::string_view text) {
  lines(cm::printable(text) + '\n');
}

void Console::error_line(std::string_view text) {
  error_lines(cm::printable(text) + '\n');
}

void Console::error_lines(std::string_view text) {
  clear_progress();
  write(STDERR_FILENO, text);
}

void Console::lines(std::string_view text) {
  clear_progress();
  write(json_ ? STDERR_FILENO : STDOUT_FILENO, text);
}

void Console::document(std::string_view text) {
  clear_progress();
  write(STDOUT_FILENO, text);
}

void Console::progress(std::string_view text) {
  if (!terminal_) return;
  // Wrapping is off while it is written: a wrapped line could not be replaced.
  write(STDERR_FILENO, fmt::format("\r\033[?7l{}\033[K\033[?7h", cm::printable(text)));
  progress_shown_ = true;
}

bool Console::finish() {
  clear_progress();
  if (write_error_ == 0) return true;
  error_line(fmt::format("{}: could not write the report: {}", tool_, cm::error_text(write_error_)));
  return false;
}

void Console::clear_progress() {
  if (std::exchange(progress_shown_, false)) write(STDERR_FILENO, "\r\033[K");
}

void Console::write(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {  // A launcher may hand over a non-blocking pipe.
      pollfd writable{descriptor, POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      if (descriptor == STDOUT_FILENO) write_error_ = errno;
      return;
    }
  }
}

}  // namespace tools
