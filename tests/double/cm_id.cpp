// The life of a CM id, its options, and librdmacm's own device list.
#include "cm.hpp"

namespace verbs_double {
namespace {

struct ContextList {
  static constexpr const char* kKind = "cm_device_list";
  std::vector<ibv_context*> contexts;
};

void destroy_id(Id& id) {
  std::vector<Id*> unseen_requests;
  for (const PendingEvent& event : events_of(id).waiting()) {
    if (event.owner == &id && event.request) unseen_requests.push_back(event.request);
  }
  for (Id* request : unseen_requests) destroy_id(*request);
  hang_up(id);
  for (Membership& membership : id.memberships) revoke(id, membership);
  forget_events(id, nullptr, "rdma_destroy_id");
  std::erase(world().ids, &id);
  release(&id);
}

template <class Wire, class Field>
int read_option(Field& field, const void* value, size_t length) {
  if (length != sizeof(Wire)) return EINVAL;
  field = static_cast<Field>(*static_cast<const Wire*>(value));
  return 0;
}

int set_option(Id& id, int name, const void* value, size_t length) {
  switch (name) {
    case RDMA_OPTION_ID_TOS: return read_option<uint8_t>(id.tos, value, length);
    case RDMA_OPTION_ID_REUSEADDR: return read_option<int>(id.reuse_address, value, length);
    case RDMA_OPTION_ID_AFONLY: return read_option<int>(id.one_family_only, value, length);
    case RDMA_OPTION_ID_ACK_TIMEOUT:
      return id.is_datagram() ? EINVAL : read_option<uint8_t>(id.ack_timeout, value, length);
    default: return ENOSYS;
  }
}

}  // namespace

Id& make_id(rdma_event_channel* channel, void* context, rdma_port_space space) {
  Id& id = create<Id>();
  id.channel = channel;
  id.context = context;
  id.ps = space;
  id.qp_type = space == RDMA_PS_UDP || space == RDMA_PS_IPOIB ? IBV_QPT_UD : IBV_QPT_RC;
  world().ids.push_back(&id);
  return id;
}

ibv_context* cm_context(Device& device) {
  if (!device.cm_context) {
    device.cm_context = std::make_unique<Context>(device);
    device.cm_pd.context = &device.cm_context->context;
  }
  return &device.cm_context->context;
}

extern "C" {

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context, rdma_port_space space) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  if (!channel) {
    violation(__func__, "the double has no synchronous ids: give an event channel");
    return minus_one_with(ENOSYS);
  }
  *id = &make_id(channel, context, space);
  return 0;
}

int rdma_destroy_id(rdma_cm_id* id) {
  const auto lock = lock_world();
  if (!is_live(id, Id::kKind, __func__)) return minus_one_with(EINVAL);
  if (qp_of(id_of(id))) violation(__func__, "the id's QP is still alive");
  destroy_id(id_of(id));
  return 0;
}

int rdma_set_option(rdma_cm_id* id, int level, int name, void* value, size_t length) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  return minus_one_with(level == RDMA_OPTION_ID ? set_option(id_of(id), name, value, length) : ENOSYS);
}

ibv_context** rdma_get_devices(int* count) {
  const auto lock = lock_world();
  if (count) *count = 0;
  if (const int error = injected(__func__)) return null_with(error);
  auto list = std::make_shared<ContextList>();
  for (Device& device : world().devices) {
    if (!device.removed) list->contexts.push_back(cm_context(device));
  }
  if (list->contexts.empty()) return null_with(ENODEV);
  if (count) *count = static_cast<int>(list->contexts.size());
  list->contexts.push_back(nullptr);
  world().objects[list->contexts.data()] = {ContextList::kKind, list};
  return list->contexts.data();
}

void rdma_free_devices(ibv_context** list) {
  const auto lock = lock_world();
  if (is_live(list, ContextList::kKind, __func__)) release(list);
}

}  // extern "C"
}  // namespace verbs_double
