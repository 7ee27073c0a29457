// The leader's plan for `fabcheck partitions`.
#pragma once

#include "mesh/plan/leader_plan.hpp"
#include "mesh/plan/wave.hpp"

namespace cm {

class PartitionCheck final : public LeaderPlan {
 public:
  /// `options` must have `partitions`.
  PartitionCheck(const MeshOptions& options, std::uint32_t leader, std::vector<bool> present);

  RunResult result(const RunCircumstances& circumstances) override;

 private:
  /// Named for the request that is out.
  enum class Stage { Start, ListTables, OpenQps, ProbeQps, CountProbes, AskManager, Over };

  std::optional<Round> next_round(TimePoint now) override;
  void take_stock();
  std::optional<Round> wave_round();
  std::optional<Round> pass_round();
  std::optional<Round> manager_round();
  void assign_group_questions();

  bool take_message(std::uint32_t host, control::Message& answer) override;
  bool take_answer(std::uint32_t host, control::Tables& answer);
  bool take_answer(std::uint32_t host, control::ManagerAnswers& answer);
  template <class Answer>
  bool take_answer(std::uint32_t host, Answer& answer);

  Stage stage_ = Stage::Start;
  std::vector<control::Tables> tables_;  ///< By host.
  Layout layout_;
  std::vector<control::SubnetPlace> places_;  ///< By endpoint.
  PartitionSurvey survey_;

  Wave::Partitions next_partition_;
  std::optional<Wave> wave_;
  std::uint32_t passes_ = 0;
  std::vector<std::set<std::uint16_t>> questions_;  ///< By endpoint, the partitions that it asks about.
};

/// The members of each partition, what was proven in it, and the flows that should deliver.
void add_partition_results(const PartitionSurvey& survey, RunResult& run);

}  // namespace cm
