// This host's IP interfaces, names and routes, as the socket API shows them.
#pragma once

#include <vector>

#include "core/address.hpp"

namespace cm {

struct InterfaceAddress {
  std::string netdev;
  Address address;
  unsigned prefix_length = 0;
  bool up = false;
};

std::vector<InterfaceAddress> list_interface_addresses();

std::optional<InterfaceAddress> find_interface(const Address& address);

/// The link-local GID that RoCE makes from an Ethernet interface's MAC address.
std::optional<Gid> default_gid_of(const std::string& netdev);

/// Never 0, which a socket would take for any interface: it throws instead.
unsigned interface_index(const std::string& netdev);

/// Has a socket send and receive only by that interface. Before Linux 5.7 that takes CAP_NET_RAW.
bool bind_to_interface(int socket, const std::string& netdev);

/// The local address that the kernel would send to `destination` from. Sends nothing.
std::optional<Address> route_source(const Address& destination);

/// The addresses of a name or numeric address, IPv4 first. May block on the name server.
/// Throws `bad_argument` if there is none.
std::vector<Address> resolve_name(const std::string& name);

/// Of those, the first that `source` can reach, or else the first.
Address resolve_peer(const std::string& name, const std::optional<Address>& source);

std::string host_name();

}  // namespace cm
