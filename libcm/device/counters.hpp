// The port's own count of retransmissions, since RC hides loss from its user.
#pragma once

#include <map>

#include "core/port.hpp"

namespace cm {

using Counters = std::map<std::string, std::uint64_t>;

/// The port's counters that rise when packets are lost or repeated. Empty if the driver has none.
/// They count all of the port's QPs.
Counters read_retry_counters(const Port& port);

/// Each counter that `before` and `after` both have, and how much it rose.
Counters counter_rise(const Counters& before, const Counters& after);

/// How often this port had to send again: the part of `rise` that is about its own sends.
std::optional<std::uint64_t> retransmissions_in(const Counters& rise);

}  // namespace cm
