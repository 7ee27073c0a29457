// One CM id with everything it needs to send and receive, in plain verbs and librdmacm calls.
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include <cerrno>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

namespace verbs_double::testing {

constexpr int kPatienceMs = 10000;
constexpr size_t kGrhBytes = 40;

inline void require(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

struct SocketAddress {
  explicit SocketAddress(const std::string& text, __be16 port = 0) {
    if (inet_pton(AF_INET, text.c_str(), &ipv4.sin_addr) == 1) {
      ipv4.sin_family = AF_INET;
    } else {
      require(inet_pton(AF_INET6, text.c_str(), &ipv6.sin6_addr) == 1, "inet_pton");
      ipv6.sin6_family = AF_INET6;
    }
    ipv4.sin_port = port;
  }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&ipv6); }

  union {
    sockaddr_in ipv4;
    sockaddr_in6 ipv6{};
  };
};

inline bool readable(int fd, int wait_ms = kPatienceMs) {
  pollfd wanted{fd, POLLIN, 0};
  return poll(&wanted, 1, wait_ms) == 1;
}

// A copy of an event that has been acknowledged.
struct Event : rdma_cm_event {
  std::string data;
  int error = 0;  // errno just after the fetch.
};

inline std::string padded(std::string text, size_t length) {
  text.resize(length);
  return text;
}

inline rdma_conn_param carrying(const std::string& data) {
  return {data.data(), static_cast<uint8_t>(data.size()), 0, 0, 0, 7, 7};
}

class Endpoint {
 public:
  static constexpr uint32_t kDepth = 4;
  static constexpr uint32_t kSlotBytes = 8192;

  Endpoint(rdma_port_space space, const std::string& address) : channel(rdma_create_event_channel()) {
    require(channel && rdma_create_id(channel, &id, nullptr, space) == 0, "rdma_create_id");
    require(rdma_bind_addr(id, SocketAddress(address).get()) == 0, "rdma_bind_addr");
  }
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  ~Endpoint() {
    for (SocketAddress& group : groups_) rdma_leave_multicast(id, group.get());
    if (id->qp) rdma_destroy_qp(id);
    if (ah_) ibv_destroy_ah(ah_);
    if (mr) ibv_dereg_mr(mr);
    if (send_cq) ibv_destroy_cq(send_cq);
    if (receive_cq) ibv_destroy_cq(receive_cq);
    if (completions) ibv_destroy_comp_channel(completions);
    if (pd) ibv_dealloc_pd(pd);
    rdma_destroy_id(id);
    if (listener_) rdma_destroy_id(listener_);
    rdma_destroy_event_channel(channel);
  }

  Event next_event() {
    rdma_cm_event* fetched = nullptr;
    require(readable(channel->fd) && rdma_get_cm_event(channel, &fetched) == 0, "rdma_get_cm_event");
    Event event{*fetched, {}, errno};
    if (const size_t length = fetched->param.conn.private_data_len) {
      event.data.assign(static_cast<const char*>(fetched->param.conn.private_data), length);
    }
    rdma_ack_cm_event(fetched);
    return event;
  }

  Event expect(rdma_cm_event_type type) {
    Event event = next_event();
    if (event.event == type) return event;
    throw std::runtime_error(std::string(rdma_event_str(event.event)) + ", status " +
                             std::to_string(event.status) + ", instead of " + rdma_event_str(type));
  }

  ibv_qp_init_attr qp_request() const {
    return {.send_cq = send_cq, .recv_cq = receive_cq, .cap = {kDepth, kDepth, 1, 1}, .qp_type = id->qp_type};
  }

  void make_qp() {
    pd = ibv_alloc_pd(id->verbs);
    completions = ibv_create_comp_channel(id->verbs);
    send_cq = ibv_create_cq(id->verbs, 2 * kDepth, nullptr, nullptr, 0);
    receive_cq = ibv_create_cq(id->verbs, 2 * kDepth, nullptr, completions, 0);
    require(pd && completions && send_cq && receive_cq, "allocating");
    mr = ibv_reg_mr(pd, buffer_.data(), buffer_.size(), unsigned{IBV_ACCESS_LOCAL_WRITE});
    ibv_qp_init_attr request = qp_request();
    require(mr && rdma_create_qp(id, pd, &request) == 0, "rdma_create_qp");
  }

  // Returns the event that ends the resolution of the route.
  Event resolve(const std::string& address, __be16 port) {
    require(rdma_resolve_addr(id, nullptr, SocketAddress(address, port).get(), kPatienceMs) == 0,
            "resolving");
    expect(RDMA_CM_EVENT_ADDR_RESOLVED);
    require(rdma_resolve_route(id, kPatienceMs) == 0, "rdma_resolve_route");
    return next_event();
  }

