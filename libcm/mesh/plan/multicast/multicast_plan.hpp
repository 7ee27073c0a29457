// The leader's plan for `fabcheck multicast`.
#pragma once

#include "mesh/plan/joins.hpp"
#include "mesh/plan/multicast/group_passes.hpp"
#include "mesh/plan/multicast/join_rounds.hpp"

namespace cm {

class MulticastPlan final : public LeaderPlan {
 public:
  MulticastPlan(const MeshOptions& options, std::uint32_t leader, std::vector<bool> present)
      : LeaderPlan(options, leader, std::move(present)), opened_(options.hosts.size()) {}

  RunResult result(const RunCircumstances& circumstances) override;

 private:
  /// Named for the request that is out. Unicast goes first, to find the ways that echoes take, and again at
  /// the end if some pair has no multicast, to tell whether it has anything.
  enum class Stage {
    Start,
    Open,
    Roster,
    Unicast,
    UnicastCount,
    Joins,
    Groups,
    Passes,
    Recheck,
    RecheckCount,
    Explain,
    Summarize,
    Over
  };

  std::optional<Round> next_round(TimePoint now) override;
  Round roster_round();
  Round unicast_round(const PairSet& pairs, const Trial& trial);
  Round groups_round();
  void begin_passes();
  Round explain_round();
  PairSet able_pairs() const;

  bool take_message(std::uint32_t host, control::Message& answer) override;
  bool take_groups(std::uint32_t host, const control::GroupsOpened& answer);
  void add_unicast(Survey& survey) const;
  void add_receivers(Survey& survey) const;

  Stage stage_ = Stage::Start;
  std::vector<control::Opened> opened_;
  Layout layout_;
  std::uint32_t pass_ = 0;
  std::optional<JoinRounds> joins_;
  std::deque<JoinWave> waves_;  ///< The first is under way.
  std::map<std::uint32_t, control::PortGroups> ports_;
  Findings own_findings_;
  std::optional<GroupPasses> passes_;
  PairSet rechecked_;
  PairSet without_unicast_;
  PairSet filtered_;  ///< By the receiver's own kernel, as it has said.
};

}  // namespace cm
