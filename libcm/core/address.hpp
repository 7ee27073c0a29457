// IP addresses and GIDs as values.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace cm {

/// 16 bytes in network order. On RoCE v2 it is an IPv6 address, or an IPv4 one mapped into ::ffff:0:0/96.
struct Gid {
  std::array<std::uint8_t, 16> bytes{};

  static Gid from_bytes(const void* sixteen_bytes);
  static Gid from_ipv4(const void* four_bytes);
  /// IPv6 notation.
  static std::optional<Gid> parse(const std::string& text);

  bool is_zero() const { return *this == Gid{}; }
  bool is_ipv4() const;
  bool is_link_local() const { return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80; }
  bool is_multicast() const { return is_ipv4() ? (bytes[12] >> 4) == 0xe : bytes[0] == 0xff; }
  /// Meaningful only if `is_ipv4`.
  in_addr to_ipv4() const;
  /// The low half, which on InfiniBand names the port.
  std::uint64_t guid() const;
  /// The GID of another port in the same subnet.
  Gid with_guid(std::uint64_t guid) const;
  std::string text() const;
  auto operator<=>(const Gid&) const = default;
};

/// An IPv4 or IPv6 address, or a GID given in place of one (AF_IB).
class Address {
 public:
  enum class Family { Ipv4, Ipv6, InfiniBand };

  /// 0.0.0.0.
  Address();
  /// The IP address that a RoCE v2 GID stands for.
  static Address from_gid(const Gid& gid);
  static Address infiniband(const Gid& gid) { return {Family::InfiniBand, gid, 0}; }
  static Address any(Family family);
  /// A numeric IP address, with an optional %interface. Asks no name server.
  static std::optional<Address> parse(const std::string& text);
  /// Nothing unless the family is AF_INET, AF_INET6 or AF_IB. Mapped IPv4 becomes plain IPv4.
  static std::optional<Address> from_sockaddr(const sockaddr* address);

  Family family() const { return family_; }
  /// AF_INET, AF_INET6 or AF_IB.
  int socket_family() const;
  /// The address as RoCE v2 writes it.
  const Gid& gid() const { return gid_; }
  bool is_any() const { return gid_ == any(family_).gid_; }
  bool is_multicast() const { return gid_.is_multicast(); }
  bool is_loopback() const;
  /// True when the first `prefix_length` bits, counted within the family, are the same.
  bool shares_prefix(const Address& other, unsigned prefix_length) const;
  /// The address `steps` later, for consecutive groups.
  Address plus(std::uint32_t steps) const;
  std::string text() const;
  /// For the IP families only.
  sockaddr_storage to_sockaddr(std::uint16_t port = 0) const;
  socklen_t sockaddr_length() const;

  // The scope is how this host reaches a link-local address, not part of the address.
  bool operator==(const Address& other) const { return family_ == other.family_ && gid_ == other.gid_; }

 private:
  Address(Family family, const Gid& gid, std::uint32_t scope) : family_(family), gid_(gid), scope_(scope) {}

  Family family_;
  Gid gid_;
  std::uint32_t scope_;
};

/// The port of an AF_INET or AF_INET6 address.
std::uint16_t port_of(const sockaddr_storage& address);

}  // namespace cm
