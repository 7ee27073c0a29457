#include "traffic/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cm {
namespace {

constexpr unsigned precision_bits = 6;
constexpr std::uint64_t longest_nanoseconds = (std::uint64_t{1} << 37) - 1;

constexpr std::size_t bucket_of(std::uint64_t nanoseconds) {
  const auto shift = static_cast<unsigned>(std::bit_width(nanoseconds >> (precision_bits + 1)));
  return (std::size_t{shift} << precision_bits) + (nanoseconds >> shift);
}

constexpr Duration middle_of(std::size_t bucket) {
  const std::size_t shift = std::max<std::size_t>(bucket >> precision_bits, 1) - 1;
  return Duration(((bucket - (shift << precision_bits)) << shift) + (std::size_t{1} << shift) / 2);
}

}  // namespace

void Histogram::add(Duration sample) {
  const std::size_t bucket = bucket_of(std::clamp<std::int64_t>(sample.count(), 0, longest_nanoseconds));
  // One below the span wraps round, and so is outside too.
  if (bucket - first_bucket_ >= buckets_.size()) widen_to(bucket);
  ++buckets_[bucket - first_bucket_];
  ++samples_;
  largest_ = std::max(largest_, sample);
}

void Histogram::widen_to(std::size_t bucket) {
  if (buckets_.empty()) first_bucket_ = bucket;
  if (bucket < first_bucket_) {
    buckets_.insert(buckets_.begin(), first_bucket_ - bucket, 0);
    first_bucket_ = bucket;
  } else {
    buckets_.resize(bucket - first_bucket_ + 1);
  }
}

Duration Histogram::percentile(double share) const {
  const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(samples_)));
  if (rank >= samples_) return largest_;
  std::size_t bucket = 0;
  for (std::uint64_t seen = buckets_[0]; seen < std::max<std::uint64_t>(rank, 1);) seen += buckets_[++bucket];
  return std::min(middle_of(first_bucket_ + bucket), largest_);
}

std::optional<RoundTrips> Histogram::round_trips() const {
  if (samples_ == 0) return std::nullopt;
  const auto at = [&](double share) { return static_cast<double>(percentile(share).count()) / 1000; };
  return RoundTrips{.p50 = at(0.5),
                    .p99 = at(0.99),
                    .max = at(1),
                    .p90 = at(0.9),
                    .p99_9 = at(0.999),
                    .p99_99 = at(0.9999),
                    .samples = samples_};
}

std::optional<RoundTrips> round_trips_with_least(const Histogram& histogram) {
  std::optional<RoundTrips> trips = histogram.round_trips();
  if (trips)
    trips->min = to_seconds(histogram.percentile(0.5 / static_cast<double>(histogram.samples()))) * 1e6;
  return trips;
}

}  // namespace cm
