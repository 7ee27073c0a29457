// Someone else's feed: exact counts across wraps, restarts and garbage; its timing; and its two copies.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "memory_network.hpp"
#include "traffic/feed_copies.hpp"
#include "traffic/feed_listener.hpp"

namespace cm::memory::feed_test {
namespace {

class Numbers {
 public:
  explicit Numbers(const char* format = "0:2")
      : format_(parse_feed_format(format)), sequence_(format_, true) {}

  Numbers& send(std::uint64_t first, std::uint64_t last) {
    for (std::uint64_t step = 0; step <= last - first; ++step) {
      sequence_.take(changes_port ? ++sender : sender, {(first + step) & format_.mask(), now});
      now += interval;
    }
    return *this;
  }
  Numbers& send(std::uint64_t number) { return send(number, number); }
  Numbers& pause(Duration time) {
    now += time;
    return *this;
  }
  Numbers& from(std::uint32_t other) {
    sender = other;
    return *this;
  }

  FeedSequence::Summary summary() const { return sequence_.summary(); }
  /// Received, lost, duplicated, reordered, garbled and restarts.
  std::string counts() const {
    const FeedSequence::Summary all = summary();
    const NumberCounts& sum = all.counts;
    return fmt::format("{} {} {} {} {} {}", sum.received, sum.lost, sum.duplicated, sum.reordered,
                       sum.garbled, all.restarts);
  }

  std::uint32_t sender = 1;
  bool changes_port = false;
  Duration interval = 100us;
  TimePoint now = start;

