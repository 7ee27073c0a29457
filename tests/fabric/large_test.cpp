// 512 endpoints on a leaf-spine. There a pair gets only a few probes, unless the plan goes back to it.
#include "fabric/expectations.hpp"

namespace cm::simulated::large_test {
namespace {

constexpr Shape large{.leaves = 16, .hosts_a_leaf = 32, .spines = 4, .lag_members = 2};

TEST(LargeFabric, ADeadLagMemberIsPathDependentLoss) {
  Simulation fabric(large, 1);
  fabric.plant({.place = LagMember, .leaf = 5, .spine = 2, .member = 1});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), Names{"path_dependent_loss"}) << words_of(run);
  EXPECT_NE(run.findings[0].message.find("leaf=5"), std::string::npos) << words_of(run);
  EXPECT_TRUE(proven_hosts(run).empty());
}

TEST(LargeFabric, ALossySpineIsOneFindingThatAccusesNoHost) {
  Simulation fabric(large, 2);
  fabric.plant({.place = Spine, .spine = 3, .loss = 0.2});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), Names{"loss"}) << words_of(run);
  EXPECT_EQ(run.verdict, Verdict::Fail);
  EXPECT_EQ(run.findings[0].hosts, Names{});
  EXPECT_NEAR(lost_share(run.findings[0]), 0.2 / large.spines, 0.01);
}

TEST(LargeFabric, APausedSenderIsNotTheNetworksFault) {
  Simulation fabric(large, 3);
  for (const Duration time : {500ms, 9500ms, 19000ms}) fabric.plant({Mishap::Kind::Pause, 77, time, 8s});
  const RunResult run = fabric.run();
  EXPECT_EQ(causes_of(run), Names{}) << words_of(run);
  EXPECT_EQ(run.coverage->tested, run.coverage->planned);
  EXPECT_GT(fabric.elapsed(), 24s);
}

TEST(LargeFabric, LightLossOnOnePortIsPlaced) {
  Simulation fabric(large, 4);
  fabric.plant({.place = Port, .host = 300, .direction = ToHosts, .loss = 0.003});
  const RunResult run = fabric.run();
  ASSERT_EQ(causes_of(run), Names{"loss"}) << words_of(run);
  EXPECT_EQ(run.verdict, Verdict::Fail);
  EXPECT_EQ(run.findings[0].hosts, Names{"h300"});
}

}  // namespace
}  // namespace cm::simulated::large_test
