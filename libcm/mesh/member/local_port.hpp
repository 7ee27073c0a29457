// One endpoint of this host: the nodes on its port, and what went wrong in opening them.
#pragma once

#include <deque>

#include "device/counters.hpp"
#include "mesh/control/directory.hpp"
#include "mesh/control/messages.hpp"
#include "mesh/member/link_watch.hpp"
#include "mesh/member/rails.hpp"
#include "node/node.hpp"
#include "provider/providers.hpp"

namespace cm {

/// Each provider is made when it is first needed, so that a host with no device can still say so.
class Providers {
 public:
  explicit Providers(EventLoop& loop) : loop_(loop) {}
  Provider& operator[](const std::string& name);

 private:
  EventLoop& loop_;
  std::map<std::string, std::unique_ptr<Provider>> made_;
};

/// What a ready node can send to its first group, and take from it. On InfiniBand a group has an MTU of its
/// own, which only the subnet manager knows.
std::uint32_t multicast_mtu_of(const Node& member);

class LocalPort {
 public:
  /// Examines the host and, if it is sound, starts its unicast nodes. `site` is one of `host`'s.
  LocalPort(EventLoop& loop, Providers& providers, const MeshOptions& options, const HostRails& host,
            Site site);

  bool is_settled() const;
  /// The node that takes a carrier's datagrams, or null.
  Node* inbox(Carrier carrier) const { return nodes_of(carrier).inbox; }
  /// The nodes that send them, each with a QP of its own and so perhaps a path of its own.
  const std::vector<Node*>& outlets(Carrier carrier) const { return nodes_of(carrier).outlets; }
  /// For a node of one RC pair.
  NodeConfig config_for(Role role) const;
  /// On RoCE, the priority that the kernel gives a class: a VLAN tag carries it, and a switch may trust only
  /// that.
  std::uint8_t priority_of(std::uint8_t tos) const {
    return priorities_.contains(tos) ? priorities_.at(tos) : 0;
  }
  /// Its share of what the process may lock.
  std::uint64_t lockable() const;
  /// How many ports of this host are under test.
  std::uint32_t sharers() const { return sharers_; }
  const Site& site() const { return site_; }
  const ProviderAbilities& abilities() const { return abilities_; }
  Provider& provider() const { return providers_[options_.provider]; }

  /// Call once it is settled: leaves out the nodes that failed, and finds out why they did.
  void take_stock();
  bool waits_to_join() const { return waits_to_join_; }
  /// Starts the multicast nodes. Stock must then be taken again.
  void join_group();
  const PathFacts& facts() const { return facts_; }
  /// False once it has a fault of its own, since its pairs would only show that again.
  bool is_sound() const;
  control::Carriers carriers() const;
  control::Contact contact() const;
  Endpoint endpoint() const;
  Findings findings() const;
  Counters counter_rises() const { return link_ ? link_->rises() : Counters(); }
  void add_finding(Finding finding) { add_once(findings_, std::move(finding)); }

  // For a watch, where what is past no longer counts:
  /// Whether the carrier's nodes could not be opened, or have failed for good.
  bool has_lost(Carrier carrier) const;
  /// Closes the multicast nodes, so that it `waits_to_join` again. Nothing may be using them.
  void leave_group();
  /// `findings` is then of the interval that has ended. Returns how often the link went down in it.
  std::uint64_t end_interval();

 private:
  struct Nodes {
    Node* inbox = nullptr;
    std::vector<Node*> outlets;
  };

  /// What the nodes of every carrier are made from.
  struct Blueprint {
    NodeConfig inbox;
    NodeConfig outlet;
    std::uint32_t flows = 0;
  };

  const Nodes& nodes_of(Carrier carrier) const { return by_carrier_[static_cast<std::size_t>(carrier)]; }
  void open(Carrier carrier, const std::string& provider, const NodeConfig& inbox, NodeConfig outlet,
            std::uint32_t outlets);
  Blueprint blueprint() const;
  LinkSpeed speed() const;
  std::uint64_t memory_for_a_flow() const;
  void open_nodes();
  void find_priorities();
  void take_stock_of(Carrier carrier);
  std::optional<Finding> failure_in_run() const;
  void note_failure(Carrier carrier, const Node& node);

  EventLoop& loop_;
  Providers& providers_;
  const MeshOptions& options_;
  const ProviderAbilities abilities_ = abilities_of(options_.provider);
  const HostEvidence& host_;
  const Site site_;
  const std::uint32_t sharers_;
  std::deque<Node> nodes_;
  std::array<Nodes, 4> by_carrier_;
  PathFacts facts_;
  std::map<std::uint8_t, std::uint8_t> priorities_;
  std::optional<CounterWatch> drops_;
  std::optional<LinkWatch> link_;
  std::uint32_t multicast_mtu_ = 0;
  Findings findings_;
  std::size_t lasting_findings_ = 0;                 ///< Those of `findings_` that came of opening the nodes.
  std::pair<std::size_t, std::size_t> before_join_;  ///< How many nodes and findings there were.
  std::optional<Finding> interval_errors_;
  bool broken_ = false;
  bool waits_to_join_ = false;
  bool has_joined_ = false;
};

}  // namespace cm
