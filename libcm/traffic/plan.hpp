// What the user asks of a run's traffic.
#pragma once

#include <optional>

#include "core/rate.hpp"
#include "core/time.hpp"

namespace cm {

struct TrafficPlan {
  std::uint32_t size = 100;  ///< The largest, in a sweep.
  std::uint64_t count = 10;  ///< For each destination and size.
  /// The user named the count, so a receiver holds even a timed sender to it.
  bool count_is_given = false;
  /// For each size. A sender then ignores `count`; a receiver stops early if the sender goes on.
  std::optional<Duration> duration;
  double rate = 0;  ///< In `rate_unit` a second, over all destinations. 0 is as fast as they go.
  std::uint32_t burst = 1;
  bool sweep = false;
  bool ping_pong = false;  ///< Each message waits for the echo of the one before.

  std::uint32_t senders = 1;    ///< That a receiver must hear on each group.
  std::uint32_t receivers = 0;  ///< That a sender waits for, and takes reports from.
  Duration wait = 60s;          ///< For the first sign of a peer. Zero is no limit.
  Duration timeout = 5s;        ///< For silence after that.
  Rate::Unit rate_unit = Rate::Unit::Messages;

  double messages_a_second(std::uint32_t of_size) const {
    return Rate{rate, rate_unit}.messages_per_second(of_size);
  }
  bool is_flood() const { return duration && rate == 0 && !ping_pong; }
};

}  // namespace cm
