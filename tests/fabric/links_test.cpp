// Naming links on a simulated fabric.
#include "fabric/expectations.hpp"

namespace cm::simulated::links_test {
namespace {

using Crossings = std::set<Crossing>;

constexpr Shape two_tiers{.leaves = 4, .hosts_a_leaf = 4, .spines = 4, .routed = true};

Crossings links_named(const RunResult& run) {
  Crossings named;
  for (const Finding& finding : run.findings) {
    for (const cm::Link& link : finding.links)
      named.insert({Topology::switch_with(link.from), Topology::switch_with(link.to)});
  }
  return named;
}

RunResult run_with(const Shape& shape, const std::vector<Fault>& faults, std::uint64_t seed = 1) {
  Simulation fabric(shape, seed);
  fabric.options().only = {Check::Ud};
  for (const Fault& fault : faults) fabric.plant(fault);
  return fabric.run();
}

Fault on_link(std::uint32_t from, std::uint32_t to, double loss) {
  return {.place = Fault::Place::Link, .loss = loss, .link = {from, to}};
}

TEST(SmallFabric, ALossyLinkIsNamedInItsDirection) {
  const RunResult run = run_with({.leaves = 3, .hosts_a_leaf = 2, .routed = true}, {on_link(4, 1, 0.1)});
  ASSERT_EQ(causes_of(run), Names{"loss"}) << words_of(run);
  EXPECT_EQ(links_named(run), (Crossings{{4, 1}}));
  EXPECT_EQ(run.findings[0].hosts, Names{});
  EXPECT_NEAR(*evidence_of<double>(run.findings[0], "loss_percent"), 10, 2);
}

TEST(LargeFabric, LinksAreNamedOnTwoTiersAndOnThree) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    Shape shape =
        seed % 2 == 0 ? two_tiers : Shape{.leaves = 8, .hosts_a_leaf = 4, .routed = true, .leaves_a_pod = 2};
    shape.answers_from_loopback = seed % 4 >= 2;
    shape.silent_share = 0.1;
    const Crossing second = seed % 2 == 0 ? Crossing{6, 3} : Crossing{10, 16};
    const RunResult run =
        run_with(shape, {on_link(0, shape.leaves + 1, 0.01), on_link(second.from, second.to, 0.3)}, seed);
    EXPECT_EQ(links_named(run), (Crossings{{0, shape.leaves + 1}, second})) << seed << words_of(run);
    EXPECT_EQ(run.findings.size(), 2) << seed << words_of(run);
  }
}

TEST(LargeFabric, LinksThatCarryTheSameFlowsAreNamedTogether) {
  const RunResult run = run_with({.leaves = 2, .routed = true}, {on_link(0, 2, 0.1)});
  EXPECT_EQ(links_named(run), (Crossings{{0, 2}, {2, 1}})) << words_of(run);
  EXPECT_EQ(run.findings.at(0).confidence, Confidence::Likely);
}

TEST(LargeFabric, AHostsOwnPortIsStillTheHosts) {
  const RunResult run =
      run_with(two_tiers, {on_link(1, 5, 0.05), {.host = 14, .direction = ToHosts, .loss = 0.05}});
  EXPECT_EQ(links_named(run), (Crossings{{1, 5}})) << words_of(run);
  ASSERT_EQ(run.findings.size(), 2) << words_of(run);
  EXPECT_EQ(run.findings[1].hosts, Names{"h14"});
}

TEST(LargeFabric, NoLinkIsInvented) {
  Shape silent = two_tiers;
  silent.has_silent_spines = true;
  Shape sprayed = two_tiers;
  sprayed.sprays = true;
  Shape bridged = two_tiers;
  bridged.routed = false;
  for (const Shape& shape : {silent, sprayed, bridged}) {
    const RunResult run = run_with(shape, {on_link(1, 5, 0.2)});
    EXPECT_EQ(links_named(run), Crossings{}) << words_of(run);
    EXPECT_NE(evidence_of<std::string>(run.findings.at(0), "trace"), nullptr);
  }
  std::vector<Fault> everywhere;
  for (std::uint32_t leaf = 0; leaf < two_tiers.leaves; ++leaf)
    everywhere.push_back({.place = Leaf, .leaf = leaf, .loss = 0.0003});
  for (std::uint64_t seed = 0; seed < 10; ++seed)
    EXPECT_EQ(links_named(run_with(two_tiers, everywhere, seed)), Crossings{}) << seed;
}

TEST(LargeFabric, APassSaysWhichLinksItCovered) {
  const RunResult run = run_with(two_tiers, {});
  ASSERT_TRUE(run.traced);
  EXPECT_EQ(run.traced->switches.size(), 8);
  EXPECT_EQ(std::ranges::count_if(run.traced->links, [](const auto& way) { return way.probes > 0; }), 32);
}

}  // namespace
}  // namespace cm::simulated::links_test
