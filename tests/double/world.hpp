// The double's state. Each object extends the C struct that callers hold. Every exported function takes the
// one lock, and everything declared here expects it to be held.
#pragma once

#include <array>
#include <cstring>
#include <memory>
#include <optional>

#include "fabric.hpp"
#include "queues.hpp"

namespace verbs_double {

using Gid = std::array<uint8_t, 16>;  // Also an IP address, with IPv4 in its mapped form.

constexpr uint16_t kFullMember = 0x8000;
constexpr uint16_t kFirstMulticastLid = 0xc000;
constexpr uint32_t kMulticastQpn = 0xffffff;
constexpr uint8_t kReadDepth = 128;

struct Device;
struct Qp;

struct Interface : InterfaceSpec {
  Gid ip{};
  struct Port* port = nullptr;
};

struct Port {
  Device* device = nullptr;
  uint8_t number = 0;
  PortSpec spec;
  std::vector<Gid> gids;      // Zero for a hole.
  std::map<Gid, int> joined;  // Full memberships: the network forwards only these groups to the port.
  uint32_t bad_pkeys = 0;
  uint32_t bad_qkeys = 0;

  bool active() const { return spec.state == IBV_PORT_ACTIVE; }
  int gid_index(const Gid& gid) const;  // Prefers RoCE v2; -1 if absent.
  int pkey_index(uint16_t pkey) const;  // Of the same partition, preferring the full entry; -1 if absent.
};

struct Context : verbs_context {
  static constexpr const char* kKind = "context";
  explicit Context(Device& owner);
  ~Context();
  Device& device;
  EventQueue<ibv_async_event> events;
  int users = 0;
};

struct Pd : ibv_pd {
  static constexpr const char* kKind = "pd";
  int users = 0;
};

struct Device : ibv_device {
  DeviceSpec spec;
  std::deque<Port> ports;
  bool removed = false;
  std::vector<Context*> contexts;
  std::map<uint32_t, Qp*> qps;
  uint32_t next_qpn = 17;  // As on real hosts, QP numbers repeat from one device to the next.
  std::map<Gid, std::vector<Qp*>> attached;
  size_t device_memory_used = 0;
  // librdmacm keeps a context and a default PD for itself, so they are not leaks.
  std::unique_ptr<Context> cm_context;
  Pd cm_pd{};

  bool is(Transport transport) const { return spec.transport == transport; }
  Port* port(unsigned number) { return number >= 1 && number <= ports.size() ? &ports[number - 1] : nullptr; }
};

struct CompletionChannel : ibv_comp_channel {
  static constexpr const char* kKind = "comp_channel";
  EventQueue<struct Cq*> events;
};

struct Completion {
  ibv_wc wc{};
  uint64_t timestamp = 0;
  Qp* sender = nullptr;  // Polling this frees the sender's queue up to `send_number`.
  uint64_t send_number = 0;
};

struct Cq : ibv_cq_ex {
  static constexpr const char* kKind = "cq";
  enum class Armed { No, Solicited, Any };
  Ring<Completion> entries;
  Completion current;  // Between ibv_start_poll and ibv_end_poll.
  uint64_t wc_flags = 0;
  Armed armed = Armed::No;
  bool polling = false;
  bool overrun = false;
  size_t locked_bytes = 0;
  size_t unacked = 0;
  int users = 0;
};

// Where an address vector leads.
struct Path {
  ibv_ah_attr attr{};
  Port* destination = nullptr;  // Null for a group, or if no port has the address.
};

struct Ah : ibv_ah {
  static constexpr const char* kKind = "ah";
  Path path;
};

struct Send {
  uint64_t wr_id = 0;
  uint64_t number = 0;
  unsigned flags = 0;
  ibv_wc_status status = IBV_WC_SUCCESS;
  std::optional<__be32> immediate;
  Path path;
  uint32_t remote_qpn = 0;
  uint32_t remote_qkey = 0;
  std::vector<uint8_t> bytes;
};

struct Receive {
  uint64_t wr_id = 0;
  std::vector<ibv_sge> sges;
};

// A request under construction through ibv_wr_*.
struct StagedSend {
  ibv_send_wr wr{};
  std::vector<ibv_sge> sges;
  std::vector<uint8_t> inline_bytes;
};

struct Qp : ibv_qp_ex {
  static constexpr const char* kKind = "qp";
  Device* device = nullptr;
  QpRecord* record = nullptr;
  Port* port = nullptr;
  Path path;  // RC only.
  bool signal_all = false;
  bool scatters_to_cqe = false;
  bool was_used = false;
  size_t locked_bytes = 0;
  bool must_receive_first = false;  // The passive side of an iWARP connection.
  Ring<Send> sends;                 // Not yet transmitted.
  Ring<Receive> receives;
  Ring<StagedSend> staged;
  uint64_t sends_posted = 0;
  uint64_t sends_retired = 0;
  int attachments = 0;

