#include "provider/cm_source.hpp"

#include <fmt/format.h>

#include "device/interfaces.hpp"
#include "device/inventory.hpp"
#include "node/verify.hpp"

namespace cm {
namespace {

Pkey wanted_pkey(const NodeConfig& config, const Port& port) {
  return port.pkeys.empty() ? Pkey{} : port.pkeys[choose_pkey(port.pkeys, config.pkey, port.name())];
}

// Whether binding to `address` lands on one of `ports`, in the wanted partition.
bool serves(CmChannel& channel, const NodeConfig& config, const Address& address,
            const std::vector<Port>& ports) {
  const CmId trial(channel, port_space_of(config), [](CmEvent) {});
  if (rdma_bind_addr(trial.get(), CmAddress(address, 0, trial->ps).get()) != 0 || trial->verbs == nullptr)
    return false;
  const Pkey bound{be16toh(trial->route.addr.addr.ibaddr.pkey)};
  return std::any_of(ports.begin(), ports.end(), [&](const Port& port) {
    const bool any_partition = config.pkey.is_default() || port.transport != Transport::InfiniBand;
    return port.device == ibv_get_device_name(trial->verbs->device) && port.number == trial->port_num &&
           (any_partition || bound.partition() == wanted_pkey(config, port).partition());
  });
}

Finding no_interface(const NodeConfig& config, const Port& port) {
  if (port.transport != Transport::InfiniBand || config.pkey.is_default()) {
    return error(cause::no_route, fmt::format("{} has no IP address to send from.", port.name()),
                 "Give its netdev one.");
  }
  const std::uint16_t pkey = wanted_pkey(config, port).as_full_member().value;
  return error(
      cause::pkey_missing,
      fmt::format("{} is in partition {:#06x}, but no IPoIB interface with an address is.", port.name(),
                  pkey),
      fmt::format("Add one (ip link add link ib0 name ib0.{0:04x} type ipoib pkey {0:#06x}) and give it an "
                  "address, or use `--provider scm`, which needs none.",
                  pkey));
}

}  // namespace

std::vector<Port> ports_of(const std::string& device, Findings& problems) {
  std::vector<Port> ports = list_ports(problems, device);
  if (ports.empty() && !device.empty()) open_device(device);  // It says why not.
  return ports;
}

std::vector<Port> ports_with_pkey(const NodeConfig& config) {
  Findings problems;
  const std::vector<Port> ports = ports_of(config.device, problems);
  return ports_that_fit(config, ports, problems);
}

std::vector<Port> ports_that_fit(const NodeConfig& config, std::span<const Port> all, Findings problems) {
  std::vector<Port> ports;
  for (const Port& port : all) {
    if (config.device_port && port.number != *config.device_port) continue;
    try {
      verify_port(config, port);
      ports.push_back(port);
    } catch (const Failure& failure) {
      // A port that is merely down says least about why the user's choice does not work.
      problems.insert(failure.finding().cause == cause::port_down ? problems.end() : problems.begin(),
                      failure.finding());
    }
  }
  if (!ports.empty()) return ports;
  if (!problems.empty()) fail(problems.front());
  if (list_devices().empty()) fail(no_devices());
  fail(error(cause::bad_argument, fmt::format("There is no port {}.", config.device_port.value_or(0)),
             "Ports count from 1; `fabcheck info` lists them."));
}

CmSource choose_source(CmChannel& channel, const NodeConfig& config) {
  if (config.pkey.is_default() && config.device.empty() && !config.device_port) return {config.source};
  const Address& target =
      is_multicast(config.role) ? config.groups.front() : config.source.value_or(config.peer);
  const bool native = config.source.value_or(config.peer).family() == Address::Family::InfiniBand;
  // An IP source that was given is confirmed by the Verifying state.
  if (config.source && !native) return {config.source};

  const std::vector<Port> ports = ports_with_pkey(config);
  if (native) {
    const auto owner = std::find_if(ports.begin(), ports.end(), [&](const Port& port) {
      return config.source && port.find_gid(config.source->gid()) != nullptr;
    });
    return {config.source, wanted_pkey(config, owner != ports.end() ? *owner : ports.front())};
  }
  // A raw MGID needs a source of either IP family.
  const bool raw = target.family() == Address::Family::InfiniBand;
  if (const auto routed = raw ? std::nullopt : route_source(target);
      routed && serves(channel, config, *routed, ports)) {
    return {routed};
  }
  std::optional<Address> found;
  for (const InterfaceAddress& candidate : list_interface_addresses()) {
    const Address& address = candidate.address;
    if ((!raw && address.family() != target.family()) || !serves(channel, config, address, ports)) continue;
    if (address.shares_prefix(target, candidate.prefix_length)) return {address};
    if (!found || found->gid().is_link_local()) found = address;
  }
  if (!found) fail(no_interface(config, ports.front()));
  return {found};
}

}  // namespace cm
