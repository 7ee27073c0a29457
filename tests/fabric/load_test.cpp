// --load on a simulated fabric.
#include "fabric/expectations.hpp"

namespace cm::simulated::load_test {
namespace {

Simulation loaded(const Shape& shape) {
  Simulation fabric(shape, 1);
  fabric.options().only = {Check::Ud};
  fabric.options().load = true;
  return fabric;
}

TEST(SmallFabric, TheNeighbourOfTwoSlowPortsIsCleared) {
  Simulation fabric = loaded({.hosts_a_leaf = 8});
  for (const std::uint32_t host : {2, 4}) fabric.limit(host, /*sending=*/false, 80);
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), (Names{"low_bandwidth", "low_bandwidth"})) << words_of(run);
  EXPECT_EQ(proven_hosts(run), (std::set<std::string>{"h2", "h4"}));
  EXPECT_EQ(*evidence_of<std::string>(run.findings[0], "direction"), "receive");
}

TEST(SmallFabric, OversubscriptionIsNoHostsFault) {
  for (const bool labelled : {true, false}) {
    Simulation fabric = loaded({.leaves = 3, .hosts_a_leaf = 3, .labelled = labelled});
    fabric.limit_uplinks(25);
    const RunResult run = fabric.run();
    EXPECT_EQ(causes_of(run), Names{}) << words_of(run);
  }
}

TEST(SmallFabric, ALeafOfTwoBehindSlowUplinksProvesNoInnocent) {
  Simulation fabric = loaded({.leaves = 3, .hosts_a_leaf = 2});
  fabric.limit_uplinks(25);
  fabric.limit(3, /*sending=*/false, 50);
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), Names{"low_bandwidth"}) << words_of(run);
  EXPECT_EQ(run.findings[0].hosts, (Names{"h2", "h3"}));
  EXPECT_TRUE(proven_hosts(run).empty());
}

TEST(SmallFabric, AllPairsCanBeLoaded) {
  Simulation fabric = loaded({.hosts_a_leaf = 5});
  fabric.options().pairing.mode = Pairing::Mode::All;
  EXPECT_EQ(std::ranges::count_if(fabric.run().flows, [](const Flow& flow) { return flow.gbps == 100; }), 20);
}

TEST(LargeFabric, TheRoundsOfLoadDoNotGrowWithTheHosts) {
  for (const std::uint32_t leaves : {1, 16}) {
    Simulation fabric = loaded({.leaves = leaves, .hosts_a_leaf = 32});
    fabric.limit(7, /*sending=*/true, 50);
    const RunResult run = fabric.run();
    EXPECT_EQ(proven_hosts(run), std::set<std::string>{"h7"}) << words_of(run);
    EXPECT_LE(fabric.flood_rounds(), 14);
  }
}

}  // namespace
}  // namespace cm::simulated::load_test
