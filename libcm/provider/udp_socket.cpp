#include "provider/udp_socket.hpp"

#include <fmt/format.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>

namespace cm {
namespace {

bool is_ipv4(const Address& address) {
  return address.family() == Address::Family::Ipv4;
}

std::uint32_t payload_limit(int mtu, const Address& address) {
  return std::clamp(mtu, 68, 65535) - (is_ipv4(address) ? 28 : 48);
}

Descriptor udp_socket(const Address& address) {
  Descriptor descriptor(socket(address.socket_family(), SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!descriptor) fail(call_failed("socket", errno));
  return descriptor;
}

template <class Value>
bool try_option(int socket, int level, int name, const Value& value) {
  return setsockopt(socket, level, name, &value, sizeof value) == 0;
}

template <class Value>
void set_option(int socket, int level, int name, const Value& value) {
  if (!try_option(socket, level, name, value)) fail(call_failed("setsockopt", errno));
}

void set_path_options(int socket, const NodeConfig& config, const InterfaceAddress& interface,
                      unsigned index) {
  const bool ipv4 = is_ipv4(interface.address);
  const auto set = [&](int ipv4_name, int ipv6_name, int value) {
    set_option(socket, ipv4 ? SOL_IP : SOL_IPV6, ipv4 ? ipv4_name : ipv6_name, value);
  };
  // PROBE sets Don't Fragment, and sends even what an earlier ICMP message said would not fit.
  set(IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, IP_PMTUDISC_PROBE);
  set(IP_MULTICAST_TTL, IPV6_MULTICAST_HOPS, config.path.hop_limit.value_or(64));
  if (config.path.hop_limit) set(IP_TTL, IPV6_UNICAST_HOPS, *config.path.hop_limit);
  // Switches hash the label too, and the kernel would give a trace of this flow another.
  if (!ipv4 && config.role == Role::DatagramPort) set_option(socket, SOL_IPV6, IPV6_AUTOFLOWLABEL, 0);
  if (config.path.tos) set(IP_TOS, IPV6_TCLASS, *config.path.tos);
  if (!is_multicast(config.role)) return;
  // Or it would hear the group on every interface where any socket has joined it.
  set(IP_MULTICAST_ALL, IPV6_MULTICAST_ALL, 0);
  if (!ipv4) return set_option(socket, SOL_IPV6, IPV6_MULTICAST_IF, index);
  const ip_mreqn outgoing{.imr_address = interface.address.gid().to_ipv4(),
                          .imr_ifindex = static_cast<int>(index)};
  set_option(socket, SOL_IP, IP_MULTICAST_IF, outgoing);
}

void set_receive_options(int socket, const NodeConfig& config, const Address& address) {
  // The kernel charges a small datagram about this much on top of its size, and doubles what it is given.
  constexpr std::uint64_t overhead = 1024;
  const std::uint64_t sockets = config.role == Role::MulticastReceiver ? config.groups.size() : 1;
  const std::uint64_t wanted =
      config.queues.receive_depth * (config.queues.buffer_size + overhead) / 2 / sockets;
  const auto bytes = static_cast<int>(std::clamp<std::uint64_t>(wanted, 1 << 17, 1 << 27));
  // Without privilege, net.core.rmem_max is the limit.
  if (!try_option(socket, SOL_SOCKET, SO_RCVBUFFORCE, bytes))
    set_option(socket, SOL_SOCKET, SO_RCVBUF, bytes);
  set_option(socket, SOL_SOCKET, SO_RXQ_OVFL, 1);
  set_option(socket, is_ipv4(address) ? SOL_IP : SOL_IPV6, is_ipv4(address) ? IP_RECVTOS : IPV6_RECVTCLASS,
             1);
  if (config.queues.times_arrivals) set_option(socket, SOL_SOCKET, SO_TIMESTAMPNS, 1);
  if (config.role == Role::DatagramPort || config.queues.times_arrivals)
    set_option(socket, is_ipv4(address) ? SOL_IP : SOL_IPV6,
               is_ipv4(address) ? IP_RECVTTL : IPV6_RECVHOPLIMIT, 1);
  if (coalesces_datagrams(config)) try_option(socket, SOL_UDP, UDP_GRO, 1);  // Only for speed.
}

Descriptor open_bound(const NodeConfig& config, const InterfaceAddress& interface, unsigned index,
                      const Address& address, std::uint16_t port) {
  Descriptor descriptor = udp_socket(interface.address);
  set_path_options(descriptor.get(), config, interface, index);
  set_receive_options(descriptor.get(), config, interface.address);
  if (config.keeps_to_interface && !bind_to_interface(descriptor.get(), interface.netdev))
    fail(call_failed("SO_BINDTODEVICE", errno));
  if (address.is_multicast()) set_option(descriptor.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  sockaddr_storage local = address.to_sockaddr(port);
  // A link-scope address needs it, and any other ignores it.
  if (!is_ipv4(interface.address)) reinterpret_cast<sockaddr_in6&>(local).sin6_scope_id = index;
  check_call(
      bind(descriptor.get(), reinterpret_cast<const sockaddr*>(&local), interface.address.sockaddr_length()),
      "bind");
  return descriptor;
}

}  // namespace

Port port_of_interface(const InterfaceAddress& interface) {
  const Descriptor any = udp_socket(interface.address);
  ifreq request{};
  interface.netdev.copy(request.ifr_name, sizeof request.ifr_name - 1);
  check_call(ioctl(any.get(), SIOCGIFFLAGS, &request), "SIOCGIFFLAGS");
  const bool up = (request.ifr_flags & (IFF_UP | IFF_RUNNING)) == (IFF_UP | IFF_RUNNING);
  check_call(ioctl(any.get(), SIOCGIFMTU, &request), "SIOCGIFMTU");
  const std::uint32_t mtu = payload_limit(request.ifr_mtu, interface.address);
  return {.device = interface.netdev,
          .transport = Transport::Ip,
          .state = up ? PortState::Active : PortState::Down,
          .active_mtu = mtu,
          .max_mtu = mtu,
          .abilities = {.ud = true, .multicast = true},
          .limits = {.groups = most_listed_groups}};
}

bool coalesces_datagrams(const NodeConfig& config) {
  return config.queues.sharers <= 256;
}

Descriptor open_udp_socket(const NodeConfig& config, const InterfaceAddress& interface) {
  return open_bound(config, interface, interface_index(interface.netdev), interface.address, 0);
}

std::vector<UdpSocket> open_member_sockets(const NodeConfig& config, const InterfaceAddress& interface) {
  const unsigned index = interface_index(interface.netdev);
  std::vector<UdpSocket> sockets;
  for (std::size_t at = 0; at < config.groups.size(); ++at) {
    const auto add = [&](const std::optional<Address>& source) {
      const ListedGroup member{config.groups[at], config.port_of_group(at), source};
      sockets.push_back({open_bound(config, interface, index, member.group, *member.port), member});
    };
    if (config.sources_of(at).empty()) add(std::nullopt);
    for (const Address& source : config.sources_of(at)) add(source);
  }
  return sockets;
}

Descriptor open_idle_socket(const Address& group) {
  return udp_socket(group);
}

void join_udp_group(int socket, const ListedGroup& member, unsigned interface) {
  const group_req any_source{interface, member.group.to_sockaddr()};
  const int level = is_ipv4(member.group) ? SOL_IP : SOL_IPV6;
  try_option(socket, level, MCAST_LEAVE_GROUP, any_source);
  const bool joined =
      member.source
          ? try_option(socket, level, MCAST_JOIN_SOURCE_GROUP,
                       group_source_req{interface, any_source.gr_group, member.source->to_sockaddr()})
          : try_option(socket, level, MCAST_JOIN_GROUP, any_source);
  if (joined) return;
  const int error_number = errno;
  const char* call = member.source ? "MCAST_JOIN_SOURCE_GROUP" : "MCAST_JOIN_GROUP";
  if (error_number != ENOBUFS && error_number != ENOMEM) fail(call_failed(call, error_number));
  fail(error(cause::resource_limit,
             fmt::format("The kernel refuses to join {}: {}.", member.group.text(), error_text(error_number)),
             "Raise net.ipv4.igmp_max_memberships, net.ipv4.igmp_max_msf or net.core.optmem_max.")
           .with("call", std::string(call))
           .with("errno", error_number)
           .with("group", member.group.text()));
}

std::uint16_t local_port(int socket) {
  sockaddr_storage local{};
  socklen_t length = sizeof local;
  check_call(getsockname(socket, reinterpret_cast<sockaddr*>(&local), &length), "getsockname");
  return port_of(local);
}

std::uint32_t route_payload_limit(const Address& peer) {
  const Descriptor scratch = udp_socket(peer);
  const sockaddr_storage remote = peer.to_sockaddr(9);
  int mtu = 0;
  socklen_t length = sizeof mtu;
  const bool known =
      connect(scratch.get(), reinterpret_cast<const sockaddr*>(&remote), peer.sockaddr_length()) == 0 &&
      getsockopt(scratch.get(), is_ipv4(peer) ? SOL_IP : SOL_IPV6, is_ipv4(peer) ? IP_MTU : IPV6_MTU, &mtu,
                 &length) == 0;
  return known ? payload_limit(mtu, peer) : 0;
}

}  // namespace cm
