// What opensm does with each part of a definition in partitions.conf, once that part has been read.
#pragma once

#include "core/conf_lines.hpp"
#include "core/partition_plan.hpp"

namespace cm {

/// As many as there are multicast LIDs.
inline constexpr std::size_t most_planned_groups = 16383;

struct GroupFlags {
  std::uint8_t mtu_code = 4;
  std::uint8_t rate_code = 3;
  std::uint8_t service_level = 0;
  std::uint32_t qkey = 0;
  std::uint16_t scopes = 0;  ///< A bit for each.
};

/// What stands before a definition's colon.
struct DefinitionHead {
  std::string name;
  Pkey pkey{0};  ///< Not valid if opensm is to choose.
  bool ipoib = false;
  bool first_slot = false;
  PartitionMembership default_membership = PartitionMembership::Limited;
  GroupFlags flags;
};

enum class PortClass { All, Adapters, Switches, Routers, Manager };

class PlanBuilder {
 public:
  /// Starts from the default partition that opensm makes before it reads a file. `lines` places refusals.
  PlanBuilder(std::string path, ConfLines& lines);

  void begin_definition(DefinitionHead head);
  const DefinitionHead& head() const { return head_; }
  void add_port(std::uint64_t guid, PartitionMembership membership);
  void add_ports(PortClass ports, PartitionMembership membership);
  void add_group(Gid mgid, const GroupFlags& flags);
  PartitionPlan finish() &&;

 private:
  PlannedPartition& partition_for(const DefinitionHead& head);
  PlannedPartition& create(Pkey pkey, const std::string& name);
  void mention(MemberRule& rule, PartitionMembership membership);
  void create_group(const Gid& mgid, const GroupFlags& flags);

  ConfLines& lines_;
  PartitionPlan plan_;
  DefinitionHead head_;
  PlannedPartition* current_ = nullptr;
  std::uint32_t order_ = 0;
  std::uint16_t last_generated_ = 0;
  std::map<std::string, Pkey> by_name_;
  std::map<Gid, PlannedGroup> groups_;
};

}  // namespace cm
