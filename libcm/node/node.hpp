// Drives one state machine: performs its actions through a backend, and owns its timers.
#pragma once

#include <mutex>

#include "core/result.hpp"
#include "node/event_loop.hpp"
#include "node/provider.hpp"

namespace cm {

/// Lives on its loop's thread. Another thread may use the channel and read the state while it holds `lock()`.
class Node {
 public:
  /// Starts at once. `backend` is a provider's new backend, or a request's.
  Node(EventLoop& loop, NodeConfig config, std::unique_ptr<Backend> backend);
  ~Node();

  /// Closes in order, which for RC may take until the peer has finished.
  void close();
  /// Releases everything now.
  void cancel();
  /// Tells the node that its channel has a fault. May be called from any thread.
  void report_fault(Finding fault);
  /// Called on the node's thread, with the lock held, after each event. It should only post.
  void on_change(Callback callback) { on_change_ = std::move(callback); }

  /// From now on the channel and its buffers stay until the node is destroyed, even if it ends sooner.
  void keep_channel() { keeps_channel_ = true; }

  [[nodiscard]] std::unique_lock<std::mutex> lock();

  const NodeConfig& config() const { return config_; }
  State state() const { return machine_.state(); }
  bool has_ended() const { return machine_.has_ended(); }
  /// Set-up is over, for better or worse.
  bool is_settled() const { return was_ready_ || has_ended(); }
  bool was_ready() const { return was_ready_; }
  bool peer_closed() const { return machine_.peer_closed(); }
  const PathFacts& facts() const { return machine_.facts(); }
  /// Null unless the node is ready.
  Channel* channel() { return state() == State::Ready ? backend_->channel() : nullptr; }
  /// From asking to join until the first join was done.
  Duration join_time() const { return join_time_; }
  TimePoint ready_since() const { return ready_since_; }
  std::uint64_t recoveries() const { return recoveries_; }

  /// Why it failed or is not ready, as an error; then warnings, and what it has recovered from.
  Findings findings() const;

 private:
  void post(Event event);
  void handle(Event event);
  void perform(Action action);
  void note_progress(bool was_recovering, const std::optional<Finding>& earlier_problem);
  PathFacts inspect();

  EventLoop& loop_;
  const NodeConfig config_;
  Machine machine_{config_};
  std::unique_ptr<Backend> backend_;
  Timer deadline_{loop_};
  Timer patience_{loop_};
  Callback on_change_;
  bool was_ready_ = false;
  bool keeps_channel_ = false;
  TimePoint step_began_;
  TimePoint ready_since_;
  Duration join_time_{};
  TimePoint recovery_began_;
  std::uint64_t recoveries_ = 0;
  Findings recovered_from_;
  // Whoever waits holds the gate, so that a busy datapath thread cannot take the lock twice in a row.
  std::mutex gate_;
  std::mutex mutex_;
  Lifetime lifetime_;
};

/// The port that `facts` describe, for a report.
Endpoint endpoint_of(const PathFacts& facts);

}  // namespace cm
