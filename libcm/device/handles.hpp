// Owning types for verbs objects.
#pragma once

#include <infiniband/verbs.h>

#include "core/owned.hpp"

namespace cm {

using ProtectionDomain = Owned<ibv_pd, ibv_dealloc_pd>;
using MemoryRegion = Owned<ibv_mr, ibv_dereg_mr>;
using DeviceMemory = Owned<ibv_dm, ibv_free_dm>;
using CompletionChannel = Owned<ibv_comp_channel, ibv_destroy_comp_channel>;
using CompletionQueue = Owned<ibv_cq, ibv_destroy_cq>;
using QueuePair = Owned<ibv_qp, ibv_destroy_qp>;
using AddressHandle = Owned<ibv_ah, ibv_destroy_ah>;

}  // namespace cm
