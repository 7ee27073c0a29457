#include "core/address.hpp"

#include <arpa/inet.h>
#include <infiniband/ib.h>
#include <netdb.h>

#include <algorithm>
#include <cstring>

namespace cm {
namespace {
constexpr std::size_t ipv4_offset = 12;
}

Gid Gid::from_bytes(const void* sixteen_bytes) {
  Gid gid;
  std::memcpy(gid.bytes.data(), sixteen_bytes, gid.bytes.size());
  return gid;
}

Gid Gid::from_ipv4(const void* four_bytes) {
  Gid gid;
  gid.bytes[10] = gid.bytes[11] = 0xff;
  std::memcpy(&gid.bytes[ipv4_offset], four_bytes, 4);
  return gid;
}

std::optional<Gid> Gid::parse(const std::string& text) {
  Gid gid;
  if (inet_pton(AF_INET6, text.c_str(), gid.bytes.data()) != 1) return std::nullopt;
  return gid;
}

bool Gid::is_ipv4() const {
  return *this == from_ipv4(&bytes[ipv4_offset]);
}

in_addr Gid::to_ipv4() const {
  in_addr address{};
  std::memcpy(&address, &bytes[ipv4_offset], sizeof address);
  return address;
}

std::uint64_t Gid::guid() const {
  std::uint64_t wire = 0;
  std::memcpy(&wire, &bytes[8], sizeof wire);
  return be64toh(wire);
}

Gid Gid::with_guid(std::uint64_t guid) const {
  Gid other = *this;
  const std::uint64_t wire = htobe64(guid);
  std::memcpy(&other.bytes[8], &wire, sizeof wire);
  return other;
}

std::string Gid::text() const {
  char buffer[INET6_ADDRSTRLEN];
  return inet_ntop(AF_INET6, bytes.data(), buffer, sizeof buffer);
}

Address::Address() : Address(any(Family::Ipv4)) {}

Address Address::from_gid(const Gid& gid) {
  return {gid.is_ipv4() ? Family::Ipv4 : Family::Ipv6, gid, 0};
}

Address Address::any(Family family) {
  const in_addr zero{};
  return {family, family == Family::Ipv4 ? Gid::from_ipv4(&zero) : Gid{}, 0};
}

std::optional<Address> Address::parse(const std::string& text) {
  // getaddrinfo alone would read "7" and "1.2" as IPv4 addresses.
  if (in_addr ipv4{}; inet_pton(AF_INET, text.c_str(), &ipv4) == 1) return from_gid(Gid::from_ipv4(&ipv4));
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_family = AF_INET6};
  addrinfo* found = nullptr;
  if (text.find(':') == std::string::npos || getaddrinfo(text.c_str(), nullptr, &hints, &found) != 0) {
    return std::nullopt;
  }
  auto address = from_sockaddr(found->ai_addr);
  freeaddrinfo(found);
  return address;
}

std::optional<Address> Address::from_sockaddr(const sockaddr* address) {
  switch (address != nullptr ? address->sa_family : AF_UNSPEC) {
    case AF_INET: return from_gid(Gid::from_ipv4(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr));
    case AF_INET6: {
      const auto* ipv6 = reinterpret_cast<const sockaddr_in6*>(address);
      Address result = from_gid(Gid::from_bytes(&ipv6->sin6_addr));
      result.scope_ = ipv6->sin6_scope_id;
      return result;
    }
    case AF_IB: return infiniband(Gid::from_bytes(&reinterpret_cast<const sockaddr_ib*>(address)->sib_addr));
    default: return std::nullopt;
  }
}

int Address::socket_family() const {
  return family_ == Family::Ipv4 ? AF_INET : family_ == Family::Ipv6 ? AF_INET6 : AF_IB;
}

bool Address::is_loopback() const {
  return family_ == Family::Ipv4 ? gid_.bytes[ipv4_offset] == 127
                                 : gid_ == Gid::from_bytes(&in6addr_loopback);
}

bool Address::shares_prefix(const Address& other, unsigned prefix_length) const {
  const unsigned bits = std::min(prefix_length + (family_ == Family::Ipv4 ? 96 : 0), 128U);
  for (unsigned bit = 0; bit < bits; ++bit) {
    if (((gid_.bytes[bit / 8] ^ other.gid_.bytes[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return family_ == other.family_;
}

Address Address::plus(std::uint32_t steps) const {
  Address result = *this;
  std::uint32_t low = 0;
  std::memcpy(&low, &gid_.bytes[ipv4_offset], sizeof low);
  low = htonl(ntohl(low) + steps);
  std::memcpy(&result.gid_.bytes[ipv4_offset], &low, sizeof low);
  return result;
}

std::string Address::text() const {
  if (family_ != Family::Ipv4) return gid_.text();
  char buffer[INET_ADDRSTRLEN];
  return inet_ntop(AF_INET, &gid_.bytes[ipv4_offset], buffer, sizeof buffer);
}

sockaddr_storage Address::to_sockaddr(std::uint16_t port) const {
  sockaddr_storage storage{};
  if (family_ == Family::Ipv4) {
    const sockaddr_in ipv4{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = gid_.to_ipv4()};
    std::memcpy(&storage, &ipv4, sizeof ipv4);
  } else {
    sockaddr_in6 ipv6{.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_scope_id = scope_};
    std::memcpy(&ipv6.sin6_addr, gid_.bytes.data(), sizeof ipv6.sin6_addr);
    std::memcpy(&storage, &ipv6, sizeof ipv6);
  }
  return storage;
}

socklen_t Address::sockaddr_length() const {
  return family_ == Family::Ipv4 ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

std::uint16_t port_of(const sockaddr_storage& address) {
  // Both families keep the port at the same offset.
  sockaddr_in ipv4{};
  std::memcpy(&ipv4, &address, sizeof ipv4);
  return ntohs(ipv4.sin_port);
}

}  // namespace cm
