#include "inspect/reverse_path.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/text.hpp"
#include "inspect/network.hpp"

namespace cm {
namespace {

unsigned rp_filter_of(const std::string& name) {
  unsigned mode = 0;
  std::ifstream(fmt::format("/proc/sys/net/ipv4/conf/{}/rp_filter", name)) >> mode;
  return mode;
}

std::string vrf_of(const std::string& netdev) {
  for (const Netdev& other : list_netdevs()) {
    if (other.kind == "vrf" && std::ranges::count(other.lower, netdev) > 0) return other.name;
  }
  return "";
}

}  // namespace

unsigned reverse_path_mode(const std::string& netdev) {
  return std::min(std::max(rp_filter_of("all"), rp_filter_of(netdev)), 2U);
}

std::optional<ReversePathDrop> find_reverse_path_drop(const std::string& netdev, const Address& source,
                                                      const std::optional<Address>& local) {
  const unsigned mode = source.family() == Address::Family::Ipv4 ? reverse_path_mode(netdev) : 0;
  if (mode == 0) return std::nullopt;
  const std::optional<Route> back = find_route_entry(source, local, vrf_of(netdev));
  // What this host sends to itself is not filtered.
  if (back && (mode == 2 || back->local || std::ranges::count(back->netdevs, netdev) > 0))
    return std::nullopt;
  return ReversePathDrop{netdev, source, mode, back ? back->netdev : ""};
}

std::string loosen_reverse_path(const std::string& netdev, unsigned mode) {
  // With slashes, sysctl leaves the dot of a VLAN's name alone.
  const std::string setting = netdev.find('.') == std::string::npos
                                  ? fmt::format("net.ipv4.conf.{}.rp_filter", netdev)
                                  : fmt::format("net/ipv4/conf/{}/rp_filter", netdev);
  return mode == 1 ? fmt::format("run `sysctl -w {}=2`", setting)
                   : fmt::format("run `sysctl -w net.ipv4.conf.all.rp_filter=0 {}=0`", setting);
}

Draft reverse_path_finding(const ReversePathDrop& drop) {
  const std::string source = drop.source.text();
  Draft finding =
      error(cause::reverse_path_filter,
            fmt::format("The kernel drops what arrives from {} on {}: rp_filter is {} there, and {}.", source,
                        drop.netdev, drop.mode,
                        drop.way_back.empty() ? "there is no route back"
                                              : "the route back leaves by " + drop.way_back),
            fmt::format("Add a route to {} through {}, or {}.", source, drop.netdev,
                        loosen_reverse_path(drop.netdev, drop.way_back.empty() ? 2 : 1)))
          .with("interface", drop.netdev)
          .with("source", source)
          .with("rp_filter", drop.mode);
  if (!drop.way_back.empty()) finding.evidence.push_back({"route_back", drop.way_back});
  return finding;
}

std::optional<std::uint64_t> count_reverse_path_drops() {
  std::ifstream file("/proc/net/netstat");
  for (std::string names, values; std::getline(file, names) && std::getline(file, values);) {
    std::istringstream name_reader(names);
    std::istringstream value_reader(values);
    for (std::string name, value; name_reader >> name && value_reader >> value;) {
      if (name == "IPReversePathFilter") return parse_unsigned(value);
    }
  }
  return std::nullopt;
}

}  // namespace cm
