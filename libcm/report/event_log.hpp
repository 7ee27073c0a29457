// What `fabcheck watch` prints, a line for each event, and reading that back. docs/formats.md has the format.
#pragma once

#include <chrono>

#include "core/result.hpp"

namespace cm {

/// Fields may be added under the same number. None is removed or retyped.
inline constexpr unsigned event_log_version = 1;

using WallTime = std::chrono::system_clock::time_point;

struct LoggedEvent {
  bool is_raised = true;
  std::string id;  ///< The same where it is raised and where it is cleared, by whichever leader.
  WallTime started;
  std::optional<double> length_seconds;  ///< If it has ended.
  WallTime noticed;
  std::uint32_t episodes = 1;
  std::string reporter;
  Finding finding;

  WallTime ended() const;
  /// When what the line tells of happened.
  WallTime time() const { return is_raised ? started : ended(); }
};

/// As 2030-01-31T03:02:11.250Z.
std::string utc_text(WallTime time);
/// "20.1 s", "4 min 10 s" or "3 h 5 min".
std::string length_text(double seconds);

// Each with its line end.
std::string event_json_line(const LoggedEvent& event);
std::string event_text_line(const LoggedEvent& event);

struct EventLog {
  std::vector<LoggedEvent> events;
  std::vector<std::size_t> damaged_lines;  ///< From 1.
};

/// False for a saved run, and for anything else.
bool is_event_log(std::string_view text);
/// What stands before an event on its line is skipped, be it a journal's prefix or a line that was cut.
/// Throws `Failure(bad_argument)` for a later version.
EventLog read_event_log(std::string_view text);

}  // namespace cm
