// A receiver's account of one sender's stream.
#pragma once

#include "traffic/tally.hpp"
#include "traffic/task.hpp"
#include "traffic/window.hpp"

namespace cm {

class Inflow {
 public:
  /// `first` is the first header heard. The receiver has been listening since `joined`. `is_prompt` says that
  /// it had emptied its queue before, so that the time at which it reads is that of the arrival.
  Inflow(const Origin& origin, const Header& first, TimePoint joined, bool is_prompt = true);

  /// Takes messages for as long as they are the next ones, intact.
  const Message* take_in_order(const Message* message, const Message* end, TimePoint now);
  /// Any data with a sound header. False for a duplicate, which is no sign that the sender is alive.
  bool take(const Packet& packet, std::uint32_t size, std::uint32_t largest, Channel& channel, TimePoint now);
  /// From the header of an `End`, and where that came from.
  void note_ending(const Header& header, const Origin& origin);
  void take_end(const Body& totals, TimePoint now);
  void take_unreadable();
  /// Counts nothing that was sent after the latest message.
  void cut_short();
  void note_overflow_at_tail() { overflowed_at_tail_ = true; }

  const Origin& origin() const { return origin_; }
  std::uint8_t last_step() const { return static_cast<std::uint8_t>(steps_.size() - 1); }
  bool is_timed() const { return timed_; }
  bool wants_report() const { return wants_report_; }
  /// The sender has nothing more to send, though some of it may still be on its way.
  bool has_ended() const;

  bool has_gaps() const;
  bool has_data() const { return current_ != nullptr; }
  /// The messages that it has promised, or a number beyond any count for a timed run.
  std::uint64_t promised() const;
  /// The size of its last step; 0 until one arrives.
  std::uint32_t final_size() const { return steps_.back().size; }
  /// The part of the sender's run for which this end was listening.
  Duration time_covered() const {
    return std::max(end_heard_.value_or(last_heard_), last_heard_) - covered_from_;
  }
  bool was_cut_short() const { return cut_short_; }
  std::uint8_t steps_before_join() const { return steps_before_join_; }
  Duration time_heard() const { return last_heard_ - first_heard_; }

  Totals totals() const;
  Tally tally(std::uint8_t step, bool with_tail = true) const;
  /// Without `with_tail`, what was still to come when the receiver was stopped is not counted as sent.
  Flow flow(std::uint8_t step, bool with_tail) const;

 private:
  struct Step {
    SequenceWindow window;
    std::optional<std::uint64_t> total;
    std::uint32_t size = 0;
    std::uint64_t damaged = 0;     ///< In the window.
    std::uint64_t unreadable = 0;  ///< Not in the window, so lost as well.
    std::uint64_t oversize = 0;
    std::uint64_t before_join = 0;
    std::uint64_t overrun = 0;
    std::uint64_t first_batch = 0;
    TimePoint first_heard;
    TimePoint last_heard;
    std::uint64_t outage_count = 0;
    Duration outage_time{};
    std::vector<Outage> outages;
  };

  void begin_step(Step& step, const Header& header, std::uint32_t size, TimePoint now);
  void note_gap(Step& step, std::uint64_t length, Channel& channel, TimePoint now);
  void note_heard(Step& step, TimePoint now);

  Origin origin_;
  TimePoint joined_;
  std::vector<Step> steps_;
  Header expected_;  ///< Of the data that follows the latest, but for its sequence.
  Step* current_ = nullptr;
  bool in_order_allowed_ = false;
  TimePoint covered_from_;
  TimePoint first_heard_;
  TimePoint last_heard_;
  std::optional<TimePoint> end_heard_;
  std::uint8_t steps_before_join_ = 0;  ///< Sizes of a timed sweep that were over when the receiver joined.
  std::optional<Duration> join_delay_;
  std::uint64_t sent_while_joining_ = 0;
  bool is_prompt_;
  bool timed_;
  bool wants_report_;
  bool is_flood_ = false;
  bool cut_short_ = false;
  bool overflowed_at_tail_ = false;
};

}  // namespace cm
