// One port's queues and threads for --load. They are its own, so that probes can be timed beside a flood.
#pragma once

#include "mesh/member/member_rail.hpp"
#include "traffic/flood_counter.hpp"
#include "traffic/pump_threads.hpp"

namespace cm {

class PortLoad {
 public:
  /// What keeps it from taking part becomes a finding of the port.
  PortLoad(EventLoop& loop, MemberRail& rail, std::uint32_t token, std::uint32_t first_pass);
  ~PortLoad();

  control::LoadPort describe();
  /// The node that sends one flow of datagrams, ready for use. Null if it cannot be had.
  Node* outlet(std::uint32_t flow);

  void start_sending(const control::LoadOrder& order, std::uint32_t pass, std::uint8_t tos);
  bool is_sending() const { return outflow_ && !outflow_->thread.is_done(); }
  /// What is still queued on a connection is dropped.
  control::FloodSent stop_sending();

  control::FloodCounted count_from(std::uint32_t peer);
  /// Forgets the counts, and hangs up on the caller.
  void expect(std::uint32_t pass);

 private:
  /// A task at work on a thread of its own.
  template <class Work>
  struct Running {
    template <class... Arguments>
    Running(EventLoop& loop, Node& on, const Arguments&... arguments)
        : node(on),
          task(arguments...),
          thread(loop, std::array{Assignment{&node, &task}}, {.spares_home = true}) {}

    Node& node;
    Work task;
    PumpThreads thread;
  };

  std::unique_ptr<Node> open_node(const QueueOptions& queues, std::uint32_t flow_label);
  NodeConfig for_flood(NodeConfig config) const;
  void take_call(std::unique_ptr<Backend> backend);
  Node& aim(const control::LoadOrder& order, std::uint8_t tos, Flood& flood);

  EventLoop& loop_;
  MemberRail& rail_;
  LocalPort& port_ = *rail_.port;
  const std::uint32_t token_;
  std::uint32_t pass_;
  bool is_ready_ = false;
  std::unique_ptr<Node> inbox_;
  std::map<std::uint32_t, std::unique_ptr<Node>> outlets_;
  std::unique_ptr<Node> caller_;
  std::unique_ptr<Node> called_;
  // After the nodes, so that their threads end first.
  std::optional<Running<FloodCounter>> datagrams_;
  std::optional<Running<FloodCounter>> connection_;
  std::optional<Running<FloodSender>> outflow_;
  control::FloodSent sent_;
};

}  // namespace cm
