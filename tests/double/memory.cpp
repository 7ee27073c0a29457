// Protection domains, memory regions and device memory.
#include "world.hpp"

namespace verbs_double {

struct DeviceMemory : ibv_dm {
  static constexpr const char* kKind = "dm";
  std::vector<uint8_t> bytes;
  int users = 0;
};

struct Mr : ibv_mr {
  static constexpr const char* kKind = "mr";
  uint64_t iova = 0;   // What work requests call the first byte.
  uintptr_t base = 0;  // Where that byte is.
  unsigned access = 0;
  size_t locked_bytes = 0;
  DeviceMemory* device_memory = nullptr;
};

namespace {

bool fits(uint64_t offset, size_t length, size_t size) {
  return offset <= size && length <= size - offset;
}

Mr& add_region(ibv_pd* pd, const void* base, size_t length, uint64_t iova, unsigned access) {
  Mr& mr = create<Mr>();
  mr.context = pd->context;
  mr.pd = pd;
  mr.length = length;
  mr.lkey = mr.rkey = static_cast<uint32_t>(world().regions.size());
  mr.iova = iova;
  mr.base = reinterpret_cast<uintptr_t>(base);
  mr.access = access;
  world().regions.push_back(&mr);
  ++pd_of(pd).users;
  return mr;
}

ibv_mr* register_memory(ibv_pd* pd, void* address, size_t length, uint64_t iova, unsigned access) {
  const auto lock = lock_world();
  if (const int error = injected("ibv_reg_mr")) return null_with(error);
  const Features& features = context_of(pd->context).device.spec.features;
  const bool remotely_written = access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
  if (remotely_written && !(access & IBV_ACCESS_LOCAL_WRITE)) return null_with(EINVAL);
  size_t locked = 0;
  if (access & IBV_ACCESS_ON_DEMAND) {
    const bool implicit = !address && length == SIZE_MAX;
    if (!features.odp || (implicit && !features.implicit_odp)) return null_with(EOPNOTSUPP);
  } else {
    if (length == 0 || length == SIZE_MAX) return null_with(EINVAL);
    if (!address) return null_with(EFAULT);
    locked = whole_pages(reinterpret_cast<uintptr_t>(address), length);
    if (const int error = lock_memory(context_of(pd->context).device, locked)) return null_with(error);
  }
  Mr& mr = add_region(pd, address, length, access & IBV_ACCESS_ZERO_BASED ? 0 : iova, access);
  mr.addr = address;
  mr.locked_bytes = locked;
  return &mr;
}

int advise_mr(ibv_pd* pd, ibv_advise_mr_advice advice, uint32_t, ibv_sge* sges, uint32_t count) {
  const auto lock = lock_world();
  if (const int error = injected("ibv_advise_mr")) return code_with(error);
  for (uint32_t i = 0; i < count; ++i) {
    if (!registered_bytes(pd, sges[i], advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE))
      return code_with(EFAULT);
    if (!(world().regions[sges[i].lkey]->access & IBV_ACCESS_ON_DEMAND)) return code_with(EINVAL);
  }
  return 0;
}

int copy_to_device(ibv_dm* dm, uint64_t offset, const void* from, size_t length) {
  const auto lock = lock_world();
  if (const int error = injected("ibv_memcpy_to_dm")) return error;
  auto& bytes = static_cast<DeviceMemory*>(dm)->bytes;
  if (!fits(offset, length, bytes.size())) return EFAULT;
  std::memcpy(bytes.data() + offset, from, length);
  return 0;
}

int copy_from_device(void* to, ibv_dm* dm, uint64_t offset, size_t length) {
  const auto lock = lock_world();
  if (const int error = injected("ibv_memcpy_from_dm")) return error;
  const auto& bytes = static_cast<DeviceMemory*>(dm)->bytes;
  if (!fits(offset, length, bytes.size())) return EFAULT;
  std::memcpy(to, bytes.data() + offset, length);
  return 0;
}

ibv_dm* alloc_dm(ibv_context* context, ibv_alloc_dm_attr* attr) {
  const auto lock = lock_world();
  if (const int error = injected("ibv_alloc_dm")) return null_with(error);
  Device& device = context_of(context).device;
  if (attr->length == 0) return null_with(EINVAL);
  if (!fits(device.device_memory_used, attr->length, device.spec.features.device_memory_bytes)) {
    return null_with(ENOMEM);
  }
  DeviceMemory& dm = create<DeviceMemory>();
  dm.context = context;
  dm.memcpy_to_dm = copy_to_device;
  dm.memcpy_from_dm = copy_from_device;
  dm.bytes.resize(attr->length);
  device.device_memory_used += attr->length;
  ++context_of(context).users;
  return &dm;
}

int free_dm(ibv_dm* handle) {
  const auto lock = lock_world();
  if (!is_live(handle, DeviceMemory::kKind, "ibv_free_dm")) return code_with(EINVAL);
  const auto& dm = *static_cast<DeviceMemory*>(handle);
  if (dm.users > 0) return code_with(EBUSY);
  Context& context = context_of(dm.context);
  context.device.device_memory_used -= dm.bytes.size();
  --context.users;
  release(handle);
  return 0;
}

ibv_mr* reg_dm_mr(ibv_pd* pd, ibv_dm* handle, uint64_t offset, size_t length, unsigned access) {
  const auto lock = lock_world();
  if (const int error = injected("ibv_reg_dm_mr")) return null_with(error);
  auto& dm = *static_cast<DeviceMemory*>(handle);
  if (!(access & IBV_ACCESS_ZERO_BASED) || !fits(offset, length, dm.bytes.size())) return null_with(EINVAL);
  Mr& mr = add_region(pd, dm.bytes.data() + offset, length, 0, access);
  mr.device_memory = &dm;
  ++dm.users;
  return &mr;
}

}  // namespace

size_t whole_pages(uintptr_t address, size_t length) {
  constexpr size_t kPage = 4096;
  return (address % kPage + length + kPage - 1) / kPage * kPage;
}

int lock_memory(const Device& device, size_t bytes) {
  if (bytes == 0) return 0;
  if (world().memlock_limit == 0) return EPERM;
  size_t& locked = world().locked_bytes[device.spec.machine];
  if (!fits(locked, bytes, world().memlock_limit)) return ENOMEM;
  locked += bytes;
  return 0;
}

void unlock_memory(const Device& device, size_t bytes) {
  world().locked_bytes[device.spec.machine] -= bytes;
}

bool is_device_memory(uint32_t lkey) {
  return world().regions.at(lkey)->device_memory != nullptr;
}

void install_memory_ops(Context& context) {
  const Features& features = context.device.spec.features;
  if (features.odp) context.advise_mr = advise_mr;
  if (features.device_memory_bytes == 0) return;
  context.alloc_dm = alloc_dm;
  context.free_dm = free_dm;
  context.reg_dm_mr = reg_dm_mr;
}

uint8_t* registered_bytes(const ibv_pd* pd, const ibv_sge& sge, bool for_writing) {
  const auto& regions = world().regions;
  const Mr* mr = sge.lkey < regions.size() ? regions[sge.lkey] : nullptr;
  if (!mr || mr->pd != pd || (for_writing && !(mr->access & IBV_ACCESS_LOCAL_WRITE))) return nullptr;
  if (sge.addr < mr->iova || !fits(sge.addr - mr->iova, sge.length, mr->length)) return nullptr;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): verbs carries addresses as integers
  return reinterpret_cast<uint8_t*>(mr->base + (sge.addr - mr->iova));
}

