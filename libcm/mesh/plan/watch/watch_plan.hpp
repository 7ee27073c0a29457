// The leader's plan for `fabcheck watch`. It has no end, and its hosts come and go: one that misses a round
// is only late. The ports beat by themselves, so each interval it merely marks and counts.
#pragma once

#include "mesh/plan/link_search.hpp"
#include "mesh/plan/watch/beat_survey.hpp"

namespace cm {

class WatchPlan {
 public:
  /// The references must outlive it. `since` is when the last leader, if any, was last heard.
  WatchPlan(const MeshOptions& options, std::uint32_t leader, EventBook& events, TimePoint now,
            TimePoint since);

  /// A host has called, for the first time or again.
  void welcome(std::uint32_t host, TimePoint now);
  void note(std::uint32_t host, const HostPresence& presence);
  void note_refusal(std::uint32_t host, std::string refusal) {
    fabric_.hosts[host].refusal = std::move(refusal);
  }
  /// A host that goes before this leader has refused its call. So that one runs, whatever it seemed to do.
  void note_rival(std::uint32_t host, TimePoint now);

  /// Nothing until `wake_time`, or until a host calls. It asks only hosts that are here.
  std::optional<Round> next(TimePoint now);
  TimePoint wake_time() const;
  /// False if it makes no sense.
  bool take(std::uint32_t host, control::Message answer);

  const WatchedFabric& fabric() const { return fabric_; }
  const BeatLedger& ledger() const { return ledger_; }
  std::uint64_t intervals() const { return intervals_; }

 private:
  /// Named for the request that is out.
  enum class Asked { Nothing, Description, Roster, Mark, Count, Events, Search };
  struct Backlog {
    bool describe = false;
    bool roster = false;
    bool follows_events = false;
  };

  void lay_out_again();
  Round roster_round();
  Round mark_round();
  Round count_round();
  std::optional<Round> end_interval();
  std::optional<Round> events_round();
  std::optional<Round> search_round();
  Round ask(Asked what, Round round, const std::function<bool(std::uint32_t)>& whom);
  bool take_description(std::uint32_t host, control::Described& answer);
  void take_marks(std::uint32_t host, control::Marked& answer);
  std::vector<std::uint64_t> group_members_of(std::uint32_t sender) const;

  void diagnose();
  Survey survey_of_hosts() const;
  std::vector<Sighting> sight_lasting_faults(Survey survey, std::vector<BeatStanding> standings);
  Findings findings_with_links(Survey& survey);
  bool is_worth_raising(const Finding& finding) const;

  const MeshOptions& options_;
  const std::uint32_t leader_;
  EventBook& events_;
  const TimePoint began_;
  TimePoint now_;
  TimePoint last_cut_off_;
  WatchedFabric fabric_;
  std::vector<control::Opened> opened_;
  std::vector<Backlog> backlogs_;
  Roll own_words_;  ///< What the hosts say of themselves.
  bool has_new_ports_ = false;
  BeatLedger ledger_;
  BeatFocus focus_;

  Asked asked_ = Asked::Nothing;
  IndexSet unanswered_;
  TimePoint next_mark_;
  std::optional<TimePoint> next_count_;
  bool has_gaps_ = false;  ///< Some host that is here missed the mark or the count.
  std::uint32_t retries_ = 0;
  bool is_refocusing_ = false;  ///< An extra mark is due, only to give new orders.
  std::uint64_t turn_ = 0;
  std::uint64_t intervals_ = 0;
  bool had_events_ = false;

  std::uint32_t pass_ = 0;
  std::optional<Roll> searchers_;
  std::optional<LinkSearch> search_;
  std::optional<Traces> traces_;  ///< Of the latest search, while the fault that it was for lasts.
  TimePoint traced_;
  std::optional<TimePoint> awaiting_links_;  ///< Since when.
  Findings link_findings_;
};

}  // namespace cm
