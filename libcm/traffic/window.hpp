// Which sequence numbers of one stream have arrived. It keeps the gaps, so a healthy stream costs nothing.
#pragma once

#include <cstdint>
#include <vector>

namespace cm {

class SequenceWindow {
 public:
  /// Past this many gaps, the older half become final.
  static constexpr std::size_t most_gaps = 8192;

  enum class Arrival {
    InOrder,
    AfterGap,
    Reordered,
    Duplicate,
    Late,  ///< Older than the gaps that are kept: perhaps a duplicate, so not counted as received.
  };

  struct Gap {
    std::uint64_t first;
    std::uint64_t end;
  };

  SequenceWindow() = default;
  explicit SequenceWindow(std::size_t gaps_kept) : gaps_kept_(gaps_kept) {}

  Arrival add(std::uint64_t sequence);
  /// Whether it lies in a gap that is still kept.
  bool awaits(std::uint64_t sequence) const;
  bool has_all_gaps() const { return horizon_ == 0; }
  /// `count` messages that follow the highest so far.
  void advance(std::uint64_t count) {
    next_ += count;
    distinct_ += count;
  }

  /// One past the highest sequence number seen.
  std::uint64_t next() const { return next_; }
  std::uint64_t distinct() const { return distinct_; }
  /// What is missing before `next`, in order.
  const std::vector<Gap>& gaps() const { return gaps_; }
  std::uint64_t duplicated() const { return duplicated_; }
  /// The late ones too.
  std::uint64_t reordered() const { return reordered_; }

 private:
  Arrival fill(std::uint64_t sequence);

  std::size_t gaps_kept_ = most_gaps;
  std::uint64_t next_ = 0;
  std::uint64_t horizon_ = 0;
  std::uint64_t distinct_ = 0;
  std::uint64_t duplicated_ = 0;
  std::uint64_t reordered_ = 0;
  std::vector<Gap> gaps_;
};

}  // namespace cm
