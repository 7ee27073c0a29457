// The requests and answers of `fabcheck multicast`, under the rules of messages.hpp. A group is known by its
// position in the list that all hosts share.
#pragma once

#include "diagnosis/survey.hpp"

namespace cm::control {

/// Probes a second that a receiver is sent, unless the user gives a rate.
inline constexpr std::uint32_t gentle_intake = 4000;

struct RailGroup {
  std::uint32_t rail = 0;
  std::uint32_t group = 0;
  auto fields() { return std::tie(rail, group); }
};

/// These ports join a group and send to it without a break, in place of any that did so before. It is
/// answered with `Done`, which has a shortfall for each that cannot.
struct StreamGroups {
  std::vector<RailGroup> orders;
  auto fields() { return std::tie(orders); }
};

/// These ports listen to a stream without joining, then join it, and then leave it.
struct TimeJoins {
  std::vector<RailGroup> orders;
  auto fields() { return std::tie(orders); }
};
struct JoinsTimed {
  std::vector<JoinTiming> timings;  ///< For each order.
  auto fields() { return std::tie(timings); }
};

/// These ports join all groups, and get ready to send to them, as far as their host is to.
struct OpenGroups {
  std::vector<std::uint32_t> rails;
  auto fields() { return std::tie(rails); }
};
struct PortGroups {
  Ranges joined;
  Ranges sendable;
  std::uint32_t mtu = 0;
  auto fields() { return std::tie(joined, sendable, mtu); }
};
struct GroupsOpened {
  std::vector<PortGroups> ports;  ///< For each rail of the request.
  auto fields() { return std::tie(ports); }
};

struct GroupShare {
  Ranges sent;    ///< The groups that the port sends to.
  Ranges sought;  ///< Those that it has missed, and is to look for on its wire.
  auto fields() { return std::tie(sent, sought); }
};
struct SendGroups {
  std::uint32_t number = 0;
  std::uint32_t count = 0;  ///< For each group.
  std::uint32_t size = 0;
  std::uint32_t rate = 0;  ///< Of each port, over all its groups.
  bool timed = false;
  std::vector<GroupShare> shares;
  auto fields() { return std::tie(number, count, size, rate, timed, shares); }
};
struct PortSent {
  Ranges unsent;  ///< The groups that got less than the count.
  std::uint64_t probes = 0;
  std::uint64_t microseconds = 0;
  auto fields() { return std::tie(unsent, probes, microseconds); }
};
struct GroupsSent {
  std::vector<PortSent> ports;
  auto fields() { return std::tie(ports); }
};

struct UnsentGroups {
  std::uint32_t sender = 0;
  Ranges groups;
  auto fields() { return std::tie(sender, groups); }
};
struct CountGroups {
  std::vector<std::uint64_t> expected;  ///< By rail. A port waits a while for so many probes.
  std::vector<UnsentGroups> unsent;     ///< These streams do not count.
  auto fields() { return std::tie(expected, unsent); }
};
struct SenderCount {
  std::uint32_t sender = 0;
  Ranges heard;
  std::uint64_t arrived = 0;
  std::uint64_t corrupt = 0;
  std::uint64_t duplicated = 0;
  std::uint64_t reordered = 0;
  auto fields() { return std::tie(sender, heard, arrived, corrupt, duplicated, reordered); }
};
struct TimedReceiver {
  std::uint32_t receiver = 0;
  Flow flow;  ///< Only its round trips.
  auto fields() { return std::tie(receiver, flow); }
};
struct PortCounted {
  bool overflowed = false;
  std::vector<SenderCount> senders;
  std::vector<TimedReceiver> round_trips;
  bool has_sought = false;
  Ranges found;  ///< The sought groups that were on its wire.
  QuerierFacts querier;
  auto fields() { return std::tie(overflowed, senders, round_trips, has_sought, found, querier); }
};
struct GroupsCounted {
  std::vector<PortCounted> ports;
  auto fields() { return std::tie(ports); }
};

/// Nothing came from these senders. It is answered in kind, with those that the port's own host accounts for.
struct SilentSenders {
  std::vector<Ranges> by_rail;
  auto fields() { return std::tie(by_rail); }
};

}  // namespace cm::control
