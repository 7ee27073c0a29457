#include "mesh/member/rails.hpp"

#include <algorithm>

#include "core/owned.hpp"
#include "diagnosis/host_subject.hpp"
#include "inspect/switch_ports.hpp"
#include "mesh/control/messages.hpp"
#include "provider/providers.hpp"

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

// Loopback, a dummy or a tunnel is on no wire, and a bridge of containers only on its own host.
bool leads_to_a_wire(const Netdev& netdev, const HostEvidence& evidence) {
  if (netdev.name == "lo" || netdev.kind == "dummy" || netdev.kind == "tun") return false;
  return netdev.kind != "bridge" || std::ranges::any_of(netdev.lower, [&](const std::string& name) {
           const Netdev* lower = evidence.find_netdev(name);
           return lower != nullptr && lower->kind != "veth" && lower->kind != "tun";
         });
}

bool may_bind_to(const std::string& netdev) {
  return bind_to_interface(Descriptor(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get(), netdev);
}

class RailFinder {
 public:
  RailFinder(const MeshOptions& options, const std::vector<Rail>& rails, bool is_listed)
      : options_(options), is_listed_(is_listed), is_sole_(rails.size() == 1) {
    const bool names_ports = std::ranges::any_of(rails, [](const Rail& rail) { return !rail.address; });
    found_.evidence = gather_host({.needs_rdma = abilities_.rdma || names_ports});
    for (const Rail& rail : rails) add_rail(rail);
  }

  HostRails finish() && {
    sites().resize(std::min(sites().size(), most_rails));
    SwitchFinder switches(evidence());
    for (Site& site : sites()) describe(site, switches);
    note_spare_ports();
    return std::move(found_);
  }

 private:
  const HostEvidence& evidence() const { return found_.evidence; }
  std::vector<Site>& sites() { return found_.sites; }

  // IPv4 is best, since only it can join a group on RoCE v2.
  std::optional<Address> address_on(const std::string& netdev) const {
    const LocalAddress* best = nullptr;
    for (const LocalAddress& local : evidence().addresses) {
      if (local.netdev == netdev && !local.is_link_local() &&
          (best == nullptr || local.address.family() < best->address.family()))
        best = &local;
    }
    return best != nullptr ? std::optional(best->address) : std::nullopt;
  }

  bool is_wanted(const Rail& rail, const Port& port) const {
    const bool by_name = abilities_.opens_ports_by_name();
    const bool on_infiniband = port.transport == Transport::InfiniBand;
    const std::vector<const LocalAddress*> addresses = addresses_on(port, evidence());
    // On InfiniBand, plain verbs open the port that an address is on, and a partition has addresses of its
    // own.
    if (rail.address)
      return (by_name || !options_.pkey.is_default()) && on_infiniband &&
             std::ranges::count(addresses, *rail.address, &LocalAddress::address) > 0;
    if (!rail.is_all()) return port.device == rail.device && port.number == rail.port;
    // A port that was given an address is meant to work, so it counts even when it is down.
    return port.transport != Transport::Other &&
           (!addresses.empty() || (port.state == PortState::Active && by_name && on_infiniband));
  }

  void add_port(const Rail& rail, const Port& port) {
    const bool by_lid = abilities_.opens_ports_by_name() && port.transport == Transport::InfiniBand;
    sites().push_back(by_lid ? site_by_lid(port, rail, evidence())
                             : site_on(port, rail, options_, evidence()));
  }

  void add_rail(const Rail& rail) {
    const bool is_device = std::ranges::count(evidence().verbs_devices, rail.device) > 0;
    if (!is_device && rail.port == 1 && evidence().find_netdev(rail.device) != nullptr)
      return add_interface(rail.device);
    const std::size_t before = sites().size();
    for (const Port& port : evidence().ports) {
      if (is_wanted(rail, port)) add_port(rail, port);
    }
    if (abilities_.opens_ports_by_name() && is_sole_ && rail.address) {
      if (const Port* port = port_without_address(*rail.address, is_listed_, evidence()))
        add_port(rail, *port);
    }
    if (rail.is_all() && !abilities_.rdma && sites().size() == before) add_all_interfaces();
    // The host check will say what is wrong with it.
    if (sites().size() == before)
      sites().push_back(
          {rail.address, rail.device, rail.device.empty() ? std::nullopt : std::optional(rail.port)});
  }

  void add_interface(const std::string& netdev) {
    const std::optional<Address> address = address_on(netdev);
    const Port* port = abilities_.rdma
                           ? evidence().port_of({.address = address.value_or(Address()), .netdev = netdev})
                           : nullptr;
    const bool by_lid =
        port != nullptr && abilities_.opens_ports_by_name() && port->transport == Transport::InfiniBand;
    if (by_lid || (port != nullptr && address && !options_.pkey.is_default()))
      return add_port({address}, *port);
    sites().push_back({.address = address,
                       .device = port != nullptr ? port->device : "",
                       .port = port != nullptr ? std::optional(port->number) : std::nullopt,
                       .netdev = netdev});
  }

  void add_all_interfaces() {
    std::vector<std::string> names;
    for (const Netdev& netdev : evidence().netdevs) {
      if (leads_to_a_wire(netdev, evidence()) && address_on(netdev.name)) names.push_back(netdev.name);
    }
    std::ranges::sort(names, is_earlier_device);
    for (const std::string& name : names) add_interface(name);
  }

  void describe(Site& site, SwitchFinder& switches) {
    const LocalAddress* local = site.address ? evidence().find_address(*site.address) : nullptr;
    if (const auto own = site.address ? find_interface(*site.address) : std::nullopt) {
      site.netdev = own->netdev;
      site.prefix_length = own->prefix_length;
    }
    const auto named = std::ranges::find_if(evidence().ports, [&](const Port& port) {
      return port.device == site.device && port.number == site.port;
    });
    const Port* port = named != evidence().ports.end() ? &*named
                       : local != nullptr              ? evidence().port_of(*local)
                                                       : nullptr;
    if (port != nullptr && abilities_.rdma) site.rdma_port = *port;
    const Netdev* netdev = evidence().find_netdev(site.netdev);
    site.has_own_wire = site.address && !site.address->is_loopback() && netdev != nullptr &&
                        leads_to_a_wire(*netdev, evidence());
    if (site.rdma_port && site.rdma_port->transport == Transport::InfiniBand) {
      site.far_end = switches.behind(*site.rdma_port);
    } else if (site.has_own_wire) {
      site.far_end = switches.behind(site.netdev);
    }
    if (!site.has_own_wire || may_bind_to(site.netdev)) return;
    site.has_own_wire = false;
    if (abilities_.rdma || sites().size() == 1) return;
    add_once(found_.findings, warning(cause::untested,
                                      "This kernel does not let a user keep UDP to one interface, so a rail "
                                      "may pass by way of another.",
                                      "Run as root, or on Linux 5.7 or later."));
  }

  void note_spare_ports() {
    std::vector<SparePort>& spare = found_.spare;
    for (const Port& port : evidence().ports) {
      const auto is_on_it = [&](const Site& site) {
        return site.rdma_port && site.rdma_port->name() == port.name();
      };
      if (abilities_.rdma && std::ranges::none_of(sites(), is_on_it))
        spare.push_back(spare_port_of(port, evidence()));
    }
    const bool tests_wires = std::ranges::any_of(sites(), &Site::has_own_wire);
    for (const Netdev& netdev : evidence().netdevs) {
      const auto uses_it = [&](const Site& site) {
        return std::ranges::count(evidence().netdevs_under(site.netdev), netdev.name) > 0;
      };
      if (abilities_.rdma || !tests_wires || !leads_to_a_wire(netdev, evidence()) ||
          std::ranges::any_of(sites(), uses_it))
        continue;
      const std::optional<Address> address = address_on(netdev.name);
      spare.push_back({{.device = netdev.name,
                        .transport = std::string(name_of(Transport::Ip)),
                        .address = address ? address->text() : ""},
                       netdev.up && netdev.carrier});
    }
    spare.resize(std::min(spare.size(), control::most_extras));
  }

  const MeshOptions& options_;
  const ProviderAbilities abilities_ = abilities_of(options_.provider);
  const bool is_listed_;
  const bool is_sole_;
  HostRails found_;
};

}  // namespace

SparePort spare_port_of(const Port& port, const HostEvidence& evidence) {
  const std::vector<const LocalAddress*> addresses = addresses_on(port, evidence);
  return {{.device = port.device,
           .port = port.number,
           .transport = std::string(name_of(port.transport)),
           .address = addresses.empty() ? "" : addresses.front()->address.text()},
          port.state == PortState::Active};
}

HostRails find_rails(const MeshOptions& options, Directory& directory) {
  std::vector<Rail> rails = directory[directory.self()].rails;
  const bool is_listed = !rails.empty();
  if (!is_listed) rails.push_back({directory.own_address()});
  HostRails found = RailFinder(options, rails, is_listed).finish();
  for (const Site& site : found.sites) {
    if (site.address && !site.netdev.empty()) directory.add_own_rail(site.netdev, *site.address);
  }
  return found;
}

}  // namespace cm
