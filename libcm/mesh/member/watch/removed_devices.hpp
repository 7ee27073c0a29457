// Lets go of RDMA devices that have been removed while this process ran.
#pragma once

#include <rdma/rdma_cma.h>

namespace cm {

/// librdmacm keeps a device open after its last id is gone, until it next lists the devices. A driver that
/// cannot take a device from a process waits for that, and meanwhile the device cannot come back.
inline void close_removed_devices() {
  if (ibv_context** devices = rdma_get_devices(nullptr)) rdma_free_devices(devices);
}

}  // namespace cm
