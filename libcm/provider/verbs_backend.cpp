#include "provider/verbs_backend.hpp"

#include <fmt/format.h>

#include "node/verify.hpp"
#include "provider/status.hpp"

namespace cm {

void VerbsBackend::use_port(std::shared_ptr<Device> device, std::uint8_t number) {
  release_verbs();
  device_ = std::move(device);
  device_name_ = ibv_get_device_name(device_->context()->device);
  port_number_ = number;
  subscription_ =
      device_->subscribe([this](const DeviceEvent& event) { attempt([&] { on_device_event(event); }); });
}

void VerbsBackend::make_queue(const QpMaker& maker, const GidEntry& gid) {
  const auto current = port();
  maker_ = maker;
  channel_ = std::make_unique<VerbsChannel>(
      Queue::create(*device_, config(), *current, maker),
      Routes(device_->domain(), {port_number_, current->transport, gid, config().path},
             std::max<std::size_t>(config().groups.size(), 1)),
      config().queues.batch);
}

void VerbsBackend::start_queue(std::uint16_t pkey_index, std::uint32_t qkey) {
  const auto current = port();
  if (pkey_index < current->pkeys.size()) pkey_ = current->pkeys[pkey_index];
  pkey_index_ = pkey_index;
  qkey_ = qkey;
  channel_->start(qkey);
}

// irdma takes a used QP to ERROR when it is asked for RESET, and then refuses INIT.
bool VerbsBackend::restart_qp(std::uint16_t pkey_index) {
  Queue& queue = channel_->queue();
  if (!queue.qp) return false;
  queue.reset();
  channel_->discard_work();
  try {
    queue.initialize(port_number_, pkey_index, qkey_);
  } catch (const Failure& failure) {
    const auto* number = evidence_of<std::int64_t>(failure.finding(), "errno");
    if (number != nullptr && *number == EINVAL) return false;
    throw;
  }
  queue.start_datagrams();
  return true;
}

void VerbsBackend::repair_queue() {
  device_->forget_ports();
  const auto current = port();
  const GidEntry* gid = current->find_gid(channel_->routes().source().gid.gid);
  if (current->state != PortState::Active || gid == nullptr)
    fail(inactive_port(current->name(), current->transport, PortState::Down));
  // The same QP goes round again, so that peers who know its number need not be told.
  const std::uint16_t pkey_index = choose_pkey(current->pkeys, {.partition = pkey_}, current->name());
  if (!restart_qp(pkey_index)) {
    if (!is_multicast(config().role)) {
      fail(error(cause::unsupported,
                 fmt::format("The driver of {} cannot restart a QP, and the peer would not know a new one.",
                             device_name_),
                 "Start both ends again."));
    }
    // Nobody addresses a member of a group by its QP's number.
    leave_groups();
    channel_->queue().replace_qp(*device_, config(), *current, maker_);
    channel_->discard_work();
  }
  start_queue(pkey_index, qkey_);
  channel_->routes().move_to_gid_index(gid->index);
  report_done();
}

PathFacts VerbsBackend::queue_facts() const {
  PathFacts facts{.port = port(), .pkey = pkey_};
  facts.local.lid = facts.port->lid;
  if (channel_ && channel_->queue().qp) {
    facts.local.qpn = channel_->queue().qp->qp_num;
    facts.inline_size = channel_->queue().inline_size;
    facts.marking = channel_->marking(0);
  }
  return facts;
}

void VerbsBackend::release_verbs() {
  channel_.reset();
  pkey_.reset();
  if (device_) device_->unsubscribe(subscription_);
  device_.reset();
}

bool VerbsBackend::kept_pkey() {
  const auto current = port();
  return !pkey_ || (pkey_index_ < current->pkeys.size() &&
                    current->pkeys[pkey_index_].partition() == pkey_->partition());
}

void VerbsBackend::on_device_event(const DeviceEvent& event) {
  if (event.type == IBV_EVENT_DEVICE_FATAL) fail(device_was_removed(device_name_));
  if (!channel_) return;
  const Queue& queue = channel_->queue();
  const bool own_queue = event.object == queue.qp.get() || event.object == queue.send_completions.get() ||
                         event.object == queue.receive_completions.get();
  if (!own_queue && event.port != port_number_) return;
  const auto broken = [&](const char* cause, const std::string& what, const char* fix) {
    report(Event::Kind::QueueBroken,
           error(cause, fmt::format("{} port {}: {}.", device_name_, port_number_, what), fix));
  };
  const bool connected = is_connected(config().role);
  switch (event.type) {
    case IBV_EVENT_PORT_ERR:
      // RC rides out a short outage by itself.
      if (!connected) broken(cause::port_down, "the link went down", "Check the cable and the switch port.");
      return;
    case IBV_EVENT_PKEY_CHANGE:
      if (!kept_pkey())
        broken(cause::pkey_missing, "the pkey in use left its slot",
               "Check the subnet manager's partitions.conf.");
      return;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
      // An RC QP's completions follow, and say more.
      if (!connected)
        broken(cause::system_error, ibv_event_type_str(event.type), "Read the kernel's log (dmesg).");
      return;
    case IBV_EVENT_CQ_ERR:
      fail(error(cause::system_error, fmt::format("A completion queue of {} failed.", device_name_),
                 "Read the kernel's log (dmesg)."));
    default: return;  // The device has already dropped what it knew of the port.
  }
}

}  // namespace cm
