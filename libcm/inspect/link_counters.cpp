#include "inspect/link_counters.hpp"

#include <fmt/core.h>

#include <fstream>

namespace cm {

LinkCounters read_link_counters(const Port& port) {
  // Discards are left out: congestion causes them too. The ceilings follow from the widths in PortCounters.
  constexpr LinkCounter known[] = {{.name = "symbol_error", .ceiling = 0xffff},
                                   {.name = "link_error_recovery", .ceiling = 0xff},
                                   {.name = "link_downed", .ceiling = 0xff},
                                   {.name = "port_rcv_errors", .ceiling = 0xffff},
                                   {.name = "local_link_integrity_errors", .ceiling = 0xf},
                                   {.name = "excessive_buffer_overrun_errors", .ceiling = 0xf}};
  LinkCounters counters;
  for (LinkCounter counter : known) {
    const auto read_from = [&](const char* directory) {
      std::ifstream file(fmt::format("{}/ports/{}/{}/{}", port.sysfs, port.number, directory, counter.name));
      return static_cast<bool>(file >> counter.value);
    };
    if (read_from("counters")) {
      counters.push_back(counter);
    } else if (read_from("hw_counters")) {
      counters.push_back({counter.name, counter.value, UINT64_MAX});
    }
  }
  return counters;
}

}  // namespace cm
