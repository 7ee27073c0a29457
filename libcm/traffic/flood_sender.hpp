// Fills one path for a while, and notes what held it back.
#pragma once

#include "traffic/pacer.hpp"
#include "traffic/probe.hpp"
#include "traffic/task.hpp"

namespace cm {

/// Every message of a flood has a checked header. One in so many has a checked payload too.
inline constexpr std::uint64_t flood_check_stride = 64;

struct Flood {
  std::uint32_t token = 0;  ///< Of the run.
  ProbeMark mark;
  std::uint32_t size = 0;
  Duration length{};
  double rate = 0;  ///< Messages a second; 0 is as many as the queue takes.
  /// A connection must never meet an empty receive queue: iWARP breaks, and the others pause for long.
  bool needs_credit = false;
  Destination destination = 0;
};

class FloodSender final : public Task {
 public:
  /// Shares of the flood's length. In the rest it was at work, or ahead of its rate.
  struct Delays {
    double blocked = 0;  ///< The path took no more.
    double starved = 0;  ///< All had arrived, and the receiver had not caught up.
    double stalled = 0;  ///< This thread did not run, for longer than its queue lasts.
  };

  explicit FloodSender(const Flood& flood) : flood_(flood) {}

  Need take_turn(Channel& channel, TimePoint now) override;
  /// What has left this host.
  Totals totals() const override { return {.sent = confirmed_}; }
  void report(const Names& /*names*/, Outcome& /*outcome*/) const override {}
  Delays delays() const;
  bool ran_to_its_end() const { return began_ && last_turn_ - *began_ >= flood_.length; }

 private:
  void begin(const Channel& channel, TimePoint now);
  void account_for(Duration gap);
  void take_credit(Channel& channel);
  void write(const SendBuffers& buffers) const;
  Need wait_for_room(Duration& account, TimePoint now);
  Need finish(Channel& channel, TimePoint now);
  Duration batch_time() const { return (last_turn_ - *began_) / std::max<std::int64_t>(batches_, 1); }

  const Flood flood_;
  std::optional<TimePoint> began_;
  TimePoint last_turn_;
  std::optional<Pacer> pacer_;
  std::uint64_t posted_ = 0;
  std::int64_t batches_ = 0;
  std::uint64_t credit_ = flood_.needs_credit ? 1 : UINT64_MAX;  ///< On iWARP, the caller must speak first.
  std::uint64_t confirmed_before_ = 0;
  std::uint64_t confirmed_ = 0;
  Duration blocked_{};
  Duration starved_{};
  Duration stalled_{};
  Duration* waiting_in_ = nullptr;  ///< One of those, if the last turn ended in a wait.
};

}  // namespace cm
