#include "node/event_loop.hpp"

#include <fcntl.h>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <csignal>

#include "core/failure.hpp"

namespace cm {
namespace {

std::atomic<int> noted_signal = 0;
std::atomic<void (*)(int)> asio_handler = nullptr;

void note_signal(int signal) {
  noted_signal = signal;
  asio_handler.load()(signal);
}

}  // namespace

int stop_signal() {
  return noted_signal;
}

struct EventLoop::Signals {
  explicit Signals(asio::io_context& context) : set(context, SIGINT, SIGTERM) {
    // Asio tells of a signal only through the loop, which does not run while the program waits to write.
    for (const int signal : {SIGINT, SIGTERM}) {
      struct sigaction action {};
      sigaction(signal, nullptr, &action);
      if (action.sa_handler != note_signal) asio_handler = std::exchange(action.sa_handler, note_signal);
      action.sa_flags &= ~SA_RESTART;
      sigaction(signal, &action, nullptr);
    }
  }
  asio::signal_set set;
};

EventLoop::EventLoop() : owned_(std::make_unique<asio::io_context>(1)), context_(owned_.get()) {}

EventLoop::EventLoop(asio::io_context& context) : context_(&context) {}

EventLoop::~EventLoop() = default;

void EventLoop::post(Callback callback) {
  asio::post(*context_, std::move(callback));
}

bool EventLoop::run_until(const std::function<bool()>& done, TimePoint deadline) {
  context_->restart();
  const auto keep_waiting = asio::make_work_guard(*context_);
  bool due = false;
  Timer timer(*this);
  timer.start(deadline, [&due] { due = true; });
  while (!done() && !due && !interrupted_) context_->run_one();
  return done();
}

bool EventLoop::run_for(Duration duration) {
  run_until([] { return false; }, Clock::now() + duration);
  return !interrupted_;
}

void EventLoop::catch_signals() {
  signals_ = std::make_unique<Signals>(*context_);
  signals_->set.async_wait([this](const std::error_code& problem, int signal) {
    if (problem) return;
    caught_signal_ = signal;
    interrupt();
    signals_->set.clear();  // A second signal ends the process at once.
  });
}

void EventLoop::interrupt() {
  interrupted_ = true;
  post([] {});
}

void Chore::post() {
  if (pending_.exchange(true)) return;
  asio::post(loop_.context(), lifetime_.guard([this] {
    pending_ = false;
    callback_();
  }));
}

struct Timer::State {
  asio::steady_timer timer;
  Lifetime wait;
};

Timer::Timer(EventLoop& loop) : state_(new State{asio::steady_timer(loop.context())}) {}

Timer::~Timer() = default;

void Timer::start(TimePoint when, Callback callback) {
  cancel();
  if (when == never) return;
  state_->timer.expires_at(when);
  state_->timer.async_wait(
      state_->wait.guard([callback = std::move(callback)](const std::error_code&) { callback(); }));
}

void Timer::cancel() {
  state_->wait.renew();
  state_->timer.cancel();
}

struct Watch::State {
  asio::posix::stream_descriptor descriptor;
  Lifetime lifetime;
  bool pending = false;
};

Watch::Watch(EventLoop& loop, int descriptor)
    : state_(new State{asio::posix::stream_descriptor(loop.context())}) {
  const int duplicate = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (duplicate < 0) fail(call_failed("dup", errno));
  std::error_code problem;
  if (state_->descriptor.assign(duplicate, problem)) {
    close(duplicate);
    fail(call_failed("epoll_ctl", problem.value()));
  }
  check_call(fcntl(duplicate, F_SETFL, fcntl(duplicate, F_GETFL) | O_NONBLOCK), "fcntl");
}

Watch::~Watch() = default;

void Watch::when_readable(Callback callback) {
  if (std::exchange(state_->pending, true)) return;
  state_->descriptor.async_wait(
      asio::posix::descriptor_base::wait_read,
      state_->lifetime.guard([this, callback = std::move(callback)](const std::error_code&) {
        state_->pending = false;
        callback();
      }));
}

}  // namespace cm
