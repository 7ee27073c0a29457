// The IGMP and MLD queries by which a switch or router keeps memberships alive.
#pragma once

#include <span>

#include "core/address.hpp"
#include "core/time.hpp"

namespace cm {

struct MembershipQuery {
  Address source;
  std::uint32_t version = 0;  ///< Of IGMP or MLD, by the family.
  bool is_general = false;    ///< The others ask after one group, mostly because a member has left.
  Duration response_time{};
  // Only IGMPv3 and MLDv2 announce these:
  std::optional<Duration> interval;
  std::optional<std::uint32_t> robustness;
};

/// `packet` starts with its IP header, and may be cut short. Nothing if it is no query.
std::optional<MembershipQuery> parse_membership_query(std::span<const std::uint8_t> packet);

/// Whether some program of this host has joined the group on that interface.
bool has_joined(const std::string& netdev, const Address& group);

}  // namespace cm
