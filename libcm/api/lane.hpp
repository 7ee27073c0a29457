// One node of a socket, and the waiting on its channel. All of it runs on the node's own thread, with no
// lock.
#pragma once

#include "node/node.hpp"

namespace cm {

class Lane {
 public:
  class Observer {
   public:
    /// The node has had an event. It should only post.
    virtual void on_change() = 0;
    /// The channel may have something. It may destroy the lane.
    virtual void on_wake() = 0;

   protected:
    ~Observer() = default;
  };

  Lane(EventLoop& loop, NodeConfig config, std::unique_ptr<Backend> backend, Observer& observer);

  const Node& node() const { return node_; }
  bool receives() const { return node_.config().queues.receive_depth > 0; }
  bool is_connection() const { return is_connected(node_.config().role); }
  /// Null unless the node is ready.
  Channel* channel() { return node_.channel(); }
  /// Once the node has been ready, and whatever has happened since.
  const Channel& kept_channel() const { return *kept_; }
  /// An RC peer has hung up, and that is all that is wrong.
  bool peer_has_left() const;

  std::span<const Message> receive();
  /// After nothing, the observer hears when it is worth asking again.
  std::span<const Message> receive_or_sleep();
  /// Asks to be woken when a send is confirmed. False if the channel cannot tell, so that a timer must.
  bool sleep_for_sends();
  /// Has the node repair the channel or fail, if the channel has a fault.
  void check_fault();

  /// Throws if it cannot be reached.
  Destination destination_for(const QueueAddress& address);
  /// Where a UD server's client is, once that is known.
  std::optional<QueueAddress> client() const;

 private:
  bool arm(bool for_sends);
  void watch();

  EventLoop& loop_;
  Observer& observer_;
  Node node_;
  Channel* kept_ = nullptr;
  std::optional<Watch> watch_;
  Timer grace_{loop_};
  bool asleep_ = false;
  bool was_woken_ = false;
  bool fault_noted_ = false;
  std::optional<QueueAddress> first_sender_;
  std::optional<std::pair<QueueAddress, Destination>> last_destination_;
};

}  // namespace cm
