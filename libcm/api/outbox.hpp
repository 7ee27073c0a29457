// A socket's sending side: the operations that wait their turn, and the slots that are lent.
#pragma once

#include "api/lane_set.hpp"

namespace cm {

/// A send, a reserve or a flush.
struct Outgoing {
  Pending<SendResult> plain;
  Pending<SendSlots> reserving;
  bool is_flush = false;
  const std::byte* bytes = nullptr;
  std::size_t most = 1;
  std::size_t size = 0;
  Recipient to;
  TimePoint deadline = never;

  void finish(std::error_code error, Findings findings = {});
};

class Outbox {
 public:
  explicit Outbox(LaneSet& lanes) : lanes_(lanes) {}

  void start(Outgoing&& operation);
  /// Finishes the operations that it can, in order.
  void advance();
  SendSlots try_reserve(std::size_t most, std::size_t size, const Recipient& to);
  bool commit(std::size_t count);

  /// When `advance` is due though nothing wakes the socket.
  TimePoint deadline() const;
  void expire(TimePoint now);
  void abort(std::uint64_t id);
  void abort_all();
  void abandon() { queue_.clear(); }

  bool is_lending() const { return loan_.count > 0; }
  /// Before the lanes go.
  void forget();

 private:
  struct Loan {
    Lane* lane = nullptr;
    Destination destination = 0;
    std::uint32_t count = 0;
    std::uint32_t size = 0;
    std::uint64_t recoveries = 0;
  };
  /// Thrown for what only this operation cannot do.
  struct Refusal {
    std::error_code error;
    Findings findings;
  };

  /// False if it must wait.
  bool serve(Outgoing& operation);
  bool serve_flush(Outgoing& operation);
  bool has_confirmed_all(Lane& lane);
  Lane& lane_for(std::size_t most, std::size_t size, const Recipient& to);
  Destination destination_for(Lane& lane, const Recipient& to) const;
  SendSlots lend(Lane& lane, std::size_t most, std::size_t size, const Recipient& to);
  bool post(std::size_t count);
  void sleep(Lane& lane);
  void push_stragglers();

  LaneSet& lanes_;
  std::deque<Outgoing> queue_;
  Loan loan_;
  std::uint64_t failures_flushed_ = 0;
  TimePoint retry_ = never;  ///< A full UDP socket does not say when it has room.
};

}  // namespace cm
