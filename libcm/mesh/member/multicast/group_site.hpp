// What the parts of a port's multicast check share, and how they open its nodes.
#pragma once

#include "mesh/member/member_rail.hpp"
#include "mesh/member/multicast/group_nodes.hpp"
#include "traffic/group_counter.hpp"

namespace cm {

struct GroupSite {
  EventLoop& loop;
  Providers& providers;
  const MeshOptions& options;
  MemberRail& rail;
  std::uint32_t token;

  const std::vector<ListedGroup>& groups() const { return options.multicast->groups; }
  LocalPort& port() const { return *rail.port; }
  bool is_on(Transport transport) const { return port().facts().port->transport == transport; }
  ProbeIdentity identity() const { return {token, rail.position, true}; }

  /// For nodes that share `groups` groups between them.
  NodeConfig config_for(Role role, std::size_t groups) const;
  std::unique_ptr<GroupNodes> open(Role role, std::span<const std::uint32_t> wanted) const;
  /// It takes probes only from the peers that this host's list allows.
  GroupCounter::Observer counting() const;
};

/// Runs one counter on many nodes.
class GroupPumps {
 public:
  void add(EventLoop& loop, Node& node, GroupCounter& counter) {
    pumps_.emplace_back(loop, node, counter, Polling::Sleep, false, [] {});
  }

 private:
  std::list<Pump> pumps_;
};

}  // namespace cm
