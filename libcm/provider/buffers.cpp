#include "provider/buffers.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include "device/machine_limits.hpp"

namespace cm {
namespace {

std::byte* map_pages(std::size_t size) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail(call_failed("mmap", errno));
  return static_cast<std::byte*>(pages);
}

Finding registration_failed(int error_number, std::size_t size) {
  const std::optional<std::uint64_t> limit = lockable_bytes();
  // A limit of zero gives EPERM.
  if (!limit || (error_number != ENOMEM && error_number != EPERM))
    return call_failed("ibv_reg_mr", error_number);
  return memlock_exceeded(size, *limit);
}

}  // namespace

Finding memlock_exceeded(std::size_t size, std::uint64_t limit) {
  return error(cause::memlock_limit,
               fmt::format("Could not register {} more bytes: this process may lock only {} KiB.", size,
                           limit / 1024),
               "Raise the limit: `ulimit -l unlimited`, memlock in limits.conf, or LimitMEMLOCK=infinity for "
               "a service.")
      .with("memlock_bytes", limit);
}

void Buffers::Unmap::operator()(std::byte* pages) const {
  munmap(pages, size);
}

Buffers::Buffers(ibv_pd* domain, std::size_t size, const Features& features)
    : host_(map_pages(size), {size}) {
  if (features.device_memory) {
    ibv_alloc_dm_attr attributes{.length = size};
    device_memory_.reset(created(ibv_alloc_dm(domain->context, &attributes), "ibv_alloc_dm"));
    region_.reset(created(
        ibv_reg_dm_mr(domain, device_memory_.get(), 0, size, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ZERO_BASED),
        "ibv_reg_dm_mr"));
    return;
  }
  const unsigned access = IBV_ACCESS_LOCAL_WRITE | (features.on_demand_paging ? IBV_ACCESS_ON_DEMAND : 0);
  region_.reset(features.implicit_on_demand_paging ? ibv_reg_mr(domain, nullptr, SIZE_MAX, access)
                                                   : ibv_reg_mr(domain, host_.get(), size, access));
  if (!region_) fail(registration_failed(errno, size));
  if (features.prefetch) {
    ibv_sge all = entry(0, static_cast<std::uint32_t>(std::min<std::size_t>(size, UINT32_MAX)));
    check_call(
        ibv_advise_mr(domain, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IB_UVERBS_ADVISE_MR_FLAG_FLUSH, &all, 1),
        "ibv_advise_mr");
  }
}

ibv_sge Buffers::entry(std::size_t offset, std::uint32_t length) const {
  return {on_device() ? offset : reinterpret_cast<std::uintptr_t>(at(offset)), length, region_->lkey};
}

int Buffers::copy_to_device(std::size_t offset, std::size_t length) {
  return ibv_memcpy_to_dm(device_memory_.get(), offset, at(offset), length);
}

int Buffers::copy_from_device(std::size_t offset, std::size_t length) {
  return ibv_memcpy_from_dm(at(offset), device_memory_.get(), offset, length);
}

}  // namespace cm
