#include "provider/cm_channel.hpp"

#include <infiniband/ib.h>

#include <cstring>

#include "device/inventory.hpp"
#include "provider/status.hpp"

namespace cm {
namespace {

rdma_event_channel* create_channel() {
  rdma_event_channel* channel = rdma_create_event_channel();
  if (channel != nullptr) return channel;
  const int error_number = errno;
  if (error_number != ENODEV && error_number != ENOENT)
    fail(call_failed("rdma_create_event_channel", error_number));
  if (list_devices().empty()) fail(no_devices());
  fail(error(cause::no_device_node,
             "The connection manager's device, /dev/infiniband/rdma_cm, cannot be opened.",
             "Load rdma_ucm; `fabcheck doctor` says more."));
}

CmEvent copy_of(const rdma_cm_event& event, int error_number) {
  // The library reports a failure of its own, such as a QP that would not attach, as -1 and errno.
  CmEvent copy{event.event, event.status == -1 && error_number != 0 ? -error_number : event.status};
  if (event.event == RDMA_CM_EVENT_MULTICAST_JOIN || event.event == RDMA_CM_EVENT_MULTICAST_ERROR) {
    copy.join_context = event.param.ud.private_data;
  } else if (event.param.conn.private_data != nullptr) {  // At the same place in `param.ud`.
    copy.private_data.assign(static_cast<const char*>(event.param.conn.private_data),
                             event.param.conn.private_data_len);
  }
  copy.datagram = event.param.ud;
  if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) copy.request.reset(event.id);
  return copy;
}

CmIdHandle create_id(rdma_event_channel* channel, rdma_port_space space) {
  rdma_cm_id* id = nullptr;
  check_call(rdma_create_id(channel, &id, nullptr, space), "rdma_create_id");
  return CmIdHandle(id);
}

}  // namespace

CmChannel::CmChannel(EventLoop& loop) : channel_(create_channel()), watch_(loop, channel_->fd) {
  watch_.when_readable([this] { read_events(); });
}

void CmChannel::read_events() {
  // Bounded, so that a flood of requests leaves time for the timers.
  for (int turn = 0; turn < 64; ++turn) {
    rdma_cm_event* event = nullptr;
    errno = 0;
    if (rdma_get_cm_event(channel_.get(), &event) != 0) break;
    CmEvent copy = copy_of(*event, errno);
    rdma_cm_id* target = copy.request ? event->listen_id : event->id;
    rdma_ack_cm_event(event);
    if (const auto found = handlers_.find(target); found != handlers_.end()) found->second(std::move(copy));
  }
  watch_.when_readable([this] { read_events(); });
}

CmId::CmId(CmChannel& channel, rdma_port_space space, CmChannel::Handler handler)
    : CmId(channel, create_id(channel.channel_.get(), space), std::move(handler)) {}

CmId::CmId(CmChannel& channel, CmIdHandle request, CmChannel::Handler handler)
    : channel_(channel), id_(std::move(request)) {
  channel_.handlers_[id_.get()] = std::move(handler);
}

CmId::~CmId() {
  channel_.handlers_.erase(id_.get());
}

rdma_port_space port_space_of(const NodeConfig& config) {
  return is_connected(config.role) ? RDMA_PS_TCP : config.ipoib_port_space ? RDMA_PS_IPOIB : RDMA_PS_UDP;
}

CmAddress::CmAddress(const Address& address, std::uint16_t port, rdma_port_space space, Pkey pkey) {
  if (address.family() != Address::Family::InfiniBand) {
    storage_ = address.to_sockaddr(port);
    return;
  }
  sockaddr_ib native{.sib_family = AF_IB,
                     .sib_pkey = htobe16(pkey.value),
                     .sib_sid = htobe64(std::uint64_t{space} << 16 | port),
                     .sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK | (port != 0 ? RDMA_IB_IP_PORT_MASK : 0))};
  std::memcpy(&native.sib_addr, address.gid().bytes.data(), sizeof native.sib_addr);
  std::memcpy(&storage_, &native, sizeof native);
}

}  // namespace cm
