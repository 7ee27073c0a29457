// The devices that librdmacm has open for this process.
#pragma once

#include <rdma/rdma_cma.h>

#include "core/owned.hpp"

namespace cm {

/// librdmacm keeps a removed device open until it next lists the devices. A driver that cannot take a device
/// from a process waits for that, and meanwhile the device cannot come back.
class CmDevices {
 public:
  /// Call it while a device works, so that it is known; and again when nothing uses one that was removed.
  void let_go_of_removed();

 private:
  Owned<ibv_context*, rdma_free_devices> known_;
};

}  // namespace cm
