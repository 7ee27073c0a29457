#include "inspect/link_counters.hpp"

#include <fmt/format.h>

#include <fstream>
#include "device/quirks.hpp"

namespace cm {

LinkCounters read_link_counters(const Port& port) {
  // Congestion causes discards too. The ceilings follow from the widths in PortCounters.
  std::vector<LinkCounter> known = {{.name = "symbol_error", .ceiling = 0xffff},
                                    {.name = "link_error_recovery", .ceiling = 0xff},
                                    {.name = "link_downed", .ceiling = 0xff},
                                    {.name = "port_rcv_errors", .ceiling = 0xffff},
                                    {.name = "local_link_integrity_errors", .ceiling = 0xf},
                                    {.name = "excessive_buffer_overrun_errors", .ceiling = 0xf},
                                    {.name = "rx_icrc_encapsulated"},
                                    {.name = "port_xmit_discards", .is_error = false},
                                    {.name = "port_xmit_wait", .is_error = false}};
  const Quirks& driver = quirks_of(port);
  for (const Quirks::Names* names : {&driver.congestion, &driver.overruns, &driver.resends}) {
    for (const char* name : *names) known.push_back({.name = name, .is_error = false});
  }
  LinkCounters counters;
  for (LinkCounter counter : known) {
    const auto read_from = [&](const char* directory) {
      std::ifstream file(fmt::format("{}/ports/{}/{}/{}", port.sysfs, port.number, directory, counter.name));
      return static_cast<bool>(file >> counter.value);
    };
    if (read_from("counters")) {
      counters.push_back(counter);
    } else if (read_from("hw_counters")) {
      counters.push_back({counter.name, counter.value, UINT64_MAX, counter.is_error});
    }
  }
  return counters;
}

}  // namespace cm
