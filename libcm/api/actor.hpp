// An object of the public API that any thread may call, and whose calls take effect on one io_context, in
// order.
#pragma once

#include <cm/detail/completion.hpp>

#include <asio/error.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include "node/event_loop.hpp"
#include "node/provider.hpp"

namespace cm {

/// An operation that has begun. It is empty once it has finished.
template <class Result>
class Pending {
 public:
  Pending() = default;
  Pending(asio::io_context& context, detail::Owed<Result> completion, std::uint64_t id)
      : context_(&context), completion_(std::move(completion)), id_(id) {}

  explicit operator bool() const { return completion_ != nullptr; }
  bool is(std::uint64_t id) const { return completion_ && id == id_; }
  std::uint64_t id() const { return id_; }

  /// The handler runs later. Does nothing if it has finished.
  void finish(std::error_code error, Result result = {}) {
    if (!completion_) return;
    asio::post(*context_, [completion = std::move(completion_), error, result = std::move(result)]() mutable {
      completion->complete(error, std::move(result));
    });
  }
  /// For a result that points into `owner`. If that goes before the handler runs, the operation was aborted.
  void finish_loan(Result result, std::weak_ptr<const void> owner) {
    asio::post(*context_, [completion = std::move(completion_), result = std::move(result),
                           owner = std::move(owner)]() mutable {
      if (owner.expired()) return completion->complete(asio::error::operation_aborted, {});
      completion->complete({}, std::move(result));
    });
  }
  /// The handler may run at once, which saves a turn of the loop. Only for the last act of a handler of ours.
  void finish_now(Result result) { std::exchange(completion_, nullptr)->complete({}, std::move(result)); }

 private:
  asio::io_context* context_ = nullptr;
  detail::Owed<Result> completion_;
  std::uint64_t id_ = 0;
};

/// A provider that all the objects of one io_context share: librdmacm has one queue of events for each
/// device, and two readers would each miss half of them.
struct SharedProvider {
  SharedProvider(asio::io_context& context, const std::string& name);
  EventLoop loop;
  const std::unique_ptr<Provider> provider;
};

class ContextRegister;

class Actor : public std::enable_shared_from_this<Actor> {
 public:
  explicit Actor(asio::io_context& context);
  virtual ~Actor();

  asio::io_context& context() { return loop_.context(); }
  EventLoop& loop() { return loop_; }
  std::shared_ptr<SharedProvider> share_provider(const std::string& name);

  /// The queued step keeps the actor alive, so the last reference too goes on the context's thread.
  template <class Self, class Step>
  static void post(std::shared_ptr<Self> self, Step step) {
    ++self->queued_;
    asio::io_context& context = self->context();
    asio::post(context, [self = std::move(self), step = std::move(step)]() mutable {
      --self->queued_;
      std::invoke(step, *self);
    });
  }
  /// At once, if that keeps the order. `step` must not run a handler itself.
  template <class Self, class Step>
  static void call(const std::shared_ptr<Self>& self, Step step) {
    if (self->queued_ == 0 && self->context().get_executor().running_in_this_thread()) return step(*self);
    post(self, std::move(step));
  }

  /// On the thread that starts the operation, which alone may touch its cancellation slot.
  template <class Result>
  Pending<Result> begin(detail::Owed<Result> completion) {
    const std::uint64_t id = ++operations_;
    completion->on_cancel(asio::cancellation_type::all, {weak_from_this(), post_abort, id});
    return {context(), std::move(completion), id};
  }

  /// The context is being destroyed: drops the handlers, which may themselves own this object, as a coroutine
  /// does.
  virtual void abandon() {}

 private:
  static void post_abort(std::shared_ptr<void> actor, std::uint64_t operation);
  /// The operation may have finished since its slot was signalled.
  virtual void abort(std::uint64_t /*operation*/) {}

  EventLoop loop_;
  ContextRegister& register_;
  std::atomic<std::size_t> queued_ = 0;
  std::atomic<std::uint64_t> operations_ = 0;
};

}  // namespace cm
