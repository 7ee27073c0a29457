// What lies behind a `Socket`: it opens the lanes, keeps the deadlines, and tells both sides of the news.
#pragma once

#include "api/inbox.hpp"
#include "api/outbox.hpp"
#include "device/name_lookups.hpp"

namespace cm {

class detail::SocketState final : public Actor, private Lane::Observer {
 public:
  using Actor::Actor;

  void join(const JoinOptions& options, Pending<OpenResult> operation);
  void connect(const PeerOptions& options, Role role, Pending<OpenResult> operation);
  /// Until `take_client` or `stop_opening`, or the plan's limit.
  void await_client(const SocketPlan& plan, Pending<OpenResult> operation);
  bool awaits_client(std::uint64_t operation) const { return opening_.is(operation) && lanes_.size() == 0; }
  void take_client(std::shared_ptr<SharedProvider> provider, std::unique_ptr<Backend> request);
  /// Closes the socket, if it is opening.
  void stop_opening(std::error_code error, Findings findings = {});

  template <class Result>
  void receive(Pending<Result> operation) {
    inbox_.start(std::move(operation));
    follow_up();
  }
  void send(Outgoing&& operation);
  BorrowedBatch try_borrow();
  SendSlots try_reserve(std::size_t most, std::size_t size, const Recipient& to) {
    return outbox_.try_reserve(most, size, to);
  }
  bool commit(std::size_t count);
  const Inbox& inbox() const { return inbox_; }

  void cancel();
  void close();
  void abandon() override;

 private:
  void abort(std::uint64_t operation) override;
  void on_change() override { news_.post(); }
  void on_wake() override;

  /// False, with the operation refused, if the socket is in use.
  bool begin_opening(Pending<OpenResult>& operation);
  template <class Step>
  void attempt(Step step);
  void look_up_server();
  void advance();
  void expire();
  /// Sets the alarm, and lets a socket that has failed go once its loans are back.
  void follow_up();
  void drop_lanes();

  LaneSet lanes_{*this, *this};
  Inbox inbox_{lanes_};
  Outbox outbox_{lanes_};
  Pending<OpenResult> opening_;
  TimePoint opening_deadline_ = never;  ///< For a name or a client. The nodes have their own.
  std::string server_;
  std::optional<NameLookups> lookups_;
  Timer lookup_check_{loop()};
  Chore news_{loop(), [this] { advance(); }};
  Timer alarm_{loop()};
  TimePoint alarm_time_ = never;
};

}  // namespace cm
