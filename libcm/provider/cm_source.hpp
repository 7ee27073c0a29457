// Under the CM the source address fixes the device and the partition, so asking for either means finding one.
#pragma once

#include "provider/cm_channel.hpp"

namespace cm {

struct CmSource {
  std::optional<Address> address;  ///< Nothing leaves the choice to the routing table.
  Pkey pkey;                       ///< For AF_IB, where it is part of the address.
};

/// Throws `pkey_missing` if no port, or no interface, is in the wanted partition.
CmSource choose_source(CmChannel& channel, const NodeConfig& config);

/// The local ports that `config` allows and that have its pkey. Throws, with a port's table, if there is
/// none.
std::vector<Port> ports_with_pkey(const NodeConfig& config);

// Its two halves, for a caller that keeps the ports. An empty `device` is all.
std::vector<Port> ports_of(const std::string& device, Findings& problems);
std::vector<Port> ports_that_fit(const NodeConfig& config, std::span<const Port> all, Findings problems);

}  // namespace cm
