// Makes events of what each interval's diagnosis sights: one for each fault, from its start to its end.
#pragma once

#include <deque>
#include <set>

#include "mesh/control/messages.hpp"

namespace cm {

/// A stretch in which a fault was there.
struct Episode {
  TimePoint began;
  TimePoint ended;  ///< Or when it was last seen.
  bool has_ended = false;
  bool is_timed = false;  ///< By beats, and not by the intervals that it was seen in.
};

struct Sighting {
  enum class Standing {
    Certain,
    Doubtful,  ///< It is raised only if it is seen again.
    Awaited,   ///< It keeps an event open, but raises none: a better account of it is on its way.
    Local,     ///< That this leader is cut off. It means nothing to another.
  };

  Finding finding;
  Episode episode;
  Standing standing = Standing::Certain;
  /// Where the finding names ports only as the ends of paths, of which either may be at fault: those ends.
  std::vector<std::pair<std::string, std::string>> paths;
};

struct WatchEvent {
  std::string id;
  Finding finding;
  TimePoint began;
  Episode latest;
  std::uint32_t episodes = 1;
};

struct EventChange {
  bool is_raised = true;
  WatchEvent event;
};

/// The ports that a finding blames, or else its hosts.
const std::vector<std::string>& places_of(const Finding& finding);
/// Whether they are one port, or a port and its host.
bool places_overlap(std::string_view one, std::string_view other);
/// Whether it says, in any way, that a port or a host is out of reach.
bool is_absence(const Finding& finding);

/// A host keeps one for as long as it runs, whether it leads or not.
class EventBook {
 public:
  static constexpr std::size_t most_open = 4096;

  /// `name` starts the ids, and must differ from that of any other process.
  EventBook(std::string name, Duration interval) : name_(std::move(name)), interval_(interval) {}

  struct Interval {
    std::vector<Sighting> sightings;
    std::map<std::string, TimePoint> returns;  ///< When ports were opened, and hosts came.
    bool is_blind = false;  ///< It sees too little of the fabric to say that any fault is over.
    bool is_early = false;  ///< It may not have seen the faults yet that it has taken over.
  };
  void update(Interval interval, TimePoint now);
  /// Takes over the events of an earlier leader.
  void adopt(std::span<const control::SharedEvent> events, TimePoint now);
  /// For a host that does not lead: keeps the leader's events, and clears those that this host has raised.
  void follow(const control::Events& events, TimePoint now);
  void stop_leading(TimePoint now);

  std::vector<control::SharedEvent> shared(TimePoint now) const;
  control::Events take_news_for_members(TimePoint now);
  /// What this host is to print.
  std::vector<EventChange> take_changes() { return std::exchange(changes_, {}); }
  /// Of the events that this host has raised.
  Findings open_findings() const;

 private:
  struct Entry : WatchEvent {
    bool is_printed = false;
    bool is_local = false;
    bool is_of_paths = false;     ///< It names ports only as their ends.
    bool is_unconfirmed = false;  ///< Only an earlier leader has seen it.
    bool is_twin = false;         ///< Another leader's event for a fault that this one has too.
    Duration hold{};              ///< How long it must be gone before it is cleared.
    TimePoint last_sighted;
    std::uint32_t raises = 1;  ///< In a row, each soon after the last.
  };

  void take(const Sighting& sighting, TimePoint now, Findings& doubts);
  void raise(const Sighting& sighting, TimePoint now, Findings& doubts);
  void clear_where(const std::function<bool(Entry&)>& is_over);
  Duration usual_hold() const { return std::max<Duration>(interval_ * 3 / 2, 3s); }

  const std::string name_;
  const Duration interval_;
  std::uint64_t raised_ = 0;
  std::vector<Entry> open_;
  std::deque<Entry> cleared_;    ///< The latest.
  std::deque<Findings> doubts_;  ///< Of the latest intervals.
  std::vector<WatchEvent> unshared_;
  std::vector<EventChange> changes_;
};

}  // namespace cm
