// Links and routes, as the kernel's routing netlink shows them.
#pragma once

#include <vector>

#include "core/address.hpp"
#include "core/pkey.hpp"

namespace cm {

struct Netdev {
  std::string name;
  std::string kind;                ///< "vlan", "bond", "bridge", "veth"...; empty for a plain NIC.
  std::vector<std::string> lower;  ///< What it sends through: its parent, or its members.
  bool up = false;
  bool carrier = false;
  bool resolves_neighbours = true;
  std::uint32_t mtu = 0;
  std::optional<Gid> ipoib_gid;  ///< On IPoIB, the GID of its port.
  std::optional<Pkey> ipoib_pkey;
  std::uint32_t carrier_changes = 0;
  unsigned rp_filter = 0;  ///< Only `gather_host` reads it.
};

struct Route {
  std::string netdev;
  std::optional<Address> source;
  std::optional<Address> gateway;
  bool local = false;                      ///< The destination is on this host.
  std::optional<std::uint32_t> hop_limit;  ///< If the route sets one.
  unsigned prefix_length = 0;              ///< Of the entry that matched. Only `find_route_by` knows it.
  std::vector<std::string>
      netdevs;  ///< Of each next hop of that entry. Only `find_route_entry` knows them all.
};

std::vector<Netdev> list_netdevs();

/// The route that the kernel would take, by its policy rules too, or nothing. Sends no packet.
std::optional<Route> find_route(const Address& destination, const std::optional<Address>& source);

/// The same among the routes through one interface, which is how RDMA looks for one.
std::optional<Route> find_route_by(const std::string& netdev, const Address& destination,
                                   const Address& source);

/// The table's entry for `destination`, with all its next hops. `vrf` is empty, or names the VRF to look in.
std::optional<Route> find_route_entry(const Address& destination, const std::optional<Address>& source,
                                      const std::string& vrf);

/// A router that some route reaches by `netdev`, or nothing.
std::optional<Address> find_router_on(const std::string& netdev, Address::Family family);

}  // namespace cm
