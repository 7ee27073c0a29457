#include "provider/device.hpp"

#include <unistd.h>

namespace cm {
namespace {

DeviceEvent copy_of(const ibv_async_event& event) {
  switch (event.event_type) {
    case IBV_EVENT_CQ_ERR: return {event.event_type, event.element.cq};
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR: return {event.event_type, event.element.qp};
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_PKEY_CHANGE:
    case IBV_EVENT_GID_CHANGE:
      return {event.event_type, nullptr, static_cast<std::uint8_t>(event.element.port_num)};
    default: return {event.event_type};
  }
}

}  // namespace

Device::Device(EventLoop& loop, ibv_context* context, DeviceContext owned)
    : owned_(std::move(owned)),
      context_(context),
      domain_(created(ibv_alloc_pd(context), "ibv_alloc_pd")),
      events_(loop, context->async_fd),
      removal_check_(loop) {
  // librdmacm's context may have been open for long: what happened before now is not this run's.
  read_events();
  if (owned_ && is_in_sysfs()) watch_for_removal();
}

std::shared_ptr<const Port> Device::port(std::uint8_t number) {
  std::shared_ptr<const Port>& known = ports_[number];
  if (!known) known = std::make_shared<const Port>(query_port(context_, number));
  return known;
}

Device::Subscription Device::subscribe(Handler handler) {
  return handlers_.insert(handlers_.end(), std::move(handler));
}

void Device::read_events() {
  ibv_async_event event{};
  while (ibv_get_async_event(context_, &event) == 0) {
    const DeviceEvent copy = copy_of(event);
    ibv_ack_async_event(&event);
    if (copy.port != 0) ports_.erase(copy.port);
    tell_all(copy);
  }
  if (errno == EAGAIN || errno == EINTR) return events_.when_readable([this] { read_events(); });
  // The kernel fails every read once the device is gone.
  tell_all({IBV_EVENT_DEVICE_FATAL});
}

// A driver that cannot take a context away from a process, such as soft-RoCE, tells only librdmacm of a
// removal. For any other user the kernel deletes the device's files, and then waits for the process to let
// go.
void Device::watch_for_removal() {
  removal_check_.start(Clock::now() + 1s,
                       [this] { is_in_sysfs() ? watch_for_removal() : tell_all({IBV_EVENT_DEVICE_FATAL}); });
}

bool Device::is_in_sysfs() const {
  return access(context_->device->dev_path, F_OK) == 0;
}

void Device::tell_all(const DeviceEvent& event) {
  for (const Handler& handler : handlers_) handler(event);
}

std::shared_ptr<Device> DevicePool::borrow(ibv_context* context) {
  std::weak_ptr<Device>& slot = devices_[ibv_get_device_name(context->device)];
  std::shared_ptr<Device> device = slot.lock();
  if (!device || device->context() != context)
    slot = device = std::make_shared<Device>(loop_, context, nullptr);
  return device;
}

std::shared_ptr<Device> DevicePool::open(const std::string& name) {
  std::weak_ptr<Device>& slot = devices_[name];
  if (auto device = slot.lock()) return device;
  DeviceContext owned = open_device(name);
  ibv_context* context = owned.get();
  auto device = std::make_shared<Device>(loop_, context, std::move(owned));
  slot = device;
  return device;
}

}  // namespace cm
