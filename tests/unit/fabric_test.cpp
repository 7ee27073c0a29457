// The diagnosis of a mesh, on made-up evidence.
#include <gtest/gtest.h>

#include <random>

#include "../support/made_up_survey.hpp"
#include "diagnosis/subnet.hpp"

namespace cm::fabric_test {
namespace {

using Said = std::multiset<std::string>;
using enum Symptom;

Said said_of(const MadeUpFabric& fabric) {
  Said said;
  for (const Finding& finding : fabric.result().findings) {
    std::string text = finding.cause;
    for (const std::string& host : finding.hosts) text += " " + host;
    said.insert(text);
  }
  return said;
}

auto to(unsigned host) {
  return [host](unsigned, unsigned receiver) { return receiver == host; };
}
auto from(unsigned host) {
  return [host](unsigned sender, unsigned) { return sender == host; };
}
auto touching(unsigned host) {
  return [host](unsigned sender, unsigned receiver) { return sender == host || receiver == host; };
}
bool everywhere(unsigned, unsigned) {
  return true;
}

TEST(Diagnosis, AHealthyFabricHasNoFinding) {
  const RunResult run = MadeUpFabric(16).result();
  EXPECT_EQ(run.verdict, Verdict::Pass);
  EXPECT_EQ(run.findings, Findings());
  EXPECT_EQ(run.coverage->tested, 3 * 16 * 15);
}

TEST(Diagnosis, OneBadHostIsOneFindingAndHidesWhatFollowsFromIt) {
  for (const unsigned hosts : {3U, 128U}) {
    MadeUpFabric fabric(hosts);
    for (const Trial& trial : {ud_trial, multicast_trial, rc_trial}) fabric.mark(trial, Blocked, touching(2));
    EXPECT_EQ(said_of(fabric), Said{"rdma_blocked h2"});
    EXPECT_EQ(fabric.result().findings[0].confidence, Confidence::Proven);
    fabric.mark(udp_trial, Blocked, touching(2));
    EXPECT_EQ(said_of(fabric), Said{"peer_unreachable h2"});
  }
}

TEST(Diagnosis, FilteredPlainUdpIsNoFault) {
  MadeUpFabric fabric(4);
  fabric.mark(udp_trial, Blocked, everywhere);
  EXPECT_EQ(said_of(fabric), Said{});
}

TEST(Diagnosis, TwoHostsWithTheSameFaultAreNotTakenForTheThird) {
  for (const auto side : {0, 1}) {
    MadeUpFabric fabric(3);
    fabric.mark(ud_trial, Blocked,
                [&](unsigned sender, unsigned receiver) { return (side == 0 ? sender : receiver) != 0; });
    EXPECT_EQ(said_of(fabric), (Said{"one_way h1", "one_way h2"}));
  }
}

TEST(Diagnosis, OnePairCannotTellItsEndsApart) {
  MadeUpFabric fabric(5);
  fabric.mark(ud_trial, Blocked,
              [](unsigned sender, unsigned receiver) { return sender == 1 && receiver == 3; });
  EXPECT_EQ(said_of(fabric), Said{"one_way h1 h3"});
  EXPECT_EQ(fabric.result().findings[0].confidence, Confidence::Likely);
}

TEST(Diagnosis, PairsThatMeetInOneHostPointAtIt) {
  MadeUpFabric fabric(6);
  fabric.mark(ud_trial, Blocked,
              [](unsigned sender, unsigned receiver) { return sender == 1 && receiver > 3; });
  EXPECT_EQ(said_of(fabric), Said{"one_way h1"});
  EXPECT_EQ(fabric.result().findings[0].confidence, Confidence::Likely);
}

TEST(Diagnosis, AFaultEverywhereBlamesNoHost) {
  MadeUpFabric fabric(8, 4);
  fabric.mark(multicast_trial, Blocked, everywhere);
  EXPECT_EQ(said_of(fabric), Said{"multicast_blocked"});
}

TEST(Diagnosis, ALeafIsBlamedOnlyWhenAllItsHostsSuffer) {
  MadeUpFabric fabric(64, 4);
  fabric.mark(size_trial, Short,
              [](unsigned sender, unsigned receiver) { return (sender / 4 == 2) != (receiver / 4 == 2); });
  fabric.mark(multicast_trial, Blocked, to(21));
  fabric.mark(multicast_trial, Blocked, to(22));
  EXPECT_EQ(said_of(fabric),
            (Said{"path_mtu h8 h9 h10 h11", "multicast_blocked h21", "multicast_blocked h22"}));
}

TEST(Diagnosis, APortAHostAndARailAreToldApart) {
  const auto place_when = [](auto has) {
    MadeUpFabric fabric(6, 1, 2);
    fabric.mark(multicast_trial, Blocked, has);
    const Findings findings = fabric.result().findings;
    return findings.size() == 1 ? findings[0].message : "several findings";
  };
  EXPECT_EQ(place_when(to(7)), "No multicast gets through to h1/dev1, though unicast does.");
  EXPECT_EQ(place_when([](unsigned, unsigned receiver) { return receiver % 6 == 1; }),
            "No multicast gets through to every port of h1, though unicast does.");
  EXPECT_EQ(place_when([](unsigned, unsigned receiver) { return receiver >= 6; }),
            "No multicast gets through within rail 2, though unicast does.");
}

TEST(Diagnosis, LightLossIsPlacedThoughManyPairsEscapeIt) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    MadeUpFabric fabric(128, 16);
    fabric.mark(ud_trial, Lossy, [&](unsigned sender, unsigned receiver) {
      return touching(40)(sender, receiver) && random() % 3 == 0;
    });
    fabric.mark(multicast_trial, Lossy,
                [&](unsigned sender, unsigned) { return sender == 90 && random() % 2 == 0; });
    EXPECT_EQ(said_of(fabric), (Said{"loss h40", "loss h90"})) << seed;
  }
}

