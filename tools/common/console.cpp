#include "common/console.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>

#include "core/failure.hpp"
#include "core/text.hpp"
#include "node/event_loop.hpp"

namespace tools {
namespace {

// How often a wait for the reader looks for a signal, and for how many such turns it goes on after one.
constexpr int turn_ms = 100;
constexpr int turns_after_a_signal = 10;

// How much can be written without blocking, once poll has found room.
std::size_t safe_write_size(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? SIZE_MAX : PIPE_BUF;
}

// Drops from `text` what was written. Returns an errno, or 0 if more may be tried.
int write_some(int descriptor, std::string_view& text) {
  const std::size_t size =
      text.size() <= PIPE_BUF ? text.size() : std::min(text.size(), safe_write_size(descriptor));
  const ssize_t written = write(descriptor, text.data(), size);
  if (written >= 0) text.remove_prefix(written);
  // A launcher may hand over a non-blocking pipe.
  return written >= 0 || errno == EAGAIN || errno == EINTR ? 0 : errno;
}

}  // namespace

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
  wrote_document_ = true;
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
    const int problem = await_room(descriptor) ? write_some(descriptor, text) : EINTR;
    if (problem == 0) continue;
    if (descriptor == STDOUT_FILENO) write_error_ = problem;
    return;
  }
}

bool Console::await_room(int descriptor) {
  // What follows a gap would pass for a whole report.
  if (descriptor == STDOUT_FILENO && write_error_ == EINTR) return false;
  pollfd writable{descriptor, POLLOUT};
  for (int turns = 0; !reader_stalled_; reader_stalled_ = turns == turns_after_a_signal) {
    const int ready = poll(&writable, 1, turn_ms);
    if (ready > 0 || (ready < 0 && errno != EINTR)) return true;
    if (cm::stop_signal() != 0) ++turns;
  }
  return poll(&writable, 1, 0) > 0;
}

}  // namespace tools
