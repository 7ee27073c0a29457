#include "mesh/member/watch/cm_devices.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "device/inventory.hpp"

namespace cm {

void CmDevices::let_go_of_removed() {
  if (ibv_context** present = rdma_get_devices(nullptr)) return known_.reset(present);
  if (known_ == nullptr || !list_devices().empty()) return;
  // When the last device has gone, librdmacm gives up before it closes any. It will close the same numbers
  // later, so they must stay taken.
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (ibv_context** context = known_.get(); *context != nullptr; ++context) {
    for (const int descriptor : {(*context)->cmd_fd, (*context)->async_fd})
      dup3(nothing.get(), descriptor, O_CLOEXEC);
  }
}

}  // namespace cm
