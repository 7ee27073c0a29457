#include "traffic/pump_threads.hpp"

#include "core/exhaustion.hpp"
#include "device/machine_limits.hpp"

namespace cm {

PumpThreads::PumpThreads(EventLoop& home, std::span<const Assignment> assignments, const Tuning& tuning)
    : working_(assignments.size()) {
  const std::size_t threads = std::min<std::size_t>(tuning.threads, assignments.size());
  if (threads > 1 || tuning.spares_home) loops_.resize(threads);
  for (const Assignment& assignment : assignments) {
    EventLoop& loop = loops_.empty() ? home : loops_[pumps_.size() % threads];
    pumps_.emplace_back(loop, *assignment.node, *assignment.task, tuning.polling,
                        assignments.size() == threads, [this, &home] {
                          if (--working_ == 0) home.post([] {});
                        });
  }
  const std::vector<unsigned> cpus = tuning.pin && !assignments.empty()
                                         ? cpus_near(assignments.front().node->facts().port->device)
                                         : std::vector<unsigned>();
  if (loops_.empty() && !cpus.empty()) pin_thread(pthread_self(), cpus.front());
  for (EventLoop& loop : loops_) {
    std::exception_ptr& thrown = thrown_.emplace_back();
    threads_.emplace_back([this, &home, &loop, &thrown](const std::stop_token& stop) {
      const std::stop_callback on_stop(stop, [&loop] { loop.interrupt(); });
      try {
        loop.run_until([] { return false; });
      } catch (const std::exception&) {
        thrown = std::current_exception();
        lost_a_thread_ = true;
        home.post([] {});
      }
    });
    if (!cpus.empty()) pin_thread(threads_.back().native_handle(), cpus[(threads_.size() - 1) % cpus.size()]);
  }
}

Findings PumpThreads::stop() {
  threads_.clear();
  Findings failures;
  for (const Pump& pump : pumps_) {
    if (pump.failure()) add_once(failures, *pump.failure());
  }
  pumps_.clear();
  for (const std::exception_ptr& kept : thrown_) {
    try {
      if (kept) std::rethrow_exception(kept);
    } catch (const std::exception& thrown) {
      add_once(failures, finding_of(thrown));
    }
  }
  return failures;
}

}  // namespace cm
