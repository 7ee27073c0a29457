// What one port of an RDMA device is, and what it can do.
#pragma once

#include <string_view>
#include <vector>

#include "core/address.hpp"
#include "core/failure.hpp"
#include "core/link_speed.hpp"
#include "core/pkey.hpp"

namespace cm {

/// `Ip` is the kernel's UDP stack, which stands where a device would under the `ip` provider. `Other` is a
/// vendor's own, such as EFA's or usNIC's.
enum class Transport { InfiniBand, Roce, Iwarp, Ip, Other };
enum class PortState { Down, Init, Armed, Active };
enum class GidType { InfiniBand, RoceV1, RoceV2 };

/// "InfiniBand", "RoCE", "iWARP", "IP" or "other".
std::string_view name_of(Transport transport);
/// "DOWN", "INIT", "ARMED" or "ACTIVE".
std::string_view name_of(PortState state);
/// "IB", "RoCE v1" or "RoCE v2".
std::string_view name_of(GidType type);

struct GidEntry {
  std::uint32_t index = 0;
  Gid gid;
  GidType type = GidType::InfiniBand;
  std::string netdev;  ///< Empty on InfiniBand.
};

/// The named attributes that `fabcheck info` shows and the state machine checks.
struct Abilities {
  bool ud = false;
  bool rc = false;
  bool multicast = false;
  bool ib_extensions = false;  ///< InfiniBand's transport: QP states set by hand, LIDs or GIDs, pkeys.
  bool immediate_data = false;
  bool fetch_and_add = false;
  bool compare_and_swap = false;
  bool rdma_read = false;
  std::uint32_t max_sge_per_read = 0;
  bool on_demand_paging = false;
  bool implicit_on_demand_paging = false;
  bool completion_timestamps = false;
  bool device_memory = false;
};

struct PortLimits {
  std::uint32_t queue_depth = 0;  ///< The smaller of a queue's work requests and a CQ's entries.
  std::uint32_t scatter_entries = 0;
  std::uint32_t groups = 0;
  std::uint32_t qps_per_group = 0;
  std::uint32_t message_size = 0;
  std::uint64_t device_memory = 0;
};

struct Port {
  std::string device;
  std::uint8_t number = 1;
  Transport transport = Transport::Roce;
  PortState state = PortState::Down;
  std::uint64_t node_guid = 0;
  std::uint32_t vendor_id = 0;
  std::uint32_t part_id = 0;
  std::uint16_t lid = 0;
  std::uint16_t manager_lid = 0;
  bool needs_global_header = false;  ///< As RoCE does, and a virtual function on InfiniBand.
  std::uint32_t active_mtu = 0;      ///< Bytes.
  std::uint32_t max_mtu = 0;
  std::vector<GidEntry> gids;  ///< Filled slots only.
  std::vector<Pkey> pkeys;     ///< Every slot, so that a position is an index.
  Abilities abilities;
  PortLimits limits;
  LinkSpeed link;
  /// Filled slots whose interfaces are in other network namespaces. `gids` lacks them.
  std::vector<GidEntry> foreign_gids;
  std::string sysfs;  ///< The device's directory.
  std::string firmware;

  /// As "mlx5_0 port 1".
  std::string name() const;
  /// The entry that holds `gid`, RoCE v2 before v1, or null.
  const GidEntry* find_gid(const Gid& gid) const;
  /// The filled slots, as "[0] fe80::1 (RoCE v2, eth0), [3] ...".
  std::string describe_gids() const;
};

/// The order in which all hosts list their devices: mlx5_10 follows mlx5_9.
bool is_earlier_device(std::string_view one, std::string_view other);

/// The finding for a port whose transport is `Other`.
Finding unknown_transport(const Port& port);

/// The warning for a run that took the first of several ports that would all have done.
Finding first_of_several_ports(const std::string& chosen, std::span<const std::string> others);

/// The finding for a port that is not active.
Finding inactive_port(const std::string& port_name, Transport transport, PortState state);

}  // namespace cm
