#include "inspect/group_tap.hpp"

#include <linux/if_packet.h>
#include <net/if.h>

#include <algorithm>

#include "inspect/packet_socket.hpp"

namespace cm {
namespace {

constexpr std::uint32_t header_bytes = 64;

// Of a UDP packet, or its first fragment.
std::optional<TappedPacket> read_sighting(std::span<const std::uint8_t> packet) {
  constexpr std::size_t ipv4_header = 20;
  constexpr std::size_t ipv6_header = 40;
  if (packet.size() < ipv4_header) return std::nullopt;
  const bool ipv4 = packet[0] >> 4 == 4;
  const std::size_t udp = ipv4 ? std::size_t{4} * (packet[0] & 0xf) : ipv6_header;
  const bool is_later_fragment = ipv4 && ((packet[6] & 0x1f) != 0 || packet[7] != 0);
  if (udp < ipv4_header || packet.size() < udp + 4 || packet[ipv4 ? 9 : 6] != IPPROTO_UDP ||
      is_later_fragment)
    return std::nullopt;
  return TappedPacket{.group = destination_in(packet),
                      .source = ipv4 ? Gid::from_ipv4(&packet[12]) : Gid::from_bytes(&packet[8]),
                      .port = static_cast<std::uint16_t>(packet[udp + 2] << 8 | packet[udp + 3])};
}

}  // namespace

GroupTap::GroupTap(Descriptor socket, std::span<const Address> groups) : socket_(std::move(socket)) {
  for (const Address& group : groups) counts_[group.gid()] = 0;
}

std::optional<GroupTap> GroupTap::open(std::span<const Address> groups) {
  const Address::Family family = groups.front().family();
  const auto last_word = [](const Address& group) { return static_cast<std::uint32_t>(group.gid().guid()); };
  const auto [least, most] = std::ranges::minmax(groups, {}, last_word);
  sock_filter in_range[] = {
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(SKF_AD_OFF + SKF_AD_PKTTYPE)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 4, PACKET_MULTICAST},
      load_destination(family),
      {BPF_JMP | BPF_JGE | BPF_K, 0, 2, last_word(least)},
      {BPF_JMP | BPF_JGT | BPF_K, 1, 0, last_word(most)},
      {BPF_RET | BPF_K, 0, 0, header_bytes},
      {BPF_RET | BPF_K, 0, 0, 0}};
  try {
    return GroupTap(open_packet_socket(family, 0, in_range), groups);
  } catch (const Failure&) {
    return std::nullopt;
  }
}

void GroupTap::collect() {
  constexpr unsigned most_for_a_group = 8;
  constexpr unsigned most_at_a_time = 512;
  std::map<int, std::string> names;
  for (unsigned taken = 0; taken < most_at_a_time; ++taken) {
    std::uint8_t headers[header_bytes];
    sockaddr_ll from{};
    socklen_t length = sizeof from;
    const ssize_t size =
        recvfrom(socket_.get(), headers, sizeof headers, 0, reinterpret_cast<sockaddr*>(&from), &length);
    if (size < 0) return;
    std::optional<TappedPacket> seen = read_sighting(std::span(headers).first(size));
    const auto count = seen ? counts_.find(seen->group) : counts_.end();
    if (count == counts_.end() || count->second == most_for_a_group) continue;
    std::string& name = names[from.sll_ifindex];
    if (char text[IF_NAMESIZE] = ""; name.empty() && if_indextoname(from.sll_ifindex, text) != nullptr)
      name = text;
    seen->netdev = name;
    if (sightings_.insert(std::move(*seen)).second) ++count->second;
  }
}

void GroupTap::mute() {
  sock_filter nothing[] = {{BPF_RET | BPF_K, 0, 0, 0}};
  attach_filter(socket_, nothing);
}

}  // namespace cm
