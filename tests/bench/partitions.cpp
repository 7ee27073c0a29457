// bench_partitions PORTS PARTITIONS: checks a simulated fabric in which every port is in every partition.
#include <fmt/format.h>

#include "support/fabric/partition_simulation.hpp"

int main(int argc, char** argv) {
  using namespace cm;
  if (argc != 3) return 2;
  simulated::PartitionSimulation fabric(
      {.leaves = static_cast<std::uint32_t>(std::stoul(argv[1]) / 32), .hosts_a_leaf = 32}, 1);
  fabric.add_partitions(static_cast<std::uint16_t>(std::stoul(argv[2])), 1);
  const RunResult run = fabric.run();
  fmt::print("{} pairs, {} probes, {:.1f} s of passes\n", run.coverage.value_or(Coverage{}).tested,
             fabric.probes_sent(), to_seconds(fabric.elapsed()));
  return run.verdict == Verdict::Pass ? 0 : 1;
}