 private:
  FeedFormat format_;
  FeedSequence sequence_;
};

TEST(FeedNumbers, WrapAtEveryWidth) {
  for (const char* format : {"0:1", "0:2", "0:3", "0:4", "0:7", "0:8"}) {
    Numbers numbers(format);
    numbers.send(UINT64_MAX - 9, UINT64_MAX - 2).send(3, 599);
    EXPECT_EQ(numbers.counts(), "605 5 0 0 0 0") << format;
  }
  EXPECT_EQ(Numbers().send(0, 199'999).counts(), "200000 0 0 0 0 0");
}

TEST(FeedNumbers, LateAndRepeatedOnesAreNotLoss) {
  EXPECT_EQ(Numbers().send(1).send(0).send(2, 9).counts(), "10 0 0 1 0 0");
  EXPECT_EQ(Numbers().send(0, 9).send(300, 999).send(10, 299).send(1000).counts(), "1001 0 0 290 0 0");
  EXPECT_EQ(Numbers().send(0, 499).send(100, 109).send(500, 599).counts(), "600 0 10 0 0 0");
  EXPECT_EQ(Numbers().send(0, 499).send(0, 9).send(500, 599).counts(), "600 0 10 0 0 0");
  EXPECT_EQ(Numbers().send(0, 99).send(97, 99).counts(), "100 0 3 0 0 0");
}

TEST(FeedNumbers, RestartIsNeitherLossNorDuplication) {
  for (const char* format : {"0:2", "0:4", "0:8", "rtp"}) {
    EXPECT_EQ(Numbers(format).send(0, 999).send(0, 999).counts(), "2000 0 0 0 0 1") << format;
    EXPECT_EQ(Numbers(format).send(1, 50).send(1, 80).counts(), "130 0 0 0 0 1") << format;
    EXPECT_EQ(Numbers(format).send(0, 999).send(0, 19).counts(), "1020 0 0 0 0 1") << format;
    EXPECT_EQ(Numbers(format).send(40'000, 40'099).send(0, 4).send(7, 99).counts(), "198 2 0 0 0 1")
        << format;
    EXPECT_EQ(Numbers(format).send(0, 99).from(2).send(50, 59).counts(), "110 0 0 0 0 1") << format;
  }
  EXPECT_EQ(Numbers("rtp").send(0, 99).from(2).send(150, 159).counts(), "110 0 0 0 0 1");
  EXPECT_EQ(Numbers("0:4").send(0, 99).send(1U << 30, (1U << 30) + 99).counts(), "200 0 0 0 0 1");
}

TEST(FeedNumbers, LongGapsAreLossHoweverOftenTheNumberWrapped) {
  for (const std::uint64_t gap : {101, 2999, 5000, 40'000, 65'400, 66'000, 200'000}) {
    Numbers numbers;
    numbers.send(0, 19'999).pause(static_cast<int>(gap) * 100us).send(20'000 + gap, 20'999 + gap);
    EXPECT_EQ(numbers.counts(), fmt::format("21000 {} 0 0 0 0", gap));
  }
  EXPECT_EQ(Numbers("0:4").send(0, 99).send(100'100, 100'199).counts(), "200 100000 0 0 0 0");
  EXPECT_EQ(Numbers().send(0, 99).send(600).counts(), "101 500 0 0 0 0");
  EXPECT_EQ(Numbers().send(0, 19'999).pause(7s).send(20'000, 20'099).counts(), "20100 0 0 0 0 0");
}

TEST(FeedNumbers, GarbageIsCountedAndDisturbsNothing) {
  EXPECT_EQ(Numbers().send(0, 99).send(2000).send(100, 199).send(50'000).send(200, 299).counts(),
            "300 0 0 0 2 0");
  EXPECT_EQ(Numbers().send(12'345).send(0, 99).counts(), "100 0 0 0 1 0");
  Numbers numbers("rtp");
  for (std::uint32_t at = 0; at < 100; ++at)
    numbers.from(1).send(at).from(100 + at).send(std::uint64_t{at} * 777);
  EXPECT_EQ(numbers.counts(), "100 0 0 0 100 0");
}

TEST(FeedNumbers, SendersOfOneHostAreKeptApart) {
  Numbers two("rtp");
  for (std::uint64_t at = 0; at < 100; ++at) two.from(1).send(at).from(2).send(at + 20);
  EXPECT_EQ(two.counts(), "200 0 0 0 0 0");
  Numbers script;
  script.changes_port = true;
  EXPECT_EQ(script.send(0, 49).send(49).send(53, 99).counts(), "97 3 1 0 0 0");
}

TEST(FeedNumbers, RandomTroubleIsCountedExactly) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::minstd_rand random(seed + 1);
    Numbers numbers("rtp");
    std::uint64_t lost = 0;
    std::uint64_t duplicated = 0;
    std::uint64_t reordered = 0;
    std::uint64_t next = 60'000;
    numbers.send(next - 20, next - 1);
    for (; next < 70'000; next += 10) {
      const std::uint64_t size = 1 + random() % 8;
      switch (random() % 3) {
        case 0:
          lost += size;
          numbers.send(next + size, next + 9);
          break;
        case 1:
          duplicated += size;
          numbers.send(next, next + 9).send(next, next + size - 1);
          break;
        default: reordered += size; numbers.send(next + size, next + 9).send(next, next + size - 1);
      }
    }
    EXPECT_EQ(numbers.counts(), fmt::format("{} {} {} {} 0 0", 10'020 - lost, lost, duplicated, reordered));
  }
}

std::string compared(const Numbers& a, const Numbers& b) {
  const CopyComparison copies = compare_copies(a.summary(), b.summary(), UINT16_MAX);
  const FeedPair& pair = copies.pair;
  return copies.match ? fmt::format("{} {} {} {}", pair.sent, pair.lost_a, pair.lost_b, pair.lost_both)
                      : "unlike";
}

TEST(FeedCopies, SayWhatEachLostAndWhatBothDid) {
  Numbers a;
  a.send(65'000, 65'529).send(65'540, 65'999).send(66'005, 67'000);
  EXPECT_EQ(compared(a, Numbers().send(65'010, 65'534).send(65'545, 66'990)), "2001 15 10 5");
  EXPECT_EQ(compared(a, Numbers().send(65'000, 65'600)), "2001 15 0 5");
  EXPECT_EQ(compared(a, Numbers()), "2001 15 2001 15");
  EXPECT_EQ(compared(a, Numbers().send(20'000, 22'000)), "unlike");
}

TEST(FeedCopies, LineUpAfterWrapsAndRestarts) {
  Numbers a;
  a.send(0, 149'999).pause(1ms).send(150'010, 199'999);
  EXPECT_EQ(compared(a, Numbers().pause(14s).send(140'000, 150'004).pause(1ms).send(150'015, 199'999)),
            "200000 10 140010 5");
  EXPECT_EQ(compared(a, Numbers().send(0, 99'999)), "200000 10 100000 10");
  EXPECT_EQ(compared(Numbers().send(0, 499).send(502, 999).send(0, 999),
                     Numbers().send(0, 999).send(0, 499).send(502, 999)),
            "2000 2 2 0");
}

class Feed : public testing::Test, protected Network {
 protected:
  const MemoryHost& listen(const FeedPlan& plan) {
    return add(std::make_unique<FeedListener>(
        plan, std::vector<FeedGroup>{{group_gid(), 0, Address::from_gid(group_gid()), "group"}}, start));
  }
  void play(Duration from, Duration until, Duration interval, std::uint16_t host = 9) {
    for (Duration time = from; time < until; time += interval) inject({origin_of(host), Bytes(125)}, time);
  }
};

TEST_F(Feed, HasItsRateItsGapAndItsBurst) {
  const MemoryHost& listener = listen({.duration = 2s});
  play(100ms, 1s, 10ms);
  play(1500ms, 1501ms, 20us);
  play(1510ms, 3s, 10ms);
  ASSERT_TRUE(run());
  const Flow flow = listener.flow();
  EXPECT_LT(listener.ended, 2001ms);
  EXPECT_EQ(std::tie(flow.feed->packets, flow.feed->largest_burst), std::tuple(190U, 50U));
  EXPECT_DOUBLE_EQ(flow.feed->first_packet_ms, 100);
  EXPECT_DOUBLE_EQ(flow.feed->longest_gap_ms, 510);
  EXPECT_NEAR(*flow.bits_per_second, 189 * 1000 / 1.9, 1);
  EXPECT_EQ(listener.causes() + listener.causes(Severity::Warning), "");
  EXPECT_EQ(listener.channel.sends().posted, 0U);
}

TEST_F(Feed, FailsIfItStopsOrStartsVeryLate) {
  const MemoryHost& stopped = listen({.duration = 9s});
  const MemoryHost& patient = listen({.duration = 500ms, .wait = 10s});
  play(6s, 7s, 10ms);
  ASSERT_TRUE(run());
  EXPECT_EQ(stopped.causes(), "outage slow_join");
  EXPECT_EQ(patient.causes(), "");
}

TEST_F(Feed, MayBeSlowOrChangeItsSource) {
  const MemoryHost& listener = listen({.duration = 20s});
  const MemoryHost& strict = listen({.duration = 20s, .max_gap = 1s});
  play(0s, 10s, 2s);
  play(10s, 30s, 2s, 8);
  ASSERT_TRUE(run());
  EXPECT_EQ(listener.causes(), "");
  EXPECT_EQ(strict.causes(), "outage");
}

TEST_F(Feed, SourcesPastTheLimitAreSummed) {
  const MemoryHost& listener = listen({.duration = 1s});
  for (std::uint16_t host = 10; host < 110; ++host) play(0s, 1s, 500ms, host);
  ASSERT_TRUE(run());
  const std::vector<Flow> flows = listener.outcome().flows;
  ASSERT_EQ(flows.size(), FeedListener::most_sources + 1);
  EXPECT_EQ(std::tie(flows.back().from, flows.back().received), std::tuple("others", 72U));
  EXPECT_EQ(listener.causes(Severity::Warning), "untested");
}

TEST_F(Feed, OfRtcpAloneIsNoRtp) {
  const MemoryHost& listener = listen({.format = parse_feed_format("rtp"), .duration = 500ms});
  Bytes report(28);
  report[0] = std::byte{0x80};
  report[1] = std::byte{200};
  inject({origin_of(9), report});
  ASSERT_TRUE(run());
  EXPECT_EQ(listener.causes(), "parameter_mismatch");
}

}  // namespace
}  // namespace cm::memory::feed_test
