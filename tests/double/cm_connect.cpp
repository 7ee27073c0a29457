// Listening, connecting and disconnecting: RC, and the single request and reply of UD (SIDR).
#include <infiniband/ib.h>

#include "cm.hpp"

namespace verbs_double {
namespace {

using State = Id::State;

enum class Message { Request, Reply, Reject };

constexpr int kRejectTimeout = 4;
constexpr int kRejectNoListener = 8;
constexpr int kRejectByConsumer = 28;
constexpr int kSidrNoListener = 1;
constexpr int kSidrRejected = 2;

size_t room_in(Message message, const Id& id) {
  constexpr size_t kIpHeader = 36;  // Taken from a request to carry the IP addresses.
  if (id.is(Transport::IWarp)) return UINT8_MAX;
  if (message == Message::Request) {
    return (id.is_datagram() ? 216 : 92) - (id.local.family == AF_IB ? 0 : kIpHeader);
  }
  if (id.is_datagram()) return 136;
  return message == Message::Reply ? 196 : 148;
}

// InfiniBand and RoCE deliver the whole field, whatever was put in it.
std::vector<uint8_t> as_delivered(Message message, const Id& id, const void* data, size_t length) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  std::vector<uint8_t> delivered(bytes, bytes + (data ? length : 0));
  if (!id.is(Transport::IWarp)) delivered.resize(room_in(message, id));
  return delivered;
}

int read_parameters(Message message, Id& id, const rdma_conn_param* given, rdma_conn_param& param) {
  if (!given && !id.qp && id.ps == RDMA_PS_TCP) return EINVAL;
  param = given ? *given : rdma_conn_param{.retry_count = 7, .rnr_retry_count = 7};
  if (param.private_data && param.private_data_len > room_in(message, id)) return EINVAL;
  for (const uint8_t depth : {param.responder_resources, param.initiator_depth}) {
    if (!id.is_datagram() && depth > kReadDepth && depth != RDMA_MAX_RESP_RES) return EINVAL;
  }
  id.qpn = param.qp_num = id.qp ? id.qp->qp_num : param.qp_num;
  return 0;
}

PendingEvent carrying(rdma_cm_event_type type, Message message, const Id& from,
                      const rdma_conn_param& param) {
  PendingEvent event{.type = type,
                     .private_data = as_delivered(message, from, param.private_data, param.private_data_len)};
  if (from.is_datagram()) return event;
  event.param.conn = param;
  event.param.conn.private_data = nullptr;
  event.param.conn.private_data_len = 0;
  std::swap(event.param.conn.responder_resources, event.param.conn.initiator_depth);
  return event;
}

void close_pair(Id& id) {
  if (id.peer) {
    if (id.peer->state != State::Removed) id.peer->state = State::Closed;
    id.peer->peer = nullptr;
  }
  id.state = State::Closed;
  id.peer = nullptr;
}

void post_refusal(Id& to, int reason, const void* data = nullptr, size_t length = 0) {
  PendingEvent event{.type = RDMA_CM_EVENT_REJECTED,
                     .status = reason,
                     .private_data = as_delivered(Message::Reject, to, data, length)};
  if (to.is(Transport::IWarp)) {
    event.status = -ECONNREFUSED;
  } else if (to.is_datagram()) {
    event.type = RDMA_CM_EVENT_UNREACHABLE;
    event.status = reason == kRejectNoListener ? kSidrNoListener : kSidrRejected;
  }
  post(to, std::move(event));
}

Id* listener_for(const Id& client) {
  const Address& wanted = client.remote;
  for (Id* id : world().ids) {
    if (id->state != State::Listening || id->ps != client.ps || id->local.port != wanted.port) continue;
    const bool dual_stack = id->local.family == AF_INET6 && wanted.family == AF_INET && !id->one_family_only;
    if (id->local.family != wanted.family && !dual_stack) continue;
    if (id->local.is_any() || id->local.ip == wanted.ip) return id;
  }
  return nullptr;
}

bool backlog_is_full(const Id& listener) {
  return std::ranges::count_if(events_of(listener).waiting(), [&](const PendingEvent& event) {
           return event.owner == &listener && event.request;
         }) >= listener.backlog;
}

void deliver_request(Id& client, Id& listener, const rdma_conn_param& param) {
  Id& server = make_id(listener.channel, listener.context, listener.ps);
  server.state = State::Requested;
  server.passive = true;
  server.local = client.remote;
  server.remote = client.local;
  server.port = client.remote_port;
  server.remote_port = client.port;
  server.pkey = client.remote_pkey;
  server.tos = client.tos;
  server.remote_qpn = client.qpn;
  // The client's retry count serves both ends; each end's RNR count tells the other how to treat it.
  server.retry_count = client.retry_count = std::min<uint8_t>(param.retry_count, 7);
  server.rnr_retry_count = std::min<uint8_t>(param.rnr_retry_count, 7);
  server.peer = &client;
  client.peer = &server;
  fill_path(server);
  server.path.mtu = client.path.mtu;
  publish_addresses(server);
  if (!server.is_datagram()) publish_path(server);  // A SIDR request carries no path.
  PendingEvent event = carrying(RDMA_CM_EVENT_CONNECT_REQUEST, Message::Request, client, param);
  event.request = &server;
  post(listener, std::move(event));
}

Qp* connected_qp(const Id& id) {
  const auto found = id.port->device->qps.find(id.qpn);
  return found == id.port->device->qps.end() ? nullptr : found->second;
}

// On iWARP the kernel hands the TCP connection to the QP.
void start_iwarp(Id& id) {
  id.state = State::Connected;
  Qp* qp = connected_qp(id);
  if (!qp) return;
  qp->port = id.port;
  qp->path.destination = id.remote_port;
  qp->attr().dest_qp_num = id.remote_qpn;
  qp->attr().retry_cnt = UINT8_MAX;
  qp->must_receive_first = id.passive;
  set_state(*qp, IBV_QPS_RTS);
}

void end_iwarp(Id& id) {
  const std::array ends{&id, id.peer};
  close_pair(id);
  for (Id* end : ends) {
    if (!end) continue;
    if (Qp* qp = connected_qp(*end)) set_state(*qp, IBV_QPS_ERR);
    post(*end, RDMA_CM_EVENT_DISCONNECTED);
  }
}

int ready_qp(Id& id) {
  const int error = move_qp(id, IBV_QPS_RTR);
  return error ? error : move_qp(id, IBV_QPS_RTS);
}

void reply(Id& server, const rdma_conn_param& param) {
  Id& client = *server.peer;
  client.remote_qpn = server.qpn;
  client.rnr_retry_count = std::min<uint8_t>(param.rnr_retry_count, 7);
  PendingEvent event = carrying(RDMA_CM_EVENT_ESTABLISHED, Message::Reply, server, param);
  if (server.is_datagram()) {
    event.param.ud = {.ah_attr = address_vector(client), .qp_num = server.qpn, .qkey = server.qkey()};
    close_pair(server);
  } else if (server.is(Transport::IWarp)) {
    start_iwarp(server);
    start_iwarp(client);
    post(server, RDMA_CM_EVENT_ESTABLISHED);
  } else {
    event.type = RDMA_CM_EVENT_CONNECT_RESPONSE;
  }
  post(client, std::move(event));
}

int accept(Id& id, const rdma_conn_param* given) {
  if (id.state != State::Requested) return EINVAL;
  rdma_conn_param param;
  if (const int error = read_parameters(Message::Reply, id, given, param)) return error;
  if (!id.is_datagram() && !id.is(Transport::IWarp)) {
    if (const int error = ready_qp(id)) return error;
  }
  id.state = State::Accepted;
  if (const StepFault* fault = fault_at(CmStep::Accept, id)) {
    if (fault->status) post(id, RDMA_CM_EVENT_CONNECT_ERROR, *fault->status);
  } else if (id.peer) {
    reply(id, param);
  }
  return 0;
}

// The third message of the handshake.
int confirm(Id& client) {
  if (client.state != State::Connecting || !client.peer || client.peer->state != State::Accepted)
    return EINVAL;
  client.state = client.peer->state = State::Connected;
  post(*client.peer, RDMA_CM_EVENT_ESTABLISHED);
  return 0;
}

// Whoever asks first hears of the disconnection only when the other side has asked too, or has gone.
int disconnect(Id& id) {
  if (id.state < State::Connecting || id.state == State::Removed) return EINVAL;
  if (id.is(Transport::IWarp)) {
    if (id.state == State::Connected) end_iwarp(id);
  } else if (id.state == State::Connected) {
    id.state = State::Disconnecting;
    if (!id.peer) return 0;
    id.peer->state = State::DisconnectReceived;
    post(*id.peer, RDMA_CM_EVENT_DISCONNECTED);
  } else if (id.state == State::DisconnectReceived) {
    if (id.peer) post(*id.peer, RDMA_CM_EVENT_DISCONNECTED);
    close_pair(id);
  }
  return 0;
}

}  // namespace

