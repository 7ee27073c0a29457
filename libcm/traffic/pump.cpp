#include "traffic/pump.hpp"

#include "core/exhaustion.hpp"

namespace cm {
namespace {

// The longest that timers, signals and the node's events wait for a busy task.
constexpr Duration slice = 2ms;
constexpr Duration spin_time = 50us;
constexpr unsigned longest_spin_backoff = 64;
// More than a timer is usually late by.
constexpr Duration exact_margin = 100us;
constexpr Duration retry_of_full_socket = 200us;

}  // namespace

Pump::Pump(EventLoop& loop, Node& node, Task& task, Polling polling, bool alone, Callback on_end)
    : loop_(loop), node_(node), task_(task), polling_(polling), alone_(alone), on_end_(std::move(on_end)) {
  const auto held = node_.lock();
  recoveries_ = node_.recoveries();
  node_.on_change([this] { wake(); });
  wake();
}

Pump::~Pump() {
  const auto held = node_.lock();
  node_.on_change(nullptr);
}

void Pump::run() {
  if (ended_) return;
  bool finished = true;
  try {
    const auto held = node_.lock();
    Channel* channel = node_.channel();
    finished = channel != nullptr ? work(*channel) : node_.has_ended();
  } catch (const std::exception& thrown) {
    failure_ = finding_of(thrown);
  }
  if (finished) end();
}

bool Pump::work(Channel& channel) {
  // The watch makes the descriptor non-blocking, which `woken` relies on.
  if (!watch_) watch_.emplace(loop_, channel.descriptor());
  if (std::exchange(readable_, false)) channel.woken();
  TimePoint now = Clock::now();
  if (std::exchange(recoveries_, node_.recoveries()) != node_.recoveries()) task_.resume(now);

  std::optional<Need> armed_for;
  for (const TimePoint slice_end = now + slice; now < slice_end; now = Clock::now()) {
    const Need need = task_.take_turn(channel, now);
    if (need.is_done()) {
      // It came too late to matter. An RC queue is always flushed when its peer hangs up.
      if (channel.fault() && !is_connected(node_.config().role)) {
        failure_ = channel.fault();
        failure_->severity = Severity::Warning;
      }
      return true;
    }
    if (channel.fault()) {
      node_.report_fault(*channel.fault());
      return false;
    }
    if (need.kind == Need::Kind::AnotherTurn) {
      note_work();
      armed_for.reset();
    } else if (!armed_for && keeps_spinning(need, now)) {
      if (!alone_) break;
    } else if (armed_for && (armed_for->for_sends || !need.for_sends)) {
      const bool early = need.exact && polling_ == Polling::Adaptive;
      sleep(std::min(armed_for->until, early ? need.until - exact_margin : need.until));
      return false;
    } else {
      // One more turn follows, for what arrived before the channel was armed.
      armed_for = Need{.until = channel.arm(need.for_sends) ? never : now + retry_of_full_socket,
                       .for_sends = need.for_sends};
    }
  }
  wake();
  return false;
}

bool Pump::keeps_spinning(const Need& need, TimePoint now) {
  if (polling_ != Polling::Adaptive) return polling_ == Polling::Busy;
  if (need.exact && need.until - now <= exact_margin) return true;
  if (sleeps_before_spin_ > 0) {
    --sleeps_before_spin_;
    return false;
  }
  if (!spin_end_) spin_end_ = now + spin_time;
  if (now < *spin_end_) return true;
  // Nothing came. With a soft device the spin may even have kept the kernel from delivering it.
  spin_end_.reset();
  sleeps_before_spin_ = spin_backoff_ = std::min(2 * spin_backoff_ + 1, longest_spin_backoff);
  return false;
}

void Pump::note_work() {
  if (spin_end_) spin_backoff_ = 0;
  spin_end_.reset();
}

void Pump::sleep(TimePoint until) {
  watch_->when_readable([this] {
    readable_ = true;
    run();
  });
  // Most waits end with a message, so an alarm that is merely too early is left as it is.
  if (until >= alarm_time_) return;
  alarm_time_ = until;
  alarm_.start(until, [this] {
    alarm_time_ = never;
    run();
  });
}

void Pump::end() {
  ended_ = true;
  watch_.reset();
  alarm_.cancel();
  on_end_();
}

}  // namespace cm
