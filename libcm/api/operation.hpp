// An operation of the public API, from its start until its handler runs.
#pragma once

#include <cm/detail/completion.hpp>

#include <asio/steady_timer.hpp>

namespace cm {

/// It lives in a wait on a timer that never comes due, so that the caller's context owns it like any other
/// operation: it counts as work, and a context that is destroyed drops it. That frees a handler which itself
/// owns the object that was to complete it, as a coroutine does. Everything else holds a weak pointer.
template <class Result>
class Operation {
 public:
  Operation(const asio::any_io_executor& executor, std::unique_ptr<detail::Completion<Result>> completion)
      : completion_(std::move(completion)), anchor_(executor, asio::steady_timer::time_point::max()) {}

  static void begin(const std::shared_ptr<Operation>& operation) {
    operation->anchor_.async_wait([operation](const std::error_code&) {
      std::exchange(operation->completion_, nullptr)
          ->complete(operation->error_, std::move(operation->result_));
    });
  }

  void on_cancel(asio::cancellation_type honoured, std::function<void()> cancel) {
    completion_->on_cancel(honoured, std::move(cancel));
  }

  /// Call it once, on the executor. The handler runs later.
  void finish(std::error_code error, Result result = {}) {
    error_ = error;
    result_ = std::move(result);
    anchor_.cancel();
  }

 private:
  std::unique_ptr<detail::Completion<Result>> completion_;
  asio::steady_timer anchor_;
  std::error_code error_;
  Result result_;
};

}  // namespace cm
