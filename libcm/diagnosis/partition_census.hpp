// What was found of the partitions on the listed ports.
#pragma once

#include "core/partition_plan.hpp"
#include "inspect/partition_groups.hpp"

namespace cm {

struct CensusPort {
  std::string name;  ///< The endpoint's, for messages.
  std::string host;  ///< For a finding's suspects.
  std::uint64_t guid = 0;
  bool is_manager = false;  ///< Its LID is the subnet manager's, so `SELF` means it.
  std::vector<Pkey> pkeys;  ///< Its table from slot 0 on. Empty slots may be left out, except slot 0.
};

struct PartitionCensus {
  std::vector<CensusPort> ports;
  /// By `Pkey::partition`. A partition has no entry if no port asked about it.
  std::map<std::uint16_t, PartitionGroups> groups;
};

}  // namespace cm
