// The state behind librdmacm's ids and events.
#pragma once

#include <list>

#include "world.hpp"

namespace verbs_double {

// An IPv4, IPv6 or AF_IB socket address.
struct Address {
  sa_family_t family = AF_UNSPEC;
  Gid ip{};
  uint16_t port = 0;
  uint16_t pkey = 0;  // AF_IB only.

  bool is_any() const;
};

struct Membership {
  std::vector<uint8_t> address;  // As the caller gave it: a leave must repeat every byte.
  void* context = nullptr;
  bool send_only = false;
  bool granted = false;
  Gid group{};
  uint16_t lid = 0;
};

struct Id : rdma_cm_id {
  static constexpr const char* kKind = "cm_id";
  enum class State {
    Idle,
    Bound,
    AddressResolved,
    RouteResolved,
    Waiting,  // For an answer that never comes.
    Listening,
    Connecting,
    Requested,
    Accepted,
    Connected,
    Disconnecting,       // This side has asked.
    DisconnectReceived,  // The other side has.
    Closed,
    Removed
  };
  State state = State::Idle;
  Address local;
  Address remote;
  Port* port = nullptr;
  Port* remote_port = nullptr;
  uint16_t pkey = 0;
  uint16_t remote_pkey = 0;
  ibv_sa_path_rec path{};
  std::list<Membership> memberships;

  Id* peer = nullptr;
  bool passive = false;
  int backlog = 0;
  uint32_t qpn = 0;
  uint32_t remote_qpn = 0;
  uint8_t retry_count = 0;
  uint8_t rnr_retry_count = 0;

  uint8_t tos = 0;
  uint8_t ack_timeout = 17;
  bool reuse_address = false;
  bool one_family_only = false;

  bool is(Transport transport) const { return port && port->device->is(transport); }
  bool is_datagram() const { return qp_type == IBV_QPT_UD; }
  uint32_t qkey() const { return ps == RDMA_PS_IPOIB ? 0xb1b : RDMA_UDP_QKEY; }
};

struct PendingEvent {
  rdma_cm_event_type type = RDMA_CM_EVENT_ADDR_RESOLVED;
  int status = 0;
  Membership* membership = nullptr;
  Id* request = nullptr;  // The new id of a connection request.
  std::vector<uint8_t> private_data;
  decltype(rdma_cm_event::param) param{};
  Id* owner = nullptr;  // Whose destruction waits for the acknowledgement: for a request, the listener.
};

struct EventChannel : rdma_event_channel {
  static constexpr const char* kKind = "event_channel";
  EventQueue<PendingEvent> events;
};

inline Id& id_of(rdma_cm_id* id) {
  return *static_cast<Id*>(id);
}
inline EventQueue<PendingEvent>& events_of(const Id& id) {
  return static_cast<EventChannel*>(id.channel)->events;
}

// cm_events.cpp
void post(Id& id, PendingEvent event);
void post(Id& id, rdma_cm_event_type type, int status = 0);
const StepFault* fault_at(CmStep step, const Id& id);
// Drops the waiting events of an id, or of one membership. One that is fetched and unacked is a violation.
void forget_events(Id& id, const Membership* membership, const char* function);

// cm_id.cpp
Id& make_id(rdma_event_channel* channel, void* context, rdma_port_space space);
ibv_context* cm_context(Device& device);

// cm_address.cpp
std::optional<Address> read_address(const sockaddr* address);
size_t address_length(sa_family_t family);
void write_address(const Address& address, rdma_port_space space, sockaddr_storage& storage);
int bind_id(Id& id, Address address);
void fill_path(Id& id);
void publish_addresses(Id& id);  // Into the fields that the caller reads.
void publish_path(Id& id);
ibv_ah_attr address_vector(const Id& id);

// cm_connect.cpp
void process_response(Id& id, rdma_cm_event& event);
void hang_up(Id& id);

// cm_qp.cpp
Qp* qp_of(const Id& id);
int move_qp(Id& id, ibv_qp_state state);  // Does nothing if the caller manages the QP.

// cm_multicast.cpp
void process_join(Id& id, const Membership& membership, rdma_cm_event& event);
void revoke(Id& id, Membership& membership);

}  // namespace verbs_double
