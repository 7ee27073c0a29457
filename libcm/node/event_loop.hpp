// Asio behind a few small classes. Each drops a handler that is still queued when its owner is destroyed.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "core/time.hpp"

namespace asio {
class io_context;
}

namespace cm {

using Callback = std::function<void()>;

/// The signal that came after some loop's `catch_signals`, or 0. It is known at once, without a turn of the
/// loop.
int stop_signal();

class EventLoop {
 public:
  /// With an io_context of its own, for `run_until`.
  EventLoop();
  /// On the caller's io_context, which the caller runs, on one thread.
  explicit EventLoop(asio::io_context& context);
  ~EventLoop();

  asio::io_context& context() { return *context_; }

  /// May be called from any thread.
  void post(Callback callback);

  /// Runs handlers until `done` holds, `deadline` passes or the loop is interrupted. Returns `done()`.
  bool run_until(const std::function<bool()>& done, TimePoint deadline = never);
  /// False if it was interrupted.
  bool run_for(Duration duration);

  /// From now on SIGINT and SIGTERM interrupt the loop.
  void catch_signals();
  /// Ends this and every later `run_until`. May be called from any thread.
  void interrupt();
  bool interrupted() const { return interrupted_; }
  /// The signal that interrupted the loop, or 0.
  int caught_signal() const { return caught_signal_; }

 private:
  struct Signals;
  std::unique_ptr<asio::io_context> owned_;
  asio::io_context* context_;
  std::unique_ptr<Signals> signals_;
  std::atomic<bool> interrupted_ = false;
  int caught_signal_ = 0;
};

/// Lets a queued callback find out that its owner is gone.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;

  template <class Function>
  auto guard(Function function) const {
    return [alive = std::weak_ptr(token_), function = std::move(function)](auto&&... arguments) mutable {
      if (!alive.expired()) function(std::forward<decltype(arguments)>(arguments)...);
    };
  }
  /// Drops the callbacks guarded so far.
  void renew() { token_ = std::make_shared<char>(); }

 private:
  std::shared_ptr<char> token_ = std::make_shared<char>();
};

/// One callback that is posted again and again, with no allocation.
class Chore {
 public:
  Chore(EventLoop& loop, Callback callback) : loop_(loop), callback_(std::move(callback)) {}
  /// May be called from any thread. Does nothing while an earlier post is pending.
  void post();

 private:
  EventLoop& loop_;
  Callback callback_;
  std::atomic<bool> pending_ = false;
  Lifetime lifetime_;
};

class Timer {
 public:
  explicit Timer(EventLoop& loop);
  ~Timer();
  /// Replaces the earlier wait, even one that has just come due.
  void start(TimePoint when, Callback callback);
  void cancel();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Waits on a duplicate of a descriptor, so that its library keeps the original. Makes it non-blocking.
class Watch {
 public:
  Watch(EventLoop& loop, int descriptor);
  ~Watch();
  /// Calls back once. Does nothing while an earlier wait is pending.
  void when_readable(Callback callback);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cm
