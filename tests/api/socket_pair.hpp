// Two open sockets of the public API, of any kind, on the verbs double or on loopback.
#pragma once

#include <cm/group.hpp>
#include <cm/unicast.hpp>

#include <variant>

#include "api/outcome.hpp"

namespace cm::bench {

struct SocketKind {
  const char* name;
  const char* provider;
  std::optional<Service> service;  ///< None for a group.
  Devices (*devices)(int);
};

// The double's interfaces would hide loopback.
inline Devices no_devices(int /*hosts*/) {
  return {};
}

inline const SocketKind group_kinds[] = {{"group_roce", "cma", {}, soft_roce},
                                         {"group_ip", "ip", {}, no_devices}};
inline const SocketKind ud_kinds[] = {{"ud_cma", "cma", Service::Ud, soft_roce},
                                      {"ud_scm", "scm", Service::Ud, infiniband},
                                      {"ud_ip", "ip", Service::Ud, no_devices}};
inline const SocketKind rc_kinds[] = {{"rc_cma", "cma", Service::Rc, infiniband},
                                      {"rc_scm", "scm", Service::Rc, soft_roce},
                                      {"rc_iwarp", "cma", Service::Rc, soft_iwarp}};

/// A socket of any kind, behind one face.
class AnySocket {
 public:
  AnySocket(asio::io_context& context, const SocketKind& kind) {
    if (!kind.service) held_.emplace<Group>(context);
    if (kind.service == Service::Ud) held_.emplace<UdSocket>(context);
    if (kind.service == Service::Rc) held_.emplace<RcSocket>(context);
  }
  Socket* operator->() {
    if (auto* group = std::get_if<Group>(&held_)) return group;
    if (auto* datagrams = std::get_if<UdSocket>(&held_)) return datagrams;
    return &as<RcSocket>();
  }
  template <class Kind>
  Kind& as() {
    return std::get<Kind>(held_);
  }
  void destroy() { held_ = {}; }

 private:
  std::variant<std::monostate, Group, UdSocket, RcSocket> held_;
};

/// `near` is a client on dev0, and `far` its server on dev1. For a group, both are members.
class SocketPair {
 public:
  explicit SocketPair(const SocketKind& given)
      : kind(given), fabric(kind.devices(2)), trace_(__FILE__, __LINE__, kind.name) {
    const bool rdma = abilities_of(kind.provider).rdma;
    client = {.host = "127.0.0.2", .source = "127.0.0.1", .provider = kind.provider, .timeout = 20s};
    server = {.source = "127.0.0.2", .provider = kind.provider, .port = 0, .timeout = 20s};
    sender = {.group = "239.1.1.1", .source = "127.0.0.1", .provider = kind.provider, .port = port_.number};
    member = sender;
    sender.mode = member.mode = JoinMode::SendAndReceive;
    if (rdma) member.source = "127.0.0.2";
    if (!abilities_of(kind.provider).opens_ports_by_name()) return;
    client.tunables.device = "dev0";
    server.tunables.device = "dev1";
  }

  void limit_waits(std::chrono::milliseconds limit) {
    client.wait_limit = server.wait_limit = sender.wait_limit = member.wait_limit = limit;
  }

  std::error_code listen() {
    Completed<ListenResult> listening;
    kind.service == Service::Ud ? ud_listener->async_listen(server, listening.handler())
                                : rc_listener->async_listen(server, listening.handler());
    listening.await(context);
    client.port = listening.result.port;
    return *listening.error;
  }
  void start_near(Completed<OpenResult>& opened) {
    if (!kind.service) return near.as<Group>().async_join(sender, opened.handler());
    kind.service == Service::Ud ? near.as<UdSocket>().async_connect(client, opened.handler())
                                : near.as<RcSocket>().async_connect(client, opened.handler());
  }
  void start_far(Completed<OpenResult>& opened) {
    if (!kind.service) return far.as<Group>().async_join(member, opened.handler());
    kind.service == Service::Ud ? far.as<UdSocket>().async_accept(*ud_listener, opened.handler())
                                : far.as<RcSocket>().async_accept(*rc_listener, opened.handler());
  }
  /// Throws unless both open. The listeners then go, which must not matter.
  void open() {
    if (kind.service && listen()) throw std::runtime_error("cannot listen");
    start_far(far_opened);
    start_near(near_opened);
    for (Completed<OpenResult>* opened : {&near_opened, &far_opened}) {
      if (opened->await(context)) throw std::runtime_error(opened->result.findings.at(0).message);
    }
    ud_listener.reset();
    rc_listener.reset();
  }

  Completed<SendResult> send(AnySocket& from, std::string_view text, const Recipient& to = {}) {
    Completed<SendResult> sent;
    from->async_send(std::as_bytes(std::span(text)), to, sent.handler());
    sent.await(context);
    return sent;
  }
  Completed<SendResult> flush(AnySocket& from) {
    Completed<SendResult> flushed;
    from->async_flush(flushed.handler());
    flushed.await(context);
    return flushed;
  }
  Completed<Batch> receive(AnySocket& at) {
    Completed<Batch> received;
    at->async_receive(received.handler());
    received.await(context);
    return received;
  }
  Completed<BorrowedBatch> borrow(AnySocket& at) {
    Completed<BorrowedBatch> borrowed;
    at->async_borrow(borrowed.handler());
    borrowed.await(context);
    return borrowed;
  }
  /// What arrives, end to end, until it is that long or a receive fails.
  std::string text_at(AnySocket& at, std::size_t length) {
    std::string text;
    while (text.size() < length) {
      const Completed<Batch> received = receive(at);
      if (received.error != success) break;
      for (const Datagram& datagram : received.result.datagrams) text += text_of(datagram.bytes);
    }
    return text;
  }
  /// True if the context then has no work left.
  bool settle() {
    context.restart();
    context.poll();
    return context.stopped();
  }

  const SocketKind kind;
  CheckedFabric fabric;
  PeerOptions client;
  PeerOptions server;
  JoinOptions sender;
  JoinOptions member;
  Completed<OpenResult> near_opened;
  Completed<OpenResult> far_opened;
  asio::io_context context;
  std::optional<UdListener> ud_listener{context};
  std::optional<RcListener> rc_listener{context};
  AnySocket near{context, kind};
  AnySocket far{context, kind};

 private:
  ReservedPort port_;
  testing::ScopedTrace trace_;
};

inline std::vector<SocketKind> kinds_of(std::initializer_list<std::span<const SocketKind>> lists) {
  std::vector<SocketKind> kinds;
  for (const std::span<const SocketKind> list : lists) kinds.insert(kinds.end(), list.begin(), list.end());
  return kinds;
}

}  // namespace cm::bench
