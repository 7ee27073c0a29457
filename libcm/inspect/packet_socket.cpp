#include "inspect/packet_socket.hpp"

#include <linux/if_ether.h>
#include <linux/if_packet.h>

namespace cm {

Descriptor open_packet_socket(Address::Family family, int interface_index, std::span<sock_filter> filter) {
  // With no protocol it takes nothing until it is bound, and by then it has its filter.
  Descriptor tap(socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!tap) fail(call_failed("socket", errno));
  if (!attach_filter(tap, filter)) fail(call_failed("SO_ATTACH_FILTER", errno));
  const sockaddr_ll link{.sll_family = AF_PACKET,
                         .sll_protocol = htons(family == Address::Family::Ipv4 ? ETH_P_IP : ETH_P_IPV6),
                         .sll_ifindex = interface_index};
  check_call(bind(tap.get(), reinterpret_cast<const sockaddr*>(&link), sizeof link), "bind");
  return tap;
}

bool attach_filter(const Descriptor& socket, std::span<sock_filter> filter) {
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  return setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

sock_filter load_destination(Address::Family family) {
  return {BPF_LD | BPF_W | BPF_ABS, 0, 0, family == Address::Family::Ipv4 ? 16U : 36U};
}

Gid destination_in(std::span<const std::uint8_t> packet) {
  if (packet.size() >= 20 && packet[0] >> 4 == 4) return Gid::from_ipv4(&packet[16]);
  return packet.size() >= 40 ? Gid::from_bytes(&packet[24]) : Gid();
}

}  // namespace cm
