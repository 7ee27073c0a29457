// A stand-in for libibverbs and librdmacm inside one process, and the controls that tests have over it.
//
// Link `verbs_double` ahead of the real libraries and create a Fabric, or preload it and name a preset in
// the environment variable VERBS_DOUBLE. Each device plays one host. There is no clock: a message is
// delivered, and a CM event queued, within the call that causes it.
#pragma once

#include <rdma/rdma_cma.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace verbs_double {

enum class Transport { InfiniBand, RoCE, IWarp };

// One address of a network interface. On InfiniBand, an interface with its own pkey is an IPoIB child.
struct InterfaceSpec {
  std::string name;
  std::string address;
  uint32_t ifindex = 0;
  uint16_t pkey = 0xffff;
  bool default_route = false;  // Without one, an unbound id has no route to a group or another subnet.
};

struct GidSpec {
  std::string address;  // IPv4 or IPv6 text. Empty for a hole in the table.
  ibv_gid_type type = IBV_GID_TYPE_ROCE_V2;
  uint32_t ifindex = 0;
};

struct PortSpec {
  ibv_port_state state = IBV_PORT_ACTIVE;
  ibv_mtu active_mtu = IBV_MTU_4096;
  uint16_t lid = 0;
  uint16_t sm_lid = 0;
  std::vector<GidSpec> gids;
  std::vector<uint16_t> pkeys;  // The whole table; 0 is an empty slot.
  std::vector<InterfaceSpec> interfaces;
  bool needs_grh = false;                 // On InfiniBand, as a virtual function does.
  std::map<uint8_t, uint8_t> priorities;  // On RoCE, the VLAN priority that the kernel gives each TOS.
};

// The defaults are those of soft-RoCE.
struct Limits {
  uint32_t inline_bytes = 512;
  uint32_t work_requests = 1 << 20;
  uint32_t completions = 32767;
  uint32_t sges = 32;
  uint32_t sges_per_read = 32;
  uint32_t groups = 8192;
  uint32_t qps_per_group = 56;
  uint32_t message_bytes = 1U << 31;  // 0 is no limit, as mana reports it.
};

struct Features {
  bool atomics = true;
  bool extended_cq = true;  // ibv_create_cq_ex
  bool wr_api = true;       // ibv_wr_*
  bool odp = false;
  bool implicit_odp = false;
  bool timestamps = false;
  bool block_self_multicast = false;
  size_t device_memory_bytes = 0;
};

// What a driver does that verbs does not announce.
struct Habits {
  bool pins_queues = false;      // mlx5: CQs and work queues count against the memlock limit, at its sizes.
  bool scatters_to_cqe = false;  // mlx5: 32 bytes or fewer arrive in the completion, and the CPU copies them.
  bool reset_means_error = false;  // irdma: a QP that has been used goes to ERR in place of RESET.
  bool own_transport = false;      // EFA: its node type, transport and link layer are all unspecified.
};

struct DeviceSpec {
  std::string name;
  Transport transport = Transport::RoCE;
  uint64_t guid = 0;
  uint32_t vendor_id = 0;
  uint32_t part_id = 0;
  Limits limits;
  Features features;
  Habits habits;
  std::vector<PortSpec> ports;
  std::string sysfs;  // A directory of the test's, in place of /sys/class/infiniband/NAME.
  int machine = 0;    // Devices of one machine share a memlock limit.
};

// Ready-made hosts with one port each. Device i has the address 127.0.0.(i+1).
std::vector<DeviceSpec> soft_roce(int hosts);   // rxe<i>, eth<i>; GID 0 is link-local, GID 1 the address
std::vector<DeviceSpec> infiniband(int hosts);  // mlx5_<i>, ib<i>; LID i+1, 128 pkey slots, every feature
std::vector<DeviceSpec> soft_iwarp(int hosts);  // siw<i>, eth<i>
std::vector<DeviceSpec> intel_roce(int hosts, uint32_t part_id = 5522);  // irdma<i>, eth<i>

