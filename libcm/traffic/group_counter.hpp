// Counts the probes that come from many senders to many groups, one pass at a time.
#pragma once

#include <bit>
#include <functional>
#include <map>

#include "traffic/probe.hpp"
#include "traffic/task.hpp"
#include "traffic/window.hpp"

namespace cm {

/// A probe's sequence number has its group's position in the upper bits, and its place in the pass below.
class GroupNumbering {
 public:
  explicit GroupNumbering(std::size_t groups)
      : shift_(31 - static_cast<unsigned>(std::bit_width(groups - 1))) {}
  std::uint32_t most_probes() const { return 1U << shift_; }
  std::uint32_t first_of(std::uint32_t group) const { return group << shift_; }
  std::uint64_t group_of(std::uint64_t sequence) const { return sequence >> shift_; }

 private:
  unsigned shift_;
};

/// It runs on all the nodes that have joined for one port, and is never done.
class GroupCounter final : public Task {
 public:
  struct FromSender {
    std::vector<SequenceWindow> by_group;
    std::uint64_t corrupt = 0;
  };
  struct Observer {
    std::function<bool(std::uint32_t sender)> allows;
    std::function<void(const Header& probe, std::uint32_t size, TimePoint arrival)> echo;
  };

  GroupCounter(std::uint32_t token, std::size_t groups, Observer observer)
      : token_(token), groups_(groups), observer_(std::move(observer)) {}

  /// Takes in all that waits in `channel`.
  void drain(Channel* channel);
  /// Distinct probes, of the latest pass that any came of.
  std::uint64_t arrived_in(std::uint32_t pass) const { return pass == pass_ ? arrived_ : 0; }
  /// By sender. Whatever comes of that pass afterwards is ignored.
  std::map<std::uint32_t, FromSender> end_pass(std::uint32_t pass);
  /// Whether a queue was full since the last call.
  bool take_overflow() { return std::exchange(overflowed_, false); }
  std::optional<TimePoint> first_arrival() const { return first_arrival_; }
  std::optional<TimePoint> last_arrival() const { return last_arrival_; }

  Need take_turn(Channel& channel, TimePoint now) override;
  Totals totals() const override { return {.received = arrived_}; }
  /// Whoever runs the passes reads the counts.
  void report(const Names& /*names*/, Outcome& /*outcome*/) const override {}

 private:
  void take(const Channel& channel, const Message& message, TimePoint now);

  const std::uint32_t token_;
  const std::size_t groups_;
  const GroupNumbering numbering_{groups_};
  const Observer observer_;
  std::uint32_t pass_ = 0;
  std::map<std::uint32_t, FromSender> counts_;
  std::uint64_t arrived_ = 0;
  bool overflowed_ = false;
  std::optional<TimePoint> first_arrival_;
  std::optional<TimePoint> last_arrival_;
};

}  // namespace cm
