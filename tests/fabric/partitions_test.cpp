// `fabcheck partitions` on fabrics that are larger, and more broken, than the lab's.
#include <nlohmann/json.hpp>

#include "fabric/expectations.hpp"
#include "report/json.hpp"
#include "report/run_report.hpp"
#include "support/fabric/partition_simulation.hpp"

namespace cm::simulated::partitions_test {
namespace {

constexpr Shape sixty_four{.leaves = 8, .hosts_a_leaf = 8};

// Every host but h0 is a tenant's, and each tenant has a partition of its own.
void give_to_tenants(PartitionSimulation& fabric, std::uint16_t tenants) {
  fabric.options().partitions->isolated_label = "tenant";
  for (std::uint32_t host = 1; host < fabric.options().hosts.size(); ++host) {
    const auto tenant = static_cast<std::uint16_t>(1 + host % tenants);
    fabric.options().hosts[host].labels["tenant"] = std::to_string(tenant);
    fabric.table_of(host) = {Pkey{0x7fff}, Pkey{tenant}.as_full_member()};
  }
}

Findings errors_of(RunResult run) {
  std::erase_if(run.findings, [](const Finding& finding) { return finding.severity != Severity::Error; });
  return run.findings;
}

TEST(SmallFabric, EveryPairOfASmallPartitionIsProven) {
  PartitionSimulation fabric({.hosts_a_leaf = 5, .rails = 2}, 1);
  fabric.table_of(0).push_back({0x8001});
  for (const std::uint32_t host : {1, 2, 3}) fabric.table_of(host).push_back({0x0001});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), Names{}) << words_of(run);
  ASSERT_EQ(run.partitions.size(), 2U);
  EXPECT_EQ(run.partitions[0].talking.proven, 2 * 6U);
  EXPECT_EQ(run.partitions[0].apart.proven, 2 * 6U);
  EXPECT_EQ(run.partitions[1].talking.proven, 2 * 20U);
}

TEST(SmallFabric, ASavedRunKeepsItsPartitions) {
  PartitionSimulation fabric({}, 1);
  give_to_tenants(fabric, 2);
  const RunResult run = fabric.run();
  const RunResult saved = run_from_json(parse_json(to_json_text(run)));
  ASSERT_EQ(saved.partitions.size(), 3U);
  EXPECT_EQ(to_json_text(saved), to_json_text(run));
  EXPECT_EQ(run_text(saved), run_text(run));
}

TEST(SmallFabric, ASwitchPortThatLacksAPartitionIsNamedWithIt) {
  PartitionSimulation fabric(sixty_four, 2);
  fabric.add_partitions(3, 1);
  fabric.plant_stale_switch_port(21, {2});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), Names{"rdma_blocked"}) << words_of(run);
  EXPECT_EQ(run.findings[0].hosts, Names{"h21"});
  EXPECT_EQ(*evidence_of<std::string>(run.findings[0], "pkey"), "0x8002");
}

TEST(SmallFabric, IsolatedTenantsPass) {
  PartitionSimulation fabric(sixty_four, 3);
  give_to_tenants(fabric, 4);
  const RunResult run = fabric.run();
  EXPECT_EQ(run.verdict, Verdict::Pass) << words_of(run);
  for (const PartitionResult& partition : run.partitions) {
    EXPECT_GT(partition.apart.proven, 0U);
    EXPECT_EQ(partition.apart.proven, partition.apart.probed);
  }
}

TEST(SmallFabric, OneFullMemberAmongTenantsIsALeak) {
  for (const Pkey key : {Pkey{0xffff}, Pkey{0x0001}}) {
    PartitionSimulation fabric(sixty_four, 4);
    give_to_tenants(fabric, 4);
    fabric.table_of(42).push_back(key);
    const RunResult run = fabric.run();
    const Findings errors = errors_of(run);
    ASSERT_EQ(errors.size(), 1U) << words_of(run);
    EXPECT_EQ(errors[0].cause, "partition_leak");
    EXPECT_EQ(*evidence_of<std::string>(errors[0], "pkey"), key.as_full_member().text());
    EXPECT_EQ(errors[0].hosts, Names{"h42"}) << words_of(run);
  }
}

TEST(SmallFabric, APortThatIgnoresKeysIsALeakThoughTheTablesAreRight) {
  PartitionSimulation fabric(sixty_four, 5);
  give_to_tenants(fabric, 4);
  fabric.plant_lax_port(13);
  const RunResult run = fabric.run();
  ASSERT_EQ(run.verdict, Verdict::Fail);
  for (const Finding& error : errors_of(run)) {
    EXPECT_EQ(error.cause, "partition_leak");
    EXPECT_EQ(error.hosts, Names{"h13"}) << words_of(run);
  }
}

TEST(AnyFabric, HealthyPartitionsGiveNoFinding) {
  for (std::uint32_t seed = 0; seed < seeds(); ++seed) {
    PartitionSimulation fabric({.leaves = 1 + seed % 7, .hosts_a_leaf = 2 + seed % 11, .rails = 1 + seed % 2},
                               seed);
    fabric.add_partitions(seed % 50, 0.1 + seed % 10 / 10.0);
    const RunResult run = fabric.run();
    ASSERT_EQ(causes_of(run), Names{}) << "seed " << seed << ": " << words_of(run);
    ASSERT_EQ(run.coverage->tested, run.coverage->planned);
  }
}

TEST(AnyFabric, ABrokenLinkUnderPartitionsIsFoundAndNoOtherHostIsProven) {
  for (std::uint32_t seed = 0; seed < seeds(); ++seed) {
    std::mt19937 random(seed);
    const Shape shape{.leaves = 2 + seed % 7, .hosts_a_leaf = 2 + seed % 11, .labelled = seed % 5 != 0};
    PartitionSimulation fabric(shape, seed);
    if (seed % 2 == 0) give_to_tenants(fabric, 2);
    if (seed % 2 == 1) fabric.add_partitions(seed % 9, 0.5);
    const Fault fault{.place = seed % 3 == 0 ? Leaf : Port,
                      .host = static_cast<std::uint32_t>(random() % shape.hosts()),
                      .leaf = static_cast<std::uint32_t>(random() % shape.leaves),
                      .direction = static_cast<Fault::Direction>(random() % 3),
                      .loss = random() % 2 == 0 ? 1 : 0.3};
    fabric.plant(fault);
    const RunResult run = fabric.run();
    SCOPED_TRACE(fmt::format("seed {}, host {}: {}", seed, fault.host, words_of(run)));
    ASSERT_EQ(run.verdict, Verdict::Fail);
    std::set<std::string> proven = proven_hosts({.findings = errors_of(run)});
    if (fault.place == Port) proven.erase(name_of_host(fault.host));
    ASSERT_EQ(proven, std::set<std::string>());
  }
}

TEST(LargeFabric, TheProbesOfPartitionsGrowAsThePorts) {
  const auto probes_a_port = [](std::uint32_t leaves) {
    PartitionSimulation fabric({.leaves = leaves, .hosts_a_leaf = 32}, 6);
    fabric.add_partitions(100, 1);
    const RunResult run = fabric.run();
    EXPECT_EQ(causes_of(run), Names{}) << words_of(run);
    return static_cast<double>(fabric.probes_sent()) / (leaves * 32);
  };
  EXPECT_LT(probes_a_port(32), 1.2 * probes_a_port(4));
}

}  // namespace
}  // namespace cm::simulated::partitions_test
