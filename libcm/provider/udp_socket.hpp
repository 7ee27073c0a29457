// Opens the ip provider's sockets.
#pragma once

#include "core/owned.hpp"
#include "device/interfaces.hpp"
#include "node/config.hpp"

namespace cm {

/// The interface as a port, whose MTU is the largest UDP payload that fits one packet.
Port port_of_interface(const InterfaceAddress& interface);

/// Whether the kernel may hand over many datagrams as one. That takes 64 KiB for each receive, which a
/// process with thousands of sockets cannot afford.
bool coalesces_datagrams(const NodeConfig& config);

/// With Don't Fragment, and bound to a free port of `interface`.
Descriptor open_udp_socket(const NodeConfig& config, const InterfaceAddress& interface);

/// One socket of a node. A receiver has one for each group and source, bound to the group. So the kernel
/// sorts what arrives, each group has a buffer of its own, and no limit on one socket's joins is ever
/// reached.
struct UdpSocket {
  Descriptor descriptor;
  ListedGroup member;  ///< Its group is 0.0.0.0 if it is in none.
};

std::vector<UdpSocket> open_member_sockets(const NodeConfig& config, const InterfaceAddress& interface);

/// A socket that is bound to no port, and so takes no datagram. It can only hold a membership.
Descriptor open_idle_socket(const Address& group);

/// Leaves first, so that a new report goes out.
void join_udp_group(int socket, const ListedGroup& member, unsigned interface);

std::uint16_t local_port(int socket);

/// The largest payload on the route to `peer`, or 0 if there is none.
std::uint32_t route_payload_limit(const Address& peer);

}  // namespace cm
