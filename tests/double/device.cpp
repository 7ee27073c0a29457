// Devices, what they say about themselves, and async events.
#include "world.hpp"

namespace verbs_double {
namespace {

struct DeviceList {
  static constexpr const char* kKind = "device_list";
  std::vector<ibv_device*> devices;
};

Device& device_of(ibv_context* context) {
  return *static_cast<Device*>(context->device);
}

ibv_device_attr describe(const Device& device) {
  constexpr int kPlenty = 32767;
  const DeviceSpec& spec = device.spec;
  ibv_device_attr attr{.fw_ver = "0.0.0"};
  attr.node_guid = attr.sys_image_guid = htobe64(spec.guid);
  attr.max_mr_size = UINT64_MAX;
  attr.page_size_cap = 0xfffff000;
  attr.vendor_id = spec.vendor_id;
  attr.vendor_part_id = spec.part_id;
  attr.device_cap_flags = IBV_DEVICE_MEM_MGT_EXTENSIONS;
  if (!device.is(Transport::IWarp)) {
    attr.device_cap_flags |= IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR | IBV_DEVICE_RC_RNR_NAK_GEN;
    attr.max_ah = kPlenty;
    attr.max_pkeys = device.is(Transport::RoCE) ? 64 : 128;  // Not the length of any port's table.
  }
  attr.max_qp = attr.max_cq = attr.max_mr = attr.max_pd = kPlenty;
  attr.max_qp_wr = static_cast<int>(spec.limits.work_requests);
  attr.max_sge = static_cast<int>(spec.limits.sges);
  attr.max_sge_rd = static_cast<int>(spec.limits.sges_per_read);
  attr.max_cqe = static_cast<int>(spec.limits.completions);
  attr.max_qp_rd_atom = attr.max_qp_init_rd_atom = kReadDepth;
  attr.atomic_cap = spec.features.atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE;
  attr.max_mcast_grp = static_cast<int>(spec.limits.groups);
  attr.max_mcast_qp_attach = static_cast<int>(spec.limits.qps_per_group);
  attr.max_total_mcast_qp_attach = attr.max_mcast_grp * attr.max_mcast_qp_attach;
  attr.phys_port_cnt = static_cast<uint8_t>(device.ports.size());
  return attr;
}

int query_device_ex(ibv_context* context, const ibv_query_device_ex_input*, ibv_device_attr_ex* attr,
                    size_t) {
  const auto lock = lock_world();
  if (const int error = injected("ibv_query_device_ex")) return code_with(error);
  const Device& device = device_of(context);
  const Features& features = device.spec.features;
  *attr = {.orig_attr = describe(device)};
  if (features.odp) {
    constexpr uint32_t kBothWays = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV;
    attr->odp_caps = {IBV_ODP_SUPPORT, {kBothWays, 0, IBV_ODP_SUPPORT_SEND}};
    if (features.implicit_odp) attr->odp_caps.general_caps |= IBV_ODP_SUPPORT_IMPLICIT;
  }
  if (features.timestamps) {
    attr->completion_timestamp_mask = INT64_MAX;
    attr->hca_core_clock = 1'000'000;  // In kHz: a tick is a nanosecond.
  }
  attr->max_dm_size = features.device_memory_bytes;
  attr->device_cap_flags_ex = attr->orig_attr.device_cap_flags;
  return 0;
}

int query_port(ibv_context* context, uint8_t number, ibv_port_attr* attr, size_t) {
  constexpr uint8_t kDisabled = 3;
  constexpr uint8_t kLinkUp = 5;
  const auto lock = lock_world();
  if (const int error = injected("ibv_query_port")) return code_with(error);
  const Port* port = device_of(context).port(number);
  if (!port) return code_with(EINVAL);
  const bool is_ib = port->device->is(Transport::InfiniBand);
  *attr = {.state = port->spec.state,
           .max_mtu = IBV_MTU_4096,
           .active_mtu = port->spec.active_mtu,
           .gid_tbl_len = static_cast<int>(port->gids.size()),
           .port_cap_flags = IBV_PORT_CM_SUP,
           .max_msg_sz = port->device->spec.limits.message_bytes,
           .bad_pkey_cntr = port->bad_pkeys,
           .qkey_viol_cntr = port->bad_qkeys,
           .pkey_tbl_len = static_cast<uint16_t>(port->spec.pkeys.size()),
           .lid = port->spec.lid,
           .sm_lid = port->spec.sm_lid,
           .max_vl_num = 1,
           .active_width = 2,   // 4x
           .active_speed = 32,  // 25 Gb/s a lane
           .phys_state = port->spec.state == IBV_PORT_DOWN ? kDisabled : kLinkUp};
  attr->link_layer = is_ib ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
  if (port->device->spec.habits.own_transport) attr->link_layer = IBV_LINK_LAYER_UNSPECIFIED;
  if (port->device->is(Transport::RoCE) || port->spec.needs_grh) attr->flags = IBV_QPF_GRH_REQUIRED;
  return 0;
}

int read_gid(const Port* port, uint32_t index, ibv_gid_entry& entry) {
  if (!port || index >= port->gids.size()) return EINVAL;
  if (port->gids[index] == Gid{}) return ENODATA;
  const GidSpec& spec = port->spec.gids[index];
  entry = {to_ibv(port->gids[index]), index, port->number, spec.type, spec.ifindex};
  return 0;
}

// The QP or CQ that an event is about, if any.
const void* subject(const ibv_async_event& event) {
  const bool about_object =
      event.event_type <= IBV_EVENT_PATH_MIG_ERR || event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED;
  return about_object ? event.element.qp : nullptr;
}

}  // namespace

Context::Context(Device& owner) : verbs_context{}, device(owner) {
  sz = sizeof(verbs_context);
  context.device = &owner;
  context.cmd_fd = -1;
  context.async_fd = events.fd();
  context.num_comp_vectors = 1;
  context.abi_compat = __VERBS_ABI_IS_EXTENDED;  // NOLINT(performance-no-int-to-ptr): the header's marker
  query_port = verbs_double::query_port;
  query_device_ex = verbs_double::query_device_ex;
  install_memory_ops(*this);
  install_completion_ops(*this);
  install_qp_ops(*this);
  install_posting_ops(*this);
  device.contexts.push_back(this);
}

Context::~Context() {
  std::erase(device.contexts, this);
}

Context& context_of(ibv_context* context) {
  return *static_cast<Context*>(verbs_get_ctx(context));
}

void raise_port_event(Port& port, ibv_event_type type) {
  for (Context* context : port.device->contexts) context->events.push({{.port_num = port.number}, type});
}

void raise_event(Qp& qp, ibv_event_type type) {
  context_of(qp.qp_base.context).events.push({{.qp = &qp.qp_base}, type});
}

void raise_event(Cq& cq, ibv_event_type type) {
  context_of(cq.context).events.push({{.cq = ibv_cq_ex_to_cq(&cq)}, type});
}

void forget_async_events(ibv_context* context, const void* object, const char* function) {
  const auto about_object = [&](const ibv_async_event& event) { return subject(event) == object; };
  context_of(context).events.discard(about_object);
  if (std::ranges::any_of(world().unacked_async, about_object)) {
    violation(function, "blocks on an unacknowledged async event");
  }
}

extern "C" {

ibv_device** ibv_get_device_list(int* count) {
  const auto lock = lock_world();
  if (count) *count = 0;
  if (const int error = injected(__func__)) return null_with(error);
  auto list = std::make_shared<DeviceList>();
  for (Device& device : world().devices) {
    if (!device.removed) list->devices.push_back(&device);
  }
  if (count) *count = static_cast<int>(list->devices.size());
  list->devices.push_back(nullptr);
  world().objects[list->devices.data()] = {DeviceList::kKind, list};
  return list->devices.data();
}

void ibv_free_device_list(ibv_device** list) {
  const auto lock = lock_world();
  if (is_live(list, DeviceList::kKind, __func__)) release(list);
}

const char* ibv_get_device_name(ibv_device* device) {
  return device->name;
}

__be64 ibv_get_device_guid(ibv_device* device) {
  return htobe64(static_cast<Device*>(device)->spec.guid);
}

int ibv_get_device_index(ibv_device* device) {
  const auto lock = lock_world();
  const auto& devices = world().devices;
  const auto found = std::ranges::find_if(devices, [&](const Device& each) { return &each == device; });
  return static_cast<int>(found - devices.begin());
}

ibv_context* ibv_open_device(ibv_device* device) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return null_with(error);
  Device& opened = *static_cast<Device*>(device);
  if (opened.removed) return null_with(ENOENT);
  auto context = std::make_shared<Context>(opened);
  world().objects[&context->context] = {Context::kKind, context};
  return &context->context;
}

int ibv_close_device(ibv_context* context) {
  const auto lock = lock_world();
  if (!is_live(context, Context::kKind, __func__)) return minus_one_with(EINVAL);
  if (context_of(context).users > 0) {
    violation(__func__, "objects of the context are still alive");
  } else {
    release(context);
  }
  return 0;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* attr) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return code_with(error);
  *attr = describe(device_of(context));
  return 0;
}

