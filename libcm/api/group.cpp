#include <cm/group.hpp>

#include <asio/error.hpp>
#include <asio/post.hpp>

#include "api/arguments.hpp"
#include "api/membership.hpp"
#include "api/operation.hpp"

namespace cm {

/// Matches a group's pending operations with its membership. All but `post` and `begin` runs on the loop.
class Group::Member {
 public:
  template <class Result>
  using Pending = std::weak_ptr<Operation<Result>>;

  explicit Member(asio::io_context& context) : loop_(context) {}

  asio::io_context& context() { return loop_.context(); }

  /// The queued step keeps the member alive, so the last reference too goes on the loop's thread.
  template <class Step>
  static void post(std::shared_ptr<Member> member, Step step) {
    asio::io_context& context = member->context();
    asio::post(context, [member = std::move(member), step = std::move(step)] { std::invoke(step, *member); });
  }

  template <class Result>
  static Pending<Result> begin(const std::shared_ptr<Member>& member,
                               std::unique_ptr<detail::Completion<Result>> completion) {
    const auto operation =
        std::make_shared<Operation<Result>>(member->context().get_executor(), std::move(completion));
    operation->on_cancel(asio::cancellation_type::all,
                         [owner = std::weak_ptr(member), pending = Pending<Result>(operation)] {
                           if (auto alive = owner.lock())
                             post(std::move(alive), [pending](Member& self) { self.cancel_one(pending); });
                         });
    Operation<Result>::begin(operation);
    return operation;
  }

  void join(const JoinOptions& options, Pending<JoinResult> operation) {
    if (membership_) return finish(operation, make_error_code(std::errc::already_connected));
    joining_ = std::move(operation);
    failure_.clear();
    try {
      membership_.emplace(loop_, options, [this] { advance(); });
    } catch (const std::exception& thrown) {
      give_up({finding_of(thrown)});
    }
  }

  void receive(Pending<Batch> operation) {
    if (!receiving_.expired()) return finish(operation, make_error_code(std::errc::operation_in_progress));
    if (!failure_.empty()) return finish(operation, error_code_of(failure_), {.findings = failure_});
    if (!membership_) return finish(operation, make_error_code(std::errc::not_connected));
    receiving_ = std::move(operation);
    advance();
  }

  void cancel() {
    if (!joining_.expired()) membership_.reset();
    finish(joining_, asio::error::operation_aborted);
    finish(receiving_, asio::error::operation_aborted);
  }

  void close() {
    cancel();
    membership_.reset();
    failure_.clear();
  }

 private:
  template <class Result>
  static void finish(Pending<Result>& pending, std::error_code error, Result result = {}) {
    if (const auto operation = std::exchange(pending, {}).lock()) operation->finish(error, std::move(result));
  }

  // The operation may have finished, and another taken its place, since its slot was signalled.
  void cancel_one(const Pending<JoinResult>& operation) {
    if (!operation.expired() && operation.lock() == joining_.lock()) cancel();
  }
  void cancel_one(const Pending<Batch>& operation) {
    if (operation.lock() == receiving_.lock()) finish(receiving_, asio::error::operation_aborted);
  }

  void advance() {
    if (membership_->has_failed()) return give_up(membership_->take_findings());
    if (!membership_->has_joined()) return;
    if (!joining_.expired()) finish(joining_, {}, membership_->describe());
    if (receiving_.expired()) return;
    try {
      if (std::optional<Batch> batch = membership_->receive()) finish(receiving_, {}, std::move(*batch));
    } catch (const Failure& failure) {
      give_up({failure.finding()});
    }
  }

  void give_up(Findings findings) {
    failure_ = std::move(findings);
    membership_.reset();
    finish(joining_, error_code_of(failure_), {.findings = failure_});
    finish(receiving_, error_code_of(failure_), {.findings = failure_});
  }

  EventLoop loop_;
  std::optional<Membership> membership_;
  Findings failure_;
  Pending<JoinResult> joining_;
  Pending<Batch> receiving_;
};

Group::Group(asio::io_context& context) : member_(std::make_shared<Member>(context)) {}

Group::~Group() {
  if (member_) Member::post(std::move(member_), &Member::close);
}

Group::Group(Group&& other) noexcept = default;

Group& Group::operator=(Group&& other) noexcept {
  Group replaced(std::move(other));
  member_.swap(replaced.member_);
  return *this;
}

asio::any_io_executor Group::get_executor() const {
  return member_->context().get_executor();
}

void Group::cancel() {
  Member::post(member_, &Member::cancel);
}

void Group::close() {
  Member::post(member_, &Member::close);
}

void Group::start_join(const JoinOptions& options,
                       std::unique_ptr<detail::Completion<JoinResult>> completion) {
  Member::post(member_, [options, operation = Member::begin(member_, std::move(completion))](Member& member) {
    member.join(options, operation);
  });
}

void Group::start_receive(std::unique_ptr<detail::Completion<Batch>> completion) {
  Member::post(member_, [operation = Member::begin(member_, std::move(completion))](Member& member) {
    member.receive(operation);
  });
}

}  // namespace cm
