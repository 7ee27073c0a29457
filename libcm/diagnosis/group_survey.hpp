// What a check of multicast found out beyond the symptoms of its pairs.
#pragma once

#include <map>
#include <tuple>

#include "core/group_list.hpp"
#include "diagnosis/pair_set.hpp"

namespace cm {

/// In a check of multicast, this label says what a host does: sender, receiver or both.
inline constexpr char multicast_label[] = "multicast";

/// One port's join and leave of a group that is being sent to.
struct JoinTiming {
  bool has_joined = false;
  bool was_delivered = false;
  std::uint64_t join_us = 0;  ///< To the first datagram; if none came, how long it waited.
  std::string hindrance;      ///< Why it cannot see what reaches it as no member, as a clause. Without one:
  bool was_flooded = false;   ///< The group came before the join,
  bool kept_coming = false;   ///< or for as long as the port listened after the leave.
  std::uint64_t leave_us = 0;

  bool has_leave_delay() const { return was_delivered && hindrance.empty() && !was_flooded && !kept_coming; }
  auto fields() {
    return std::tie(has_joined, was_delivered, join_us, hindrance, was_flooded, kept_coming, leave_us);
  }
};

/// What one port has heard of a querier.
struct QuerierFacts {
  std::string hindrance;  ///< Why it could not listen, as a clause.
  std::uint32_t listened_ms = 0;
  std::string address;  ///< Empty if it heard none.
  std::uint32_t version = 0;
  std::uint32_t interval_ms = 0;  ///< 0 until it is announced, or two queries have shown it.
  std::uint32_t response_ms = 0;
  std::uint32_t robustness = 0;

  /// How long the switch keeps a membership that nobody renews. What is not known has the standard's default.
  double membership_seconds() const {
    return (robustness > 0 ? robustness : 2) * (interval_ms > 0 ? interval_ms / 1000.0 : 125) +
           (response_ms > 0 ? response_ms / 1000.0 : 10);
  }
  auto fields() {
    return std::tie(hindrance, listened_ms, address, version, interval_ms, response_ms, robustness);
  }
};

struct GroupReceiver {
  std::optional<JoinTiming> timing;
  QuerierFacts querier;
  IndexSet carried;
  IndexSet sought;  ///< Missing groups that it looked for on its wire,
  IndexSet found;   ///< and those that were there.
};

struct GroupSurvey {
  std::vector<ListedGroup> groups;
  std::map<std::uint32_t, GroupReceiver> receivers;
  /// By sender and receiver, the groups that do not arrive though others do.
  std::map<std::pair<std::uint32_t, std::uint32_t>, IndexSet> missing;
  IndexSet unsent;            ///< The groups whose source is no sender of the run.
  std::uint64_t streams = 0;  ///< From one sender to one receiver on one group.
  std::uint64_t delivered_streams = 0;
  std::uint64_t full_size_sent = 0;  ///< In those streams.
  std::uint64_t full_size_lost = 0;
  std::optional<double> rate;             ///< Probes a second that each sender was to send,
  std::map<std::uint32_t, double> rates;  ///< and what each did.
  std::optional<double> expected_join_ms;
  double soaked_seconds = 0;
};

/// As "239.1.1.1-239.1.1.10 and 239.1.2.1".
std::string names_of_groups(std::span<const ListedGroup> all, const IndexSet& chosen);

}  // namespace cm