// The header's macro of this name goes through the context; the symbol is only its fallback.
int(ibv_query_port)(ibv_context* context, uint8_t port, _compat_ibv_port_attr* attr) {
  return query_port(context, port, reinterpret_cast<ibv_port_attr*>(attr), sizeof(ibv_port_attr));
}

int ibv_query_gid(ibv_context* context, uint8_t port, int index, ibv_gid* gid) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  ibv_gid_entry entry{};
  const int error = read_gid(device_of(context).port(port), index, entry);
  *gid = entry.gid;
  return minus_one_with(error == ENODATA ? 0 : error);  // This older call shows a hole as zeros.
}

int _ibv_query_gid_ex(ibv_context* context, uint32_t port, uint32_t index, ibv_gid_entry* entry,
                      uint32_t flags, size_t) {
  const auto lock = lock_world();
  if (const int error = injected("ibv_query_gid_ex")) return code_with(error);
  return code_with(flags ? EINVAL : read_gid(device_of(context).port(port), index, *entry));
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, size_t room, uint32_t flags,
                             size_t) {
  const auto lock = lock_world();
  if (const int error = injected("ibv_query_gid_table")) return -code_with(error);
  if (flags) return -code_with(EINVAL);
  size_t count = 0;
  for (const Port& port : device_of(context).ports) {
    for (uint32_t index = 0; index < port.gids.size(); ++index) {
      ibv_gid_entry entry{};
      if (read_gid(&port, index, entry) != 0) continue;
      if (count == room) return -code_with(EINVAL);
      entries[count++] = entry;
    }
  }
  return static_cast<ssize_t>(count);
}

