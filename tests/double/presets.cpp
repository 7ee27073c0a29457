// Ready-made devices.
#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include "fabric.hpp"

namespace verbs_double {
namespace {

// Far from the machine's own interface indexes.
constexpr uint32_t kFirstIfindex = 1000;
constexpr uint32_t kIfindexesPerHost = 200;

std::string hex(unsigned value) {
  char text[9];
  std::snprintf(text, sizeof text, "%04x", value);
  return text;
}

std::vector<DeviceSpec> replicate(const DeviceSpec& model, int hosts) {
  std::vector<DeviceSpec> devices(hosts, model);
  for (int i = 0; i < hosts; ++i) {
    DeviceSpec& device = devices[i];
    device.name += std::to_string(i);
    device.guid = 0x0200'00ff'fe00'0001 + i;
    const bool is_ib = model.transport == Transport::InfiniBand;
    const std::string address = "127.0.0." + std::to_string(i + 1);
    const uint32_t ifindex = kFirstIfindex + kIfindexesPerHost * i;
    PortSpec& port = device.ports.emplace_back();
    // Not "eth0": the double does not hide what the kernel says of a real interface of that name.
    port.interfaces = {{(is_ib ? "ib" : "net") + std::to_string(i), address, ifindex}};
    switch (model.transport) {
      case Transport::InfiniBand:
        port.lid = static_cast<uint16_t>(i + 1);
        port.sm_lid = 1;
        port.gids = {{"fe80::200:ff:fe00:" + hex(i + 1), IBV_GID_TYPE_IB}};
        port.pkeys.resize(128);
        port.pkeys[0] = 0xffff;
        break;
      case Transport::RoCE:
        port.gids = {{"fe80::ff:fe00:" + hex(i + 1), IBV_GID_TYPE_ROCE_V2, ifindex},
                     {address, IBV_GID_TYPE_ROCE_V2, ifindex}};
        port.gids.resize(32);
        port.pkeys = {0xffff};
        break;
      case Transport::IWarp:  // The only GID is the MAC address, padded.
        port.gids = {{"200:0:" + hex(i + 1) + "::", IBV_GID_TYPE_IB}};
        break;
    }
  }
  return devices;
}

// Host 0 is a full member of partition 1; hosts 1 and 2 are limited members.
std::vector<DeviceSpec> partitioned() {
  std::vector<DeviceSpec> devices = infiniband(3);
  add_partition(devices[0].ports[0], 0x8001, "127.0.1.1");
  add_partition(devices[1].ports[0], 0x0001, "127.0.1.2");
  add_partition(devices[2].ports[0], 0x0001, "127.0.1.3");
  return devices;
}

}  // namespace

std::vector<DeviceSpec> soft_roce(int hosts) {
  return replicate({.name = "rxe", .vendor_id = 0xffffff}, hosts);
}

std::vector<DeviceSpec> infiniband(int hosts) {
  return replicate({.name = "mlx5_",
                    .transport = Transport::InfiniBand,
                    .vendor_id = 0x02c9,
                    .part_id = 4123,
                    .limits = {.work_requests = 32768,
                               .completions = 4194303,
                               .sges = 30,
                               .sges_per_read = 30,
                               .qps_per_group = 240,
                               .message_bytes = 1 << 30},
                    .features = {.odp = true,
                                 .implicit_odp = true,
                                 .timestamps = true,
                                 .block_self_multicast = true,
                                 .device_memory_bytes = 131072},
                    .habits = {.pins_queues = true, .scatters_to_cqe = true}},
                   hosts);
}

std::vector<DeviceSpec> soft_iwarp(int hosts) {
  return replicate({.name = "siw",
                    .transport = Transport::IWarp,
                    .vendor_id = 0x626d74,
                    .part_id = 1,
                    .limits = {.inline_bytes = 80,
                               .work_requests = 32768,
                               .completions = 3276800,
                               .sges = 6,
                               .sges_per_read = 1,
                               .groups = 0,
                               .qps_per_group = 0},
                    .features = {.atomics = false, .extended_cq = false, .wr_api = false}},
                   hosts);
}

std::vector<DeviceSpec> intel_roce(int hosts, uint32_t part_id) {
  return replicate(
      {.name = "irdma",
       .vendor_id = 0x8086,
       .part_id = part_id,
       .limits = {.inline_bytes = part_id == 14289 ? 48U : 101U, .sges = 13, .sges_per_read = 13},
       .features = {.atomics = false, .wr_api = false, .timestamps = true},
       .habits = {.reset_means_error = true}},
      hosts);
}

std::vector<DeviceSpec> gpu_hosts(int hosts, int infiniband_rails, int roce_rails) {
  const int rails = infiniband_rails + roce_rails;
  std::vector<DeviceSpec> devices = infiniband(hosts * rails);
  const std::vector<DeviceSpec> ethernet = soft_roce(hosts * rails);
  for (int i = 0; i < hosts * rails; ++i) {
    DeviceSpec& device = devices[i];
    device.machine = i / rails;
    const std::string address =
        "127.0." + std::to_string(i % rails) + "." + std::to_string(device.machine + 1);
    if (i % rails >= infiniband_rails) {
      device.transport = Transport::RoCE;
      device.ports = ethernet[i].ports;
      device.ports[0].gids[1].address = address;
    }
    device.ports[0].interfaces[0].address = address;
  }
  return devices;
}

std::vector<DeviceSpec> preset(std::string_view name) {
  constexpr int kHosts = 3;
  if (name == "roce") return soft_roce(kHosts);
  if (name == "infiniband") return infiniband(kHosts);
  if (name == "partitioned") return partitioned();
  if (name == "iwarp") return soft_iwarp(kHosts);
  if (name == "intel") return intel_roce(kHosts);
  if (name == "none") return {};
  throw std::invalid_argument(
      "the verbs double's presets are roce, infiniband, partitioned, iwarp, intel and none");
}

void add_partition(PortSpec& port, uint16_t pkey, const std::string& child_address) {
  const auto slot = std::ranges::find(port.pkeys, 0);
  if (slot == port.pkeys.end()) throw std::invalid_argument("the pkey table is full");
  *slot = pkey;
  if (child_address.empty()) return;
  const InterfaceSpec parent = port.interfaces.at(0);
  port.interfaces.push_back({parent.name + "." + hex(pkey | 0x8000U), child_address,
                             parent.ifindex + static_cast<uint32_t>(port.interfaces.size()), pkey});
}

}  // namespace verbs_double
