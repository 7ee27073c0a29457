// Senders and receivers over a network in memory: exact counts, no false pass, and an end to every run.
#include <gtest/gtest.h>

#include <random>

#include "memory_network.hpp"
#include "traffic/lag.hpp"

namespace cm::memory::traffic_test {
namespace {

constexpr TrafficPlan timed{.duration = 2s, .rate = 200};
constexpr TrafficPlan reported{.count = 100, .receivers = 1};

class Traffic : public testing::Test, protected Network {
 protected:
  void drop(std::function<bool(const Datagram&)> unlucky) {
    copies = [unlucky = std::move(unlucky)](Datagram& datagram, std::uint16_t) {
      return unlucky(datagram) ? 0 : 1;
    };
  }
  void flood(const Datagram& datagram) {
    for (Duration delay = 1ms; delay < 300s; delay += 100ms) inject(datagram, delay);
  }
};

TEST_F(Traffic, LossDuplicationDamageAndReorderingAreCountedExactly) {
  add_sender({.count = 100});
  const MemoryHost& receiver = add_receiver({.count = 100});
  copies = [&, held = false](Datagram& datagram, std::uint16_t) mutable {
    const std::uint64_t sequence = datagram.sequence();
    if (sequence == 50 && !std::exchange(held, true)) return inject(datagram, 1ms), 0;
    if (sequence == 60) datagram.bytes.back() ^= std::byte{1};
    return sequence == 0 || sequence == 33 ? 0 : sequence % 10 == 5 ? 3 : 1;
  };
  ASSERT_TRUE(run());
  const Flow flow = receiver.flow();
  EXPECT_EQ(std::tie(flow.sent, flow.received, flow.lost, flow.corrupt, flow.duplicated, flow.reordered),
            std::tuple(100U, 97U, 2U, 1U, 20U, 1U));
  EXPECT_EQ(receiver.causes(), "corruption loss");
}

TEST_F(Traffic, LostTailIsCountedAfterTheTimeout) {
  add_sender({});
  const MemoryHost& receiver = add_receiver({});
  drop([](const Datagram& datagram) { return datagram.sequence() >= 7; });
  ASSERT_TRUE(run(6s));
  EXPECT_GE(receiver.ended, 5s);
  EXPECT_EQ(receiver.flow().lost, 3U);
  EXPECT_EQ(receiver.causes(), "loss");
}

TEST_F(Traffic, SenderWithASmallerCountDoesNotPass) {
  add_sender({.count = 9});
  const MemoryHost& receiver = add_receiver({});
  ASSERT_TRUE(run());
  EXPECT_EQ(receiver.causes(), "no_traffic");
}

TEST_F(Traffic, TimedRunHoldsItsRateAndItsEndGivesTheTail) {
  const MemoryHost& sender = add_sender({.duration = 2s, .rate = 1234, .burst = 4});
  const MemoryHost& receiver = add_receiver({});
  drop([ends = 0](const Datagram& datagram) mutable {
    return datagram.is(Kind::End) ? ++ends < 9 : datagram.sequence() == 2467;
  });
  ASSERT_TRUE(run(4s));
  EXPECT_EQ(sender.flow().sent, 2468U);
  EXPECT_NEAR(*sender.flow().messages_per_second, 1234, 12);
  EXPECT_NEAR(*receiver.flow().messages_per_second, 1234, 12);
  EXPECT_EQ(receiver.flow().lost, 1U);
  EXPECT_EQ(sender.causes(Severity::Warning), "");
}

TEST_F(Traffic, TimedRunThatFallsSilentDoesNotPass) {
  add_sender(timed);
  const MemoryHost& receiver = add_receiver(timed);
  drop([&](const Datagram&) { return elapsed() > 1s; });
  ASSERT_TRUE(run());
  EXPECT_EQ(receiver.causes(), "peer_lost");
}

TEST_F(Traffic, ReceiverWithAShorterDurationLeavesEarlyAndPasses) {
  add_sender({.duration = 20s, .rate = 50});
  const MemoryHost& receiver = add_receiver(timed);
  ASSERT_TRUE(run());
  EXPECT_LT(receiver.ended, 4s);
  EXPECT_EQ(receiver.causes(), "");
}

TEST_F(Traffic, ReceiverThatLeavesEarlyTellsItsSender) {
  const MemoryHost& sender = add_sender({.duration = 20s, .rate = 50, .receivers = 1});
  const MemoryHost& receiver = add_receiver(timed);
  drop([reports = 0](const Datagram& datagram) mutable {
    return datagram.is(Kind::Report) && ++reports <= 3;
  });
  ASSERT_TRUE(run(21s));
  EXPECT_EQ(sender.causes(), "");
  EXPECT_EQ(sender.causes(Severity::Warning), "untested");
  EXPECT_EQ(sender.flow().received, receiver.flow().received);
  EXPECT_EQ(sender.flow().lost, 0U);
}

TEST_F(Traffic, ReceiverFailsWhenItsSenderHasAnotherKindOfPlan) {
  add_sender({});
  const MemoryHost& soaking = add_receiver({.duration = 60s});
  const MemoryHost& sweeping = add_receiver({.sweep = true});
  ASSERT_TRUE(run());
  EXPECT_EQ(soaking.causes(), "parameter_mismatch");
  EXPECT_EQ(sweeping.causes(), "parameter_mismatch");
}

TEST_F(Traffic, TimedSenderIsHeldToACountThatWasGiven) {
  add_sender({.duration = 100ms, .rate = 10});
  const MemoryHost& counting = add_receiver({.count = 100000, .count_is_given = true});
  const MemoryHost& plain = add_receiver({});
  ASSERT_TRUE(run());
  EXPECT_EQ(counting.causes(), "no_traffic");
  EXPECT_EQ(plain.causes() + plain.causes(Severity::Warning), "");
}

TEST_F(Traffic, LateJoinerSaysHowMuchOfItsTimeWasCovered) {
  const TrafficPlan plan{.duration = 5s, .rate = 100};
  add_sender(plan);
  const MemoryHost& punctual = add_receiver(plan);
  run(4800ms);
  const MemoryHost& late = add_receiver(plan);
  ASSERT_TRUE(run());
  EXPECT_EQ(punctual.causes(Severity::Warning), "");
  ASSERT_EQ(late.causes(Severity::Warning), "untested");
  EXPECT_NEAR(*evidence_of<double>(late.outcome().findings[0], "covered_seconds"), 0.2, 0.01);
}

TEST_F(Traffic, LateJoinerLosesNothingOfATimedRun) {
  add_sender(timed);
  run(1002ms);
  const MemoryHost& receiver = add_receiver({});
  ASSERT_TRUE(run());
  EXPECT_EQ(receiver.flow().sent_before_join, 201U);
  EXPECT_EQ(receiver.flow().received, 199U);
  EXPECT_EQ(receiver.causes(), "");
}

TEST_F(Traffic, LateJoinerLosesNothingOfASweepsEarlierSizes) {
  const TrafficPlan sweep{.size = 128, .duration = 1s, .rate = 100, .sweep = true};
  add_sender(sweep);
  run(1505ms);
  const MemoryHost& receiver = add_receiver({.size = 128, .sweep = true});
  ASSERT_TRUE(run());
  EXPECT_EQ(receiver.flow(0).sent_before_join, 100U);
  EXPECT_EQ(receiver.flow(2).received, 100U);
  EXPECT_EQ(receiver.causes(Severity::Warning), "untested");
  EXPECT_EQ(receiver.causes(), "");
}

TEST_F(Traffic, SlowJoinIsTimedAndIsNotLoss) {
  add_sender({.duration = 9s, .rate = 200});
  run(1002ms);
  const MemoryHost& slow = add_receiver({});
  const MemoryHost& slower = add_receiver({});
  copies = [&](Datagram&, std::uint16_t host) { return elapsed() >= (host == 2 ? 1850ms : 4s) ? 1 : 0; };
  ASSERT_TRUE(run());
  EXPECT_NEAR(*slow.flow().join_delay_ms, 850, 5);
  EXPECT_EQ(slow.causes() + "/" + slow.causes(Severity::Warning), "/slow_join");
  EXPECT_NEAR(*slower.flow().join_delay_ms, 3000, 5);
  EXPECT_EQ(slower.flow().lost, 0U);
  EXPECT_EQ(slower.causes(), "slow_join");
}

TEST_F(Traffic, SenderThatHeldItsRateIsNotSaidToLag) {
  MemoryHost& sender = add_sender({.duration = 20s, .rate = 40});
  run(19'950ms);
  sender.stalled_until = start + 20'050ms;
  ASSERT_TRUE(run());
  EXPECT_EQ(sender.causes(Severity::Warning), "");
}

TEST(Lag, OfManyQueuesIsOneWarning) {
  Findings findings{lag_warning(100, 40, 39.5, 1), lag_warning(100, 40, 30, 1)};
  merge_lag_warnings(findings);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].message, "2 QPs were to send 80 messages a second together, and managed 69.50.");
}

TEST_F(Traffic, LostHeadIsNotTakenForALateJoin) {
  add_sender({.size = 128, .duration = 1s, .rate = 100, .sweep = true});
  const MemoryHost& receiver = add_receiver({.size = 128, .sweep = true});
  drop([&](const Datagram&) { return elapsed() < 1495ms; });
  ASSERT_TRUE(run());
  EXPECT_EQ(receiver.flow(0).lost, 100U);
  EXPECT_EQ(receiver.flow(1).lost, 50U);
}

TEST_F(Traffic, OutagesHaveAStartAndALength) {
  add_sender(timed);
  const MemoryHost& receiver = add_receiver({});
  drop([&](const Datagram& datagram) {
    return datagram.is(Kind::Data) && ((elapsed() > 500ms && elapsed() < 1s) || elapsed() > 1700ms);
  });
  ASSERT_TRUE(run());
  const std::vector<Outage> outages = receiver.flow().outages;
  ASSERT_EQ(outages.size(), 2);
  EXPECT_NEAR(outages[0].start_seconds, 0.5, 0.01);
  EXPECT_NEAR(outages[0].length_seconds, 0.5, 0.01);
  EXPECT_EQ(outages[0].lost, 100U);
  EXPECT_EQ(outages[1].lost, 60U);
}

TEST_F(Traffic, SendersAreCountedApartAndAMissingOneFails) {
  add_sender({});
  add_sender({.count = 20});
  const MemoryHost& receiver = add_receiver({.senders = 2});
  const MemoryHost& wants_three = add_receiver({.senders = 3});
  copies = [](Datagram& datagram, std::uint16_t host) {
    return host == 3 && datagram.origin.sender.lid == 2 && datagram.sequence() == 4 ? 0 : 1;
  };
  ASSERT_TRUE(run());
  EXPECT_EQ(receiver.flow(0).lost, 0U);
  EXPECT_EQ(receiver.flow(1).received, 19U);
  EXPECT_EQ(receiver.causes(Severity::Warning), "") << "they are on two hosts";
  EXPECT_EQ(wants_three.causes(), "no_traffic");
}

TEST_F(Traffic, OneSilentGroupFailsBothEnds) {
  const MemoryHost& sender = add_sender({.receivers = 1}, 3);
  const MemoryHost& receiver = add_receiver({}, 3);
  drop([](const Datagram& datagram) { return datagram.origin.group == group_gid(1); });
  ASSERT_TRUE(run());
  EXPECT_EQ(sender.causes(), "host_missing");
  EXPECT_EQ(receiver.causes(), "no_traffic") << "the other groups lost nothing";
}

TEST_F(Traffic, ReportsGetThroughLostCallsAnswersEndsAndReports) {
  const MemoryHost& sender = add_sender(reported);
  const MemoryHost& receiver = add_receiver({});
  drop([seen = std::map<Kind, int>()](const Datagram& datagram) mutable {
    return datagram.is(Kind::Data) ? datagram.sequence() >= 98 : ++seen[datagram.packet().header.kind] <= 3;
  });
  ASSERT_TRUE(run(5s));
  EXPECT_EQ(sender.flow().lost, 2U);
  EXPECT_EQ(sender.causes(), "loss");
  EXPECT_EQ(receiver.causes(), "loss");
}

TEST_F(Traffic, ReceiverThatHearsOnlyCallsFailsBothEnds) {
  const MemoryHost& sender = add_sender(reported);
  const MemoryHost& receiver = add_receiver({});
  drop([](const Datagram& datagram) { return datagram.is(Kind::Data) || datagram.is(Kind::End); });
  ASSERT_TRUE(run(10s));
  EXPECT_EQ(sender.causes(), "peer_lost");
  EXPECT_EQ(receiver.causes(), "peer_lost loss");
}

TEST_F(Traffic, DuplicatedAnswersAreOneReceiver) {
  const MemoryHost& sender = add_sender({.receivers = 2, .wait = 2s});
  add_receiver({});
  copies = [](Datagram&, std::uint16_t) { return 2; };
  ASSERT_TRUE(run());
  EXPECT_EQ(sender.causes(), "host_missing");
  EXPECT_EQ(sender.flow().received, 10U);
}

TEST_F(Traffic, ManyReceiversSpreadTheirRepliesAndTheHoldIsNoLatency) {
  MemoryHost& sender = add_sender({.receivers = 40});
  sender.channel.depth = 8;
  for (int count = 0; count < 40; ++count) add_receiver({});
  ASSERT_TRUE(run());
  EXPECT_FALSE(sender.channel.overflowed());
  EXPECT_EQ(sender.causes(), "");
  ASSERT_EQ(sender.outcome().flows.size(), 40);
  for (const Flow& flow : sender.outcome().flows) EXPECT_NEAR(flow.rtt_us.value().max, 20, 3);
}

TEST_F(Traffic, StallShowsInPacedRoundTrips) {
  MemoryHost& sender = add_sender({.duration = 2s, .rate = 200, .receivers = 1});
  add_receiver({});
  run(502ms);
  sender.stalled_until = start + 1s;
  ASSERT_TRUE(run());
  EXPECT_EQ(sender.flow().received, 400U);
  EXPECT_NEAR(sender.flow().rtt_us->p50, 20, 3);
  EXPECT_NEAR(sender.flow().rtt_us->max, 495000, 5000);
  EXPECT_GT(sender.flow().rtt_us->p90, 250000) << "a quarter of the messages were late";
}

TEST_F(Traffic, StallUntilTheEndIsARateNotReached) {
  MemoryHost& sender = add_sender(timed);
  run(1s);
  sender.stalled_until = start + 3s;
  ASSERT_TRUE(run());
  EXPECT_EQ(sender.causes(Severity::Warning), "rate_not_reached");
}

TEST_F(Traffic, TimedRunSendsSomethingHoweverShort) {
  const MemoryHost& sender = add_sender({.duration = 1ns});
  ASSERT_TRUE(run());
  EXPECT_GT(sender.flow().sent, 0U);
}

TEST_F(Traffic, DeviceThatCompletesNothingEndsTheSender) {
  MemoryHost& sender = add_sender({});
  sender.channel.completes_sends = false;
  ASSERT_TRUE(run(6s));
  EXPECT_EQ(sender.causes(), "no_traffic");
}

TEST_F(Traffic, OversizeMessagesFailBothEnds) {
  const MemoryHost& sender = add_sender({.size = 1000, .receivers = 1});
  const MemoryHost& receiver = add_receiver({});
  ASSERT_TRUE(run());
  EXPECT_EQ(sender.causes(), "parameter_mismatch");
  EXPECT_EQ(receiver.causes(), "parameter_mismatch");
}

TEST_F(Traffic, StockSenderIsUnverifiedAndItsShortfallIsLoss) {
  const MemoryHost& receiver = add_receiver({});
  for (int count = 0; count < 8; ++count) inject({origin_of(9), Bytes(100)});
  ASSERT_TRUE(run());
  EXPECT_EQ(receiver.flow().unverified, 8U);
  EXPECT_EQ(receiver.flow().lost, 2U);
}

TEST_F(Traffic, SurplusOfUnnumberedDatagramsLeavesLossUnknown) {
  const MemoryHost& receiver = add_receiver({});
  for (int count = 0; count < 12; ++count) inject({origin_of(9), Bytes(100)});
  ASSERT_TRUE(run());
  EXPECT_EQ(receiver.flow().unverified, 12U);
  EXPECT_FALSE(receiver.flow().lost);
  EXPECT_FALSE(receiver.flow().corrupt);
  EXPECT_EQ(receiver.causes(Severity::Warning), "untested");
}

TEST_F(Traffic, GarbageNeitherPassesNorProlongsTheWait) {
  const MemoryHost& receiver = add_receiver({});
  flood({origin_of(9), Bytes(77)});
  flood({origin_of(9, group_gid(5)), message_with({.extent = 10}, 100)});
  ASSERT_TRUE(run(62s));
  EXPECT_EQ(receiver.causes(), "no_traffic");
  EXPECT_EQ(receiver.causes(Severity::Warning), "foreign_traffic");
}

TEST_F(Traffic, GarbageOfTheRightSizeDoesNotHideLoss) {
  add_sender({});
  const MemoryHost& receiver = add_receiver({});
  drop([](const Datagram& datagram) { return datagram.sequence() == 9; });
  flood({origin_of(9), Bytes(100)});
  ASSERT_TRUE(run(7s));
  EXPECT_EQ(receiver.causes(), "loss");
}

TEST_F(Traffic, OneStrayDatagramDoesNotPassATimedReceiver) {
  const MemoryHost& receiver = add_receiver(timed);
  inject({origin_of(9), Bytes(100)});
  ASSERT_TRUE(run());
  EXPECT_EQ(receiver.causes(), "peer_lost");
}

TEST_F(Traffic, DatagramsThatCircleForEverKeepNeitherEndRunning) {
  const MemoryHost& sender = add_sender({.receivers = 1});
  add_receiver({});
  copies = [&](Datagram& datagram, std::uint16_t) {
    inject(datagram, 100ms);
    return datagram.is(Kind::Report) ? 0 : 1;
  };
  ASSERT_TRUE(run(20s));
  EXPECT_EQ(sender.causes(), "peer_lost");
}

TEST_F(Traffic, FullReceiveQueueIsToldFromNetworkLoss) {
  add_sender({.count = 100});
  MemoryHost& receiver = add_receiver({.count = 100});
  receiver.channel.depth = 40;
  receiver.stalled_until = start + 1s;
  ASSERT_TRUE(run());
  EXPECT_EQ(receiver.flow().lost_in_receiver, 60U);
  EXPECT_EQ(receiver.causes(), "receiver_overrun");
}

TEST_F(Traffic, SenderIsToldOfAFullReceiveQueue) {
  const MemoryHost& sender = add_sender(reported);
  MemoryHost& receiver = add_receiver({});
  receiver.channel.depth = 40;
  run(15us);
  receiver.stalled_until = start + 1s;
  ASSERT_TRUE(run());
  EXPECT_EQ(sender.flow().lost_in_receiver, 60U);
  EXPECT_EQ(sender.causes(), "receiver_overrun");
}

TEST_F(Traffic, ServerWithholdsRepliesFromAStockClientThatLostSome) {
  const MemoryHost& client = add_exchange(Exchange::Side::Client, {.size = 8}, false);
  const MemoryHost& server = add_exchange(Exchange::Side::Server, {.size = 8}, false);
  drop([first = true](const Datagram&) mutable { return std::exchange(first, false); });
  ASSERT_TRUE(run());
  EXPECT_EQ(server.causes(), "loss");
  EXPECT_EQ(client.causes(), "no_traffic");
}

TEST_F(Traffic, ServerWhoseClientGaveUpEarlyDoesNotPass) {
  const TrafficPlan plan{.count = 100, .ping_pong = true};
  add_exchange(Exchange::Side::Client, plan);
  const MemoryHost& server = add_exchange(Exchange::Side::Server, plan);
  drop([](const Datagram& datagram) { return datagram.to == 1; });
  ASSERT_TRUE(run());
  EXPECT_EQ(server.flow().lost, 0U);
  EXPECT_EQ(server.causes(), "no_traffic");
}

TEST_F(Traffic, TimedClientStopsSoonAfterItsServerHasGone) {
  const TrafficPlan plan{.duration = 200s, .rate = 100};
  const MemoryHost& client = add_exchange(Exchange::Side::Client, plan);
  add_exchange(Exchange::Side::Server, plan);
  drop([&](const Datagram&) { return elapsed() > 1s; });
  ASSERT_TRUE(run(12s));
  EXPECT_EQ(client.causes(), "peer_lost no_traffic");
}

TEST_F(Traffic, ClientThatStoppedEarlyDoesNotPassWhenThePathReturns) {
  const TrafficPlan plan{.duration = 200s, .rate = 100};
  const MemoryHost& client = add_exchange(Exchange::Side::Client, plan);
  add_exchange(Exchange::Side::Server, plan);
  drop([](const Datagram& datagram) { return datagram.is(Kind::Echo); });
  ASSERT_TRUE(run(12s));
  EXPECT_EQ(client.causes(), "peer_lost");
}

// Whatever is lost, both ends stop; and one that passes has lost no data in either direction.
TEST(Exchange, EndsAndIsHonestUnderRandomLoss) {
  const TrafficPlan plans[] = {{}, {.sweep = true}, {.ping_pong = true}, {.duration = 1s, .rate = 10}};
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Network network;
    const MemoryHost& client = network.add_exchange(Exchange::Side::Client, plans[seed % 4]);
    const MemoryHost& server = network.add_exchange(Exchange::Side::Server, plans[seed % 4]);
    std::mt19937 random(seed);
    const unsigned percent = seed < 4 ? 0 : seed < 120 ? 4 : seed / 2;
    bool lost_data = false;
    network.copies = [&](Datagram& datagram, std::uint16_t) {
      if (random() % 100 >= percent) return random() % 10 == 0 ? 2 : 1;
      lost_data = lost_data || datagram.is(Kind::Data);
      return 0;
    };
    ASSERT_TRUE(network.run(60s));
    if (percent == 0) {
      EXPECT_EQ(client.causes() + server.causes(), "");
    } else if (lost_data) {
      EXPECT_NE(client.causes(), "");
      EXPECT_NE(server.causes(), "");
    }
  }
}

}  // namespace
}  // namespace cm::memory::traffic_test
