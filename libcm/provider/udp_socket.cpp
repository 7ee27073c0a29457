#include "provider/udp_socket.hpp"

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

void set_path_options(int socket, const NodeConfig& config, const InterfaceAddress& interface) {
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
  const auto index = static_cast<int>(interface_index(interface.netdev));
  if (!ipv4) return set_option(socket, SOL_IPV6, IPV6_MULTICAST_IF, index);
  const ip_mreqn outgoing{.imr_address = interface.address.gid().to_ipv4(), .imr_ifindex = index};
  set_option(socket, SOL_IP, IP_MULTICAST_IF, outgoing);
}

void set_receive_options(int socket, const NodeConfig& config, const Address& address) {
  // The kernel charges a small datagram about this much on top of its size, and doubles what it is given.
  constexpr std::uint64_t overhead = 1024;
  const std::uint64_t wanted = config.queues.receive_depth * (config.queues.buffer_size + overhead) / 2;
  const auto bytes = static_cast<int>(std::clamp<std::uint64_t>(wanted, 1 << 17, 1 << 27));
  // Without privilege, net.core.rmem_max is the limit.
  if (!try_option(socket, SOL_SOCKET, SO_RCVBUFFORCE, bytes))
    set_option(socket, SOL_SOCKET, SO_RCVBUF, bytes);
  set_option(socket, SOL_SOCKET, SO_RXQ_OVFL, 1);
  set_option(socket, is_ipv4(address) ? SOL_IP : SOL_IPV6, is_ipv4(address) ? IP_RECVTOS : IPV6_RECVTCLASS,
             1);
  if (config.role == Role::DatagramPort)
    set_option(socket, is_ipv4(address) ? SOL_IP : SOL_IPV6,
               is_ipv4(address) ? IP_RECVTTL : IPV6_RECVHOPLIMIT, 1);
  if (coalesces_datagrams(config)) try_option(socket, SOL_UDP, UDP_GRO, 1);  // Only for speed.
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
          .limits = {.groups = 1}};
}

bool coalesces_datagrams(const NodeConfig& config) {
  return config.queues.sharers <= 256;
}

Descriptor open_udp_socket(const NodeConfig& config, const InterfaceAddress& interface, bool member) {
  Descriptor descriptor = udp_socket(interface.address);
  set_path_options(descriptor.get(), config, interface);
  set_receive_options(descriptor.get(), config, interface.address);
  if (config.keeps_to_interface && !bind_to_interface(descriptor.get(), interface.netdev))
    fail(call_failed("SO_BINDTODEVICE", errno));
  if (member) set_option(descriptor.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  sockaddr_storage local =
      member ? config.groups.front().to_sockaddr(config.port) : interface.address.to_sockaddr();
  if (!is_ipv4(interface.address)) {  // A link-scope address needs it, and any other ignores it.
    reinterpret_cast<sockaddr_in6&>(local).sin6_scope_id = interface_index(interface.netdev);
  }
  check_call(
      bind(descriptor.get(), reinterpret_cast<const sockaddr*>(&local), interface.address.sockaddr_length()),
      "bind");
  return descriptor;
}

void join_udp_group(int socket, const Address& group, const InterfaceAddress& interface) {
  const group_req request{interface_index(interface.netdev), group.to_sockaddr()};
  const int level = is_ipv4(group) ? SOL_IP : SOL_IPV6;
  try_option(socket, level, MCAST_LEAVE_GROUP, request);
  if (!try_option(socket, level, MCAST_JOIN_GROUP, request)) fail(call_failed("MCAST_JOIN_GROUP", errno));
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
