// A port's own counts of damage on its link, and of the times that the link went down.
#pragma once

#include "core/port.hpp"

namespace cm {

struct LinkCounter {
  std::string_view name;
  std::uint64_t value = 0;
  std::uint64_t ceiling = 0;  ///< It stops there, until it is cleared.
};
using LinkCounters = std::vector<LinkCounter>;

/// Those that the driver has. It needs no privilege.
LinkCounters read_link_counters(const Port& port);

}  // namespace cm
