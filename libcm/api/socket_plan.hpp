// From a socket's public options to the nodes that serve it. What is out of range throws `bad_argument`.
#pragma once

#include <cm/group.hpp>
#include <cm/unicast.hpp>

#include "node/config.hpp"

namespace cm {

struct SocketPlan {
  std::string provider;
  /// With all the groups. A client's has no `peer` yet. With no `receive_depth`, the socket only sends.
  NodeConfig node;
  bool sends = true;
  Duration wait_limit{};
  Findings warnings;

  bool receives() const { return node.queues.receive_depth > 0; }
};

SocketPlan plan_of(const JoinOptions& options);
SocketPlan plan_of(const PeerOptions& options, Role role);

/// The address for a client to call, among those of `host`.
Address choose_peer(const std::string& host, std::span<const Address> addresses, const NodeConfig& config);

}  // namespace cm
