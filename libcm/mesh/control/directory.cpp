#include "mesh/control/directory.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "inspect/network.hpp"
#include "provider/providers.hpp"

namespace cm {
namespace {

std::string_view short_name(std::string_view name) {
  return name.substr(0, name.find('.'));
}

const std::string& control_name_of(const Host& host) {
  return host.control.empty() ? host.name : host.control;
}

bool is_known_by_name(const Host& host) {
  return host.control.empty() || host.rails.empty();
}

bool has_rail_at(const Host& host, const Address& address) {
  return std::ranges::any_of(host.rails, [&](const Rail& rail) { return rail.address == address; });
}

}  // namespace

Directory::Directory(const MeshOptions& options)
    : options_(options),
      hosts_(options.hosts),
      leader_(options.leader.empty() ? 0 : position_of(hosts_, options.leader, "--leader")) {
  for (const Host& host : hosts_) positions_.emplace(lower_case(host.name), positions_.size());
  self_ = options.self.empty() ? find_self() : position_of(hosts_, options.self, "--self");
  // What `own_address` needs, while there is no heartbeat to hold up.
  if (hosts_[self_].rails.empty()) {
    const std::vector<Address> own = lookups_.addresses_of(hosts_[self_].name);
    if (!own.empty() && own.front().is_loopback()) lookups_.addresses_of(hosts_[(self_ + 1) % size()].name);
  }
}

std::optional<std::uint32_t> Directory::find(const std::string& name) const {
  const auto found = positions_.find(lower_case(name));
  return found != positions_.end() ? std::optional(found->second) : std::nullopt;
}

std::uint32_t Directory::find_self() {
  const std::string own_name = host_name();
  if (const auto exact = find(own_name)) return *exact;
  std::vector<std::string> matches;
  const auto collect = [&](auto is_this_host) {
    for (std::uint32_t host = 0; host < size(); ++host) {
      if (is_this_host(host)) matches.push_back(hosts_[host].name);
    }
  };
  collect([&](std::uint32_t host) {
    return same_host_name(short_name(hosts_[host].name), short_name(own_name));
  });
  if (matches.size() == 1) return *find(matches.front());
  matches.clear();
  collect([&](std::uint32_t host) {
    return std::any_of(interfaces_.begin(), interfaces_.end(),
                       [&](const InterfaceAddress& own) { return lists(host, own.address); });
  });
  if (matches.size() == 1) return *find(matches.front());
  std::vector<std::string> names;
  names.reserve(hosts_.size());
  for (const Host& host : hosts_) names.push_back(host.name);
  fail(error(
      cause::bad_argument,
      matches.empty()
          ? fmt::format(
                "This host, {}, is not in the host list ({}): no entry has its name or one of its addresses.",
                own_name, list_of(names))
          : fmt::format("{} all have addresses of this host.", list_of(matches)),
      matches.empty() ? "Add it, or say which entry it is with --self NAME."
                      : "Say which it is with --self NAME."));
}

void Directory::look_up(std::uint32_t host, const std::optional<Address>& address) {
  const Host& listed = hosts_[host];
  if (address && has_rail_at(listed, *address)) return;
  lookups_.start(control_name_of(listed));
  if (address && is_known_by_name(listed) && std::ranges::count(control_addresses(host), *address) == 0)
    lookups_.start(listed.name);
}

void Directory::await_lookups(EventLoop& loop, Duration limit) const {
  const TimePoint deadline = Clock::now() + limit;
  while (!lookups_.is_idle() && Clock::now() < deadline && loop.run_for(2ms)) {
  }
}

bool Directory::is_looking_up(std::uint32_t host) const {
  return lookups_.is_pending(control_name_of(hosts_[host])) || lookups_.is_pending(hosts_[host].name);
}

std::vector<Address> Directory::control_addresses(std::uint32_t host) {
  return lookups_.addresses_of(control_name_of(hosts_[host]));
}

bool Directory::is_local(const Address& address) const {
  return address.is_loopback() ||
         std::any_of(interfaces_.begin(), interfaces_.end(),
                     [&](const InterfaceAddress& own) { return own.address == address; });
}

std::optional<Address> Directory::control_source(const Address& peer) {
  for (const Address& own : control_addresses(self_)) {
    if (own.family() == peer.family() && own.is_loopback() == peer.is_loopback() && is_local(own)) return own;
  }
  return std::nullopt;
}

Address Directory::own_address() {
  const std::string& name = hosts_[self_].name;
  const std::vector<Address> addresses = lookups_.addresses_of(name);
  if (addresses.empty()) {
    fail(error(cause::bad_argument, fmt::format("Cannot resolve \"{}\".", name),
               "Check the spelling, or give a numeric address."));
  }
  const auto usable = std::find_if(addresses.begin(), addresses.end(),
                                   [&](const Address& own) { return !own.is_loopback() && is_local(own); });
  if (usable != addresses.end()) return *usable;
  // Debian maps a host's own name to 127.0.1.1, which is not what the others know it by.
  const std::vector<Address> neighbour = lookups_.addresses_of(hosts_[(self_ + 1) % size()].name);
  if (!addresses.front().is_loopback() || neighbour.empty() || neighbour.front().is_loopback())
    return addresses.front();
  return route_source(neighbour.front()).value_or(addresses.front());
}

bool Directory::lists(std::uint32_t host, const Address& address) {
  const Host& listed = hosts_[host];
  const auto among = [&](const std::vector<Address>& addresses) {
    return std::count(addresses.begin(), addresses.end(), address) > 0;
  };
  return has_rail_at(listed, address) || among(control_addresses(host)) ||
         (is_known_by_name(listed) && among(lookups_.addresses_of(listed.name)));
}

bool Directory::allows(std::uint32_t host, const Address& address) {
  if (address.is_multicast() || address.is_any()) return false;
  if (lists(host, address)) return true;
  // A partition has addresses of its own, on the port that the listed address is on.
  const std::vector<Rail>& rails = hosts_[host].rails;
  const bool names_ports =
      (abilities_of(options_.provider).rdma && !options_.pkey.is_default()) ||
      std::any_of(rails.begin(), rails.end(), [](const Rail& rail) { return !rail.address; });
  const auto is_in_subnet = [&](const InterfaceAddress& own) {
    return own.address.shares_prefix(address, own.prefix_length);
  };
  return names_ports && !address.is_loopback() &&
         (std::ranges::any_of(interfaces_, is_in_subnet) || is_routed_by_a_rail(address));
}

void Directory::add_own_rail(const std::string& netdev, const Address& address) {
  if (std::ranges::count(own_rails_, std::pair(netdev, address)) > 0) return;
  own_rails_.emplace_back(netdev, address);
  interfaces_ = list_interface_addresses();  // In a watch, the rail may be new.
}

// The host's own default route leads everywhere, and so vouches for nothing. One that only a rail has stays
// in the fabric.
bool Directory::is_routed_by_a_rail(const Address& address) const {
  return std::ranges::any_of(own_rails_, [&](const auto& rail) {
    const auto& [netdev, source] = rail;
    const std::optional<Route> route =
        source.family() == address.family() ? find_route_by(netdev, address, source) : std::nullopt;
    if (!route || route->prefix_length > 0) return route.has_value();
    const std::optional<Route> usual = find_route(address, std::nullopt);
    return !usual || usual->netdev != netdev;
  });
}

}  // namespace cm