void process_response(Id& id, rdma_cm_event& event) {
  if (!id.qp) return;
  int error = ready_qp(id);
  if (!error) error = confirm(id);
  if (error) move_qp(id, IBV_QPS_ERR);
  event.event = error ? RDMA_CM_EVENT_CONNECT_ERROR : RDMA_CM_EVENT_ESTABLISHED;
  event.status = minus_one_with(error);
}

void hang_up(Id& id) {
  if (!id.peer) return;
  Id& peer = *id.peer;
  if (peer.state == State::Connected && id.is(Transport::IWarp)) return end_iwarp(id);
  if (peer.state == State::Connected || peer.state == State::Disconnecting) {
    post(peer, RDMA_CM_EVENT_DISCONNECTED);
  } else if (peer.state == State::Connecting) {
    post_refusal(peer, kRejectByConsumer);
  } else if (peer.state == State::Requested || peer.state == State::Accepted) {
    if (peer.is_datagram() || peer.is(Transport::IWarp)) {  // These servers are not told.
      peer.peer = nullptr;
      return;
    }
    post_refusal(peer, peer.state == State::Requested ? kRejectTimeout : kRejectByConsumer);
  }
  close_pair(id);
}

void abort_iwarp_connection(Qp& qp) {
  for (Id* id : world().ids) {
    if (id->state == State::Connected && id->port == qp.port && id->qpn == qp.record->qpn) end_iwarp(*id);
  }
}

