// The leader's plan for `fabcheck mesh`.
#pragma once

#include "mesh/plan/checks.hpp"
#include "mesh/plan/joins.hpp"
#include "mesh/plan/layout.hpp"
#include "mesh/plan/leader_plan.hpp"
#include "mesh/plan/load_plan.hpp"
#include "mesh/plan/slow_link_search.hpp"
#include "mesh/plan/wire_search.hpp"

namespace cm {

class MeshPlan final : public LeaderPlan {
 public:
  MeshPlan(const MeshOptions& options, std::uint32_t leader, std::vector<bool> present);

  RunResult result(const RunCircumstances& circumstances) override;

 private:
  /// Named for the request that is out.
  enum class Stage {
    Start,
    Open,
    Join,
    Roster,
    Pass,
    Collect,
    Summarize,
    Beacons,
    Links,
    Load,
    SlowLinks,
    Names,
    Over
  };
  /// One trial, as of its latest summary.
  struct Reports {
    PairSet tested;
    std::map<std::uint32_t, control::TrialReport> by_endpoint;
  };

  std::optional<Round> next_round(TimePoint now) override;
  Round join_round();
  Round roster_round();
  std::optional<Round> work_round(TimePoint now);
  std::optional<PassOrder> next_order(std::string& progress);
  std::optional<PassOrder> next_soak_order(std::string& progress);
  Round pass_round(PassOrder order, std::string progress, TimePoint now);
  Round collect_round();
  Round summary_round();
  void note_summarized();
  std::optional<Round> beacon_round();
  std::optional<Round> follow_up_round();
  Carrier base_carrier() const;

  bool take_message(std::uint32_t host, control::Message& answer) override;
  bool take_answer(std::uint32_t host, control::Opened& answer);
  bool take_answer(std::uint32_t host, control::Done& answer);
  bool take_answer(std::uint32_t host, control::Collected& answer);
  bool take_answer(std::uint32_t host, control::Summary& answer);
  IndexSet able(Carrier carrier) const;
  Survey survey() const;

  Stage stage_ = Stage::Start;
  std::vector<control::Opened> opened_;
  std::deque<JoinWave> join_waves_;  ///< Those that are still to come.
  Layout layout_;
  std::uint32_t level_ = control::own_level;  ///< The lowest of any endpoint.
  Findings left_out_;

  std::vector<Step> steps_;
  std::size_t step_ = 0;  ///< Counts on through the soak's retests, which go over the steps once more.
  std::map<Trial, TrialSchedule> schedules_;
  std::size_t soak_step_ = 0;
  Duration soaked_{};
  Duration soaked_at_summary_{};

  control::Pass pass_;
  PassOrder order_;
  TimePoint pass_began_;
  Duration pass_length_{};  ///< If nothing holds it up.
  std::map<std::uint32_t, std::map<std::uint32_t, IndexSet>>
      shortfalls_;  ///< Senders, by receiver and count.
  Doubts answers_{0};

  std::optional<WireSearch> wire_search_;
  const std::uint32_t leader_;
  std::optional<LinkSearch> links_;
  std::optional<FloodRounds> floods_;
  std::optional<LoadPlan> load_;
  std::optional<SlowLinkSearch> slow_links_;
  std::set<Trial> unsummarized_;
  std::map<Trial, Reports> reports_;
};

}  // namespace cm