extern "C" {

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return null_with(error);
  Pd& pd = create<Pd>();
  pd.context = context;
  ++context_of(context).users;
  return &pd;
}

int ibv_dealloc_pd(ibv_pd* pd) {
  const auto lock = lock_world();
  if (!is_live(pd, Pd::kKind, __func__)) return code_with(EINVAL);
  if (pd_of(pd).users > 0) return code_with(EBUSY);
  --context_of(pd->context).users;
  release(pd);
  return 0;
}

// The parentheses keep the header's macro of the same name away.
ibv_mr*(ibv_reg_mr)(ibv_pd* pd, void* address, size_t length, int access) {
  return register_memory(pd, address, length, reinterpret_cast<uintptr_t>(address), access);
}

ibv_mr*(ibv_reg_mr_iova)(ibv_pd* pd, void* address, size_t length, uint64_t iova, int access) {
  return register_memory(pd, address, length, iova, access);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* address, size_t length, uint64_t iova, unsigned access) {
  return register_memory(pd, address, length, iova, access);
}

int ibv_dereg_mr(ibv_mr* handle) {
  const auto lock = lock_world();
  if (!is_live(handle, Mr::kKind, __func__)) return code_with(EINVAL);
  const Mr& mr = *static_cast<Mr*>(handle);
  world().regions[mr.lkey] = nullptr;
  unlock_memory(context_of(mr.context).device, mr.locked_bytes);
  if (mr.device_memory) --mr.device_memory->users;
  --pd_of(mr.pd).users;
  release(handle);
  return 0;
}

}  // extern "C"
}  // namespace verbs_double
