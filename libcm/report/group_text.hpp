// The text for mckey's feeds and for runs on many groups: totals, and then the exceptions.
#pragma once

#include "core/result.hpp"

namespace cm {

/// Past this many groups, or sources of a feed, the text has no line for each.
inline constexpr std::size_t most_rows_of_groups = 16;

std::size_t count_groups(std::span<const Flow> flows);

/// "total: 50 groups, received 500, ...", with no line end.
std::string total_line(std::span<const Flow> flows);

/// A row for each sender, receiver and size, over all their groups; then the flows that had any trouble.
std::string many_groups_text(std::span<const Flow> flows);

/// A row for each group and source, or with many only for those that had any trouble; then the A and B
/// copies.
std::string feed_text(std::span<const Flow> flows, std::span<const FeedPair> pairs, const Findings& findings);

}  // namespace cm
