#include "api/socket_state.hpp"

#include <fmt/format.h>

#include "api/arguments.hpp"
#include "core/text.hpp"

namespace cm::detail {

using Phase = LaneSet::Phase;

bool SocketState::begin_opening(Pending<OpenResult>& operation) {
  if (lanes_.phase() == Phase::Opening || lanes_.phase() == Phase::Open) {
    operation.finish(make_error_code(std::errc::already_connected));
    return false;
  }
  drop_lanes();
  opening_ = std::move(operation);
  return true;
}

template <class Step>
void SocketState::attempt(Step step) {
  try {
    step();
  } catch (const std::exception& thrown) {
    lanes_.give_up(unless_out_of_descriptors(finding_of(thrown)));
    advance();
  }
}

void SocketState::join(const JoinOptions& options, Pending<OpenResult> operation) {
  if (!begin_opening(operation)) return;
  attempt([&] {
    lanes_.begin(plan_of(options));
    lanes_.join();
  });
}

void SocketState::connect(const PeerOptions& options, Role role, Pending<OpenResult> operation) {
  if (!begin_opening(operation)) return;
  attempt([&] {
    lanes_.begin(plan_of(options, role));
    server_ = options.host;
    opening_deadline_ = Clock::now() + lanes_.plan().node.timeout;
    lookups_.emplace().start(server_);
    look_up_server();
  });
}

void SocketState::look_up_server() {
  if (!lookups_->is_pending(server_)) {
    opening_deadline_ = never;
    return lanes_.connect(choose_peer(server_, lookups_->addresses_of(server_), lanes_.plan().node));
  }
  if (Clock::now() >= opening_deadline_) {
    fail(error(cause::peer_unreachable,
               fmt::format("No name server answered for \"{}\" within {:g} s.", printable(server_),
                           to_seconds(lanes_.plan().node.timeout)),
               "Check /etc/resolv.conf, or give a numeric address."));
  }
  lookup_check_.start(Clock::now() + 2ms, [this] { attempt([&] { look_up_server(); }); });
}

void SocketState::await_client(const SocketPlan& plan, Pending<OpenResult> operation) {
  if (!begin_opening(operation)) return;
  lanes_.begin(plan);
  opening_deadline_ = deadline_after(Clock::now(), plan.wait_limit);
  follow_up();
}

void SocketState::take_client(std::shared_ptr<SharedProvider> provider, std::unique_ptr<Backend> request) {
  opening_deadline_ = never;
  attempt([&] { lanes_.accept(std::move(provider), std::move(request)); });
}

void SocketState::stop_opening(std::error_code error, Findings findings) {
  if (!opening_) return;
  opening_.finish(error, {.findings = std::move(findings)});
  close();
}

void SocketState::send(Outgoing&& operation) {
  outbox_.start(std::move(operation));
  follow_up();
}

BorrowedBatch SocketState::try_borrow() {
  BorrowedBatch batch = inbox_.try_borrow();
  if (batch.messages.empty()) follow_up();
  return batch;
}

bool SocketState::commit(std::size_t count) {
  const bool sent = outbox_.commit(count);
  follow_up();
  return sent;
}

void SocketState::on_wake() {
  outbox_.advance();
  follow_up();
  inbox_.advance(true);
}

void SocketState::advance() {
  lanes_.review();
  if (opening_ && lanes_.phase() == Phase::Open) opening_.finish({}, lanes_.describe());
  if (opening_ && lanes_.phase() == Phase::Failed) {
    // A server must be able to tell one client's failure from the listener's.
    const bool accepting = is_server(lanes_.plan().node.role);
    opening_.finish(accepting ? make_error_code(std::errc::connection_aborted) : lanes_.refusal(),
                    {.findings = lanes_.failure()});
  }
  outbox_.advance();
  inbox_.advance();
  follow_up();
}

void SocketState::expire() {
  alarm_time_ = never;
  const TimePoint now = Clock::now();
  const std::error_code timed_out = make_error_code(std::errc::timed_out);
  if (!lookups_ && opening_deadline_ <= now) return stop_opening(timed_out);
  // What has come while the program was busy is not late.
  outbox_.advance();
  inbox_.advance();
  if (inbox_.deadline() <= now) inbox_.refuse(timed_out);
  outbox_.expire(now);
  outbox_.advance();
  follow_up();
}

void SocketState::follow_up() {
  if (lanes_.phase() == Phase::Failed) {
    alarm_.cancel();
    alarm_time_ = never;
    if (inbox_.is_lending() || outbox_.is_lending()) return;
    outbox_.forget();
    return lanes_.release();
  }
  const TimePoint due =
      std::min({inbox_.deadline(), outbox_.deadline(), lookups_ ? never : opening_deadline_});
  // Most waits end with a message, so an alarm that is merely too early is left as it is.
  if (due >= alarm_time_) return;
  alarm_time_ = due;
  alarm_.start(due, [this] { expire(); });
}

void SocketState::abort(std::uint64_t operation) {
  if (opening_.is(operation)) return cancel();
  if (inbox_.is_pending(operation)) return inbox_.refuse(asio::error::operation_aborted);
  outbox_.abort(operation);
  follow_up();
}

void SocketState::cancel() {
  if (opening_) drop_lanes();
  opening_.finish(asio::error::operation_aborted);
  inbox_.refuse(asio::error::operation_aborted);
  outbox_.abort_all();
}

void SocketState::close() {
  cancel();
  drop_lanes();
}

void SocketState::drop_lanes() {
  inbox_.end_loan();
  outbox_.forget();
  lanes_.close();
  lookups_.reset();
  lookup_check_.cancel();
  alarm_.cancel();
  alarm_time_ = opening_deadline_ = never;
}

void SocketState::abandon() {
  opening_ = {};
  inbox_.abandon();
  outbox_.abandon();
}

}  // namespace cm::detail
