// The adapter's own counts of what verbs hides: RC's retransmissions, and datagrams that found no receive.
#pragma once

#include <map>

#include "core/port.hpp"
#include "core/result.hpp"

namespace cm {

/// How a port's counters have risen since this was made. They count all of the port's QPs.
class CounterWatch {
 public:
  explicit CounterWatch(const Port& port);

  /// Empty if the driver has none. The kernel serves old values for some milliseconds, so this waits them
  /// out.
  Counters rise() const;
  /// For a caller that has waited already.
  Counters rise_so_far() const;

 private:
  Counters read() const;

  std::string port_directory_;
  std::string device_directory_;
  Counters before_;
};

// Each is nothing if the driver has no such counter.
/// How often this port had to send again.
std::optional<std::uint64_t> retransmissions_in(const Counters& rise);
/// How many packets it dropped for lack of a posted receive.
std::optional<std::uint64_t> overruns_in(const Counters& rise);

}  // namespace cm
