#include "device/counters.hpp"

#include <fmt/format.h>

#include <fstream>
#include <thread>

#include "core/time.hpp"
#include "device/quirks.hpp"

namespace cm {
namespace {

std::optional<std::uint64_t> sum_of_kind(const Counters& rise, Quirks::Names Quirks::*kind) {
  std::optional<std::uint64_t> total;
  for (const Quirks& driver : all_quirks()) {
    for (const char* name : driver.*kind) {
      if (const auto found = rise.find(name); found != rise.end()) total = total.value_or(0) + found->second;
    }
  }
  return total;
}

}  // namespace

CounterWatch::CounterWatch(const Port& port)
    : port_directory_(fmt::format("{}/ports/{}/hw_counters/", port.sysfs, port.number)),
      device_directory_(port.sysfs + "/hw_counters/"),
      before_(port.sysfs.empty() ? Counters() : read()) {}

// Every driver's names are tried, since one driver may serve several vendors.
Counters CounterWatch::read() const {
  Counters values;
  for (const Quirks& driver : all_quirks()) {
    for (const Quirks::Names* names : {&driver.resends, &driver.repeats, &driver.overruns}) {
      for (const char* name : *names) {
        std::uint64_t value = 0;
        if (std::ifstream(port_directory_ + name) >> value ||
            std::ifstream(device_directory_ + name) >> value)
          values[name] = value;
      }
    }
  }
  return values;
}

Counters CounterWatch::rise() const {
  constexpr std::uint32_t longest_wait_ms = 1000;
  constexpr Duration longest_tick = 10ms;
  if (before_.empty()) return {};
  std::uint32_t lifespan_ms = 0;
  if (!(std::ifstream(port_directory_ + "lifespan") >> lifespan_ms))
    std::ifstream(device_directory_ + "lifespan") >> lifespan_ms;
  // No count is better than a false 0.
  if (lifespan_ms > longest_wait_ms) return {};
  if (lifespan_ms > 0) std::this_thread::sleep_for(lifespan_ms * 1ms + longest_tick);
  return rise_so_far();
}

Counters CounterWatch::rise_so_far() const {
  Counters rise;
  for (const auto& [name, value] : read()) {
    const auto earlier = before_.find(name);
    if (earlier != before_.end() && value >= earlier->second) rise[name] = value - earlier->second;
  }
  return rise;
}

std::optional<std::uint64_t> retransmissions_in(const Counters& rise) {
  return sum_of_kind(rise, &Quirks::resends);
}

std::optional<std::uint64_t> overruns_in(const Counters& rise) {
  return sum_of_kind(rise, &Quirks::overruns);
}

}  // namespace cm