TEST(Diagnosis, LinksAreComparedWithinARail) {
  MadeUpFabric fabric(4, 1, 2);
  for (SurveyedEndpoint& surveyed : fabric.survey.endpoints)
    surveyed.endpoint.link = {.rate_gbps = surveyed.rail == 0 ? 400 : 100, .pcie_gts = 32, .pcie_width = 16};
  EXPECT_EQ(said_of(fabric), Said{});
  fabric.survey.endpoints[1].endpoint.link.rate_gbps = 200;
  fabric.survey.endpoints[7].endpoint.link.pcie_width = 8;
  EXPECT_EQ(said_of(fabric), (Said{"link_degraded h1", "link_degraded h3"}));
  EXPECT_EQ(fabric.result().verdict, Verdict::Pass);
  fabric.survey.expected_gbps = 100;
  EXPECT_EQ(fabric.result().verdict, Verdict::Pass);
  fabric.survey.expected_gbps = 101;
  EXPECT_EQ(fabric.result().verdict, Verdict::Fail);
}

TEST(Diagnosis, ASilentManagerIsNoHostsFaultUnlessMostHostsHearIt) {
  MadeUpFabric fabric(5);
  for (SurveyedEndpoint& surveyed : fabric.survey.endpoints) surveyed.endpoint.transport = "InfiniBand";
  const auto silence_for = [&](const char* host) {
    fabric.survey.host_findings.push_back(manager_gone("dev0 port 1", 1, "no reply came"));
    fabric.survey.host_findings.back().hosts = {host};
  };
  silence_for("h1");
  EXPECT_EQ(said_of(fabric), Said{"peer_unreachable h1"});
  silence_for("h2");
  silence_for("h3");
  EXPECT_EQ(said_of(fabric), Said{"no_subnet_manager"});
}

TEST(Diagnosis, ScatteredLossIsTheFabrics) {
  std::mt19937 random(1);
  MadeUpFabric fabric(128, 16);
  fabric.mark(ud_trial, Lossy, [&](unsigned, unsigned) { return random() % 4 == 0; });
  EXPECT_EQ(said_of(fabric), Said{"loss"});
}