// Hosts with an mlx5 for each rail, one host after another. On rail r, host i has 127.0.r.(i+1).
std::vector<DeviceSpec> gpu_hosts(int hosts, int infiniband_rails, int roce_rails);

// Three hosts of `roce`, `infiniband`, `iwarp` or `intel`, or `none`. Throws on any other name.
// `partitioned` is InfiniBand with partition 1 at 127.0.1.(i+1): host 0 is a full member, and the others
// limited.
std::vector<DeviceSpec> preset(std::string_view name);

// Puts `pkey` in the first empty slot of an InfiniBand port. With an address, adds the IPoIB child too.
void add_partition(PortSpec& port, uint16_t pkey, const std::string& child_address = "");

struct Packet {
  std::string_view source_device;
  std::string_view destination_device;
  uint32_t source_qpn;
  uint32_t destination_qpn;
  uint8_t traffic_class;
  uint8_t service_level;
  bool multicast;
  bool reliable;
  std::vector<uint8_t>& bytes;  // May be altered; the change reaches this destination only.
};

// RC sends a dropped message again, up to its retry count, and discards a duplicate.
enum class Verdict { Deliver, Drop, Duplicate };

// Runs once for each destination QP, under the double's lock: it must call neither verbs nor the Fabric.
using PacketHook = std::function<Verdict(Packet&)>;

enum class CmStep { ResolveAddress, ResolveRoute, Connect, Accept, Join };

// What a QP was last given. It outlives the QP.
struct QpRecord {
  std::string device;
  uint32_t qpn = 0;
  ibv_qp_type type = IBV_QPT_UD;
  ibv_qp_cap asked{};
  uint32_t create_flags = 0;
  uint64_t send_ops_flags = 0;
  ibv_qp_attr attr{};  // attr.cap is what was granted.
};

struct AhRecord {
  std::string device;
  ibv_ah_attr attr{};
};

// While it lives, the ibv_* and rdma_* calls of the process see these devices. Only one exists at a time,
// and its destructor frees whatever was leaked. An unknown device name throws; where `device` is optional,
// empty means all.
class Fabric {
 public:
  explicit Fabric(const std::vector<DeviceSpec>& devices);
  ~Fabric();
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;

  // Fails the nth fallible call from now (1 is the next), once. Calls that release something are not
  // fallible, nor is a poll or a get that finds nothing, so the count does not depend on idle wake-ups.
  void fail_call(size_t nth, int error);
  void fail_call(std::string_view function, size_t nth, int error);
  std::string failed_call() const;  // Empty until the fault has struck.
  size_t call_count() const;
  std::vector<std::string> calls() const;  // In order; the first 65536.

  void silence(CmStep step, std::string_view device = {});
  // Answers with the step's error event. The default status is a refusal by the subnet administrator.
  void refuse(CmStep step, int status = -EINVAL, std::string_view device = {});
  void restore(CmStep step);

  void set_memlock_limit(size_t bytes);
  void on_packet(PacketHook hook);
  void remove_device(std::string_view device);
  void set_port_state(std::string_view device, ibv_port_state state, uint8_t port = 1);
  void lose_memberships(std::string_view device);
  // An event about a QP or a CQ is raised for each one of the device.
  void post_async_event(std::string_view device, ibv_event_type type, uint8_t port = 1);
  // Raised on each id that is bound to the device.
  void post_cm_event(std::string_view device, rdma_cm_event_type type, int status = 0);

  // Counts by kind ("qp", "cm_id", "unacked cq event"...). Empty when nothing has leaked.
  std::map<std::string, size_t> live_objects() const;
  // What would have blocked, leaked silently or corrupted memory in the real libraries.
  std::vector<std::string> violations() const;
  std::vector<QpRecord> qps() const;  // In order of creation, as are the AHs.
  std::vector<AhRecord> ahs() const;
};

}  // namespace verbs_double
