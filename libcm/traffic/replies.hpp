// A receiver's replies to senders that asked for them. Each waits a random part of the time that its sender
// allows, so that many receivers do not answer at once.
#pragma once

#include <queue>
#include <random>

#include "traffic/inflow.hpp"
#include "traffic/task.hpp"

namespace cm {

class Replies {
 public:
  /// `identity` is a process's random word in its upper half, and the QP's number in that process below.
  Replies(std::uint64_t identity, Duration join_time);

  // `inflow` must stay where it is until the reply has gone.
  void answer(const Inflow& inflow, const Header& call, TimePoint now);
  void echo(const Inflow& inflow, const Header& data, std::uint32_t size, TimePoint now);
  void report(const Inflow& inflow, const Header& end, TimePoint earliest);
  /// A report that was not asked for, from a receiver whose own time is up.
  void take_leave(const Inflow& inflow, std::uint32_t stream, TimePoint now);

  /// Sends what is due.
  Need take_turn(Channel& channel, TimePoint now);
  /// Why a reply could not be sent.
  const std::optional<Finding>& problem() const { return problem_; }

 private:
  struct Reply {
    TimePoint due;
    TimePoint asked;
    const Inflow* inflow;
    Header header;
    std::uint32_t size;
    bool operator<(const Reply& other) const { return due > other.due; }
  };

  void add_reports(const Inflow& inflow, std::uint32_t stream, std::uint8_t flags, TimePoint earliest);
  void add(const Inflow& inflow, Header header, std::uint32_t size, TimePoint asked);
  std::optional<Destination> destination_of(const Inflow& inflow, Channel& channel);

  std::uint64_t identity_;
  Duration join_time_;
  Duration spread_{};
  std::minstd_rand random_;
  std::priority_queue<Reply> waiting_;
  std::map<QueueAddress, std::optional<Destination>> destinations_;
  std::optional<Finding> problem_;
};

}  // namespace cm
