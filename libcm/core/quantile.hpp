// The middle of some figures, and other places among them.
#pragma once

#include <algorithm>
#include <vector>

namespace cm {

/// The value that `share` of the others lie below. Of two in the middle, 0.5 gives the larger. 0 for no
/// values.
inline double quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const auto at =
      std::min(static_cast<std::size_t>(share * static_cast<double>(values.size())), values.size() - 1);
  std::ranges::nth_element(values, values.begin() + static_cast<std::ptrdiff_t>(at));
  return values[at];
}

}  // namespace cm
