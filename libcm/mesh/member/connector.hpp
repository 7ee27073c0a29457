// One endpoint's RC side: it takes calls from the run's other endpoints, and calls them, for a few round
// trips.
#pragma once

#include <list>

#include "mesh/member/local_port.hpp"
#include "mesh/member/peers.hpp"
#include "traffic/ping_pong.hpp"
#include "traffic/pump.hpp"

namespace cm {

class Connector {
 public:
  /// What a call measured, or why it failed.
  using Called = std::function<void(Detail detail)>;

  /// Listens, unless the port is not sound. A failure to becomes a finding of the port.
  Connector(EventLoop& loop, LocalPort& port, std::uint32_t token);

  /// Until then, every caller is refused.
  void take_calls_from(PeerBook& peers) { peers_ = &peers; }
  /// 0 if it does not listen.
  std::uint16_t listening_port() const { return listener_ ? listener_->port() : 0; }
  /// False if the peer may not be called.
  bool call(std::uint32_t peer, std::uint8_t tos, Called called);
  /// For a node that calls the peer. Nothing if the peer may not be called.
  std::optional<NodeConfig> config_to(std::uint32_t peer, std::uint8_t tos);
  /// From now on, every call comes to flood this port, and goes there.
  void pass_on_floods(std::function<void(std::unique_ptr<Backend>)> take) { take_flood_ = std::move(take); }
  /// How many calls it may make at once.
  std::size_t most_calls() const { return most_calls_; }

 private:
  struct Session {
    Session(EventLoop& loop, NodeConfig config, std::unique_ptr<Backend> backend);
    Node node;
    PingPong rally;
    std::optional<Pump> pump;
  };

  NodeConfig config_for(Role role) const;
  void on_request(Request request);
  void note_lack_of_memory(const Node& node);
  void start(NodeConfig config, std::unique_ptr<Backend> backend, Called called);

  EventLoop& loop_;
  LocalPort& port_;
  const std::uint32_t token_;
  std::size_t most_calls_;
  PeerBook* peers_ = nullptr;
  std::unique_ptr<Listener> listener_;
  std::list<Session> sessions_;
  std::function<void(std::unique_ptr<Backend>)> take_flood_;
  Lifetime lifetime_;
};

}  // namespace cm
