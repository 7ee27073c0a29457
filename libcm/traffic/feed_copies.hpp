// The A and B copies of a feed, laid side by side.
#pragma once

#include "core/result.hpp"
#include "traffic/feed_sequence.hpp"

namespace cm {

struct CopyComparison {
  FeedPair pair;      ///< Without the names.
  bool match = true;  ///< False if both carried numbers, and none in common.
  bool is_whole =
      true;  ///< False if there were too many gaps or restarts to keep, so that both may have lost more.
};

/// Both were followed with `keeps_runs`. What one copy carried before the other began, or after it ended, is
/// no loss of the other: two joins never start at the same packet.
CopyComparison compare_copies(const FeedSequence::Summary& a, const FeedSequence::Summary& b,
                              std::uint64_t mask);

}  // namespace cm
