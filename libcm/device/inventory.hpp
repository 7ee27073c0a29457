// This host's RDMA devices and their ports.
#pragma once

#include <infiniband/verbs.h>

#include "core/owned.hpp"
#include "core/port.hpp"

namespace cm {

using DeviceContext = Owned<ibv_context, ibv_close_device>;

/// The devices that libibverbs can drive, in an order that all hosts share. Empty, not an error, on a host
/// with no RDMA.
std::vector<std::string> list_devices();

/// Throws `no_device`, naming the others, if there is none of that name.
DeviceContext open_device(const std::string& name);

Port query_port(ibv_context* context, std::uint8_t number);

/// Every port of `device`, or of all. A device that cannot be read adds to `problems`, and does not hide the
/// rest.
std::vector<Port> list_ports(Findings& problems, const std::string& device = {});

/// The finding for a host where `list_devices` is empty.
Finding no_devices();

/// Fills in what a PCI device's directory in sysfs tells.
void read_pcie_link(const std::string& directory, LinkSpeed& link);

}  // namespace cm
