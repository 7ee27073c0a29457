// Owning handles for libnl, and its addresses as ours.
#pragma once

#include <fmt/format.h>
#include <netlink/cache.h>
#include <netlink/netlink.h>

#include "core/address.hpp"
#include "core/owned.hpp"

namespace cm {

using Netlink = Owned<nl_sock, nl_socket_free>;
using Cache = Owned<nl_cache, nl_cache_free>;

inline void check_netlink(int result, std::string_view call) {
  if (result >= 0) return;
  fail(error(cause::system_error, fmt::format("{} failed: {}.", call, nl_geterror(result)),
             "See that this process may open a netlink socket, as `ip link` does.")
           .with("call", std::string(call)));
}

inline Netlink open_netlink() {
  Netlink netlink(created(nl_socket_alloc(), "nl_socket_alloc"));
  check_netlink(nl_connect(netlink.get(), NETLINK_ROUTE), "nl_connect");
  return netlink;
}

template <class Object>
std::vector<Object*> objects_in(const Cache& cache) {
  std::vector<Object*> objects;
  for (nl_object* next = nl_cache_get_first(cache.get()); next != nullptr; next = nl_cache_get_next(next)) {
    objects.push_back(reinterpret_cast<Object*>(next));
  }
  return objects;
}

inline std::optional<Address> address_of(const nl_addr* address) {
  const unsigned length = address != nullptr ? nl_addr_get_len(address) : 0;
  if (length != 4 && length != 16) return std::nullopt;
  const void* bytes = nl_addr_get_binary_addr(address);
  return Address::from_gid(length == 4 ? Gid::from_ipv4(bytes) : Gid::from_bytes(bytes));
}

// An IPoIB link address is four bytes of flags and QP number, then a GID.
inline std::optional<Gid> gid_in(const nl_addr* link_address) {
  if (link_address == nullptr || nl_addr_get_len(link_address) != 20) return std::nullopt;
  return Gid::from_bytes(static_cast<const std::uint8_t*>(nl_addr_get_binary_addr(link_address)) + 4);
}

}  // namespace cm
