// One QP's registered memory: pinned, paged on demand, or on the device.
#pragma once

#include "device/handles.hpp"
#include "node/config.hpp"

namespace cm {

Finding memlock_exceeded(std::size_t size, std::uint64_t limit);

class Buffers {
 public:
  Buffers(ibv_pd* domain, std::size_t size, const Features& features);

  std::byte* at(std::size_t offset) const { return host_.get() + offset; }
  ibv_sge entry(std::size_t offset, std::uint32_t length) const;

  /// Device memory is worked on in a copy on the host.
  bool on_device() const { return device_memory_ != nullptr; }
  int copy_to_device(std::size_t offset, std::size_t length);
  int copy_from_device(std::size_t offset, std::size_t length);

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::byte* pages) const;
  };

  std::unique_ptr<std::byte, Unmap> host_;
  DeviceMemory device_memory_;
  MemoryRegion region_;
};

}  // namespace cm
