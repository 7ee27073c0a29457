// From the rails of this host's line to ports and addresses.
#pragma once

#include "diagnosis/survey.hpp"
#include "inspect/host.hpp"
#include "mesh/control/directory.hpp"

namespace cm {

/// A port to test, and the address to use on it. At least one of the two is known.
struct Site {
  std::optional<Address> address;
  std::string device;
  std::optional<std::uint8_t> port;
  /// Plain verbs on InfiniBand, which need no IPoIB. `address` is then set only if its interface works.
  bool by_lid = false;
  // As far as the host has them:
  std::string netdev;
  std::uint32_t prefix_length = 0;
  std::optional<Port> rdma_port;
  SwitchPort far_end;
  bool has_own_wire = false;  ///< Its address is on an interface that traffic can be kept to.
};

struct HostRails {
  HostEvidence evidence;
  std::vector<Site> sites;  ///< In the order of the host's line.
  std::vector<SparePort> spare;
  Findings findings;
};

/// Throws if the host's name is needed, and does not resolve.
HostRails find_rails(const MeshOptions& options, Directory& directory);

SparePort spare_port_of(const Port& port, const HostEvidence& evidence);

}  // namespace cm