extern "C" {

int rdma_listen(rdma_cm_id* handle, int backlog) {
  constexpr int kLongestBacklog = 1024;
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  Id& id = id_of(handle);
  if (id.state == State::Idle) bind_id(id, {AF_INET});
  if (id.state != State::Bound) return minus_one_with(EINVAL);
  id.state = State::Listening;
  id.backlog = backlog > 0 ? std::min(backlog, kLongestBacklog) : kLongestBacklog;
  publish_addresses(id);
  return 0;
}

int rdma_connect(rdma_cm_id* handle, rdma_conn_param* given) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  Id& id = id_of(handle);
  if (id.state != State::RouteResolved) return minus_one_with(EINVAL);
  rdma_conn_param param;
  if (const int error = read_parameters(Message::Request, id, given, param)) return minus_one_with(error);
  id.state = State::Connecting;
  if (const StepFault* fault = fault_at(CmStep::Connect, id)) {
    if (fault->status) post(id, RDMA_CM_EVENT_UNREACHABLE, *fault->status);
    return 0;
  }
  // The real CM gives up on a dead link only after a minute.
  if (!id.port->active() || !id.remote_port || !id.remote_port->active()) return 0;
  Id* listener = listener_for(id);
  if (listener && !backlog_is_full(*listener)) {
    deliver_request(id, *listener, param);
  } else {
    post_refusal(id, listener ? kRejectByConsumer : kRejectNoListener);
    close_pair(id);
  }
  return 0;
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* given) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  return minus_one_with(accept(id_of(id), given));
}

int rdma_establish(rdma_cm_id* id) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  return minus_one_with(id->qp ? EINVAL : confirm(id_of(id)));
}

int rdma_reject(rdma_cm_id* handle, const void* data, uint8_t length) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  Id& id = id_of(handle);
  if (id.state != State::Requested || length > room_in(Message::Reject, id)) return minus_one_with(EINVAL);
  if (id.peer) post_refusal(*id.peer, kRejectByConsumer, data, length);
  close_pair(id);
  return 0;
}

int rdma_disconnect(rdma_cm_id* handle) {
  const auto lock = lock_world();
  if (const int error = injected(__func__)) return minus_one_with(error);
  Id& id = id_of(handle);
  if (!id.verbs) return minus_one_with(EINVAL);
  if (const int error = move_qp(id, IBV_QPS_ERR)) return minus_one_with(error);
  return minus_one_with(disconnect(id));
}

}  // extern "C"
}  // namespace verbs_double
