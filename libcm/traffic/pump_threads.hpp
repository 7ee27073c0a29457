// The threads that a run's pumps work on.
#pragma once

#include <deque>
#include <thread>

#include "traffic/pump.hpp"

namespace cm {

struct Tuning {
  Polling polling = Polling::Adaptive;
  std::uint32_t threads = 1;
  bool pin = false;          ///< Each thread stays on one CPU near the device.
  bool spares_home = false;  ///< Even one thread is a new one, so that the caller's loop stays prompt.
};

struct Assignment {
  Node* node;
  Task* task;
};

class PumpThreads {
 public:
  /// Starts at once. With one thread, the work is done while the caller runs `home`.
  PumpThreads(EventLoop& home, std::span<const Assignment> assignments, const Tuning& tuning);

  bool is_done() const { return working_ == 0 || lost_a_thread_; }
  /// Ends the threads, and returns what they and the tasks threw.
  Findings stop();

 private:
  std::deque<EventLoop> loops_;
  std::deque<Pump> pumps_;
  std::atomic<std::size_t> working_;
  std::deque<std::exception_ptr> thrown_;  ///< By each thread, outside its tasks.
  std::atomic<bool> lost_a_thread_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace cm
