// What a receiver counted of one size of one sender's traffic. It is also the body of a report.
#pragma once

#include "core/result.hpp"
#include "traffic/payload.hpp"

namespace cm {

struct Tally {
  std::uint64_t sent = 0;  ///< Since the receiver joined.
  std::uint64_t received = 0;
  std::uint64_t lost = 0;
  std::uint64_t duplicated = 0;
  std::uint64_t reordered = 0;
  std::uint64_t corrupt = 0;
  std::uint64_t lost_in_receiver = 0;
  std::uint64_t oversize = 0;    ///< Larger than the receiver expects, and so not read whole.
  std::uint64_t rate_count = 0;  ///< Messages that arrived in `nanoseconds`.
  std::uint64_t nanoseconds = 0;
  std::uint64_t outages = 0;
  std::uint64_t outage_nanoseconds = 0;

  static Tally from_body(const Body& body) { return std::bit_cast<Tally>(body); }
  Body body() const { return std::bit_cast<Body>(*this); }
  /// For traffic that ran at the same time.
  void add(const Tally& other);
  void fill(Flow& flow) const;
};

/// Sets a flow's time and rate, unless the time is too short to measure.
void set_rate(Flow& flow, std::uint64_t count, Duration time);

}  // namespace cm
