// Seeded fabrics of many shapes, each with a fault that the seed chooses.
#include "fabric/expectations.hpp"

namespace cm::simulated::property_test {
namespace {

struct Draw {
  explicit Draw(std::uint32_t seed_number) : seed(seed_number), random(seed) {
    shape = {.leaves = 2 + below(3),
             .hosts_a_leaf = 2 + below(3),
             .spines = 2 + below(3),
             .lag_members = 1 + below(2),
             .rails = 1 + below(4) / 3,
             .labelled = below(2) == 0};
    anywhere = {.host = below(shape.hosts()),
                .leaf = below(shape.leaves),
                .spine = below(shape.spines),
                .member = below(shape.lag_members),
                .rail = below(shape.rails),
                .direction = static_cast<Fault::Direction>(below(3))};
  }

  std::uint32_t below(std::size_t end) { return static_cast<std::uint32_t>(random() % end); }
  double one_of(std::initializer_list<double> values) { return values.begin()[below(values.size())]; }
  Fault fault(Fault::Place place, double loss) const {
    Fault chosen = anywhere;
    chosen.place = place;
    chosen.loss = loss;
    return chosen;
  }
  RunResult run_with(std::initializer_list<Fault> faults) const {
    Simulation fabric(shape, seed);
    for (const Fault& fault : faults) fabric.plant(fault);
    return fabric.run();
  }

  std::uint32_t seed;
  std::mt19937 random;
  Shape shape;
  Fault anywhere;
};

void for_each_seed(const std::function<void(Draw&)>& check) {
  for (std::uint32_t seed = 1; seed <= seeds(); ++seed) {
    Draw draw(seed);
    SCOPED_TRACE(fmt::format("seed {}: {} leaves of {}, {} spines, {} members, {} rails{}", seed,
                             draw.shape.leaves, draw.shape.hosts_a_leaf, draw.shape.spines,
                             draw.shape.lag_members, draw.shape.rails,
                             draw.shape.labelled ? ", labelled" : ""));
    check(draw);
  }
}

TEST(AnyFabric, HealthyGivesNoFinding) {
  for_each_seed([](Draw& draw) {
    Simulation fabric(draw.shape, draw.seed);
    fabric.options().classes = {104};
    fabric.plant({Mishap::Kind::Pause, draw.anywhere.host, draw.below(2000) * 1ms, 5s});
    const RunResult run = fabric.run();
    EXPECT_EQ(causes_of(run), Names{}) << words_of(run);
    EXPECT_EQ(run.coverage->tested, run.coverage->planned);
    EXPECT_EQ(run.flows.size(), run.coverage->tested);
  });
}

TEST(AnyFabric, AFaultOnAPortIsFoundThereAndOnlyThere) {
  for_each_seed([](Draw& draw) {
    const double loss = draw.one_of({0.003, 0.02, 0.3, 1});
    const RunResult run = draw.run_with({draw.fault(Port, loss)});
    ASSERT_EQ(run.findings.size(), 1) << loss << words_of(run);
    EXPECT_EQ(run.verdict, Verdict::Fail) << words_of(run);
    EXPECT_EQ(run.findings[0].cause, loss < 1                          ? "loss"
                                     : draw.anywhere.direction == Both ? "peer_unreachable"
                                                                       : "one_way");
    EXPECT_EQ(run.findings[0].hosts, Names{name_of_host(draw.anywhere.host)}) << words_of(run);
  });
}

TEST(AnyFabric, ADeadPathAmongSeveralIsPathDependentLoss) {
  for_each_seed([](Draw& draw) {
    const RunResult run = draw.run_with({draw.fault(draw.below(2) == 0 ? Spine : LagMember, 1)});
    ASSERT_FALSE(run.findings.empty());
    for (const Finding& finding : run.findings)
      EXPECT_EQ(finding.cause, "path_dependent_loss") << words_of(run);
    EXPECT_TRUE(proven_hosts(run).empty()) << words_of(run);
  });
}

TEST(AnyFabric, ALossySpineIsOneFindingThatAccusesNoHost) {
  for_each_seed([](Draw& draw) {
    draw.shape.rails = 1;
    draw.anywhere.rail = 0;
    const RunResult run = draw.run_with({draw.fault(Spine, draw.one_of({0.05, 0.2}))});
    ASSERT_EQ(causes_of(run), Names{"loss"}) << words_of(run);
    EXPECT_EQ(run.verdict, Verdict::Fail);
    EXPECT_EQ(run.findings[0].hosts, Names{}) << words_of(run);
  });
}

TEST(AnyFabric, AFaultOfASwitchIsFoundAndProvesNoHost) {
  for_each_seed([](Draw& draw) {
    const auto place = static_cast<Fault::Place>(1 + draw.below(3));
    const RunResult run = draw.run_with({draw.fault(place, draw.one_of({0.03, 0.1, 0.6, 1}))});
    EXPECT_EQ(run.verdict, Verdict::Fail) << words_of(run);
    EXPECT_TRUE(proven_hosts(run).empty()) << words_of(run);
  });
}

TEST(AnyFabric, FaintLossEverywhereProvesNoHost) {
  for_each_seed([](Draw& draw) {
    Simulation fabric(draw.shape, draw.seed);
    const double loss = draw.one_of({0.00005, 0.0003, 0.002});
    for (std::uint32_t host = 0; host < draw.shape.hosts(); ++host)
      fabric.plant({.host = host, .loss = loss});
    const RunResult run = fabric.run();
    EXPECT_TRUE(proven_hosts(run).empty()) << words_of(run);
  });
}

TEST(AnyFabric, TwoFaultsProveNoInnocentHost) {
  for_each_seed([](Draw& draw) {
    const auto place = static_cast<Fault::Place>(1 + draw.below(3));
    const RunResult run = draw.run_with(
        {draw.fault(Port, draw.one_of({0.02, 0.3, 1})), draw.fault(place, draw.one_of({0.01, 0.2, 1}))});
    EXPECT_EQ(run.verdict, Verdict::Fail);
    for (const std::string& host : proven_hosts(run))
      EXPECT_EQ(host, name_of_host(draw.anywhere.host)) << words_of(run);
  });
}

}  // namespace
}  // namespace cm::simulated::property_test
