// Asking an InfiniBand subnet manager: for `fabcheck subnet`, and for a test whose join or route it refused.
#pragma once

#include "diagnosis/subnet.hpp"

namespace cm {

struct SubnetCheck {
  std::optional<SubnetEvidence> evidence;  ///< Nothing if there is no InfiniBand port.
  Findings findings;
};

/// Never throws.
SubnetCheck examine_subnet(const SubnetQuestion& question);

/// A join or a route. With neither a group nor a peer, it is IPoIB's join of the broadcast group.
struct SubnetTarget {
  std::string device;
  std::uint8_t port = 1;
  Pkey pkey;
  std::optional<Address> group;  ///< An IP group, or a raw MGID with `Family::InfiniBand`.
  bool ipoib_port_space = false;
  std::optional<Gid> peer;
  std::uint32_t message_size = 0;
  std::uint64_t groups_joined = 0;  ///< By the same QP, just before.
  Duration timeout = 2s;            ///< For each query.
};

/// Why the subnet administrator refused it; empty if nothing shows why. What could not be asked is one
/// warning, `subnet_query_failed`. Never throws.
Findings explain_refusal(const SubnetTarget& target);

/// The MTU of the target's group, in one query. Nothing if the group does not exist yet, or if the
/// administrator could not be asked, which adds a warning. Never throws.
std::optional<std::uint32_t> query_group_mtu(const SubnetTarget& target, Findings& warnings);

}  // namespace cm
