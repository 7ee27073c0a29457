// A port's own counts of damage on its link, of the times that the link went down, and of congestion.
#pragma once

#include "core/port.hpp"

namespace cm {

struct LinkCounter {
  std::string_view name;
  std::uint64_t value = 0;
  std::uint64_t ceiling = UINT64_MAX;  ///< It stops there, until it is cleared.
  bool is_error = true;  ///< The others rise on a sound link too, and only explain what else was seen.

  /// One that fell was cleared meanwhile, and has counted from 0.
  std::uint64_t rise_since(const LinkCounter& earlier) const {
    return value - (value >= earlier.value ? earlier.value : 0);
  }
};
using LinkCounters = std::vector<LinkCounter>;

/// Those that the driver has. It needs no privilege.
LinkCounters read_link_counters(const Port& port);

}  // namespace cm
