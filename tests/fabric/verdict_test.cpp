// Particular faults and mishaps on a small simulated fabric, each with the verdict that it must get.
#include "fabric/expectations.hpp"

namespace cm::simulated::verdict_test {
namespace {

constexpr Shape flat{.hosts_a_leaf = 3};
constexpr Shape routed{.leaves = 3, .hosts_a_leaf = 2, .routed = true};

std::uint64_t flows_from(const RunResult& run, const std::string& host) {
  return std::ranges::count(run.flows, host, &Flow::from);
}

TEST(SmallFabric, UnroutedMulticastIsAWarningUnlessItWasAskedFor) {
  const RunResult run = Simulation(routed, 1).run();
  EXPECT_EQ(causes_of(run), Names{"multicast_not_routed"});
  EXPECT_EQ(run.verdict, Verdict::Pass);

  Simulation asked(routed, 1);
  asked.options().only = {Check::Multicast};
  EXPECT_EQ(asked.run().verdict, Verdict::Fail);
}

TEST(SmallFabric, UnroutedMulticastDoesNotHideABlockedPort) {
  Simulation fabric({.leaves = 2, .hosts_a_leaf = 3, .routed = true}, 1);
  fabric.plant({.host = 4, .direction = ToHosts, .carrier = Carrier::Multicast});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), (Names{"multicast_blocked", "multicast_not_routed"}));
  EXPECT_EQ(run.findings[0].hosts, Names{"h4"});
}

TEST(SmallFabric, MulticastIsTestedAtFullSize) {
  Simulation fabric(flat, 1);
  fabric.plant({.host = 1, .direction = ToHosts, .carrier = Carrier::Multicast, .longer_than = 1500});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), Names{"path_mtu"});
  EXPECT_EQ(run.findings[0].hosts, Names{"h1"});
}

TEST(SmallFabric, ConnectionsAreTestedInEachClass) {
  Simulation fabric(flat, 1);
  fabric.options().classes = {104};
  fabric.plant({.host = 2, .carrier = Carrier::Connection, .tos = 104});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), Names{"traffic_class_blocked"});
  EXPECT_EQ(run.findings[0].hosts, Names{"h2"});
}

TEST(SmallFabric, RetestsDoNotRaiseTheRateOfLoss) {
  constexpr int runs = 30;
  double total = 0;
  for (int seed = 0; seed < runs; ++seed) {
    Simulation fabric({.hosts_a_leaf = 4}, seed);
    fabric.plant({.host = 2, .direction = ToHosts, .loss = 0.0033});
    const RunResult run = fabric.run();
    ASSERT_EQ(causes_of(run), Names{"loss"}) << words_of(run);
    total += lost_share(run.findings[0]);
  }
  EXPECT_NEAR(total / runs, 0.0033, 0.0004);
}

TEST(SmallFabric, LossThatIsAllowedIsStillAWarning) {
  Simulation fabric(flat, 1);
  fabric.options().max_loss = 5;
  fabric.plant({.host = 1, .loss = 0.01});
  const RunResult run = fabric.run();
  EXPECT_EQ(causes_of(run), Names{"loss"});
  EXPECT_EQ(run.verdict, Verdict::Pass);
}

TEST(SmallFabric, ACutInASoakIsAnOutageWhateverLossIsAllowed) {
  for (const double max_loss : {0.0, 25.0}) {
    Simulation fabric(flat, 1);
    fabric.options().duration = 50s;
    fabric.options().max_loss = max_loss;
    fabric.plant({.host = 1, .from = 20s, .until = 28s});
    const RunResult run = fabric.run();
    ASSERT_EQ(causes_of(run), Names{"outage"}) << words_of(run);
    EXPECT_EQ(run.verdict, Verdict::Fail);
    EXPECT_EQ(run.findings[0].hosts, Names{"h1"});
    // These members send no pulses, so either end of the cut may fall between two passes.
    EXPECT_NEAR(*evidence_of<double>(run.findings[0], "start_seconds"), 20, 1.5);
    EXPECT_NEAR(*evidence_of<double>(run.findings[0], "length_seconds"), 8, 3);
  }
}

