// A check of the public API: work on a thread of its own, and a handler on the caller's executor.
#pragma once

#include <cm/detail/completion.hpp>

#include <asio/error.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <thread>

#include "core/exhaustion.hpp"
#include "node/event_loop.hpp"

namespace cm {

/// It lives in a wait on a timer that never comes due, so that the caller's context owns it like any other
/// operation: it counts as work, and a context that is destroyed drops it, which stops the thread.
template <class Result>
class ThreadedCheck {
 public:
  /// Fills in the result, and returns soon after its loop is interrupted. It does not throw.
  using Work = std::function<std::error_code(EventLoop&, Result&)>;

  static void start(const asio::any_io_executor& executor, detail::Owed<Result> completion, Work work) {
    const auto check = std::make_shared<ThreadedCheck>(executor, std::move(completion));
    check->completion_->on_cancel(asio::cancellation_type::terminal | asio::cancellation_type::partial,
                                  {check->loop_, interrupt});
    check->anchor_.async_wait([check](const std::error_code&) {
      std::exchange(check->completion_, nullptr)->complete(check->error_, std::move(check->result_));
    });
    // The worker must never own the check, which joins it.
    const auto report = [executor, pending = std::weak_ptr(check)](std::error_code error, Result result) {
      asio::post(executor, [pending, error, result = std::move(result)]() mutable {
        if (const auto alive = pending.lock()) alive->finish(error, std::move(result));
      });
    };
    try {
      check->worker_ = std::jthread([loop = check->loop_, work = std::move(work), report] {
        Result result;
        const std::error_code error = work(*loop, result);
        report(error, std::move(result));
      });
    } catch (const std::system_error& thrown) {
      report(thrown.code(), {.findings = {finding_of(thrown)}});
    }
  }

  ThreadedCheck(const asio::any_io_executor& executor, detail::Owed<Result> completion)
      : completion_(std::move(completion)), anchor_(executor, asio::steady_timer::time_point::max()) {}
  ~ThreadedCheck() { loop_->interrupt(); }

 private:
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is `Cancellation`'s.
  static void interrupt(std::shared_ptr<void> loop, std::uint64_t /*operation*/) {
    static_cast<EventLoop*>(loop.get())->interrupt();
  }

  void finish(std::error_code error, Result result) {
    error_ = loop_->interrupted() ? asio::error::operation_aborted : error;
    result_ = std::move(result);
    anchor_.cancel();
  }

  detail::Owed<Result> completion_;
  asio::steady_timer anchor_;
  std::error_code error_;
  Result result_;
  const std::shared_ptr<EventLoop> loop_ = std::make_shared<EventLoop>();
  std::jthread worker_;
};

}  // namespace cm