TEST(Diagnosis, EverySymptomOnAnyPairsFailsOrWarns) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    MadeUpFabric fabric(2 + seed % 10, 1 + seed / 10 % 4, 1 + seed / 40 % 2);
    const auto symptom = static_cast<Symptom>(random() % symptom_count);
    const auto odds = 1 + random() % 8;
    fabric.mark(symptom == Short ? size_trial : ud_trial, symptom, [&](unsigned sender, unsigned receiver) {
      return (sender == 0 && receiver == 1) || random() % odds == 0;
    });
    const RunResult run = fabric.result();
    EXPECT_FALSE(run.findings.empty()) << seed;
    EXPECT_EQ(run.verdict == Verdict::Pass, symptom == Duplicated || symptom == Reordered ||
                                                symptom == Missed || symptom == Slow || symptom == Pathless)
        << seed;
  }
}

TEST(Diagnosis, AFailedConnectionKeepsACauseThatSaysMoreThanSilence) {
  for (const auto& [reported, expected] : {std::pair("memlock_limit", "memlock_limit h2"),
                                           {"peer_unreachable", "rdma_blocked h2"},
                                           {"not a cause", "rdma_blocked h2"}}) {
    MadeUpFabric fabric(4);
    fabric.mark(rc_trial, Blocked, from(2));
    fabric.survey.trials.at(rc_trial).details[{2, 0}] = {.failure = "It failed.", .cause = reported};
    EXPECT_EQ(said_of(fabric), Said{expected});
  }
}

TEST(Diagnosis, TheOddMtuIsBlamedAndExplainsRefusedConnections) {
  MadeUpFabric fabric(4);
  fabric.survey.endpoints[3].endpoint.active_mtu = 1024;
  fabric.mark(rc_trial, Blocked, to(3));
  fabric.mark(rc_trial, Blocked,
              [](unsigned sender, unsigned receiver) { return from(0)(sender, receiver) && receiver == 1; });
  EXPECT_EQ(said_of(fabric), (Said{"mtu_mismatch h3", "rdma_blocked h0 h1"}));
  fabric.survey.expected_mtu = 4096;
  EXPECT_EQ(said_of(fabric), (Said{"mtu_below_expected h3", "rdma_blocked h0 h1"}));
}

TEST(Diagnosis, ManyHostsWithOneFaultOfTheirOwnShareAFinding) {
  MadeUpFabric fabric(8);
  for (int host = 0; host < 6; ++host) {
    fabric.survey.host_findings.push_back(
        error(cause::port_down, fmt::format("eth{} is down.", host), "Mend it.")
            .on({fmt::format("h{}", host)}));
  }
  EXPECT_EQ(said_of(fabric), Said{"port_down h0 h1 h2 h3 h4 h5"});
}

TEST(Layout, ASampleIsMutualAndStaysOnItsRail) {
  const MadeUpFabric fabric(50, 1, 2, {Pairing::Mode::Sample, 6});
  for (unsigned index = 0; index < 100; ++index) EXPECT_EQ(fabric.planned.from(index).size(), 6);
  fabric.planned.for_each([&](unsigned sender, unsigned receiver) {
    EXPECT_TRUE(fabric.planned.has(receiver, sender) && sender / 50 == receiver / 50 && sender != receiver);
  });
  EXPECT_EQ(MadeUpFabric(3, 1, 2, {Pairing::Mode::All}).planned.size(), 6 * 4);
}

TEST(PairSet, ReversedHasEachPairTheOtherWayRound) {
  std::mt19937 random(1);
  PairSet pairs(150);
  std::uniform_int_distribution<unsigned> endpoint(0, 149);
  for (int added = 0; added < 3000; ++added) pairs.add(endpoint(random), endpoint(random));
  const PairSet reversed = pairs.reversed();
  EXPECT_EQ(reversed.size(), pairs.size());
  pairs.for_each([&](unsigned sender, unsigned receiver) { EXPECT_TRUE(reversed.has(receiver, sender)); });
}

TEST(IndexSet, RangesSurviveARoundTripAndHostileOnesAreBounded) {
  const Ranges ranges{0, 1, 63, 65, 128, 192};
  EXPECT_EQ(IndexSet::from_ranges(ranges, 192).ranges(), ranges);
  EXPECT_EQ(IndexSet::from_ranges({5, UINT32_MAX, 0, UINT32_MAX, 9}, 10).ranges(), (Ranges{5, 10}));
}

}  // namespace
}  // namespace cm::fabric_test
