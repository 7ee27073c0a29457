// From the rails of this host's line to ports and addresses.
#include <algorithm>

#include "diagnosis/host_subject.hpp"
#include "mesh/member/local_port.hpp"

namespace cm {
namespace {

// Under cma the address must be in the wanted partition. IPv4 is best, since only it can join a group on RoCE
// v2.
Site site_on(const Port& port, const Rail& rail, const MeshOptions& options, const HostEvidence& evidence) {
  const auto slot =
      options.pkey.partition ? find_partition(port.pkeys, *options.pkey.partition) : options.pkey.index;
  const auto rank = [&](const LocalAddress* local) {
    const Netdev* netdev = evidence.find_netdev(local->netdev);
    const Pkey own = netdev != nullptr ? netdev->ipoib_pkey.value_or(Pkey{}) : Pkey{};
    const Pkey wanted = slot && *slot < port.pkeys.size() ? port.pkeys[*slot] : Pkey{};
    return std::tuple(own.partition() == wanted.partition(), local->address == rail.address, local->up,
                      local->address.family() == Address::Family::Ipv4);
  };
  const std::vector<const LocalAddress*> addresses = addresses_on(port, evidence);
  const auto best = std::max_element(addresses.begin(), addresses.end(),
                                     [&](auto* one, auto* other) { return rank(one) < rank(other); });
  return {best != addresses.end() ? std::optional((*best)->address) : std::nullopt, port.device, port.number};
}

// Here IPoIB carries only the plain UDP that probes are compared with. So any partition's will do, or none.
Site site_by_lid(const Port& port, const Rail& rail, const HostEvidence& evidence) {
  const auto rank = [&](const LocalAddress* local) {
    return std::pair(
        evidence.find_netdev(local->netdev)->ipoib_pkey.value_or(Pkey{}).partition() == Pkey{}.partition(),
        local->address.family() == Address::Family::Ipv4);
  };
  std::vector<const LocalAddress*> addresses = addresses_on(port, evidence);
  std::erase_if(addresses, [&](const LocalAddress* local) {
    const Netdev* netdev = evidence.find_netdev(local->netdev);
    return netdev == nullptr || !netdev->up || !netdev->carrier ||
           (rail.address && local->address != rail.address);
  });
  const auto best = std::ranges::max_element(addresses, {}, rank);
  return {best != addresses.end() ? std::optional((*best)->address) : std::nullopt, port.device, port.number,
          true};
}

// For an address that is on no RDMA port, as when IPoIB is absent: the first InfiniBand port that is active.
// An address in rails= stands for one certain port, so there it must be the only one.
const Port* port_without_address(const Address& address, bool is_listed, const HostEvidence& evidence) {
  std::vector<const Port*> candidates;
  for (const Port& port : evidence.ports) {
    if (std::ranges::count(addresses_on(port, evidence), address, &LocalAddress::address) > 0) return nullptr;
    if (port.transport == Transport::InfiniBand) candidates.push_back(&port);
  }
  if (candidates.empty() || (is_listed && candidates.size() > 1)) return nullptr;
  return *std::ranges::max_element(candidates, {}, &Port::state);
}

}  // namespace

std::vector<Site> find_sites(const MeshOptions& options, Directory& directory) {
  std::vector<Rail> rails = directory[directory.self()].rails;
  const bool is_listed = !rails.empty();
  if (!is_listed) rails.push_back({directory.own_address()});
  const bool by_name = abilities_of(options.provider).opens_ports_by_name();
  // On InfiniBand, plain verbs cannot tell the port from an address, and a partition has addresses of its
  // own.
  const bool needs_port = by_name || !options.pkey.is_default();
  const bool by_port =
      std::any_of(rails.begin(), rails.end(), [](const Rail& rail) { return !rail.address; });
  HostEvidence evidence = by_port || needs_port ? gather_host({}) : HostEvidence{};
  // Natural order, so that mlx5_10 follows mlx5_9 on every host.
  std::sort(evidence.ports.begin(), evidence.ports.end(), [](const Port& one, const Port& other) {
    return std::tuple(one.device.size(), one.device, one.number) <
           std::tuple(other.device.size(), other.device, other.number);
  });

  std::vector<Site> sites;
  for (const Rail& rail : rails) {
    const std::size_t before = sites.size();
    for (const Port& port : evidence.ports) {
      const std::vector<const LocalAddress*> addresses = addresses_on(port, evidence);
      const bool has_address = std::any_of(addresses.begin(), addresses.end(),
                                           [&](auto* local) { return local->address == rail.address; });
      // A port that was given an address is meant to work, so it counts even when it is down.
      const bool wanted = rail.address ? has_address && needs_port && port.transport == Transport::InfiniBand
                          : rail.is_all() ? !addresses.empty() || (port.state == PortState::Active && by_name)
                                          : port.device == rail.device && port.number == rail.port;
      if (!wanted || sites.size() >= most_rails) continue;
      sites.push_back(by_name && port.transport == Transport::InfiniBand
                          ? site_by_lid(port, rail, evidence)
                          : site_on(port, rail, options, evidence));
    }
    if (by_name && rails.size() == 1 && rail.address) {
      if (const Port* port = port_without_address(*rail.address, is_listed, evidence))
        sites.push_back(site_by_lid(*port, rail, evidence));
    }
    // The host check will say what is wrong with it.
    if (sites.size() == before)
      sites.push_back(
          {rail.address, rail.device, rail.device.empty() ? std::nullopt : std::optional(rail.port)});
  }
  return sites;
}

}  // namespace cm
