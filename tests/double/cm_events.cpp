// CM event channels, and the work that librdmacm does when an event is fetched.
#include "cm.hpp"

namespace verbs_double {
namespace {

struct FetchedEvent : rdma_cm_event {
  static constexpr const char* kKind = "unacked cm event";
  PendingEvent source;
};

void fill(FetchedEvent& event) {
  const PendingEvent& source = event.source;
  event.id = source.request ? source.request : source.owner;
  event.listen_id = source.request ? source.owner : nullptr;
  event.event = source.type;
  event.status = source.status;
  event.param = source.param;
  // Both members of the union start with these two fields.
  if (source.membership) event.param.conn.private_data = source.membership->context;
  if (!source.private_data.empty()) {
    event.param.conn.private_data = source.private_data.data();
    event.param.conn.private_data_len = static_cast<uint8_t>(source.private_data.size());
  }
}

void process(FetchedEvent& event) {
  Id& id = id_of(event.id);
  switch (event.event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED: publish_addresses(id); break;
    case RDMA_CM_EVENT_ROUTE_RESOLVED: publish_path(id); break;
    case RDMA_CM_EVENT_CONNECT_RESPONSE: process_response(id, event); break;
    case RDMA_CM_EVENT_REJECTED: move_qp(id, IBV_QPS_ERR); break;
    case RDMA_CM_EVENT_MULTICAST_JOIN:
      if (event.source.membership) process_join(id, *event.source.membership, event);
      break;
    default: break;
  }
}

}  // namespace

void post(Id& id, PendingEvent event) {
  event.owner = &id;
  events_of(id).push(std::move(event));
}

void post(Id& id, rdma_cm_event_type type, int status) {
  post(id, {.type = type, .status = status});
}

const StepFault* fault_at(CmStep step, const Id& id) {
  for (const StepFault& fault : world().step_faults) {
    if (fault.step == step && (!fault.device || fault.device == id.port->device)) return &fault;
  }
  return nullptr;
}

void forget_events(Id& id, const Membership* membership, const char* function) {
  const auto concerned = [&](const PendingEvent& event) {
    return event.owner == &id && (!membership || event.membership == membership);
  };
  events_of(id).discard(concerned);
  for (const auto& [handle, object] : world().objects) {
    if (std::string_view(object.kind) != FetchedEvent::kKind) continue;
    PendingEvent& event = static_cast<FetchedEvent*>(object.owner.get())->source;
    if (!concerned(event)) continue;
    violation(function, std::string("blocks on an unacknowledged ") + rdma_event_str(event.type));
    event.owner = nullptr;
  }
}

extern "C" {

rdma_event_channel* rdma_create_event_channel() {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return null_with(error);
  if (std::ranges::all_of(world().devices, &Device::removed)) return null_with(ENODEV);
  auto& channel = create<EventChannel>();
  channel.fd = channel.events.fd();
  return &channel;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  const auto lock = lock_world();
  if (!is_live(channel, EventChannel::kKind, __func__)) return;
  if (std::ranges::any_of(world().ids, [&](const Id* id) { return id->channel == channel; })) {
    return violation(__func__, "ids of the channel are still alive");
  }
  if (fcntl(channel->fd, F_GETFD) < 0) violation(__func__, "the caller closed the library's descriptor");
  release(channel);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** result) {
  auto lock = lock_world();
  auto& events = static_cast<EventChannel*>(channel)->events;
  if (const int error = events.wait(lock)) return minus_one_with(error);
  if (const int error = injected(__func__)) return minus_one_with(error);
  auto& event = create<FetchedEvent>();
  event.source = events.pop();
  fill(event);
  process(event);
  *result = &event;
  return 0;
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  const auto lock = lock_world();
  if (!is_live(event, FetchedEvent::kKind, __func__)) return minus_one_with(EINVAL);
  release(event);
  return 0;
}

}  // extern "C"
}  // namespace verbs_double
