#include "traffic/tally.hpp"

namespace cm {

void Tally::add(const Tally& other) {
  const std::uint64_t longer = std::max(nanoseconds, other.nanoseconds);
  Body sums = body();
  std::transform(sums.begin(), sums.end(), other.body().begin(), sums.begin(), std::plus());
  *this = from_body(sums);
  nanoseconds = longer;
}

void Tally::fill(Flow& flow) const {
  flow.sent = sent;
  flow.received = received;
  flow.lost = lost;
  flow.duplicated = duplicated;
  flow.reordered = reordered;
  flow.corrupt = corrupt;
  flow.unverified = oversize;
  if (lost > 0) flow.lost_in_receiver = std::min(lost, lost_in_receiver);
  set_rate(flow, rate_count, Duration(nanoseconds));
}

void set_rate(Flow& flow, std::uint64_t count, Duration time) {
  if (count == 0 || time <= Duration::zero()) return;
  flow.seconds = to_seconds(time);
  flow.messages_per_second = static_cast<double>(count) / to_seconds(time);
}

}  // namespace cm
