#include "run/info.hpp"

#include "device/inline_size.hpp"
#include "device/inventory.hpp"
#include "diagnosis/host.hpp"
#include "inspect/switch_ports.hpp"

namespace cm {
namespace {

PortInfo info_of(const Port& port, const HostEvidence& host, SwitchFinder& switches) {
  PortInfo info{.port = port, .netdevs = host.netdevs_of(port)};
  if (port.transport == Transport::Other) return info;
  info.providers = {"cma"};
  info.far_end = switches.behind(port);
  for (const LocalAddress& local : host.addresses) {
    if (host.port_of(local) == &port) info.addresses.push_back(local.address.text());
  }
  if (port.abilities.ib_extensions) info.providers.emplace_back("scm");
  if (!info.netdevs.empty()) info.providers.emplace_back("ip");
  info.default_inline = default_inline_size(open_device(port.device).get(), port.vendor_id, port.part_id);
  return info;
}

}  // namespace

Inventory take_inventory(const std::string& device, std::optional<std::uint8_t> port) {
  Inventory inventory;
  try {
    const HostQuestion question{.device = device, .port = port, .needs_cm = false};
    const HostEvidence host = gather_host(question);
    SwitchFinder switches(host);
    for (const Port& candidate : host.ports) {
      if (question.allows(candidate)) inventory.ports.push_back(info_of(candidate, host, switches));
    }
    if (inventory.ports.empty()) {
      inventory.findings = diagnose_host(question, host).findings;
      std::erase_if(inventory.findings,
                    [](const Finding& finding) { return finding.cause == cause::memlock_limit; });
    } else if (device.empty()) {
      inventory.findings = host.device_problems;
    }
  } catch (const Failure& failure) {
    inventory.findings.push_back(failure.finding());
  }
  return inventory;
}

}  // namespace cm
