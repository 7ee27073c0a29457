// A socket's receiving side: the one receive that may be pending, and the batch that is lent.
#pragma once

#include "api/lane_set.hpp"

namespace cm {

class Inbox {
 public:
  explicit Inbox(LaneSet& lanes) : lanes_(lanes) {}

  void start(Pending<Batch> operation);
  void start(Pending<BorrowedBatch> operation);
  /// Finishes the pending receive if it can. With `at_once` its handler may run before this returns.
  void advance(bool at_once = false);
  BorrowedBatch try_borrow();

  Recipient sender_of(const MessageView& message) const;
  std::optional<std::size_t> group_of(const MessageView& message) const;
  TimePoint arrival_of(const MessageView& message) const;

  bool is_pending() const { return copying_ || borrowing_; }
  bool is_pending(std::uint64_t id) const { return copying_.is(id) || borrowing_.is(id); }
  TimePoint deadline() const { return is_pending() ? deadline_ : never; }
  void refuse(std::error_code error, const Findings& findings = {});
  void abandon();

  bool is_lending() const { return !lent_.empty(); }
  void end_loan() { lent_ = {}; }

 private:
  template <class Result>
  void start(Pending<Result>& slot, Pending<Result> operation);
  /// Lends the next batch, if a lane has one.
  bool take(std::span<const Message> (Lane::*receive)());
  bool overran();
  BorrowedBatch borrowed();
  Batch copied();
  std::optional<Origin> origin_of(std::size_t position) const;

  LaneSet& lanes_;
  Pending<Batch> copying_;
  Pending<BorrowedBatch> borrowing_;
  TimePoint deadline_ = never;
  std::size_t lane_ = 0;  ///< That gave the last batch.
  std::span<const Message> lent_;
  TimePoint taken_;
  std::vector<MessageView> views_;
};

}  // namespace cm
