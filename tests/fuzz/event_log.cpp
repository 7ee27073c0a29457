// The event log of a watch, and its timeline.
#include "fuzz.hpp"
#include "report/timeline.hpp"

void cm::fuzz::check(std::string_view input) {
  const std::optional<EventLog> log = unless_refused([&] { return read_event_log(input); });
  if (!log) return;
  std::string lines;
  for (const LoggedEvent& event : log->events) lines += event_json_line(event);
  require(read_event_log(lines).events.size() == log->events.size(),
          "what is read can be written and read again");
  const Timeline timeline(*log);
  require(timeline.text().find('\x1b') == std::string::npos, "no text steers a terminal");
  require(timeline.html().find("<script") == std::string::npos, "no text becomes markup");
}
