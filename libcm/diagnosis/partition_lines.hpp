// Advice on partitions, as definitions to paste into partitions.conf.
#pragma once

#include "diagnosis/partition_census.hpp"

namespace cm {

struct PartitionAdvice {
  std::string fix;                 ///< Sentences. They quote the line, if there is only one.
  std::vector<std::string> lines;  ///< Each is a whole definition, and short enough for opensm.
};

/// `finding` with that fix, and with the lines as its evidence `line`, `line_2` and so on.
Finding advised(Finding finding, const PartitionAdvice& advice);

/// As "partition 0x8001 (Storage)". `planned` may be null.
std::string partition_title(Pkey partition, const PlannedPartition* planned);

/// `finding` with `advice`, after the likeliest way out: to give opensm the plan itself.
Finding advised_against(const PartitionPlan& plan, Finding finding, PartitionAdvice advice);

/// As "0x0002c90300001234".
std::string guid_text(std::uint64_t guid);

/// Writes the advice for one partition. A later definition of a pkey overrides an earlier one, so most
/// changes are a line to add at the file's end. It also resets the partition's SL and `indx0`, so each line
/// repeats them.
class PartitionAdvisor {
 public:
  /// `plan` may be null. It supplies the name, and the settings to keep; else they are those that were found.
  PartitionAdvisor(Pkey partition, const PartitionCensus& census, const PartitionPlan* plan);

  /// Adds the ports, or changes their membership.
  PartitionAdvice set_membership(std::span<const std::uint64_t> guids, PartitionMembership membership) const;

  /// No line takes a port out, so this is a definition to replace the partition's own.
  PartitionAdvice remove(std::span<const std::uint64_t> guids) const;

  /// Stops traffic between the ports in `guids`: all the listed members that leak, on both sides.
  /// They become limited members. The manager stays a full member of the default, so that all still reach it.
  PartitionAdvice close_leak(std::span<const std::uint64_t> guids) const;

  /// Has opensm create `groups`. The first definition of a group wins, so these lines are for the file's top.
  PartitionAdvice set_groups(std::span<const PlannedGroup* const> groups) const;

 private:
  struct Member {
    std::string port;  ///< A GUID or a keyword.
    PartitionMembership membership;
    bool first_slot = false;
  };

  std::vector<Member> members_of(std::span<const std::uint64_t> guids, PartitionMembership membership) const;
  std::vector<Member> members_without(std::span<const std::uint64_t> guids) const;
  bool wants_first_slot(const CensusPort& port) const;
  std::string head(const PlannedGroup* broadcast, std::uint8_t service_level) const;
  std::vector<std::string> definitions(std::span<const Member> members, bool with_broadcast) const;

  Pkey partition_;
  const PartitionCensus& census_;
  const PlannedPartition* planned_;
  std::optional<PlannedGroup> found_broadcast_;
};

}  // namespace cm
