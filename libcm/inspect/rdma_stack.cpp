#include "inspect/rdma_stack.hpp"

#include <fcntl.h>
#include <glob.h>

#include <fstream>

#include "core/owned.hpp"

namespace cm {
namespace {

std::vector<std::string> paths_like(const std::string& pattern) {
  glob_t found{};
  const Owned<glob_t, globfree> owner(&found);
  if (glob(pattern.c_str(), 0, nullptr, &found) != 0) return {};
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

std::string last_part(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

std::string first_word(const std::string& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

bool exists(const char* path) {
  return access(path, F_OK) == 0;
}

DeviceNode try_node(const std::string& name) {
  DeviceNode node{"/dev/infiniband/" + name};
  if (const Descriptor opened(open(node.path.c_str(), O_RDWR | O_CLOEXEC)); !opened) node.error = errno;
  return node;
}

KernelDevice read_device(const std::string& path) {
  KernelDevice device{last_part(path)};
  for (const std::string& verbs : paths_like("/sys/class/infiniband_verbs/uverbs*")) {
    if (first_word(verbs + "/ibdev") == device.name) device.node = try_node(last_part(verbs));
  }
  for (const std::string& file : paths_like(path + "/ports/*/gid_attrs/ndevs/0")) {
    if (std::string netdev = first_word(file); !netdev.empty()) device.netdevs.push_back(std::move(netdev));
  }
  for (const std::string& netdev : paths_like(path + "/device/net/*")) {
    device.netdevs.push_back(last_part(netdev));
  }
  return device;
}

std::vector<std::string> infiniband_adapters() {
  std::vector<std::string> adapters;
  for (const std::string& path : paths_like("/sys/bus/pci/devices/*")) {
    // PCI has an InfiniBand class among the network controllers, and one among the serial buses.
    const std::string kind = first_word(path + "/class");
    if (kind.starts_with("0x0207") || kind.starts_with("0x0c06")) adapters.push_back(last_part(path));
  }
  return adapters;
}

}  // namespace

RdmaStack read_rdma_stack() {
  RdmaStack stack{.core_loaded = exists("/sys/class/infiniband"),
                  .cm_loaded = exists("/sys/class/misc/rdma_cm"),
                  .provider_files = paths_like("/etc/libibverbs.d/*"),
                  .cm_node = try_node("rdma_cm")};
  for (const std::string& path : paths_like("/sys/class/infiniband/*")) {
    stack.devices.push_back(read_device(path));
  }
  if (stack.devices.empty()) stack.adapters = infiniband_adapters();
  return stack;
}

}  // namespace cm
