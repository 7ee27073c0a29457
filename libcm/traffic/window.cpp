#include "traffic/window.hpp"

#include <algorithm>

namespace cm {

SequenceWindow::Arrival SequenceWindow::add(std::uint64_t sequence) {
  if (gaps_.size() >= most_gaps) {
    const auto kept = gaps_.begin() + most_gaps / 2;
    horizon_ = kept[-1].end;
    gaps_.erase(gaps_.begin(), kept);
  }
  if (sequence < next_) return fill(sequence);
  const bool skipped = sequence > next_;
  if (skipped) gaps_.push_back({next_, sequence});
  next_ = sequence;
  advance(1);
  return skipped ? Arrival::AfterGap : Arrival::InOrder;
}

SequenceWindow::Arrival SequenceWindow::fill(std::uint64_t sequence) {
  if (sequence < horizon_) {
    ++reordered_;
    return Arrival::Late;
  }
  const auto gap = std::partition_point(gaps_.begin(), gaps_.end(),
                                        [&](const Gap& other) { return other.end <= sequence; });
  if (gap == gaps_.end() || sequence < gap->first) {
    ++duplicated_;
    return Arrival::Duplicate;
  }
  const Gap before{gap->first, sequence};
  gap->first = sequence + 1;
  const auto after = gap->first == gap->end ? gaps_.erase(gap) : gap;
  if (before.first != before.end) gaps_.insert(after, before);
  ++distinct_;
  ++reordered_;
  return Arrival::Reordered;
}

}  // namespace cm
