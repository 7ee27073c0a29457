// Owning types for verbs objects.
#pragma once

#include <infiniband/verbs.h>

#include "core/owned.hpp"

namespace cm {

// ibv_free_dm is static, so a type that named it would differ in each file.
inline int free_device_memory(ibv_dm* memory) {
  return ibv_free_dm(memory);
}

using ProtectionDomain = Owned<ibv_pd, ibv_dealloc_pd>;
using MemoryRegion = Owned<ibv_mr, ibv_dereg_mr>;
using DeviceMemory = Owned<ibv_dm, free_device_memory>;
using CompletionChannel = Owned<ibv_comp_channel, ibv_destroy_comp_channel>;
using CompletionQueue = Owned<ibv_cq, ibv_destroy_cq>;
using QueuePair = Owned<ibv_qp, ibv_destroy_qp>;
using AddressHandle = Owned<ibv_ah, ibv_destroy_ah>;

}  // namespace cm
