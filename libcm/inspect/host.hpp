// Everything that the host check looks at, gathered into plain values.
#pragma once

#include "core/failure.hpp"
#include "core/port.hpp"
#include "inspect/neighbour.hpp"
#include "inspect/network.hpp"
#include "inspect/rdma_stack.hpp"
#include "inspect/reverse_path.hpp"

namespace cm {

/// What the host should be ready for. With nothing set: any RDMA traffic.
struct HostQuestion {
  std::optional<Address> source;
  std::optional<Address> peer;  ///< May be a multicast group.
  std::string device;
  std::optional<std::uint8_t> port;
  bool needs_rdma = true;  ///< False under the `ip` provider.
  bool needs_cm = true;    ///< False under `scm`.
  PkeyChoice pkey;
  std::optional<std::uint32_t> expected_mtu;
  std::optional<std::uint32_t> expected_rails;
  /// How long a unicast peer has to answer ARP; the kernel gives up after three seconds. Zero sends nothing.
  Duration neighbour_wait = 4s;
  bool reads_history = false;  ///< What happened before a test is no finding of that test.

  bool allows(const Port& candidate) const {
    return (device.empty() || candidate.device == device) &&
           port.value_or(candidate.number) == candidate.number;
  }
};

struct LocalAddress {
  Address address;
  unsigned prefix_length = 0;
  std::string netdev;
  bool up = true;
  std::string bound_port;  ///< The `Port::name` that a trial rdma_bind_addr gave, where one was needed.

  bool is_link_local() const { return address.gid().is_link_local(); }
  bool subnet_holds(const Address& other) const { return address.shares_prefix(other, prefix_length); }
};

struct HostEvidence {
  std::vector<std::string> verbs_devices;  ///< What libibverbs lists.
  std::vector<Port> ports;                 ///< Those of them that could be read.
  Findings device_problems;                ///< Why the others could not.
  int cm_error = 0;                        ///< The errno from opening librdmacm's event channel.
  RdmaStack stack;
  std::optional<std::uint64_t> lockable_bytes;  ///< Nothing for no limit.
  std::vector<LocalAddress> addresses;
  std::vector<Netdev> netdevs;
  std::optional<Route> route;               ///< To the peer.
  std::optional<Neighbour> neighbour;       ///< The peer, or the gateway to it.
  std::optional<ReversePathDrop> filtered;  ///< Of what the peer sends to the source.

  const Netdev* find_netdev(const std::string& name) const;
  /// `name` and all that it sends through: for a VLAN on a bond, the bond and its members too.
  std::vector<std::string> netdevs_under(const std::string& name) const;
  /// The interfaces that belong to `port`, VLANs and IPoIB children included.
  std::vector<std::string> netdevs_of(const Port& port) const;
  /// Null unless an interface of this host has it.
  const LocalAddress* find_address(const Address& address) const;
  /// The port that carries traffic from `local`, or null.
  const Port* port_of(const LocalAddress& local) const;
};

/// All but the route and the neighbour, which depend on the source that is chosen. Sends nothing.
HostEvidence gather_host(const HostQuestion& question);

/// Only what tells which of `ports` an address belongs to.
HostEvidence gather_interfaces(std::vector<Port> ports);

/// Adds the route to `question.peer` from `source`, and the neighbour on it.
void gather_path(HostEvidence& evidence, const HostQuestion& question, const LocalAddress* source);

}  // namespace cm
