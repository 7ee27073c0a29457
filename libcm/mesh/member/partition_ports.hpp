// Which ports of this host a check of partitions covers.
#pragma once

#include "core/port.hpp"
#include "diagnosis/survey.hpp"
#include "mesh/control/directory.hpp"

namespace cm {

struct PartitionPorts {
  /// By rail. One that could not be read has only its name. Other transports are here only if the host has
  /// no InfiniBand among its rails.
  std::vector<Port> ports;
  Findings findings;  ///< Why a port cannot take part, or was left out.
  std::vector<SparePort> spare;
};

/// With no rails in the list, they are the port of the host's address or else all its InfiniBand ports.
PartitionPorts find_partition_ports(const MeshOptions& options, Directory& directory);

}  // namespace cm
