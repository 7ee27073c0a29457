#include "device/interfaces.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "core/exhaustion.hpp"
#include "core/owned.hpp"

namespace cm {
namespace {

unsigned prefix_length(const sockaddr* netmask) {
  const auto mask = Address::from_sockaddr(netmask);
  if (!mask) return 0;
  const auto bytes = std::span(mask->gid().bytes).last(mask->family() == Address::Family::Ipv4 ? 4 : 16);
  unsigned length = 0;
  for (const std::uint8_t byte : bytes) length += std::popcount(byte);
  return length;
}

}  // namespace

std::vector<InterfaceAddress> list_interface_addresses() {
  ifaddrs* first = nullptr;
  check_call(getifaddrs(&first), "getifaddrs");
  const Owned<ifaddrs, freeifaddrs> list(first);
  std::vector<InterfaceAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const auto address = Address::from_sockaddr(entry->ifa_addr);
    if (!address) continue;
    // An alias is listed as "eth0:1".
    const std::string label = entry->ifa_name;
    addresses.push_back({label.substr(0, label.find(':')), *address, prefix_length(entry->ifa_netmask),
                         (entry->ifa_flags & IFF_UP) != 0});
  }
  return addresses;
}

std::optional<InterfaceAddress> find_interface(const Address& address) {
  std::optional<InterfaceAddress> found;
  for (const InterfaceAddress& entry : list_interface_addresses()) {
    if (entry.address == address) return entry;
    // All of 127.0.0.0/8 is local, though only one address of it is listed.
    if (address.is_loopback() && entry.address.is_loopback() && entry.address.family() == address.family()) {
      found = {entry.netdev, address, entry.prefix_length, entry.up};
    }
  }
  return found;
}

std::optional<Gid> default_gid_of(const std::string& netdev) {
  const Descriptor scratch(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  netdev.copy(request.ifr_name, sizeof request.ifr_name - 1);
  if (ioctl(scratch.get(), SIOCGIFHWADDR, &request) != 0) return std::nullopt;
  const auto mac = [&](int at) {
    return static_cast<std::uint8_t>(request.ifr_hwaddr.sa_data[at] ^ (at == 0 ? 2 : 0));
  };
  return Gid{{0xfe, 0x80, 0, 0, 0, 0, 0, 0, mac(0), mac(1), mac(2), 0xff, 0xfe, mac(3), mac(4), mac(5)}};
}

unsigned interface_index(const std::string& netdev) {
  const unsigned index = if_nametoindex(netdev.c_str());
  if (index != 0) return index;
  require_spare_descriptors();  // The call opens a socket.
  fail(error(cause::device_removed, fmt::format("The interface {} is gone.", netdev),
             "Run the test again when it is back."));
}

bool bind_to_interface(int socket, const std::string& netdev) {
  return setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, netdev.c_str(),
                    static_cast<socklen_t>(netdev.size())) == 0;
}

std::optional<Address> route_source(const Address& destination) {
  const Descriptor scratch(socket(destination.socket_family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!scratch) require_spare_descriptors();
  sockaddr_storage storage = destination.to_sockaddr(9);
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = destination.sockaddr_length();
  if (!scratch || connect(scratch.get(), address, length) != 0 ||
      getsockname(scratch.get(), address, &length) != 0) {
    return std::nullopt;
  }
  return Address::from_sockaddr(address);
}

std::vector<Address> resolve_name(const std::string& name) {
  if (const auto numeric = Address::parse(name)) return {*numeric};
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* first = nullptr;
  if (const int problem = getaddrinfo(name.c_str(), nullptr, &hints, &first); problem != 0) {
    require_spare_descriptors();
    fail(error(cause::bad_argument, fmt::format("Cannot resolve \"{}\": {}.", name, gai_strerror(problem)),
               "Check the spelling, or give a numeric address.")
             .with("getaddrinfo_error", gai_strerror(problem)));
  }
  const Owned<addrinfo, freeaddrinfo> list(first);
  std::vector<Address> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (const auto address = Address::from_sockaddr(entry->ai_addr)) addresses.push_back(*address);
  }
  std::stable_partition(addresses.begin(), addresses.end(),
                        [](const Address& address) { return address.family() == Address::Family::Ipv4; });
  return addresses;
}

Address resolve_peer(const std::string& name, const std::optional<Address>& source) {
  const std::vector<Address> addresses = resolve_name(name);
  const auto found = std::find_if(addresses.begin(), addresses.end(), [&](const Address& address) {
    return source && address.family() == source->family();
  });
  return found != addresses.end() ? *found : addresses.front();
}

std::string host_name() {
  char name[HOST_NAME_MAX + 1] = "";
  check_call(gethostname(name, sizeof name), "gethostname");
  return name;
}

}  // namespace cm
