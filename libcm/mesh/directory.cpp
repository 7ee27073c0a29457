#include "mesh/directory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace cm {
namespace {

std::string_view short_name(std::string_view name) {
  return name.substr(0, name.find('.'));
}

}  // namespace

std::uint32_t position_of(std::span<const Host> hosts, const std::string& name, std::string_view option) {
  const auto found = std::find_if(hosts.begin(), hosts.end(),
                                  [&](const Host& host) { return same_host_name(host.name, name); });
  if (found != hosts.end()) return static_cast<std::uint32_t>(found - hosts.begin());
  fail(error(cause::bad_argument, fmt::format("{} {} is not in the host list.", option, name),
             "Spell it as the list does."));
}

Directory::Directory(const MeshOptions& options)
    : options_(options),
      hosts_(options.hosts),
      leader_(options.leader.empty() ? 0 : position_of(hosts_, options.leader, "--leader")) {
  for (const Host& host : hosts_) positions_.emplace(lower_case(host.name), positions_.size());
  self_ = options.self.empty() ? find_self() : position_of(hosts_, options.self, "--self");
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

const std::vector<Address>& Directory::resolved(const std::string& name) {
  const auto [entry, added] = resolved_.try_emplace(name);
  try {
    if (added) entry->second = resolve_name(name);
  } catch (const Failure&) {
    // It stays empty, and whoever needs the address says so.
  }
  return entry->second;
}

const std::vector<Address>& Directory::control_addresses(std::uint32_t host) {
  return resolved(hosts_[host].control.empty() ? hosts_[host].name : hosts_[host].control);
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
  const std::vector<Address> addresses = resolved(name).empty() ? resolve_name(name) : resolved(name);
  const auto usable = std::find_if(addresses.begin(), addresses.end(),
                                   [&](const Address& own) { return !own.is_loopback() && is_local(own); });
  if (usable != addresses.end()) return *usable;
  // Debian maps a host's own name to 127.0.1.1, which is not what the others know it by.
  const std::vector<Address>& neighbour = resolved(hosts_[(self_ + 1) % size()].name);
  if (!addresses.front().is_loopback() || neighbour.empty() || neighbour.front().is_loopback())
    return addresses.front();
  return route_source(neighbour.front()).value_or(addresses.front());
}

bool Directory::lists(std::uint32_t host, const Address& address) {
  const Host& listed = hosts_[host];
  const auto among = [&](const std::vector<Address>& addresses) {
    return std::count(addresses.begin(), addresses.end(), address) > 0;
  };
  const bool needs_name = listed.control.empty() || listed.rails.empty();
  return std::any_of(listed.rails.begin(), listed.rails.end(),
                     [&](const Rail& rail) { return rail.address == address; }) ||
         among(control_addresses(host)) || (needs_name && among(resolved(listed.name)));
}

bool Directory::allows(std::uint32_t host, const Address& address) {
  if (address.is_multicast() || address.is_any()) return false;
  if (lists(host, address)) return true;
  // A partition has addresses of its own, on the port that the listed address is on.
  const std::vector<Rail>& rails = hosts_[host].rails;
  const bool names_ports =
      (options_.provider != "ip" && !options_.pkey.is_default()) ||
      std::any_of(rails.begin(), rails.end(), [](const Rail& rail) { return !rail.address; });
  return names_ports && !address.is_loopback() &&
         std::any_of(interfaces_.begin(), interfaces_.end(), [&](const InterfaceAddress& own) {
           return own.address.shares_prefix(address, own.prefix_length);
         });
}

}  // namespace cm
