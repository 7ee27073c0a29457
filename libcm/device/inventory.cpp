#include "device/inventory.hpp"

#include <endian.h>
#include <fmt/format.h>
#include <net/if.h>

#include <algorithm>
#include <fstream>

#include <cstring>
#include "core/exhaustion.hpp"
#include "core/mtu.hpp"
#include "core/text.hpp"
#include "device/interfaces.hpp"

namespace cm {
namespace {

class DeviceList {
 public:
  DeviceList() : list_(ibv_get_device_list(&count_)) {
    // With no RDMA support in the kernel the list is null too, which is just a host without devices.
    if (!list_ && (errno == EPERM || errno == ENOMEM)) fail(call_failed("ibv_get_device_list", errno));
    if (devices().empty()) require_spare_descriptors();
  }
  std::span<ibv_device*> devices() const {
    return {list_.get(), list_ ? static_cast<std::size_t>(count_) : 0};
  }

 private:
  int count_ = 0;
  Owned<ibv_device*, ibv_free_device_list> list_;
};

PortState state_of(ibv_port_state state) {
  switch (state) {
    case IBV_PORT_INIT: return PortState::Init;
    case IBV_PORT_ARMED: return PortState::Armed;
    case IBV_PORT_ACTIVE:
    case IBV_PORT_ACTIVE_DEFER: return PortState::Active;
    default: return PortState::Down;
  }
}

// One call for the whole device: a table has up to 1024 slots, most of them holes.
std::vector<GidEntry> query_gids(ibv_context* context, std::uint8_t number, std::size_t device_slots) {
  constexpr std::size_t most_in_one_call = 0xffff / sizeof(ibv_gid_entry);
  std::vector<ibv_gid_entry> table(std::clamp<std::size_t>(device_slots, 1, most_in_one_call));
  const ssize_t filled = ibv_query_gid_table(context, table.data(), table.size(), 0);
  if (filled < 0) check_call(static_cast<int>(filled), "ibv_query_gid_table");
  std::vector<GidEntry> gids;
  for (const ibv_gid_entry& entry : std::span(table).first(filled)) {
    if (entry.port_num != number) continue;
    char netdev[IF_NAMESIZE] = "";
    if (entry.ndev_ifindex != 0) if_indextoname(entry.ndev_ifindex, netdev);
    const GidType type = entry.gid_type == IBV_GID_TYPE_ROCE_V2   ? GidType::RoceV2
                         : entry.gid_type == IBV_GID_TYPE_ROCE_V1 ? GidType::RoceV1
                                                                  : GidType::InfiniBand;
    // InfiniBand fills unused slots with the subnet prefix and no GUID.
    if (type == GidType::InfiniBand && entry.gid_index > 0 && entry.gid.global.interface_id == 0) continue;
    gids.push_back({entry.gid_index, Gid::from_bytes(entry.gid.raw), type, netdev});
  }
  return gids;
}

// A device is shared between network namespaces, and its table gives each interface's index as that
// interface's own namespace has it. So the index may mean nothing here, or another interface.
void set_aside_foreign_gids(Port& port) {
  const std::vector<InterfaceAddress> addresses = list_interface_addresses();
  const auto is_own = [&](const GidEntry& entry) {
    const auto holds_it = [&](const InterfaceAddress& own) {
      return own.netdev == entry.netdev && own.address.gid() == entry.gid;
    };
    if (entry.netdev.empty() || std::ranges::any_of(addresses, holds_it)) return !entry.netdev.empty();
    // The default GID is made from the MAC address, even where IPv6 is off.
    return entry.gid.is_link_local() && default_gid_of(entry.netdev).value_or(entry.gid) == entry.gid;
  };
  for (GidEntry& entry : std::exchange(port.gids, {})) {
    const bool own = is_own(entry);
    if (!own) entry.netdev.clear();
    (own ? port.gids : port.foreign_gids).push_back(std::move(entry));
  }
}

Transport transport_of(const ibv_device& device, const ibv_port_attr& attributes) {
  if (device.transport_type == IBV_TRANSPORT_IWARP) return Transport::Iwarp;
  if (device.transport_type != IBV_TRANSPORT_IB) return Transport::Other;
  return attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? Transport::Roce : Transport::InfiniBand;
}

std::vector<Pkey> query_pkeys(ibv_context* context, std::uint8_t number, int table_length) {
  std::vector<Pkey> pkeys;
  for (int index = 0; index < table_length; ++index) {
    __be16 value = 0;
    check_call(ibv_query_pkey(context, number, index, &value), "ibv_query_pkey");
    pkeys.push_back({be16toh(value)});
  }
  return pkeys;
}

Abilities abilities_of(Transport transport, const ibv_device_attr_ex& device) {
  if (transport == Transport::Other) return {};
  // iWARP drivers report atomics and read SGEs that the protocol does not carry.
  const bool ib = transport != Transport::Iwarp;
  const ibv_device_attr& basic = device.orig_attr;
  const bool atomics = ib && basic.atomic_cap != IBV_ATOMIC_NONE;
  constexpr std::uint32_t send_and_receive = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV;
  const bool paging = (device.odp_caps.general_caps & IBV_ODP_SUPPORT) != 0 &&
                      (device.odp_caps.per_transport_caps.rc_odp_caps & send_and_receive) == send_and_receive;
  return {
      .ud = ib,
      .rc = true,
      .multicast = ib && basic.max_mcast_grp > 0,
      .ib_extensions = ib,
      .immediate_data = ib,
      .fetch_and_add = atomics,
      .compare_and_swap = atomics,
      .rdma_read = basic.max_qp_rd_atom > 0,
      .max_sge_per_read = ib ? static_cast<std::uint32_t>(basic.max_sge_rd) : 1,
      .on_demand_paging = paging,
      .implicit_on_demand_paging = paging && (device.odp_caps.general_caps & IBV_ODP_SUPPORT_IMPLICIT) != 0,
      .completion_timestamps = device.completion_timestamp_mask != 0,
      .device_memory = device.max_dm_size != 0,
  };
}

// The number that a file starts with. The kernel writes "Unknown" or 0 for what it cannot tell.
template <class Number>
std::optional<Number> leading_number_in(const std::string& path) {
  Number number = 0;
  return std::ifstream(path) >> number && number > 0 ? std::optional(number) : std::nullopt;
}

LinkSpeed link_speed_of(const Port& port, const ibv_port_attr& attributes) {
  constexpr unsigned xdr = 256;
  const std::string& directory = port.sysfs;
  LinkSpeed link;
  if (port.state != PortState::Down) {
    link = LinkSpeed::from_codes(attributes.active_width, attributes.active_speed);
    // XDR's code does not fit that field, so only sysfs tells it from NDR.
    if (link.speed == "NDR" &&
        leading_number_in<double>(fmt::format("{}/ports/{}/rate", directory, port.number)) > link.rate_gbps)
      link = LinkSpeed::from_codes(attributes.active_width, xdr);
  }
  read_pcie_link(directory + "/device", link);
  return link;
}

ibv_device_attr_ex query_device(ibv_context* context) {
  ibv_device_attr_ex device{};
  check_call(ibv_query_device_ex(context, nullptr, &device), "ibv_query_device_ex");
  return device;
}

}  // namespace

void read_pcie_link(const std::string& directory, LinkSpeed& link) {
  link.pcie_gts = leading_number_in<double>(directory + "/current_link_speed");
  link.pcie_width = leading_number_in<std::uint32_t>(directory + "/current_link_width");
}

std::vector<std::string> list_devices() {
  std::vector<std::string> names;
  const DeviceList list;
  for (ibv_device* device : list.devices()) names.emplace_back(ibv_get_device_name(device));
  std::ranges::sort(names, is_earlier_device);
  return names;
}

DeviceContext open_device(const std::string& name) {
  const DeviceList list;
  for (ibv_device* device : list.devices()) {
    if (name == ibv_get_device_name(device)) {
      return DeviceContext(created(ibv_open_device(device), "ibv_open_device"));
    }
  }
  const std::vector<std::string> others = list_devices();
  if (others.empty()) fail(no_devices());
  fail(error(cause::no_device, fmt::format("IB device {} not found.", name),
             fmt::format("Choose from: {}.", list_of(others, 16))));
}

Port query_port(ibv_context* context, std::uint8_t number) {
  const ibv_device_attr_ex device = query_device(context);
  const ibv_device_attr& basic = device.orig_attr;
  Port port{
      .device = ibv_get_device_name(context->device), .number = number, .sysfs = context->device->ibdev_path};
  if (number < 1 || number > basic.phys_port_cnt) {
    fail(error(
        cause::bad_argument,
        fmt::format("{} has {}, and no port {}.", port.device, count_of(basic.phys_port_cnt, "port"), number),
        "Ports count from 1; `fabcheck info` lists them."));
  }
  ibv_port_attr attributes{};
  check_call(ibv_query_port(context, number, &attributes), "ibv_query_port");
  port.transport = transport_of(*context->device, attributes);
  port.state = state_of(attributes.state);
  port.node_guid = be64toh(basic.node_guid);
  port.firmware.assign(basic.fw_ver, strnlen(basic.fw_ver, sizeof basic.fw_ver));
  port.vendor_id = basic.vendor_id;
  port.part_id = basic.vendor_part_id;
  port.lid = attributes.lid;
  port.manager_lid = attributes.sm_lid;
  port.needs_global_header =
      port.transport == Transport::Roce || (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
  port.active_mtu = mtu_bytes(attributes.active_mtu);
  port.max_mtu = mtu_bytes(attributes.max_mtu);
  port.link = link_speed_of(port, attributes);
  port.gids = query_gids(context, number, attributes.gid_tbl_len * basic.phys_port_cnt);
  if (port.transport == Transport::Roce) set_aside_foreign_gids(port);
  // The port's own length, not the device's max_pkeys: soft-RoCE gives 1 and 64.
  if (port.transport != Transport::Iwarp) port.pkeys = query_pkeys(context, number, attributes.pkey_tbl_len);
  port.abilities = abilities_of(port.transport, device);
  port.limits = {.queue_depth = static_cast<std::uint32_t>(std::min(basic.max_qp_wr, basic.max_cqe)),
                 .scatter_entries = static_cast<std::uint32_t>(basic.max_sge),
                 .groups = static_cast<std::uint32_t>(basic.max_mcast_grp),
                 .qps_per_group = static_cast<std::uint32_t>(basic.max_mcast_qp_attach),
                 // mana leaves it 0. The device will then say what it cannot send.
                 .message_size = attributes.max_msg_sz != 0 ? attributes.max_msg_sz : UINT32_MAX,
                 .device_memory = device.max_dm_size};
  return port;
}

std::vector<Port> list_ports(Findings& problems, const std::string& device) {
  std::vector<Port> ports;
  for (const std::string& name : list_devices()) {
    if (!device.empty() && name != device) continue;
    try {
      const DeviceContext context = open_device(name);
      const unsigned count = query_device(context.get()).orig_attr.phys_port_cnt;
      for (unsigned number = 1; number <= count; ++number) {
        ports.push_back(query_port(context.get(), static_cast<std::uint8_t>(number)));
      }
    } catch (const Failure& failure) {
      problems.push_back(failure.finding());
      problems.back().message = fmt::format("{}: {}", name, failure.what());
    }
  }
  return ports;
}

Finding no_devices() {
  return error(cause::no_device, "No RDMA devices were detected.",
               "Run `fabcheck doctor` to see why; `mckey -P ip` tests the network without one.");
}

}  // namespace cm
