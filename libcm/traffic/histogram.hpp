// Round trips in fixed log-linear buckets: a percentile is within 0.8%, and the maximum is exact.
#pragma once

#include <vector>

#include "core/result.hpp"
#include "core/time.hpp"

namespace cm {

class Histogram {
 public:
  void add(Duration sample);
  std::uint64_t samples() const { return samples_; }
  /// The smallest sample that `share` of all are no larger than. There must be one.
  Duration percentile(double share) const;
  /// Nothing without a sample.
  std::optional<RoundTrips> round_trips() const;

 private:
  void widen_to(std::size_t bucket);

  // Only the span that has samples, since a mesh keeps a histogram for each of thousands of peers.
  std::vector<std::uint64_t> buckets_;
  std::size_t first_bucket_ = 0;
  std::uint64_t samples_ = 0;
  Duration largest_{};
};

/// For a mesh, which judges paths by their shortest round trips.
std::optional<RoundTrips> round_trips_with_least(const Histogram& histogram);

}  // namespace cm
