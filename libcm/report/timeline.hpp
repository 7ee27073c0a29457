// The morning after: an event log as a timeline, with a row for each suspect.
#pragma once

#include "report/event_log.hpp"

namespace cm {

class Timeline {
 public:
  /// The logs of several leaders may have been joined, in any order.
  explicit Timeline(EventLog log);

  /// `Fail` if some event is an error.
  Verdict verdict() const;
  std::string text() const;
  std::string html() const;
  /// One document, with one object for each fault.
  std::string json() const;

 private:
  struct Row {
    std::string suspect;
    std::vector<const LoggedEvent*> faults;
    double seconds = 0;
  };

  WallTime end_of(const LoggedEvent& fault) const {
    return fault.is_raised && !fault.length_seconds ? last_ : fault.ended();
  }
  /// From 0 to 1.
  double place_of(WallTime time) const;
  std::string headline() const;
  std::vector<std::string> notes() const;
  /// The longest afflicted first.
  std::vector<Row> rows() const;
  std::vector<std::vector<std::string>> fault_cells() const;

  std::vector<LoggedEvent> faults_;  ///< The last word on each, in the order of their starts.
  std::vector<std::size_t> damaged_lines_;
  WallTime first_ = WallTime::max();
  WallTime last_ = WallTime::min();
};

}  // namespace cm
