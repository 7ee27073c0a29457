#include "inspect/wire_tap.hpp"

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>

#include "device/interfaces.hpp"

namespace cm {
namespace {

// The kernel does the sorting, since a feed's interface may carry millions of packets a second.
std::vector<sock_filter> tap_filter(bool ipv4, std::span<const Address> groups, std::uint32_t kept_bytes) {
  const auto count = static_cast<std::uint8_t>(groups.size());
  const std::uint32_t protocol = !groups.empty() ? int{IPPROTO_UDP}
                                 : ipv4          ? int{IPPROTO_IGMP}
                                                 : int{IPPROTO_HOPOPTS};
  std::vector<sock_filter> filter{{BPF_LD | BPF_B | BPF_ABS, 0, 0, ipv4 ? 9U : 6U}};
  if (groups.empty()) {
    filter.push_back({BPF_JMP | BPF_JEQ | BPF_K, 1, 0, protocol});
  } else {
    filter.push_back({BPF_JMP | BPF_JEQ | BPF_K, 0, static_cast<std::uint8_t>(count + 1), protocol});
    // The destination's last four bytes.
    filter.push_back({BPF_LD | BPF_W | BPF_ABS, 0, 0, ipv4 ? 16U : 36U});
  }
  for (std::uint8_t at = 0; at < count; ++at) {
    filter.push_back({BPF_JMP | BPF_JEQ | BPF_K, static_cast<std::uint8_t>(count - at), 0,
                      ntohl(groups[at].gid().to_ipv4().s_addr)});
  }
  filter.push_back({BPF_RET | BPF_K, 0, 0, 0});
  filter.push_back({BPF_RET | BPF_K, 0, 0, kept_bytes});
  return filter;
}

}  // namespace

WireTap::WireTap(const std::string& netdev, Address::Family family, std::span<const Address> groups)
    : ipv4_(family == Address::Family::Ipv4),
      // With no protocol it takes nothing until it is bound, and by then it has its filter.
      socket_(socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  if (!socket_) fail(call_failed("socket", errno));
  std::vector<sock_filter> filter = tap_filter(ipv4_, groups.first(std::min(groups.size(), most_groups)),
                                               static_cast<std::uint32_t>(packet_.size()));
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  check_call(setsockopt(socket_.get(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program),
             "SO_ATTACH_FILTER");
  const auto index = static_cast<int>(interface_index(netdev));
  // An adapter drops the groups that nobody has joined. This ends with the socket.
  const packet_mreq all_groups{.mr_ifindex = index, .mr_type = PACKET_MR_ALLMULTI};
  check_call(setsockopt(socket_.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &all_groups, sizeof all_groups),
             "PACKET_ADD_MEMBERSHIP");
  const sockaddr_ll link{
      .sll_family = AF_PACKET, .sll_protocol = htons(ipv4_ ? ETH_P_IP : ETH_P_IPV6), .sll_ifindex = index};
  check_call(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&link), sizeof link), "bind");
}

std::span<const std::uint8_t> WireTap::next_packet() {
  const ssize_t size = recv(socket_.get(), packet_.data(), packet_.size(), 0);
  return std::span(packet_).first(std::max<ssize_t>(size, 0));
}

Address WireTap::destination_of(std::span<const std::uint8_t> packet) const {
  if (packet.size() < (ipv4_ ? 20U : 40U)) return {};
  return Address::from_gid(ipv4_ ? Gid::from_ipv4(&packet[16]) : Gid::from_bytes(&packet[24]));
}

}  // namespace cm
