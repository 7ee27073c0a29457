#include "traffic/window.hpp"

#include <algorithm>

namespace cm {

SequenceWindow::Arrival SequenceWindow::add(std::uint64_t sequence) {
  if (gaps_.size() >= gaps_kept_) {
    const auto kept = gaps_.begin() + static_cast<std::ptrdiff_t>(gaps_kept_ / 2);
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

bool SequenceWindow::awaits(std::uint64_t sequence) const {
  const auto gap = std::ranges::upper_bound(gaps_, sequence, {}, &Gap::end);
  return gap != gaps_.end() && gap->first <= sequence;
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
