#include "mesh/member/partition_ports.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "diagnosis/host_subject.hpp"
#include "mesh/control/messages.hpp"
#include "mesh/member/rails.hpp"
#include "provider/providers.hpp"
#include "run/doctor.hpp"
#include "run/manager.hpp"

namespace cm {
namespace {

bool is_infiniband_port(const Port& port) {
  return port.transport == Transport::InfiniBand;
}

Finding no_partitions_on(Transport transport) {
  return error(cause::unsupported,
               fmt::format("There are no partitions on {}: only InfiniBand has them.", name_of(transport)),
               "VLANs and ACLs keep hosts apart there. `fabcheck mesh` shows which pairs can talk.");
}

class PortFinder {
 public:
  void add_rail(const Rail& rail) {
    const std::size_t before = found_.ports.size();
    for (const Port& port : evidence_.ports) {
      if (is_on(rail, port) && found_.ports.size() < most_rails) found_.ports.push_back(port);
    }
    // With none active, those that are down say why.
    if (rail.is_all() && std::ranges::none_of(found_.ports, is_infiniband_port))
      std::ranges::copy_if(evidence_.ports, std::back_inserter(found_.ports), is_infiniband_port);
    if (rail.is_all() && found_.ports.empty()) found_.ports = evidence_.ports;
    found_.ports.resize(std::min(found_.ports.size(), most_rails));
    if (found_.ports.size() > before) return;
    found_.ports.push_back({.device = rail.device, .number = rail.port, .transport = Transport::InfiniBand});
    explain({.source = rail.address,
             .device = rail.device,
             .port = rail.device.empty() ? std::nullopt : std::optional(rail.port)},
            error(cause::no_device, fmt::format("No RDMA port matches the rail {}.", rail.text()),
                  "`fabcheck info` lists this host's ports."));
  }

  // A host's name may well stand for its management network, or for nothing.
  void add_default_rail(Directory& directory) {
    Rail rail;
    try {
      rail.address = directory.own_address();
    } catch (const Failure&) {
      return add_rail({});
    }
    const auto is_named = [&](const Port& port) { return is_on(rail, port); };
    add_rail(std::ranges::any_of(evidence_.ports, is_named) ? rail : Rail{});
  }

  PartitionPorts finish(bool isolates) && {
    set_aside_other_transports();
    for (const Port& port : found_.ports) {
      // Traffic still shows what the tables do, but they may be older than partitions.conf.
      if (std::optional<Finding> gone = find_manager_gone(port)) {
        gone->severity = Severity::Warning;
        add_once(found_.findings, std::move(*gone));
      }
      if (!is_infiniband_port(port) || port.state == PortState::Active || port.max_mtu == 0) continue;
      explain({.device = port.device, .port = port.number},
              inactive_port(port.name(), port.transport, port.state));
    }
    note_spare_ports();
    if (isolates) name_unlisted_ports();
    return std::move(found_);
  }

 private:
  bool is_on(const Rail& rail, const Port& port) const {
    const std::vector<const LocalAddress*> addresses = addresses_on(port, evidence_);
    if (rail.address) return std::ranges::count(addresses, *rail.address, &LocalAddress::address) > 0;
    // A port that was given an address is meant to work, so it counts even when it is down.
    if (rail.is_all()) return port.state == PortState::Active || !addresses.empty();
    return (port.device == rail.device && port.number == rail.port) ||
           std::ranges::count(evidence_.netdevs_of(port), rail.device) > 0;
  }

  void explain(HostQuestion question, const Finding& otherwise) {
    question.needs_cm = false;
    const Findings findings = examine_host(question).findings;
    add_once(found_.findings, first_error(findings) != nullptr ? *first_error(findings) : otherwise);
  }

  void set_aside_other_transports() {
    const bool has_infiniband = std::ranges::any_of(found_.ports, is_infiniband_port);
    for (const Port& port : found_.ports) {
      if (is_infiniband_port(port)) continue;
      Finding finding = no_partitions_on(port.transport);
      if (has_infiniband) {
        finding.severity = Severity::Warning;
        finding.message = fmt::format("{} was left out. {}", port.name(), finding.message);
      }
      add_once(found_.findings, std::move(finding));
    }
    if (has_infiniband) std::erase_if(found_.ports, std::not_fn(is_infiniband_port));
  }

  void note_spare_ports() {
    for (const Port& port : evidence_.ports) {
      if (is_infiniband_port(port) && std::ranges::count(found_.ports, port.name(), &Port::name) == 0 &&
          found_.spare.size() < control::most_extras)
        found_.spare.push_back(spare_port_of(port, evidence_));
    }
  }

  // Tenants can meet over any port, so a pass must not seem to cover these.
  void name_unlisted_ports() {
    std::vector<std::string> names;
    for (const SparePort& spare : found_.spare) {
      if (spare.is_active) names.push_back(port_name_of(spare.endpoint));
    }
    if (names.empty()) return;
    found_.findings.push_back(warning(
        cause::untested,
        fmt::format("Isolation was not tested on active ports that are not listed: {}.", list_of(names)),
        "Add --rails all."));
  }

  HostEvidence evidence_ = gather_host({.needs_cm = false});
  PartitionPorts found_;
};

}  // namespace

PartitionPorts find_partition_ports(const MeshOptions& options, Directory& directory) {
  if (!abilities_of(options.provider).rdma) return {.findings = {no_partitions_on(Transport::Ip)}};
  PortFinder finder;
  const std::vector<Rail>& rails = directory[directory.self()].rails;
  if (rails.empty()) finder.add_default_rail(directory);
  for (const Rail& rail : rails) finder.add_rail(rail);
  return std::move(finder).finish(!options.partitions->isolated_label.empty() && !rails.empty());
}

}  // namespace cm
