// Advice on partitions, as definitions to paste into partitions.conf.
#pragma once

#include "diagnosis/partition_census.hpp"

namespace cm {

/// A later definition of a pkey overrides an earlier one, so most changes are a line to add at the file's end.
struct PartitionAdvice {
  std::string fix;    ///< For `Finding::fix`: a sentence, with each line in backquotes.
  std::string lines;  ///< For the evidence `line`: those lines alone, with newlines between them.
};

/// Writes the advice for one partition. `plan` may be null; it supplies the name, and settings to keep.
class PartitionAdvisor {
 public:
  PartitionAdvisor(Pkey partition, const PartitionCensus& census, const PartitionPlan* plan);

  /// Adds the ports, or changes their membership.
  PartitionAdvice set_membership(std::span<const std::uint64_t> guids, PartitionMembership membership) const;

  /// No line takes a port out, so this is a definition to replace the partition's own.
  PartitionAdvice remove(std::span<const std::uint64_t> guids) const;

  /// Stops traffic between the ports in `guids`: all the listed members that leak, on both sides.
  /// They become limited members. The manager stays a full member of the default, so that all still reach it.
  PartitionAdvice close_leak(std::span<const std::uint64_t> guids) const;

 private:
  Pkey partition_;
  const PartitionCensus& census_;
  const PlannedPartition* planned_;
};

}  // namespace cm
