#include "diagnosis/host_stack.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "core/text.hpp"

namespace cm {
namespace {

constexpr std::uint64_t mebibyte = 1 << 20;
constexpr std::uint64_t least_lockable = mebibyte;
constexpr std::uint64_t ample_lockable = 64 * mebibyte;

bool is_listed(const HostEvidence& evidence, const std::string& device) {
  return std::count(evidence.verbs_devices.begin(), evidence.verbs_devices.end(), device) != 0;
}

bool is_readable(const HostEvidence& evidence, const std::string& device) {
  return std::any_of(evidence.ports.begin(), evidence.ports.end(),
                     [&](const Port& port) { return port.device == device; });
}

// A device that the kernel has and this process cannot use, if the question depends on it.
const KernelDevice* unusable_device(const HostQuestion& question, const HostEvidence& evidence,
                                    std::span<const std::string> netdevs) {
  const KernelDevice* found = nullptr;
  for (const KernelDevice& device : evidence.stack.devices) {
    if (is_readable(evidence, device.name)) continue;
    const bool on_path = std::find_first_of(netdevs.begin(), netdevs.end(), device.netdevs.begin(),
                                            device.netdevs.end()) != netdevs.end();
    if (question.device.empty() ? on_path : device.name == question.device) return &device;
    if (evidence.ports.empty() && found == nullptr) found = &device;
  }
  return found;
}

void report_no_device(const RdmaStack& stack, HostCheck& check) {
  if (!stack.adapters.empty()) {
    check.report(
        HostItem::Module, "an adapter has no driver",
        error(cause::no_driver,
              fmt::format("The InfiniBand adapter at PCI {} has no RDMA device in the kernel.",
                          list_of(stack.adapters)),
              "Load its RDMA driver (modprobe mlx5_ib, hfi1 or the like), and read dmesg if that fails.")
            .with("adapters", list_of(stack.adapters, 16)));
    return;
  }
  check.report(
      HostItem::Module, stack.core_loaded ? "the kernel has no RDMA device" : "ib_core is not loaded",
      error(cause::no_device,
            fmt::format("No RDMA devices were detected: {}.",
                        stack.core_loaded ? "the kernel supports RDMA, but has no device"
                                          : "the kernel has no RDMA module loaded"),
            "Load the adapter's RDMA driver (mlx5_ib, irdma, bnxt_re), or add soft-RoCE with `rdma link "
            "add rxe0 type rxe netdev eth0`. A container must be given the device. `mckey -P ip` "
            "tests the network without one.")
          .with("ib_core_loaded", stack.core_loaded));
}

// Returns false if the node opens.
bool report_node(const DeviceNode& node, HostCheck& check) {
  if (node.error == 0) return false;
  const auto failed = [&](const char* cause, const std::string& message, const char* fix) -> Finding {
    return error(cause, message, fix).with("path", node.path).with("errno", node.error);
  };
  if (node.error == EACCES || node.error == EPERM) {
    check.pass(HostItem::DeviceNode, node.path);
    check.report(
        HostItem::Permission, fmt::format("{}: {}", node.path, error_text(node.error)),
        failed(cause::permission_denied,
               fmt::format("This user may not open {}: {}.", node.path, error_text(node.error)),
               "Let it read and write the nodes (rdma-core's udev rules give uverbs* and rdma_cm mode "
               "0666). In a container, allow the devices too (--device /dev/infiniband)."));
  } else if (node.error == ENOENT || node.error == ENXIO || node.error == ENODEV) {
    check.report(HostItem::DeviceNode, fmt::format("{}: {}", node.path, error_text(node.error)),
                 failed(cause::no_device_node,
                        fmt::format("The kernel has the device, but its node {} is {}.", node.path,
                                    node.error == ENOENT ? "missing" : "stale"),
                        "Have udev make it again (udevadm trigger --action=add). In a container, pass it in "
                        "(--device /dev/infiniband)."));
  } else {
    check.report(HostItem::DeviceNode, node.path, call_failed("Opening " + node.path, node.error));
  }
  return true;
}

void report_no_provider(const KernelDevice& device, const RdmaStack& stack, HostCheck& check) {
  const bool none = stack.provider_files.empty();
  check.report(
      HostItem::Provider, "none for " + device.name,
      error(cause::no_driver,
            fmt::format("The kernel has {}, but libibverbs has no provider for it{}.", device.name,
                        none ? ": /etc/libibverbs.d is empty" : ""),
            "Install the providers (ibverbs-providers on Debian, libibverbs on Red Hat), from the same "
            "source as libibverbs. IBV_SHOW_WARNINGS=1 shows why one does not load.")
          .with("device", device.name)
          .with("provider_files", stack.provider_files.size()));
}

void report_unreadable(const HostEvidence& evidence, HostCheck& check) {
  for (const Finding& problem : evidence.device_problems) {
    check.report(problem.cause == cause::permission_denied ? HostItem::Permission : HostItem::DeviceNode,
                 "a device cannot be read", problem);
  }
}

void report_unusable(const KernelDevice& device, const HostEvidence& evidence, HostCheck& check) {
  if (!device.node) {
    check.report(HostItem::Module, "ib_uverbs is not loaded",
                 error(cause::no_driver,
                       fmt::format("The kernel has {}, but does not offer it to programs.", device.name),
                       "Run `modprobe ib_uverbs`.")
                     .with("device", device.name));
    return;
  }
  check.pass(HostItem::Module, device.name);
  if (is_listed(evidence, device.name)) {
    check.pass(HostItem::Provider, "libibverbs drives " + device.name);
    if (!report_node(*device.node, check)) report_unreadable(evidence, check);
    return;
  }
  // libibverbs also leaves out a device whose node it cannot find.
  const bool node_explains = device.node->error != 0 && !evidence.stack.provider_files.empty();
  if (!node_explains) report_no_provider(device, evidence.stack, check);
  report_node(*device.node, check);
}

void check_connection_manager(const HostEvidence& evidence, HostCheck& check) {
  if (evidence.cm_error == 0) return;
  if (!evidence.stack.cm_loaded && evidence.stack.cm_node.error == ENOENT) {
    check.report(HostItem::Module, "rdma_ucm is not loaded",
                 error(cause::no_driver, "The kernel does not offer the RDMA connection manager to programs.",
                       "Run `modprobe rdma_ucm`, or use `--provider scm`, which does without it."));
  } else if (!report_node(evidence.stack.cm_node, check)) {
    check.report(HostItem::DeviceNode, "librdmacm does not start",
                 call_failed("rdma_create_event_channel", evidence.cm_error));
  }
}

void check_memlock(const std::optional<std::uint64_t>& lockable, HostCheck& check) {
  if (!lockable) return check.pass(HostItem::Memlock, "no limit");
  const std::string amount = *lockable < mebibyte ? fmt::format("{} KiB", *lockable / 1024)
                                                  : fmt::format("{} MiB", *lockable / mebibyte);
  if (*lockable >= ample_lockable) return check.pass(HostItem::Memlock, amount);
  const bool too_low = *lockable < least_lockable;
  check.report(
      HostItem::Memlock, amount,
      (too_low ? error : warning)(
          cause::memlock_limit,
          fmt::format("This process may lock only {} of memory, too little for {}.", amount,
                      too_low ? "RDMA queues and buffers" : "many queues or large messages"),
          "Raise the limit: `ulimit -l unlimited`, memlock in /etc/security/limits.conf, "
          "LimitMEMLOCK=infinity for a service such as slurmd, or --ulimit memlock=-1 for a container.")
          .with("memlock_bytes", *lockable));
}

void report_unknown_device(const HostQuestion& question, const HostEvidence& evidence, HostCheck& check) {
  check.report(HostItem::Module, "no device " + question.device,
               error(cause::no_device, fmt::format("IB device {} not found.", question.device),
                     fmt::format("Choose from: {}.", list_of(evidence.verbs_devices, 16))));
}

}  // namespace

bool check_rdma_stack(const HostQuestion& question, const HostEvidence& evidence,
                      std::span<const std::string> netdevs, HostCheck& check) {
  if (evidence.verbs_devices.empty() && evidence.stack.devices.empty()) {
    report_no_device(evidence.stack, check);
    return false;
  }
  bool usable = false;
  if (const KernelDevice* device = unusable_device(question, evidence, netdevs)) {
    report_unusable(*device, evidence, check);
  } else if (!question.device.empty() && !is_listed(evidence, question.device)) {
    report_unknown_device(question, evidence, check);
  } else {
    check.pass(HostItem::Module, list_of(evidence.verbs_devices, 8));
    check.pass(HostItem::Provider, "libibverbs drives " + count_of(evidence.verbs_devices.size(), "device"));
    usable = question.device.empty() ? !evidence.ports.empty() : is_readable(evidence, question.device);
    if (usable) {
      check.pass(HostItem::DeviceNode, question.needs_cm ? "verbs and the connection manager" : "verbs");
      check.pass(HostItem::Permission, "read and write");
      if (question.needs_cm) check_connection_manager(evidence, check);
    } else {
      report_unreadable(evidence, check);
    }
  }
  check_memlock(evidence.lockable_bytes, check);
  return usable;
}

}  // namespace cm
