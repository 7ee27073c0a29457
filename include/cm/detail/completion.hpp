// Not part of the API: hides a completion handler's type, so that the operations can be compiled into libcm.
#pragma once

#include <cm/version.hpp>

#include <asio/any_io_executor.hpp>
#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/cancellation_type.hpp>
#include <asio/dispatch.hpp>
#include <asio/executor_work_guard.hpp>
#include <functional>
#include <memory>
#include <system_error>
#include <utility>

namespace cm::detail {

template <class Result>
class Completion {
 public:
  virtual ~Completion() = default;
  /// Connects `cancel` to the handler's cancellation slot, if it has one.
  virtual void on_cancel(asio::cancellation_type honoured, std::function<void()> cancel) = 0;
  /// Runs the handler on its associated executor, which may be at once.
  virtual void complete(std::error_code error, Result result) = 0;
};

template <class Result, class Handler>
class HandlerCompletion final : public Completion<Result> {
 public:
  HandlerCompletion(Handler handler, const asio::any_io_executor& fallback)
      : handler_(std::move(handler)), work_(asio::get_associated_executor(handler_, fallback)) {}

  void on_cancel(asio::cancellation_type honoured, std::function<void()> cancel) override {
    auto slot = asio::get_associated_cancellation_slot(handler_);
    if (!slot.is_connected()) return;
    slot.assign([honoured, cancel = std::move(cancel)](asio::cancellation_type asked) {
      if ((asked & honoured) != asio::cancellation_type::none) cancel();
    });
  }

  void complete(std::error_code error, Result result) override {
    asio::dispatch(work_.get_executor(),
                   [handler = std::move(handler_), error, result = std::move(result)]() mutable {
                     // A slot is not thread-safe: it is touched only where its signal may be emitted.
                     asio::get_associated_cancellation_slot(handler).clear();
                     std::move(handler)(error, std::move(result));
                   });
  }

 private:
  Handler handler_;
  asio::executor_work_guard<asio::associated_executor_t<Handler, asio::any_io_executor>> work_;
};

/// Turns `token` into a completion, and gives that to `start` when the operation is to begin.
template <class Result, class Token, class Start>
auto initiate(asio::any_io_executor executor, Token&& token, Start start) {
  return asio::async_initiate<Token, void(std::error_code, Result)>(
      [executor = std::move(executor), start = std::move(start)](auto handler) mutable {
        start(std::make_unique<HandlerCompletion<Result, decltype(handler)>>(std::move(handler), executor));
      },
      token);
}

}  // namespace cm::detail
