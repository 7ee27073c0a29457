// What InfiniBand's rules say about a node that failed, beyond the checks of its host and of the subnet.
#pragma once

#include "core/port.hpp"
#include "inspect/sa_records.hpp"

namespace cm {

/// A full member's join that the subnet administrator refused.
struct RefusedJoin {
  Address group;  ///< As the user named it.
  Pkey pkey;
  bool ipoib_port_space = false;
  std::uint64_t groups_joined = 0;  ///< By the same QP just before. They differ only in their number.
  bool was_asked = false;           ///< The administrator told whether the next two exist.
  std::optional<GroupRecord> existing;
  std::optional<GroupRecord> broadcast;  ///< The partition's. A join asks for its settings.
};

/// Why, if the port, its partition and its link are not the reason. Nothing if the evidence does not say.
std::optional<Finding> diagnose_join(const RefusedJoin& join);

/// A port that holds only the limited key of the partition in use.
struct LimitedMember {
  std::uint64_t guid = 0;
  Pkey pkey;
};

/// Adds that to a failure to hear or reach others, and leaves any other finding alone.
void note_limited_membership(Finding& failure, const LimitedMember& own);

}  // namespace cm
