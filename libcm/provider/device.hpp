// An open RDMA device that backends share: its protection domain, its ports and its async events.
#pragma once

#include <list>
#include <map>

#include "core/port.hpp"
#include "device/handles.hpp"
#include "device/inventory.hpp"
#include "node/event_loop.hpp"

namespace cm {

/// An async event, copied so that it can be acknowledged before anyone acts on it.
struct DeviceEvent {
  ibv_event_type type;
  const void* object = nullptr;  ///< The QP or CQ that it is about.
  std::uint8_t port = 0;
};

class Device {
 public:
  using Handler = std::function<void(const DeviceEvent&)>;
  using Subscription = std::list<Handler>::iterator;

  /// `owned` is `context` itself, or null when librdmacm owns it.
  Device(EventLoop& loop, ibv_context* context, DeviceContext owned);

  ibv_context* context() const { return context_; }
  ibv_pd* domain() const { return domain_.get(); }
  /// As last read; an async event or `forget_ports` has it read again.
  std::shared_ptr<const Port> port(std::uint8_t number);
  void forget_ports() { ports_.clear(); }

  Subscription subscribe(Handler handler);
  void unsubscribe(Subscription subscription) { handlers_.erase(subscription); }

 private:
  void read_events();
  void watch_for_removal();
  bool is_in_sysfs() const;
  void tell_all(const DeviceEvent& event);

  DeviceContext owned_;
  ibv_context* context_;
  ProtectionDomain domain_;
  Watch events_;
  Timer removal_check_;
  std::map<std::uint8_t, std::shared_ptr<const Port>> ports_;
  std::list<Handler> handlers_;
};

/// Hands out one `Device` for each device, for as long as somebody holds it.
class DevicePool {
 public:
  explicit DevicePool(EventLoop& loop) : loop_(loop) {}
  std::shared_ptr<Device> borrow(ibv_context* context);
  std::shared_ptr<Device> open(const std::string& name);

 private:
  EventLoop& loop_;
  std::map<std::string, std::weak_ptr<Device>> devices_;
};

}  // namespace cm
