#include "provider/port_choice.hpp"

#include <algorithm>

#include "provider/cm_source.hpp"

namespace cm {

// A device reports events only while it is open, so a reading is trusted for a moment only. The node reads
// the port that it gets afresh.
PortChooser::Reading& PortChooser::reading_of(const std::string& device) {
  const auto known = readings_.find(device);
  if (known != readings_.end() && Clock::now() - known->second.time < 1s) return known->second;
  Findings problems;
  std::vector<Port> ports = ports_of(device, problems);
  return readings_[device] = {Clock::now(), std::move(ports), std::move(problems)};
}

// An IPoIB address is in no GID table.
std::string PortChooser::port_with(const Address& address, Reading& reading) {
  for (const Port& port : reading.ports) {
    if (port.find_gid(address.gid()) != nullptr) return port.name();
  }
  if (reading.ports.size() < 2 ||
      std::ranges::count(reading.ports, Transport::InfiniBand, &Port::transport) == 0)
    return "";
  if (!reading.interfaces) reading.interfaces = gather_interfaces(reading.ports);
  const LocalAddress* local = reading.interfaces->find_address(address);
  const Port* port = local != nullptr ? reading.interfaces->port_of(*local) : nullptr;
  return port != nullptr && port->transport == Transport::InfiniBand ? port->name() : "";
}

PortChoice PortChooser::choose(const NodeConfig& config, std::span<const Address> sources) {
  Reading& reading = reading_of(config.device);
  const bool is_sole = !reading.ports.empty() && reading.ports.front().device == reading.ports.back().device;
  // A port that has the address is the one that was meant, even if it is down or lacks the pkey.
  for (const Address& source : sources) {
    const auto owner = std::ranges::find(reading.ports, port_with(source, reading), &Port::name);
    if (owner != reading.ports.end() && config.device_port.value_or(owner->number) == owner->number)
      return {*owner, {}, is_sole};
  }
  std::vector<Port> ports = ports_that_fit(config, reading.ports, reading.problems);
  std::ranges::stable_partition(ports, [](const Port& port) { return port.abilities.ib_extensions; });
  PortChoice choice{ports.front(), {}, is_sole};
  for (const Port& other : std::span(ports).subspan(1)) {
    if (config.device.empty() && other.abilities.ib_extensions) choice.others.push_back(other.name());
  }
  return choice;
}

}  // namespace cm
