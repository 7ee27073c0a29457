// The leader's plan, with no I/O and no clock: answers go in, and the next request comes out.
#pragma once

#include "mesh/plan/checks.hpp"
#include "mesh/plan/joins.hpp"
#include "mesh/plan/layout.hpp"
#include "mesh/plan/roll.hpp"

namespace cm {

class MeshPlan {
 public:
  /// A request to every host that is still there, the leader too.
  struct Round {
    std::function<control::Message(std::uint32_t host)> request_for;
    bool same_for_all = true;
    Duration limit{};                              ///< For the answers.
    std::string progress;                          ///< Empty if there is nothing new to say.
    std::function<bool(std::uint32_t host)> asks;  ///< If set, the other hosts sit this round out.
  };

  /// `options` must outlive it. `present` is by host.
  MeshPlan(const MeshOptions& options, std::uint32_t leader, std::vector<bool> present);

  /// Nothing when the run is over. Every host must have answered the last round, or been lost. Throws
  /// `bad_argument` if the hosts have too many endpoints.
  std::optional<Round> next(TimePoint now);
  /// A host whose answer makes no sense is lost.
  void take(std::uint32_t host, control::Message answer);
  void lose(std::uint32_t host, const std::string& problem) { roll_.lose(host, problem, rounds_); }
  void note_own_pause(Duration length) { roll_.note_own_pause(length, rounds_); }
  bool is_there(std::uint32_t host) const { return roll_.is_there(host); }

  /// What the hosts have reported so far, so it can be asked for at any time.
  Survey survey() const;
  const PairSet& planned() const { return layout_.planned; }
  const std::vector<Step>& steps() const { return steps_; }

 private:
  /// Named for the request that is out.
  enum class Stage { Start, Open, Join, Roster, Pass, Collect, Summarize, Over };
  /// One trial, as of its latest summary.
  struct Reports {
    PairSet tested;
    std::map<std::uint32_t, control::TrialReport> by_endpoint;
  };

  Round join_round();
  Round roster_round();
  std::optional<Round> work_round(TimePoint now);
  std::optional<PassOrder> next_order(std::string& progress);
  std::optional<PassOrder> next_soak_order(std::string& progress);
  Round pass_round(PassOrder order, std::string progress, TimePoint now);
  Round collect_round();
  Round summary_round();
  void note_summarized();

  bool take_answer(std::uint32_t host, control::Opened& answer);
  bool take_answer(std::uint32_t host, control::Done& answer);
  bool take_answer(std::uint32_t host, control::Collected& answer);
  bool take_answer(std::uint32_t host, control::Summary& answer);
  IndexSet able(Carrier carrier) const;

  const MeshOptions& options_;
  Roll roll_;
  Stage stage_ = Stage::Start;
  std::uint32_t rounds_ = 0;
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

  std::set<Trial> unsummarized_;
  std::map<Trial, Reports> reports_;
};

}  // namespace cm
