// The members of each partition among the listed ports, as found and as planned, in a form that compares.
#pragma once

#include "diagnosis/partition_census.hpp"

namespace cm {

/// One partition's membership for each port of a census, in its order.
using MemberColumn = std::vector<PartitionMembership>;

class PartitionMembers {
 public:
  explicit PartitionMembers(const PartitionCensus& census);

  /// Those that some port holds, without the membership bit and in rising order.
  std::vector<Pkey> partitions() const;
  MemberColumn found(Pkey partition) const;
  /// All absent for null. `both` gives only the full key, unless some port shows that opensm allows both.
  MemberColumn planned(const PlannedPartition* partition) const;

  /// The pkey that opensm picks for a definition without one depends on the files that it has read before.
  /// In this copy each has the pkey of an unplanned partition with just its members, where there is one.
  PartitionPlan with_pkeys_as_found(const PartitionPlan& plan) const;

 private:
  const PartitionCensus& census_;
  std::map<std::uint16_t, std::map<std::size_t, PartitionMembership>> found_;  ///< By partition, then port.
  bool allows_both_ = false;
};

}  // namespace cm
