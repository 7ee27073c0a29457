// The passes over all groups: which of them arrive, then how well, how soon, at what rate and for how long.
#pragma once

#include "mesh/plan/layout.hpp"
#include "mesh/plan/leader_plan.hpp"
#include "mesh/plan/multicast/group_ledger.hpp"

namespace cm {

class GroupPasses {
 public:
  /// `ports` is by position. `settling` is how long a join may take to work. The references must outlive it,
  /// and it counts on `pass`, the number of the run's latest pass.
  GroupPasses(const MeshOptions& options, const Layout& layout, const Roll& roll,
              const std::map<std::uint32_t, control::PortGroups>& ports, Duration settling,
              std::uint32_t& pass);

  /// Nothing when it is over.
  std::optional<Round> next_round(TimePoint now);
  bool take(std::uint32_t host, const control::Message& answer);

  /// The pairs that carry no group at all.
  PairSet silent_pairs() const;
  /// Adds the trials of multicast, and the rest to `survey.groups`.
  void add_to(Survey& survey) const;

 private:
  using Pair = std::pair<std::uint32_t, std::uint32_t>;
  enum class Phase { Reach, Small, Full, Timed, Rate, Soak, Confirm, Over };

  std::optional<Round> round_of_phase(TimePoint now);
  std::optional<Round> search_round(TimePoint now);
  std::optional<Round> timed_round();
  std::optional<Round> whole_round(GroupPass kind, std::uint32_t intake, std::string progress);
  std::optional<Round> rate_round(std::string progress);
  Round send_round(GroupPass kind, std::uint32_t count, std::uint32_t rate, std::string progress);
  Round count_round();
  void send_all_groups();
  Duration soak_length() const;
  bool takes_part(std::uint32_t port) const { return roll_.is_there(layout_.contacts[port].host); }
  IndexSet groups_in(const Ranges& ranges) const { return IndexSet::from_ranges(ranges, groups_); }
  void take_counts(std::uint32_t receiver, const control::PortCounted& counted);

  const MeshOptions& options_;
  const Layout& layout_;
  const Roll& roll_;
  const std::uint32_t groups_;
  const Duration settling_;
  std::uint32_t& number_;
  const std::uint32_t size_;
  std::uint32_t senders_a_rail_ = 1;
  std::map<Pair, PairGroups> pairs_;  ///< By receiver and sender.
  std::map<std::uint32_t, IndexSet> sendable_;
  std::map<std::uint32_t, GroupReceiver> receivers_;
  std::map<std::uint32_t, double> rates_;

  Phase phase_ = Phase::Reach;
  std::uint32_t laps_ = 0;  ///< Of this phase.
  TimePoint phase_began_;
  Duration soaked_{};
  bool has_news_ = false;

  GroupPass kind_ = GroupPass::Search;
  control::SendGroups pass_;
  bool is_sending_ = false;
  std::map<std::uint32_t, IndexSet> ordered_;  ///< By sender,
  std::map<std::uint32_t, IndexSet> sent_;     ///< and what it says of that.
  std::map<std::uint32_t, IndexSet> sought_;   ///< By receiver.
};

}  // namespace cm
