#include "run/ignored_options.hpp"

#include <fmt/format.h>

#include "provider/providers.hpp"

namespace cm {

Finding ignored_option(std::string_view option, std::string_view reason) {
  return warning(cause::bad_argument, fmt::format("{} is ignored: {}.", option, reason), "Leave it out.")
      .with("option", std::string(option));
}

Findings options_without_effect(const std::string& provider, const NodeConfig& config,
                                const PathFacts& facts) {
  Findings findings;
  const auto ignore_if = [&](bool holds, std::string_view option, std::string_view reason) {
    if (holds) findings.push_back(ignored_option(option, reason));
  };
  const Port& port = *facts.port;
  const std::string by_address = fmt::format("the local address belongs to {}", port.name());
  ignore_if(!config.device.empty() && config.device != port.device, "--ib-dev", by_address);
  ignore_if(config.device_port && *config.device_port != port.number, "--ib-port", by_address);

  const bool iwarp = port.transport == Transport::Iwarp;
  ignore_if(iwarp && config.plan.mtu != 0, "--mtu", "on iWARP, TCP chooses the size of packets");

  const bool managed = abilities_of(provider).connection_manager;
  const bool local_route = port.transport == Transport::InfiniBand && !is_multicast(config.role) &&
                           !port.needs_global_header && facts.remote.gid.is_zero();
  const char* const no_header = "packets on this InfiniBand path have no global route header to carry it";
  ignore_if(local_route && config.path.hop_limit, "--hop-limit", no_header);
  // The connection manager also gives it to the subnet manager, which may choose a service level by it.
  const bool chose_level = managed && facts.subnet_path && facts.subnet_path->sl != 0;
  ignore_if(local_route && config.path.tos > 0 && !chose_level, "--tos", no_header);
  if (!facts.other_ports.empty()) findings.push_back(first_of_several_ports(port.name(), facts.other_ports));
  return findings;
}

}  // namespace cm
