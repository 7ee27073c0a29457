// What a watch of 4,096 endpoints costs its leader, and how soon it places 1% loss, on the simulated fabric.
#include <fmt/format.h>

#include "core/quantile.hpp"
#include "support/fabric/watch_simulation.hpp"

int main() {
  using namespace cm;
  using namespace cm::simulated;
  constexpr std::uint32_t runs = 200;
  std::vector<double> delays;
  for (std::uint32_t seed = 0; seed < runs; ++seed) {
    WatchSimulation watch({.leaves = 4, .hosts_a_leaf = 4}, seed);
    const Fault fault{.host = seed % 16,
                      .direction = static_cast<Fault::Direction>(seed % 3),
                      .loss = 0.01,
                      .from = 20s + seed * 50ms};
    watch.plant(fault);
    const auto changes = watch.run_until(fault.from + 60s);
    const bool is_right =
        changes.size() == 1 && changes[0].event.finding.hosts == std::vector{fmt::format("h{}", fault.host)};
    if (is_right) delays.push_back(to_seconds(changes[0].noticed - fault.from));
  }
  fmt::print(
      "1% loss at one port of 16: {} of {} placed, {} within 30 s; median {:.0f} s, at most {:.0f} s\n",
      delays.size(), runs, std::ranges::count_if(delays, [](double delay) { return delay <= 30; }),
      quantile(delays, 0.5), quantile(delays, 1));

  WatchSimulation watch({.leaves = 16, .hosts_a_leaf = 32, .rails = 8}, 1);
  watch.use_wire_form();
  watch.plant({.host = 100, .rail = 3, .from = 42s, .until = 43s});
  watch.run_until(35s);
  const double cpu = watch.leader_cpu_seconds();
  const std::uint64_t bytes = watch.control_bytes();
  const auto changes = watch.run_until(65s);
  fmt::print("4,096 endpoints, each interval: {:.2f} s of the leader's CPU, {:.1f} MB of control\n",
             (watch.leader_cpu_seconds() - cpu) / 3,
             static_cast<double>(watch.control_bytes() - bytes) / 3e6);
  return !changes.empty() && changes[0].event.finding.endpoints == std::vector<std::string>{"h100/dev3"} ? 0
                                                                                                         : 1;
}
