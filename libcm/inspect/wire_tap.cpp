#include "inspect/wire_tap.hpp"

#include <linux/if_packet.h>

#include "device/interfaces.hpp"
#include "inspect/packet_socket.hpp"

namespace cm {
namespace {

// The kernel does the sorting, since a feed's interface may carry millions of packets a second.
std::vector<sock_filter> tap_filter(Address::Family family, std::span<const Address> groups,
                                    std::uint32_t kept_bytes) {
  const bool ipv4 = family == Address::Family::Ipv4;
  const auto count = static_cast<std::uint8_t>(groups.size());
  const std::uint32_t protocol = !groups.empty() ? int{IPPROTO_UDP}
                                 : ipv4          ? int{IPPROTO_IGMP}
                                                 : int{IPPROTO_HOPOPTS};
  std::vector<sock_filter> filter{{BPF_LD | BPF_B | BPF_ABS, 0, 0, ipv4 ? 9U : 6U}};
  if (groups.empty()) {
    filter.push_back({BPF_JMP | BPF_JEQ | BPF_K, 1, 0, protocol});
  } else {
    filter.push_back({BPF_JMP | BPF_JEQ | BPF_K, 0, static_cast<std::uint8_t>(count + 1), protocol});
    filter.push_back(load_destination(family));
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

WireTap::WireTap(const std::string& netdev, Address::Family family, std::span<const Address> groups) {
  std::vector<sock_filter> filter = tap_filter(family, groups.first(std::min(groups.size(), most_groups)),
                                               static_cast<std::uint32_t>(packet_.size()));
  const auto index = static_cast<int>(interface_index(netdev));
  socket_ = open_packet_socket(family, index, filter);
  // An adapter drops the groups that nobody has joined. This ends with the socket.
  const packet_mreq all_groups{.mr_ifindex = index, .mr_type = PACKET_MR_ALLMULTI};
  check_call(setsockopt(socket_.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &all_groups, sizeof all_groups),
             "PACKET_ADD_MEMBERSHIP");
}

std::span<const std::uint8_t> WireTap::next_packet() {
  const ssize_t size = recv(socket_.get(), packet_.data(), packet_.size(), 0);
  return std::span(packet_).first(std::max<ssize_t>(size, 0));
}

}  // namespace cm
