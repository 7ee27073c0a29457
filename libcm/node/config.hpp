// What a node is asked to be, and what it finds when it looks.
#pragma once

#include <functional>
#include <memory>

#include "core/group_list.hpp"
#include "core/port.hpp"
#include "core/time.hpp"
#include "node/hello.hpp"

namespace cm {

enum class Role {
  MulticastSender,
  MulticastReceiver,
  DatagramClient,
  DatagramServer,
  DatagramPort,  ///< A UD QP with no peer of its own, as the mesh uses.
  ConnectedClient,
  ConnectedServer,
};

constexpr bool is_multicast(Role role) {
  return role == Role::MulticastSender || role == Role::MulticastReceiver;
}
constexpr bool is_connected(Role role) {
  return role == Role::ConnectedClient || role == Role::ConnectedServer;
}
constexpr bool is_client(Role role) {
  return role == Role::DatagramClient || role == Role::ConnectedClient;
}
constexpr bool is_server(Role role) {
  return role == Role::DatagramServer || role == Role::ConnectedServer;
}

/// Where a QP, a group or a UDP socket can be reached.
struct QueueAddress {
  Gid gid;  ///< Zero on InfiniBand when no global route header is used.
  std::uint16_t lid = 0;
  std::uint32_t qpn = 0;  ///< The UDP port under `ip`.
  std::uint32_t psn = 0;
  std::uint8_t sl = 0;

  /// The IP address or GID, else the LID.
  std::string host_text() const;
  auto operator<=>(const QueueAddress&) const = default;
};

struct PathOptions {
  std::optional<std::uint8_t> tos;
  std::optional<std::uint8_t> sl;
  std::optional<std::uint8_t> hop_limit;
  std::optional<std::uint32_t> flow_label;  ///< Some adapters make the UDP source port from it.
};

/// What packets to one place really carry on InfiniBand, whatever was asked for.
struct Marking {
  std::uint8_t sl = 0;
  std::optional<std::uint8_t> tos;  ///< Nothing without a global route header, which alone has room for it.
};

/// Hardware features that rc_pingpong's flags ask for.
struct Features {
  bool on_demand_paging = false;
  bool implicit_on_demand_paging = false;
  bool prefetch = false;
  bool timestamps = false;
  bool device_memory = false;
  bool new_send_api = false;
};

/// Depths are upper bounds: the device's limits and the memlock limit may lower them.
struct QueueOptions {
  std::uint32_t send_depth = 128;
  std::uint32_t receive_depth = 256;
  std::uint32_t batch = 32;
  std::uint32_t buffer_size = 0;  ///< The largest message to send or read whole. 0 is the port's MTU.
  std::uint32_t sharers = 1;      ///< Nodes of this process that divide its memory between them.
  std::optional<std::uint32_t> inline_size;
  bool for_latency = false;  ///< The inline size defaults to the device's, not to 0.
  Features features;
  bool keeps_each_message = false;  ///< A connection's receives otherwise share one buffer.
  bool times_arrivals = false;      ///< See `Channel::arrival_of`.
};

struct PathFacts {
  /// A UD request that came by GID does not say who sent it.
  static constexpr char unnamed_peer[] = "the client";

  std::shared_ptr<const Port> port;
  std::optional<Address> source;
  std::optional<GidEntry> gid;
  std::optional<Pkey> pkey;
  std::uint32_t path_mtu = 0;             ///< 0 when there is no path, or it is not known.
  std::optional<SubnetPath> subnet_path;  ///< On InfiniBand, once the administrator has told either end.
  std::string path_problem;               ///< A clause that says why this end asked for that in vain.
  std::vector<std::string> other_ports;   ///< If nothing chose the port, those that would have done as well.
  std::optional<std::uint32_t> group_mtu;
  std::optional<Address> peer_address;
  std::optional<Hello> peer;  ///< Set when the peer is one of ours.
  // Known once the QP exists, and has joined or connected:
  QueueAddress local;
  QueueAddress remote;
  std::vector<QueueAddress> groups;
  std::optional<std::uint32_t> inline_size;
  std::optional<Marking> marking;  ///< Of what it sends to its peer, or to its first group.

  std::string local_name() const;
  std::string peer_name() const;
};

struct NodeConfig {
  Role role = Role::MulticastReceiver;
  std::optional<Address> source;
  std::string device;
  std::optional<std::uint8_t> device_port;
  std::optional<std::uint32_t> gid_index;
  PkeyChoice pkey;
  bool ipoib_port_space = false;

  Address peer;
  std::uint16_t port = 0;  ///< The CM's, TCP's or UDP's.
  std::vector<Address> groups;
  /// These two are empty, or have an entry for each of `groups`.
  std::vector<std::vector<Address>> group_sources;  ///< A receiver hears only these; none is any.
  std::vector<std::uint16_t> group_ports;           ///< Under `ip`, in place of `port`.
  bool send_only = false;
  /// There a full member gains nothing, and gets back all that it sends. Older subnet managers refuse such a
  /// join.
  bool send_only_on_roce = false;
  bool block_loopback = false;
  /// Under `ip`: datagrams leave, and count, only by the interface of `source`, whatever the routes say.
  bool keeps_to_interface = false;

  Plan plan;
  PathOptions path;
  QueueOptions queues;

  Duration timeout = 5s;  ///< For each step, and for a whole recovery.
  /// How long a client keeps trying a peer that is not listening yet. Zero is for ever; none is one try.
  std::optional<Duration> patience;
  /// Asks the subnet for the MTU of the first group, which the join does not tell.
  std::function<std::optional<std::uint32_t>(const PathFacts&)> query_group_mtu;

  /// Fills `groups`, their sources and their ports; so set `port` first. Entries that differ only in their
  /// source become one group.
  void set_groups(std::span<const ListedGroup> listed);
  std::span<const Address> sources_of(std::size_t group) const;
  std::uint16_t port_of_group(std::size_t group) const {
    return group_ports.empty() ? port : group_ports[group];
  }
};

/// What this node tells a peer of ours.
Hello make_hello(const NodeConfig& config, const PathFacts& facts);

}  // namespace cm
