#include "node/hello.hpp"

#include "core/bytes.hpp"
#include "core/mtu.hpp"

namespace cm {
namespace {

// It starts with zeros because under AF_IB the kernel writes and reads its own header version there.
constexpr std::string_view magic{"\0\0ck", 4};
// Later versions may only fill reserved bytes and flags, so any version is read.
constexpr std::uint8_t version = 1;

enum Offset {
  Version = 4,
  Flags = 5,
  PkeyValue = 6,
  Count = 8,
  Token = 16,
  Size = 24,
  Connections = 28,
  WantedMtu = 32,
  ActiveMtu = 36,
  PortGuid = 40,
  UdpPort = 40,
  PathMtuCode = 42,
  PathLevel = 43
};
enum Flag { Timed = 1, Sweep = 2, PingPong = 4, Check = 8, Refusing = 16, TellsDamage = 32, NamesPort = 64 };

}  // namespace

std::string Hello::encode() const {
  std::string bytes(magic);
  bytes.resize(wire_size);
  const int flags = (plan.timed ? Timed : 0) | (plan.sweep ? Sweep : 0) | (plan.ping_pong ? PingPong : 0) |
                    (plan.check ? Check : 0) | (refusing ? Refusing : 0) |
                    (plan.tells_damage ? TellsDamage : 0) | (port_guid != 0 ? NamesPort : 0);
  store(&bytes[Version], version);
  store(&bytes[Flags], static_cast<std::uint8_t>(flags));
  store(&bytes[PkeyValue], pkey.value_or(Pkey{0}).value);
  store(&bytes[Count], plan.count);
  store(&bytes[Token], plan.token);
  store(&bytes[Size], plan.size);
  store(&bytes[Connections], plan.connections);
  store(&bytes[WantedMtu], plan.mtu);
  store(&bytes[ActiveMtu], active_mtu);
  store(&bytes[UdpPort], udp_port);
  if (port_guid != 0) {
    store(&bytes[PortGuid], port_guid);
  } else if (path) {
    store(&bytes[PathMtuCode], static_cast<std::uint8_t>(mtu_code(path->mtu)));
    store(&bytes[PathLevel], path->sl);
  }
  return bytes;
}

std::optional<Hello> Hello::decode(std::string_view bytes) {
  if (bytes.size() < wire_size || !bytes.starts_with(magic) || bytes[Version] == 0) return std::nullopt;
  const auto has = [&](Flag flag) { return (bytes[Flags] & flag) != 0; };
  const Pkey pkey{load<std::uint16_t>(&bytes[PkeyValue])};
  Hello hello{.plan = {.size = load<std::uint32_t>(&bytes[Size]),
                       .count = load<std::uint64_t>(&bytes[Count]),
                       .connections = load<std::uint32_t>(&bytes[Connections]),
                       .mtu = load<std::uint32_t>(&bytes[WantedMtu]),
                       .timed = has(Timed),
                       .sweep = has(Sweep),
                       .ping_pong = has(PingPong),
                       .check = has(Check),
                       .token = load<std::uint64_t>(&bytes[Token]),
                       .tells_damage = has(TellsDamage)},
              .active_mtu = load<std::uint32_t>(&bytes[ActiveMtu]),
              .pkey = pkey.is_valid() ? std::optional(pkey) : std::nullopt,
              .refusing = has(Refusing)};
  if (has(NamesPort)) {
    hello.port_guid = load<std::uint64_t>(&bytes[PortGuid]);
    return hello;
  }
  hello.udp_port = load<std::uint16_t>(&bytes[UdpPort]);
  if (const std::uint32_t mtu = mtu_bytes(load<std::uint8_t>(&bytes[PathMtuCode])); mtu != 0)
    hello.path = {mtu, static_cast<std::uint8_t>(load<std::uint8_t>(&bytes[PathLevel]) & 0xf)};
  return hello;
}

}  // namespace cm
