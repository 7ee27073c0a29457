// Round trips over one RC connection: the client sends, the server answers, `count` times.
#pragma once

#include "traffic/histogram.hpp"
#include "traffic/task.hpp"

namespace cm {

struct PingPongPlan {
  bool is_client = false;
  std::uint32_t size = 0;
  std::uint64_t count = 0;
  /// Each message has a pattern of its own. Otherwise all have the one that ibv_rc_pingpong sends and echoes.
  bool own_pattern = false;
  bool check = false;
  bool timestamps = false;
  Duration timeout = 5s;
  /// After the last round trip, each end tells the other how many of its messages arrived damaged.
  bool tells_damage = false;
  std::optional<Transport> transport;  ///< For the advice.
};

/// `queues`, with the depths and the buffer that a ping-pong of `size` bytes needs.
QueueOptions queues_for_ping_pong(QueueOptions queues, std::uint32_t size, std::uint32_t receive_depth);

/// Device clock cycles between one receive completion and the next.
struct CompletionGaps {
  std::uint64_t least = UINT64_MAX;
  std::uint64_t most = 0;
  std::uint64_t sum = 0;
  std::uint64_t count = 0;
};

class PingPong final : public Task {
 public:
  /// `peer_has_left` is asked, with the node's lock held, when nothing has arrived.
  PingPong(const PingPongPlan& plan, std::function<bool()> peer_has_left);

  Need take_turn(Channel& channel, TimePoint now) override;
  Totals totals() const override { return {sent_, received_}; }
  void report(const Names& names, Outcome& outcome) const override;

  Duration elapsed() const { return ended_.value_or(last_progress_) - began_.value_or(last_progress_); }
  const CompletionGaps& completion_gaps() const { return gaps_; }
  const Histogram& round_trips() const { return round_trips_; }
  /// The 4 KiB page in which the first damaged message first differs.
  std::optional<std::uint32_t> damaged_page() const { return damaged_page_; }

 private:
  bool send(Channel& channel, TimePoint now);
  void take(const Message& message, Channel& channel, TimePoint now);
  void take_surplus(const Message& message, TimePoint now);
  Need swap_damage(Channel& channel, TimePoint now);
  std::uint64_t damage_seen() const;
  void check(const std::byte* data);
  Need wait(Channel& channel, bool for_sends, TimePoint now);

  const PingPongPlan plan_;
  std::function<bool()> peer_has_left_;
  std::vector<const std::byte*> filled_;  ///< Send buffers that hold the stock pattern already.
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t corrupt_ = 0;
  std::optional<std::uint32_t> damaged_page_;
  bool told_damage_ = false;
  bool heard_damage_ = false;
  std::optional<std::uint64_t> corrupt_at_peer_;  ///< Unknown if the peer's word was itself damaged.
  std::optional<TimePoint> began_;
  std::optional<TimePoint> ended_;  ///< Of the round trips, if more followed.
  TimePoint last_sent_;
  TimePoint last_progress_;
  Histogram round_trips_;
  CompletionGaps gaps_;
  std::uint64_t last_timestamp_ = 0;
};

}  // namespace cm
