#include "inspect/network.hpp"

#include <net/if.h>
#include <net/if_arp.h>
#include <netlink/msg.h>
#include <netlink/route/link.h>
#include <netlink/route/route.h>

#include "inspect/netlink.hpp"

namespace cm {
namespace {

std::span<const std::uint8_t> bytes_of(const Address& address) {
  return std::span(address.gid().bytes).last(address.family() == Address::Family::Ipv4 ? 4 : 16);
}

Netdev netdev_of(rtnl_link* link, std::span<rtnl_link* const> links) {
  const unsigned flags = rtnl_link_get_flags(link);
  const char* kind = rtnl_link_get_type(link);
  Netdev netdev{.name = rtnl_link_get_name(link),
                .kind = kind != nullptr ? kind : "",
                .up = (flags & IFF_UP) != 0,
                .carrier = rtnl_link_get_carrier(link) != 0,
                .resolves_neighbours = (flags & (IFF_NOARP | IFF_LOOPBACK | IFF_POINTOPOINT)) == 0,
                .mtu = rtnl_link_get_mtu(link)};
  rtnl_link_get_carrier_changes(link, &netdev.carrier_changes);
  // A veth's "link" is its far end, and an index in another namespace means nothing in this one.
  std::int32_t other_namespace = 0;
  const bool has_parent = netdev.kind != "veth" && rtnl_link_get_link_netnsid(link, &other_namespace) != 0;
  for (rtnl_link* other : links) {
    const bool parent = has_parent && rtnl_link_get_link(link) == rtnl_link_get_ifindex(other);
    const bool member = rtnl_link_get_master(other) == rtnl_link_get_ifindex(link);
    if (other != link && (parent || member)) netdev.lower.emplace_back(rtnl_link_get_name(other));
  }
  if (rtnl_link_get_arptype(link) == ARPHRD_INFINIBAND) {
    netdev.ipoib_gid = gid_in(rtnl_link_get_addr(link));
    if (const auto broadcast = gid_in(rtnl_link_get_broadcast(link))) {
      netdev.ipoib_pkey = Pkey{static_cast<std::uint16_t>(broadcast->bytes[4] << 8 | broadcast->bytes[5])};
    }
  }
  return netdev;
}

int read_route(nl_msg* message, void* result) {
  rtnl_route* parsed = nullptr;
  if (rtnl_route_parse(nlmsg_hdr(message), &parsed) < 0) return NL_SKIP;
  const Owned<rtnl_route, rtnl_route_put> route(parsed);
  rtnl_nexthop* hop = rtnl_route_nexthop_n(parsed, 0);
  char netdev[IF_NAMESIZE] = "";
  if (hop == nullptr || if_indextoname(rtnl_route_nh_get_ifindex(hop), netdev) == nullptr) return NL_SKIP;
  std::uint32_t hop_limit = 0;
  rtnl_route_get_metric(parsed, RTAX_HOPLIMIT, &hop_limit);
  nl_addr* gateway = rtnl_route_nh_get_gateway(hop);
  std::vector<std::string> netdevs;
  for (int at = 0; at < rtnl_route_get_nnexthops(parsed); ++at) {
    char name[IF_NAMESIZE] = "";
    if (if_indextoname(rtnl_route_nh_get_ifindex(rtnl_route_nexthop_n(parsed, at)), name) != nullptr)
      netdevs.emplace_back(name);
  }
  *static_cast<std::optional<Route>*>(result) = {
      .netdev = netdev,
      .source = address_of(rtnl_route_get_pref_src(parsed)),
      .gateway = address_of(gateway != nullptr ? gateway : rtnl_route_nh_get_via(hop)),
      .local = rtnl_route_get_type(parsed) == RTN_LOCAL,
      .hop_limit = hop_limit > 0 && hop_limit < 256 ? std::optional(hop_limit) : std::nullopt,
      .prefix_length = nl_addr_get_prefixlen(rtnl_route_get_dst(parsed)),
      .netdevs = std::move(netdevs)};
  return NL_OK;
}

std::optional<Route> ask_for_route(const Address& destination, const std::optional<Address>& source,
                                   unsigned interface, unsigned flags) {
  const Owned<nl_msg, nlmsg_free> request(created(nlmsg_alloc_simple(RTM_GETROUTE, 0), "nlmsg_alloc_simple"));
  const auto bits = static_cast<std::uint8_t>(bytes_of(destination).size() * 8);
  rtmsg header{.rtm_family = static_cast<std::uint8_t>(destination.socket_family()),
               .rtm_dst_len = bits,
               .rtm_src_len = source ? bits : std::uint8_t{0},
               .rtm_flags = flags};
  check_netlink(nlmsg_append(request.get(), &header, sizeof header, NLMSG_ALIGNTO), "nlmsg_append");
  const auto put = [&](int type, const Address& address) {
    const auto bytes = bytes_of(address);
    check_netlink(nla_put(request.get(), type, static_cast<int>(bytes.size()), bytes.data()), "nla_put");
  };
  put(RTA_DST, destination);
  if (source) put(RTA_SRC, *source);
  if (interface != 0) check_netlink(nla_put_u32(request.get(), RTA_OIF, interface), "nla_put_u32");

  std::optional<Route> route;
  const Netlink netlink = open_netlink();
  nl_socket_disable_auto_ack(netlink.get());
  nl_socket_modify_cb(netlink.get(), NL_CB_VALID, NL_CB_CUSTOM, read_route, &route);
  check_netlink(nl_send_auto(netlink.get(), request.get()), "nl_send_auto");
  nl_recvmsgs_default(netlink.get());  // The kernel answers "no route" with an error.
  return route;
}

}  // namespace

std::vector<Netdev> list_netdevs() {
  nl_cache* filled = nullptr;
  check_netlink(rtnl_link_alloc_cache(open_netlink().get(), AF_UNSPEC, &filled), "rtnl_link_alloc_cache");
  const Cache cache(filled);
  const std::vector<rtnl_link*> links = objects_in<rtnl_link>(cache);
  std::vector<Netdev> netdevs;
  netdevs.reserve(links.size());
  for (rtnl_link* link : links) netdevs.push_back(netdev_of(link, links));
  return netdevs;
}

std::optional<Route> find_route(const Address& destination, const std::optional<Address>& source) {
  const sockaddr_storage scoped = destination.to_sockaddr();
  const bool has_scope = destination.gid().is_link_local();
  return ask_for_route(destination, source,
                       has_scope ? reinterpret_cast<const sockaddr_in6&>(scoped).sin6_scope_id : 0, 0);
}

std::optional<Route> find_route_by(const std::string& netdev, const Address& destination,
                                   const Address& source) {
  const unsigned interface = if_nametoindex(netdev.c_str());
  // Where no entry fits, IPv4 would answer that the destination is on that link.
  const std::optional<Route> entry =
      interface != 0 ? ask_for_route(destination, source, interface, RTM_F_FIB_MATCH) : std::nullopt;
  std::optional<Route> route = entry ? ask_for_route(destination, source, interface, 0) : std::nullopt;
  if (!route || route->netdev != netdev) return std::nullopt;
  route->prefix_length = entry->prefix_length;
  return route;
}

std::optional<Route> find_route_entry(const Address& destination, const std::optional<Address>& source,
                                      const std::string& vrf) {
  return ask_for_route(destination, source, vrf.empty() ? 0 : if_nametoindex(vrf.c_str()), RTM_F_FIB_MATCH);
}

std::optional<Address> find_router_on(const std::string& netdev, Address::Family family) {
  nl_cache* filled = nullptr;
  check_netlink(
      rtnl_route_alloc_cache(open_netlink().get(), Address::any(family).socket_family(), 0, &filled),
      "rtnl_route_alloc_cache");
  const Cache cache(filled);
  const auto index = static_cast<int>(if_nametoindex(netdev.c_str()));
  for (rtnl_route* route : objects_in<rtnl_route>(cache)) {
    for (int at = 0; at < rtnl_route_get_nnexthops(route); ++at) {
      rtnl_nexthop* hop = rtnl_route_nexthop_n(route, at);
      const auto gateway = address_of(rtnl_route_nh_get_gateway(hop));
      if (gateway && rtnl_route_nh_get_ifindex(hop) == index) return gateway;
    }
  }
  return std::nullopt;
}

}  // namespace cm