TEST(SmallFabric, EachOfTwoCutsKeepsItsOwnHostAndTime) {
  Simulation fabric({.hosts_a_leaf = 4}, 1);
  fabric.options().duration = 40s;
  fabric.plant({.host = 1, .from = 10s, .until = 14s});
  fabric.plant({.host = 3, .from = 25s, .until = 33s});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), (Names{"outage", "outage"})) << words_of(run);
  for (const Finding& finding : run.findings)
    EXPECT_NEAR(*evidence_of<double>(finding, "start_seconds"), finding.hosts == Names{"h1"} ? 10 : 25, 2);
}

TEST(SmallFabric, TwoLossyPortsOfFourAreBothNamed) {
  Simulation fabric({.hosts_a_leaf = 4}, 1);
  for (const std::uint32_t host : {0, 2}) fabric.plant({.host = host, .loss = 0.1});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), (Names{"loss", "loss"})) << words_of(run);
  EXPECT_EQ(proven_hosts(run), (std::set<std::string>{"h0", "h2"}));
}

TEST(SmallFabric, SubnetsStandInForLabels) {
  Simulation fabric({.leaves = 3, .hosts_a_leaf = 3, .spines = 1, .labelled = false, .routed = true}, 1);
  fabric.options().skips_traces = true;
  fabric.plant({.place = LagMember, .leaf = 1, .direction = ToHosts, .loss = 0.05});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), (Names{"loss", "multicast_not_routed"})) << words_of(run);
  EXPECT_EQ(run.findings[0].hosts, (Names{"h3", "h4", "h5"}));
}

TEST(SmallFabric, PausedTimeIsNotSoakTime) {
  Simulation fabric(flat, 1);
  fabric.options().duration = 25s;
  fabric.plant({Mishap::Kind::Pause, 0, 5s, 25s});
  const RunResult run = fabric.run();
  EXPECT_EQ(causes_of(run), Names{}) << words_of(run);
  EXPECT_GT(fabric.time_spent_soaking(), 21s);
}

TEST(SmallFabric, AHostThatIsLostKeepsItsEarlierResults) {
  Simulation fabric(flat, 1);
  fabric.options().duration = 20s;
  fabric.plant({Mishap::Kind::Loss, 2, 10s});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), Names{"host_missing"}) << words_of(run);
  EXPECT_EQ(run.findings[0].hosts, Names{"h2"});
  EXPECT_EQ(flows_from(run, "h2"), flows_from(run, "h0"));
  EXPECT_TRUE(std::ranges::none_of(run.flows, [](const Flow& flow) { return flow.lost > 0U; }));
}

TEST(SmallFabric, ALeaderThatLosesEveryoneSuspectsItself) {
  Simulation fabric(flat, 1);
  fabric.options().duration = 20s;
  for (const std::uint32_t host : {1, 2}) fabric.plant({Mishap::Kind::Loss, host, 10s});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), Names{"host_missing"}) << words_of(run);
  EXPECT_EQ(run.findings[0].hosts, Names{"h0"});
  EXPECT_TRUE(proven_hosts(run).empty());
  EXPECT_EQ(run.coverage->tested, run.coverage->planned);
}

TEST(SmallFabric, AnInterruptedRunReportsWhatItHad) {
  Simulation fabric(flat, 1);
  fabric.options().duration = 600s;
  fabric.plant({.host = 1, .loss = 0.1});
  const RunResult run = fabric.run(30s);
  EXPECT_EQ(causes_of(run), (Names{"interrupted", "loss"}));
  EXPECT_EQ(run.verdict, Verdict::Error);
  EXPECT_GT(flows_from(run, "h1"), 0);
}

}  // namespace
}  // namespace cm::simulated::verdict_test
