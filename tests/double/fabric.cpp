// The controls: faults and inspection.
#include <stdexcept>

#include "cm.hpp"

namespace verbs_double {
namespace {

bool fabric_exists = false;

Device& device_named(std::string_view name) {
  for (Device& device : world().devices) {
    if (device.spec.name == name) return device;
  }
  throw std::invalid_argument("the fabric has no device " + std::string(name));
}

void add_step_fault(CmStep step, std::string_view device, std::optional<int> status) {
  world().step_faults.push_back({step, device.empty() ? nullptr : &device_named(device), status});
}

std::vector<Id*> ids_on(const Device& device) {
  std::vector<Id*> ids = world().ids;
  std::erase_if(ids, [&](const Id* id) { return !id->port || id->port->device != &device; });
  return ids;
}

template <class T>
std::vector<T*> all() {
  std::vector<T*> found;
  for (const auto& [handle, object] : world().objects) {
    if (std::string_view(object.kind) == T::kKind) found.push_back(static_cast<T*>(object.owner.get()));
  }
  return found;
}

}  // namespace

Fabric::Fabric(const std::vector<DeviceSpec>& devices) {
  const auto lock = lock_world();
  if (fabric_exists) throw std::logic_error("another Fabric exists");
  replace_world(std::make_unique<World>(devices));
  fabric_exists = true;
}

Fabric::~Fabric() {
  const auto lock = lock_world();
  replace_world(nullptr);
  fabric_exists = false;
}

void Fabric::fail_call(size_t nth, int error) {
  fail_call({}, nth, error);
}

void Fabric::fail_call(std::string_view function, size_t nth, int error) {
  const auto lock = lock_world();
  world().call_fault = {std::string(function), nth, error};
}

std::string Fabric::failed_call() const {
  const auto lock = lock_world();
  return world().call_fault.struck;
}

size_t Fabric::call_count() const {
  const auto lock = lock_world();
  return world().call_count;
}

std::vector<std::string> Fabric::calls() const {
  const auto lock = lock_world();
  return {world().calls.begin(), world().calls.end()};
}

void Fabric::silence(CmStep step, std::string_view device) {
  const auto lock = lock_world();
  add_step_fault(step, device, std::nullopt);
}

void Fabric::refuse(CmStep step, int status, std::string_view device) {
  const auto lock = lock_world();
  add_step_fault(step, device, status);
}

void Fabric::restore(CmStep step) {
  const auto lock = lock_world();
  std::erase_if(world().step_faults, [&](const StepFault& fault) { return fault.step == step; });
}

void Fabric::set_memlock_limit(size_t bytes) {
  const auto lock = lock_world();
  world().memlock_limit = bytes;
}

void Fabric::on_packet(PacketHook hook) {
  const auto lock = lock_world();
  world().hook = std::move(hook);
}

// As with soft-RoCE, there is no async event and open QPs keep working.
void Fabric::remove_device(std::string_view device) {
  const auto lock = lock_world();
  Device& removed = device_named(device);
  removed.removed = true;
  for (Id* id : ids_on(removed)) {
    id->state = Id::State::Removed;
    post(*id, RDMA_CM_EVENT_DEVICE_REMOVAL);
  }
}

void Fabric::set_port_state(std::string_view device, ibv_port_state state, uint8_t port) {
  const auto lock = lock_world();
  Port& changed = device_named(device).ports.at(port - 1);
  const bool was_active = changed.active();
  changed.spec.state = state;
  if (changed.active() == was_active) return;
  if (changed.device->is(Transport::RoCE)) raise_port_event(changed, IBV_EVENT_GID_CHANGE);
  raise_port_event(changed, was_active ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE);
}

void Fabric::lose_memberships(std::string_view device) {
  const auto lock = lock_world();
  for (Id* id : ids_on(device_named(device))) {
    for (Membership& membership : id->memberships) {
      if (!membership.granted) continue;
      revoke(*id, membership);
      post(*id, {.type = RDMA_CM_EVENT_MULTICAST_ERROR, .status = -ENETRESET, .membership = &membership});
    }
  }
}

void Fabric::post_async_event(std::string_view device, ibv_event_type type, uint8_t port) {
  const auto lock = lock_world();
  Device& target = device_named(device);
  if (type == IBV_EVENT_CQ_ERR) {
    for (Cq* cq : all<Cq>()) {
      if (cq->context->device == &target) raise_event(*cq, type);
    }
  } else if (type <= IBV_EVENT_PATH_MIG_ERR || type == IBV_EVENT_QP_LAST_WQE_REACHED) {
    for (const auto& [qpn, qp] : target.qps) raise_event(*qp, type);
  } else {
    raise_port_event(target.ports.at(port - 1), type);
  }
}

void Fabric::post_cm_event(std::string_view device, rdma_cm_event_type type, int status) {
  const auto lock = lock_world();
  for (Id* id : ids_on(device_named(device))) post(*id, type, status);
}

std::map<std::string, size_t> Fabric::live_objects() const {
  const auto lock = lock_world();
  std::map<std::string, size_t> counts;
  for (const auto& [handle, object] : world().objects) ++counts[object.kind];
  for (const Cq* cq : all<Cq>()) {
    if (cq->unacked > 0) counts["unacked cq event"] += cq->unacked;
  }
  if (!world().unacked_async.empty()) counts["unacked async event"] = world().unacked_async.size();
  return counts;
}

std::vector<std::string> Fabric::violations() const {
  const auto lock = lock_world();
  return world().violations;
}

std::vector<QpRecord> Fabric::qps() const {
  const auto lock = lock_world();
  return {world().qp_records.begin(), world().qp_records.end()};
}

std::vector<AhRecord> Fabric::ahs() const {
  const auto lock = lock_world();
  return world().ah_records;
}

}  // namespace verbs_double
