// What opensm makes of a partitions.conf: who is in each partition, and which groups it creates.
#pragma once

#include <map>

#include "core/address.hpp"
#include "core/failure.hpp"
#include "core/pkey.hpp"

namespace cm {

/// `Both` is the full and the limited key side by side, which opensm gives only under allow_both_pkeys.
enum class PartitionMembership : std::uint8_t { Absent, Limited, Full, Both };

/// "absent", "limited", "full" or "both".
std::string_view name_of(PartitionMembership membership);

/// What a port's table holds of `partition`.
PartitionMembership membership_in(std::span<const Pkey> table, Pkey partition);

inline constexpr Pkey default_partition{0x7fff};

/// Whether the MGID has the signature of IPoIB's groups, for IPv4 or IPv6.
bool is_ipoib_group(const Gid& mgid);
/// An IPoIB group's MGID in the partition of `pkey`.
Gid with_pkey(Gid mgid, Pkey pkey);

/// The last mention of a port, or of a class of ports. A later one overrides an earlier one.
struct MemberRule {
  PartitionMembership membership = PartitionMembership::Absent;
  std::uint32_t order = 0;             ///< Rises through the file.
  std::uint32_t line = 0;              ///< 0 for what opensm does unasked.
  std::uint32_t first_slot_order = 0;  ///< Of the last mention under `indx0`, or 0.
};

/// A multicast group that opensm creates itself: a partition's IPoIB broadcast group, or an `mgid=` line.
struct PlannedGroup {
  Gid mgid;
  bool broadcast = false;
  std::uint8_t mtu_code = 4;
  std::uint8_t rate_code = 3;
  std::uint8_t service_level = 0;
  std::uint32_t qkey = 0;  ///< As written: 0 gives an IPoIB group the usual one.
  std::uint32_t line = 0;
};

/// All the definitions of one pkey, merged.
struct PlannedPartition {
  Pkey pkey;  ///< Without the membership bit.
  std::string name;
  std::uint32_t line = 0;          ///< Of its first definition; 0 if the file has none.
  bool pkey_is_generated = false;  ///< The file gives none, so this is the one that a fresh opensm picks.
  std::uint8_t service_level = 0;  ///< Of its paths. Each definition sets it anew.
  MemberRule adapters;             ///< `ALL` or `ALL_CAS`.
  MemberRule switches;             ///< `ALL` or `ALL_SWITCHES`.
  MemberRule routers;              ///< `ALL` or `ALL_ROUTERS`.
  MemberRule manager;              ///< `SELF`.
  std::map<std::uint64_t, MemberRule> ports;  ///< By port GUID.
  std::vector<PlannedGroup> groups;

  /// The rule that decides for a host's port.
  const MemberRule& rule_for(std::uint64_t guid, bool is_manager) const;
  /// Null without the `ipoib` flag.
  const PlannedGroup* broadcast_group() const;
};

struct PartitionPlan {
  std::string path;                                      ///< As the user gave it.
  std::map<std::uint16_t, PlannedPartition> partitions;  ///< By `Pkey::partition`. The default is always one.
  Findings warnings;                                     ///< About the file itself.

  const PlannedPartition* find(Pkey partition) const;
  /// The partition that `indx0` puts in slot 0 of a host's port, or else the default.
  Pkey first_slot_of(std::uint64_t guid, bool is_manager) const;
};

}  // namespace cm
