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
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <system_error>
#include <utility>

namespace cm::detail {

/// How to cancel one operation. Unlike a std::function, it needs no memory of its own.
struct Cancellation {
  std::weak_ptr<void> target;
  void (*cancel)(std::shared_ptr<void> target, std::uint64_t operation) = nullptr;
  std::uint64_t operation = 0;
};

/// Each thread keeps a few blocks, so that a loop of operations allocates nothing.
void* allocate_completion(std::size_t size);
void free_completion(void* block, std::size_t size) noexcept;

template <class Result>
class Completion {
 public:
  static void* operator new(std::size_t size) { return allocate_completion(size); }
  static void operator delete(void* block, std::size_t size) { free_completion(block, size); }
  static void* operator new(std::size_t size, std::align_val_t unit) { return ::operator new(size, unit); }
  static void operator delete(void* block, std::align_val_t unit) { ::operator delete(block, unit); }

  virtual ~Completion() = default;
  /// Connects `cancellation` to the handler's cancellation slot, if it has one.
  virtual void on_cancel(asio::cancellation_type honoured, Cancellation cancellation) = 0;
  /// Runs the handler on its associated executor, which may be at once.
  virtual void complete(std::error_code error, Result&& result) = 0;
};

template <class Result>
using Owed = std::unique_ptr<Completion<Result>>;

template <class Result, class Handler, class Executor>
class HandlerCompletion final : public Completion<Result> {
 public:
  HandlerCompletion(Handler handler, const Executor& fallback)
      : handler_(std::move(handler)), work_(asio::get_associated_executor(handler_, fallback)) {}

  void on_cancel(asio::cancellation_type honoured, Cancellation cancellation) override {
    auto slot = asio::get_associated_cancellation_slot(handler_);
    if (!slot.is_connected()) return;
    slot.assign([honoured, how = std::move(cancellation)](asio::cancellation_type asked) {
      if ((asked & honoured) == asio::cancellation_type::none) return;
      if (std::shared_ptr<void> target = how.target.lock()) how.cancel(std::move(target), how.operation);
    });
  }

  void complete(std::error_code error, Result&& result) override {
    asio::dispatch(work_.get_executor(),
                   [handler = std::move(handler_), error, result = std::move(result)]() mutable {
                     // A slot is not thread-safe: it is touched only where its signal may be emitted.
                     asio::get_associated_cancellation_slot(handler).clear();
                     std::move(handler)(error, std::move(result));
                   });
  }

 private:
  Handler handler_;
  asio::executor_work_guard<asio::associated_executor_t<Handler, Executor>> work_;
};

/// Turns `token` into a completion, and gives that to `start` when the operation is to begin.
template <class Result, class Executor, class Token, class Start>
auto initiate(Executor executor, Token&& token, Start start) {
  return asio::async_initiate<Token, void(std::error_code, Result)>(
      [executor = std::move(executor), start = std::move(start)](auto handler) mutable {
        start(std::make_unique<HandlerCompletion<Result, decltype(handler), Executor>>(std::move(handler),
                                                                                       executor));
      },
      token);
}

}  // namespace cm::detail