int ibv_query_pkey(ibv_context* context, uint8_t number, int index, __be16* pkey) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  const Port* port = device_of(context).port(number);
  // The real call reads a file of sysfs.
  if (!port || index < 0 || index >= std::ssize(port->spec.pkeys)) return minus_one_with(ENOENT);
  *pkey = htobe16(port->spec.pkeys[index]);
  return 0;
}

int ibv_get_pkey_index(ibv_context* context, uint8_t port, __be16 pkey) {
  __be16 entry = 0;
  for (int index = 0; ibv_query_pkey(context, port, index, &entry) == 0; ++index) {
    if (entry == pkey) return index;
  }
  return -1;
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  auto lock = lock_world();
  auto& events = context_of(context).events;
  if (const int error = events.wait(lock)) return minus_one_with(error);
  if (const int error = injected(__func__)) return minus_one_with(error);
  *event = world().unacked_async.emplace_back(events.pop());
  return 0;
}

void ibv_ack_async_event(ibv_async_event* event) {
  const auto lock = lock_world();
  auto& unacked = world().unacked_async;
  const auto found = std::ranges::find_if(unacked, [&](const ibv_async_event& each) {
    return each.event_type == event->event_type && subject(each) == subject(*event);
  });
  if (found == unacked.end()) return violation(__func__, "no such event is outstanding");
  unacked.erase(found);
}

int ibv_fork_init() {
  return 0;
}

}  // extern "C"
}  // namespace verbs_double
