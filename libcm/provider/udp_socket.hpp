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

/// With Don't Fragment. A member's is bound to its group; any other to a free port of `interface`.
Descriptor open_udp_socket(const NodeConfig& config, const InterfaceAddress& interface, bool member);

/// Leaves first, so that a new report goes out.
void join_udp_group(int socket, const Address& group, const InterfaceAddress& interface);

std::uint16_t local_port(int socket);

/// The largest payload on the route to `peer`, or 0 if there is none.
std::uint32_t route_payload_limit(const Address& peer);

}  // namespace cm
