// Where drivers differ in ways that verbs does not tell. All such knowledge is in one table.
#pragma once

#include <span>

#include "core/port.hpp"

namespace cm {

struct Quirks {
  using Names = std::vector<const char*>;

  std::vector<std::uint32_t> vendors;
  /// Its CQs and work queues count against the memlock limit, as buffers do.
  bool pins_queues = true;
  /// The host's processors do the adapter's work, so a full send queue does not show that the path is full.
  bool is_software = false;
  /// Set to 0, this variable keeps small messages out of completions. The provider would copy them from there
  /// to the buffer's address, which for device memory is only an offset.
  const char* scatter_variable = nullptr;

  /// How the UDP source port of a RoCE v2 datagram is chosen. Only the first has been seen on a wire.
  enum class SourcePort { ByQpNumber, ByFlowLabel, Unknown } source_port = SourcePort::Unknown;
  // Files in hw_counters:
  Names resends;     ///< This port had to send again.
  Names repeats;     ///< Its peers did, or their packets came out of order.
  Names overruns;    ///< A packet found no posted receive.
  Names congestion;  ///< ECN marks, CNPs and discards.
};

std::span<const Quirks> all_quirks();

/// An unknown vendor's adapter is taken to pin its queues.
const Quirks& quirks_of(const Port& port);

}  // namespace cm
