// What lies under libibverbs and librdmacm. Their errors mislead (a forbidden device node is "No such
// file"), so this looks at sysfs and opens the nodes itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cm {

struct DeviceNode {
  std::string path;
  int error = 0;  ///< The errno from opening it.
};

struct KernelDevice {
  std::string name;
  std::optional<DeviceNode> node;  ///< Nothing if ib_uverbs does not serve the device.
  std::vector<std::string> netdevs;
};

struct RdmaStack {
  bool core_loaded = false;
  bool cm_loaded = false;
  std::vector<std::string> adapters;  ///< PCI addresses of InfiniBand adapters; read if no device exists.
  std::vector<KernelDevice> devices;
  std::vector<std::string> provider_files;  ///< In /etc/libibverbs.d.
  DeviceNode cm_node;
};

RdmaStack read_rdma_stack();

}  // namespace cm