  ibv_qp_attr& attr() const { return record->attr; }
  ibv_qp_state state() const { return record->attr.qp_state; }
};

struct StepFault {
  CmStep step;
  const Device* device;       // Null for all.
  std::optional<int> status;  // None: no answer.
};

struct World {
  explicit World(const std::vector<DeviceSpec>& specs);

  std::deque<Device> devices;
  std::vector<Interface> interfaces;

  struct Object {
    const char* kind;
    std::shared_ptr<void> owner;
  };
  std::map<const void*, Object> objects;     // By the pointer that the caller holds.
  std::vector<struct Mr*> regions{nullptr};  // By lkey.
  std::vector<struct Id*> ids;
  std::vector<ibv_async_event> unacked_async;
  std::map<Gid, uint16_t> multicast_lids;
  uint16_t next_ephemeral_port = 40000;
  std::map<int, size_t> locked_bytes;  // By machine.

  struct CallFault {
    std::string function;
    size_t countdown = 0;
    int error = 0;
    std::string struck;
  } call_fault;
  std::vector<StepFault> step_faults;
  size_t memlock_limit = SIZE_MAX;
  PacketHook hook;
  std::vector<uint8_t> hook_bytes;

  size_t call_count = 0;
  std::vector<const char*> calls;
  std::vector<std::string> violations;
  std::deque<QpRecord> qp_records;
  std::vector<AhRecord> ah_records;
};

// world.cpp
std::unique_lock<std::mutex> lock_world();
World& world();
void replace_world(std::unique_ptr<World> next);
int injected(
    const char* function);  // Counts a fallible call; returns the errno that it must fail with, or 0.
void violation(const char* function, const std::string& what);
bool is_live(const void* handle, const char* kind, const char* function);  // A violation if not.
Gid parse_gid(const std::string& text);
bool is_ipv4(const Gid& gid);
bool is_multicast(const Gid& gid);
bool pkeys_match(uint16_t one, uint16_t other);

// device.cpp
Context& context_of(ibv_context* context);
void raise_port_event(Port& port, ibv_event_type type);
void raise_event(Qp& qp, ibv_event_type type);
void raise_event(Cq& cq, ibv_event_type type);
void forget_async_events(ibv_context* context, const void* object, const char* function);

// memory.cpp
void install_memory_ops(Context& context);
size_t whole_pages(uintptr_t address, size_t length);
int lock_memory(const Device& device, size_t bytes);  // Returns 0 or an errno.
void unlock_memory(const Device& device, size_t bytes);
bool is_device_memory(uint32_t lkey);
uint8_t* registered_bytes(const ibv_pd* pd, const ibv_sge& sge, bool for_writing);  // Null if not covered.

// completion.cpp
void install_completion_ops(Context& context);
void complete(Cq& cq, const Completion& completion, bool solicited);

// address_handle.cpp. These and the next return 0 or an errno.
int find_path(Device& device, const ibv_ah_attr& attr, Path& path);
int attach(Qp& qp, const Gid& group, uint16_t lid);
int detach(Qp& qp, const Gid& group);

// queue_pair.cpp
void install_qp_ops(Context& context);
int create_qp(ibv_qp_init_attr_ex& init, Qp*& created);
int modify_qp(Qp& qp, const ibv_qp_attr& attr, int mask);
int destroy_qp(Qp& qp, const char* function);
void set_state(Qp& qp, ibv_qp_state state);  // With the flushes that follow from it.

// posting.cpp
void install_posting_ops(Context& context);
void install_wr_api(Qp& qp);

// delivery.cpp
void progress(Qp& qp);  // Transmits or flushes what it can.
void progress_senders_to(Port* port, uint32_t qpn);

// cm_connect.cpp
void abort_iwarp_connection(Qp& qp);

inline Cq& cq_of(ibv_cq* cq) {
  return *reinterpret_cast<Cq*>(cq);
}
inline Qp& qp_of(ibv_qp* qp) {
  return *reinterpret_cast<Qp*>(qp);
}
inline Pd& pd_of(ibv_pd* pd) {
  return *static_cast<Pd*>(pd);
}
inline Gid gid_of(const ibv_gid& gid) {
  return std::to_array(gid.raw);
}
inline size_t mtu_bytes(int mtu) {
  return size_t{128} << mtu;
}

inline ibv_gid to_ibv(const Gid& gid) {
  ibv_gid result;
  std::memcpy(result.raw, gid.data(), gid.size());
  return result;
}

template <class T>
T& create() {
  auto object = std::make_shared<T>();
  world().objects[object.get()] = {T::kKind, object};
  return *object;
}

inline void release(const void* handle) {
  world().objects.erase(handle);
}

// The libraries' three ways to report an errno.
inline std::nullptr_t null_with(int error) {
  errno = error;
  return nullptr;
}

inline int code_with(int error) {
  if (error) errno = error;
  return error;
}

inline int minus_one_with(int error) {
  return code_with(error) ? -1 : 0;
}

}  // namespace verbs_double
