#include "mesh/member/beacon_socket.hpp"

#include <linux/errqueue.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include <cstring>

#include <algorithm>
#include "device/interfaces.hpp"

namespace cm {
namespace {

// One datagram, or one error, with its options.
struct Delivered {
  Delivered(int socket, int flags) : length(recvmsg(socket, &header, flags)) {}

  template <class Value>
  const Value* option(int level, int type) {
    for (cmsghdr* next = CMSG_FIRSTHDR(&header); next != nullptr; next = CMSG_NXTHDR(&header, next)) {
      if (next->cmsg_level == level && next->cmsg_type == type)
        return reinterpret_cast<const Value*>(CMSG_DATA(next));
    }
    return nullptr;
  }

  std::byte bytes[128] = {};
  alignas(cmsghdr) char options[256] = {};
  iovec payload{bytes, sizeof bytes};
  msghdr header{
      .msg_iov = &payload, .msg_iovlen = 1, .msg_control = options, .msg_controllen = sizeof options};
  ssize_t length;
};

}  // namespace

BeaconSocket::BeaconSocket(Address::Family family)
    : is_ipv4_(family == Address::Family::Ipv4),
      socket_(socket(is_ipv4_ ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {}

void BeaconSocket::set(int ipv4_option, int ipv6_option, int value) const {
  setsockopt(socket_.get(), is_ipv4_ ? SOL_IP : SOL_IPV6, is_ipv4_ ? ipv4_option : ipv6_option, &value,
             sizeof value);
}

void BeaconSocket::bind_to(const Address& address, std::uint16_t port) {
  const int on = 1;
  // Under `ip`, a socket of the group has the same port.
  for (const int option : {SO_REUSEADDR, SO_BROADCAST})
    setsockopt(socket_.get(), SOL_SOCKET, option, &on, sizeof on);
  const sockaddr_storage own = address.to_sockaddr(port);
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&own), address.sockaddr_length()) != 0)
    socket_ = {};
}

BeaconSocket BeaconSocket::listening(Address::Family family, std::uint16_t port) {
  BeaconSocket made(family);
  made.set(IP_PKTINFO, IPV6_RECVPKTINFO, 1);
  if (!made.is_ipv4_) made.set(0, IPV6_V6ONLY, 1);
  made.bind_to(Address::any(family), port);
  return made;
}

BeaconSocket BeaconSocket::sending(const std::string& netdev, const Address& source) {
  BeaconSocket made(source.family());
  made.set(IP_RECVERR, IPV6_RECVERR, 1);
  if (!bind_to_interface(made.descriptor(), netdev)) made.socket_ = {};
  made.bind_to(source, 0);
  return made;
}

BeaconSocket BeaconSocket::following(const std::string& netdev, const Address& source,
                                     std::uint16_t source_port, const Address& target,
                                     std::uint16_t target_port, std::uint8_t tos) {
  BeaconSocket made(source.family());
  made.set(IP_RECVERR, IPV6_RECVERR, 1);
  made.set(IP_TOS, IPV6_TCLASS, tos);
  if (!made.is_ipv4_) made.set(0, IPV6_AUTOFLOWLABEL, 0);
  if (!netdev.empty()) bind_to_interface(made.descriptor(), netdev);
  made.bind_to(source, source_port);
  // The kernel gives an error to the socket that matches best, so the flow's own gets none.
  const sockaddr_storage remote = target.to_sockaddr(target_port);
  if (connect(made.descriptor(), reinterpret_cast<const sockaddr*>(&remote), target.sockaddr_length()) != 0)
    made.socket_ = {};
  return made;
}

void BeaconSocket::send_for(std::uint32_t hops, std::span<const std::byte> bytes) const {
  set(IP_TTL, IPV6_UNICAST_HOPS, static_cast<int>(hops));
  ::send(socket_.get(), bytes.data(), bytes.size(), 0);
}

void BeaconSocket::send(std::span<const std::byte> bytes, const Address& to, std::uint16_t port) const {
  const sockaddr_storage target = to.to_sockaddr(port);
  sendto(socket_.get(), bytes.data(), bytes.size(), 0, reinterpret_cast<const sockaddr*>(&target),
         to.sockaddr_length());
}

std::optional<BeaconSocket::Arrival> BeaconSocket::receive() const {
  Delivered datagram(socket_.get(), 0);
  if (datagram.length < 0) return std::nullopt;
  unsigned index = 0;
  if (const auto* ipv4 = datagram.option<in_pktinfo>(SOL_IP, IP_PKTINFO)) index = ipv4->ipi_ifindex;
  if (const auto* ipv6 = datagram.option<in6_pktinfo>(SOL_IPV6, IPV6_PKTINFO)) index = ipv6->ipi6_ifindex;
  char netdev[IF_NAMESIZE] = "";
  if_indextoname(index, netdev);
  return Arrival{{datagram.bytes, datagram.bytes + datagram.length}, netdev};
}

std::optional<Address> BeaconSocket::router_out_of_hops(std::span<const std::byte> sent) const {
  while (true) {
    Delivered news(socket_.get(), MSG_ERRQUEUE);
    if (news.length < 0) return std::nullopt;
    const auto* problem =
        news.option<sock_extended_err>(is_ipv4_ ? SOL_IP : SOL_IPV6, is_ipv4_ ? IP_RECVERR : IPV6_RECVERR);
    // A router need quote no more than the UDP header.
    if (std::memcmp(news.bytes, sent.empty() ? news.bytes : sent.data(),
                    std::min<std::size_t>(news.length, sent.size())) != 0)
      continue;
    // The router's address follows the error.
    if (problem != nullptr && problem->ee_origin == (is_ipv4_ ? SO_EE_ORIGIN_ICMP : SO_EE_ORIGIN_ICMP6) &&
        problem->ee_type == (is_ipv4_ ? ICMP_TIME_EXCEEDED : ICMP6_TIME_EXCEEDED))
      return Address::from_sockaddr(reinterpret_cast<const sockaddr*>(problem + 1));
  }
}

std::uint32_t BeaconSocket::usual_hop_limit() const {
  int hops = 64;
  socklen_t length = sizeof hops;
  getsockopt(socket_.get(), is_ipv4_ ? SOL_IP : SOL_IPV6, is_ipv4_ ? IP_TTL : IPV6_UNICAST_HOPS, &hops,
             &length);
  return hops;
}

}  // namespace cm
