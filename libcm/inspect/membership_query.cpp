// The layouts are those of RFC 3376 (IGMPv3, and its section 7.1 on telling versions apart) and RFC 3810.
#include "inspect/membership_query.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <sstream>

namespace cm {
namespace {

using Bytes = std::span<const std::uint8_t>;

std::uint32_t word_at(Bytes bytes, std::size_t at) {
  return std::uint32_t{bytes[at]} << 8 | bytes[at + 1];
}

// A code with its top bit set has an exponent of three bits, and then a mantissa.
std::uint32_t value_of_code(std::uint32_t code, unsigned mantissa_bits) {
  const std::uint32_t implied = 1U << mantissa_bits;
  if (code < 8 * implied) return code;
  return ((code & (implied - 1)) | implied) << ((code >> mantissa_bits & 7) + 3);
}

void read_timers(Bytes flags_and_interval, MembershipQuery& query) {
  if (const std::uint32_t robustness = flags_and_interval[0] & 7; robustness != 0)
    query.robustness = robustness;
  if (flags_and_interval[1] != 0) query.interval = value_of_code(flags_and_interval[1], 4) * 1s;
}

std::optional<MembershipQuery> parse_igmp(Bytes packet) {
  const std::size_t header = (packet[0] & 15) * std::size_t{4};
  if (header < 20 || packet.size() < header + 8 || packet[9] != IPPROTO_IGMP || packet[header] != 0x11)
    return std::nullopt;
  // A short frame is padded, so only the header knows the length.
  const std::size_t end = std::min<std::size_t>(word_at(packet, 2), packet.size());
  if (end != header + 8 && end < header + 12) return std::nullopt;
  const Bytes igmp = packet.first(end).subspan(header);
  MembershipQuery query{.source = Address::from_gid(Gid::from_ipv4(&packet[12])),
                        .version = igmp.size() > 8 ? 3U
                                   : igmp[1] != 0  ? 2U
                                                   : 1U,
                        .is_general = word_at(igmp, 4) + word_at(igmp, 6) == 0};
  query.response_time =
      query.version == 1 ? 10s : (query.version == 3 ? value_of_code(igmp[1], 4) : igmp[1]) * 100ms;
  if (query.version == 3) read_timers(igmp.subspan(8), query);
  return query;
}

std::optional<MembershipQuery> parse_mld(Bytes packet) {
  // A query always has a hop-by-hop header, for its router alert.
  if (packet.size() < 48 || packet[6] != IPPROTO_HOPOPTS || packet[40] != IPPROTO_ICMPV6) return std::nullopt;
  const std::size_t header = 48 + packet[41] * std::size_t{8};
  const std::size_t end = std::min<std::size_t>(40 + word_at(packet, 4), packet.size());
  if ((end != header + 24 && end < header + 28) || packet[header] != 130) return std::nullopt;
  const Bytes mld = packet.first(end).subspan(header);
  MembershipQuery query{.source = Address::from_gid(Gid::from_bytes(&packet[8])),
                        .version = mld.size() > 24 ? 2U : 1U,
                        .is_general = Gid::from_bytes(&mld[8]).is_zero()};
  query.response_time = (query.version == 2 ? value_of_code(word_at(mld, 4), 12) : word_at(mld, 4)) * 1ms;
  if (query.version == 2) read_timers(mld.subspan(24), query);
  return query;
}

}  // namespace

std::optional<MembershipQuery> parse_membership_query(std::span<const std::uint8_t> packet) {
  if (packet.empty()) return std::nullopt;
  return packet[0] >> 4 == 4 ? parse_igmp(packet) : packet[0] >> 4 == 6 ? parse_mld(packet) : std::nullopt;
}

bool has_joined(const std::string& netdev, const Address& group) {
  const bool ipv4 = group.family() == Address::Family::Ipv4;
  const std::string wanted = ipv4 ? fmt::format("{:08X}", group.gid().to_ipv4().s_addr)
                                  : fmt::format("{:02x}", fmt::join(group.gid().bytes, ""));
  std::ifstream table(ipv4 ? "/proc/net/igmp" : "/proc/net/igmp6");
  // IPv4 has a line for each interface, and its groups indented below. IPv6 has both on each line.
  std::string interface;
  for (std::string line; std::getline(table, line);) {
    std::string index;
    if (!line.starts_with('\t')) std::istringstream(line) >> index >> interface;
    if (interface.substr(0, interface.find(':')) == netdev && line.find(wanted) != std::string::npos)
      return true;
  }
  return false;
}

}  // namespace cm
