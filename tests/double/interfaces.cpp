// The C library's view of network interfaces, replaced by the fabric's.
#include <dlfcn.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <cstdio>
#include <utility>

#include "cm.hpp"

namespace verbs_double {
namespace {

// The list owns itself, since a caller may free it after the fabric has gone.
struct Entry : ifaddrs {
  char name[IF_NAMESIZE];
  sockaddr_storage address;
  sockaddr_storage netmask;
};

ifaddrs* prepend(ifaddrs* next, const std::string& name, const Gid& ip, unsigned flags) {
  auto* entry = new Entry{};
  std::snprintf(entry->name, sizeof entry->name, "%s", name.c_str());
  const sa_family_t family = is_ipv4(ip) ? AF_INET : AF_INET6;
  write_address({family, ip}, RDMA_PS_TCP, entry->address);
  write_address({family, parse_gid(is_ipv4(ip) ? "255.255.255.0" : "ffff:ffff:ffff:ffff::")}, RDMA_PS_TCP,
                entry->netmask);
  entry->ifa_next = next;
  entry->ifa_name = entry->name;
  entry->ifa_flags = flags;
  entry->ifa_addr = reinterpret_cast<sockaddr*>(&entry->address);
  entry->ifa_netmask = reinterpret_cast<sockaddr*>(&entry->netmask);
  return entry;
}

template <class Function>
Function* from_libc(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" {

// libc fixes the signature, and a wrong VERBS_DOUBLE should end the test.
// NOLINTNEXTLINE(bugprone-exception-escape)
int getifaddrs(ifaddrs** list) noexcept {
  const auto lock = lock_world();
  const auto& interfaces = world().interfaces;
  const Gid loopback = parse_gid("127.0.0.1");
  *list = nullptr;
  if (std::ranges::count(interfaces, loopback, &Interface::ip) == 0) {
    *list = prepend(*list, "lo", loopback, IFF_UP | IFF_RUNNING | IFF_LOOPBACK);
  }
  for (auto each = interfaces.rbegin(); each != interfaces.rend(); ++each) {
    const unsigned flags = IFF_UP | IFF_MULTICAST | (each->port->active() ? IFF_RUNNING : 0);
    *list = prepend(*list, each->name, each->ip, flags);
  }
  return 0;
}

void freeifaddrs(ifaddrs* list) noexcept {
  while (list) delete static_cast<Entry*>(std::exchange(list, list->ifa_next));
}

char* if_indextoname(unsigned index, char name[IF_NAMESIZE]) noexcept {
  const auto lock = lock_world();
  for (const Interface& interface : world().interfaces) {
    if (interface.ifindex != index) continue;
    std::snprintf(name, IF_NAMESIZE, "%s", interface.name.c_str());
    return name;
  }
  return from_libc<char*(unsigned, char*)>(__func__)(index, name);
}

unsigned if_nametoindex(const char* name) noexcept {
  const auto lock = lock_world();
  for (const Interface& interface : world().interfaces) {
    if (interface.name == name) return interface.ifindex;
  }
  return from_libc<unsigned(const char*)>(__func__)(name);
}

}  // extern "C"
}  // namespace verbs_double
