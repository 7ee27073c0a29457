// Which switch, and which of its ports, a cable leads to: by lldpd on Ethernet, and by the subnet
// administrator on InfiniBand.
#pragma once

#include <map>

#include "core/result.hpp"
#include "inspect/host.hpp"

namespace cm {

/// By interface, from the output of `lldpctl -f json0`, which may hold anything. An interface with several
/// neighbours is left out, since a switch that passes LLDP on is not among them.
std::map<std::string, SwitchPort> parse_lldp_neighbours(std::string_view json);

/// What cannot be learnt within about a second is empty.
class SwitchFinder {
 public:
  explicit SwitchFinder(const HostEvidence& host) : host_(host) {}

  SwitchPort behind(const Port& port);
  SwitchPort behind(const std::string& netdev);

 private:
  const HostEvidence& host_;
  std::optional<std::map<std::string, SwitchPort>> neighbours_;
};

}  // namespace cm