  void request(const std::string& address, __be16 port, const std::string& data = "") {
    require(resolve(address, port).event == RDMA_CM_EVENT_ROUTE_RESOLVED, "resolving the route");
    make_qp();
    rdma_conn_param param = carrying(data);
    require(rdma_connect(id, &param) == 0, "rdma_connect");
  }

  __be16 listen() {
    require(rdma_listen(id, 1) == 0, "rdma_listen");
    return rdma_get_src_port(id);
  }

  // From here on, `id` is the request's.
  Event take_request() {
    Event event = expect(RDMA_CM_EVENT_CONNECT_REQUEST);
    listener_ = id;
    id = event.id;
    return event;
  }

  void accept(const std::string& data = "") {
    make_qp();
    rdma_conn_param param = carrying(data);
    require(rdma_accept(id, &param) == 0, "rdma_accept");
  }

  // On success, datagrams go to the group from then on.
  Event join(const std::string& group, uint32_t flags = RDMA_MC_JOIN_FLAG_FULLMEMBER) {
    rdma_cm_join_mc_attr_ex attr{RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS, flags,
                                 groups_.emplace_back(group).get()};
    require(rdma_join_multicast_ex(id, &attr, this) == 0, "rdma_join_multicast_ex");
    Event event = next_event();
    if (event.event == RDMA_CM_EVENT_MULTICAST_JOIN) aim_at(event.param.ud);
    return event;
  }

  void aim_at(const rdma_ud_param& destination) {
    if (ah_) ibv_destroy_ah(ah_);
    destination_ = destination;
    ah_ = ibv_create_ah(pd, &destination_.ah_attr);
    require(ah_, "ibv_create_ah");
  }

  void post_receives(uint32_t count = kDepth, uint32_t length = kSlotBytes) {
    for (uint32_t index = 0; index < count; ++index) {
      ibv_sge sge{reinterpret_cast<uintptr_t>(slot(index)), length, mr->lkey};
      ibv_recv_wr wr{index, nullptr, &sge, 1};
      ibv_recv_wr* bad = nullptr;
      require(ibv_post_recv(id->qp, &wr, &bad) == 0, "ibv_post_recv");
    }
  }

  int post_send(const std::string& text, unsigned flags = IBV_SEND_SIGNALED) {
    text.copy(slot(kDepth), text.size());
    ibv_sge sge{reinterpret_cast<uintptr_t>(slot(kDepth)), static_cast<uint32_t>(text.size()), mr->lkey};
    ibv_send_wr wr{.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = flags};
    wr.wr.ud = {ah_, destination_.qp_num, destination_.qkey};
    ibv_send_wr* bad = nullptr;
    return ibv_post_send(id->qp, &wr, &bad);
  }

  ibv_wc_status send(const std::string& text) {
    require(post_send(text) == 0, "ibv_post_send");
    return await(send_cq).status;
  }

  static std::optional<ibv_wc> poll_once(ibv_cq* cq) {
    ibv_wc wc{};
    return ibv_poll_cq(cq, 1, &wc) == 1 ? std::optional(wc) : std::nullopt;
  }

  static ibv_wc await(ibv_cq* cq) {
    for (int waited_ms = 0; waited_ms < kPatienceMs; ++waited_ms) {
      if (const auto wc = poll_once(cq)) return *wc;
      poll(nullptr, 0, 1);
    }
    throw std::runtime_error("no completion");
  }

  char* slot(uint64_t index) { return &buffer_[index * kSlotBytes]; }

  std::string payload(const ibv_wc& wc) {
    return std::string(slot(wc.wr_id), wc.byte_len).substr(id->qp_type == IBV_QPT_UD ? kGrhBytes : 0);
  }

  std::string receive() { return payload(await(receive_cq)); }

  rdma_event_channel* channel;
  rdma_cm_id* id = nullptr;
  ibv_pd* pd = nullptr;
  ibv_comp_channel* completions = nullptr;  // Of the receive CQ.
  ibv_cq* send_cq = nullptr;
  ibv_cq* receive_cq = nullptr;
  ibv_mr* mr = nullptr;

 private:
  rdma_cm_id* listener_ = nullptr;
  ibv_ah* ah_ = nullptr;
  rdma_ud_param destination_{};
  std::vector<SocketAddress> groups_;
  std::string buffer_ = std::string((kDepth + 1) * kSlotBytes, '\0');
};

// A client and a server that have been through the handshake of their port space.
struct Pair {
  Pair(rdma_port_space space, const std::string& client_address, const std::string& server_address)
      : client(space, client_address), server(space, server_address) {
    client.request(server_address, server.listen(), "request");
    request = server.take_request();
    server.accept("reply");
    reply = client.expect(RDMA_CM_EVENT_ESTABLISHED);
    if (space == RDMA_PS_UDP) {
      client.aim_at(reply.param.ud);
    } else {
      server.expect(RDMA_CM_EVENT_ESTABLISHED);
    }
  }

  Endpoint client;
  Endpoint server;
  Event request{};
  Event reply{};
};

}  // namespace verbs_double::testing
