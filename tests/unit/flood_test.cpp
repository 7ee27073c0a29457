// Floods, the wide pattern, and the kernel's replies about Ethernet.
#include <gtest/gtest.h>
#include <linux/dcbnl.h>
#include <linux/ethtool_netlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

#include <deque>

#include "core/owned.hpp"
#include "diagnosis/host_faults.hpp"
#include "inspect/ethernet.hpp"
#include "mesh/member/spare_processor.hpp"
#include "traffic/flood_counter.hpp"

namespace cm::flood_test {
namespace {

// A queue of 16 messages that delivers one whenever it is told to.
class SlowWire final : public Channel {
 public:
  static constexpr std::uint32_t size = 1024;

  SlowWire() { buffer_size_ = size; }

  void deliver_one() {
    if (queue.empty()) return;
    arriving_.push_back(std::move(queue.front()));
    queue.pop_front();
    ++sends_.confirmed;
  }

  SendBuffers reserve(std::uint32_t /*most*/, std::uint32_t /*size*/) override {
    return {next_.data(), size, queue.size() < 16 ? 1U : 0U};
  }
  void send(std::uint32_t /*count*/, std::uint32_t /*size*/, Destination /*destination*/) override {
    queue.push_back(next_);
    ++sends_.posted;
  }
  std::span<const Message> receive() override {
    taken_ = std::exchange(arriving_, {});
    batch_.clear();
    for (const auto& bytes : taken_) batch_.push_back({bytes.data(), size, 0});
    return batch_;
  }
  void confirm() override {}
  Destination destination_for(const QueueAddress& /*address*/, std::optional<std::uint8_t> /*tos*/) override {
    return 0;
  }
  Origin origin(const Message& /*message*/) const override { return {}; }
  bool overflowed() override { return false; }
  int descriptor() const override { return -1; }
  bool arm(bool /*for_sends*/) override { return true; }
  void woken() override {}

  std::deque<std::vector<std::byte>> queue;

 private:
  std::vector<std::byte> next_{size};
  std::vector<std::vector<std::byte>> arriving_;
  std::vector<std::vector<std::byte>> taken_;
  std::vector<Message> batch_;
};

struct FloodRun {
  // The wire delivers a message each millisecond.
  void run(const std::function<void(int millisecond)>& meddle = {}) {
    counter.expect(7, 800ms);
    for (int tick = 0; tick < 850; ++tick) {
      const TimePoint now = TimePoint(1s) + tick * 1ms;
      while (sender.take_turn(wire, now).kind == Need::Kind::AnotherTurn) {
      }
      if (meddle) meddle(tick);
      wire.deliver_one();
      while (counter.take_turn(wire, now).kind == Need::Kind::AnotherTurn) {
      }
    }
  }

  Flood flood{.token = 5, .mark = {7, 3}, .size = SlowWire::size, .length = 800ms};
  SlowWire wire;
  FloodSender sender{flood};
  FloodCounter counter{5, /*gives_credit=*/false};
};

TEST(Floods, MeasureThePathAndKnowThatItWasTheLimit) {
  FloodRun flood;
  flood.run();
  const FloodCounter::Count count = flood.counter.count_from(3);
  EXPECT_NEAR(count.bits_per_second, 8.0 * SlowWire::size * 1000, 1);
  EXPECT_EQ(count.received, flood.sender.totals().sent);
  EXPECT_EQ(count.corrupt, 0);
  EXPECT_GT(flood.sender.delays().blocked, 0.99);
}

TEST(Floods, AreNotBlockedBelowThePathsRate) {
  FloodRun paced{.flood = {.token = 5, .mark = {7, 3}, .size = SlowWire::size, .length = 800ms, .rate = 500}};
  paced.run();
  EXPECT_EQ(paced.counter.count_from(3).received, 400);
  EXPECT_EQ(paced.sender.delays().blocked, 0);
}

TEST(Floods, CheckEveryHeaderAndEvery64thPayload) {
  FloodRun flood;
  flood.run([&](int tick) {
    if (tick == 5) flood.wire.queue.front()[9] ^= std::byte{1};
    if (tick >= 100 && tick < 228) flood.wire.queue.front().back() ^= std::byte{1};
  });
  EXPECT_EQ(flood.counter.count_from(3).corrupt, 3);
}

TEST(Floods, OfAnotherPassOrRunDoNotCount) {
  for (const auto& [token, pass] : {std::pair(6U, 7U), std::pair(5U, 6U)}) {
    FloodRun stray{.flood = {.token = token, .mark = {pass, 3}, .size = SlowWire::size, .length = 800ms}};
    stray.run();
    EXPECT_EQ(stray.counter.totals().received, 0);
  }
}

TEST(WidePattern, IsTheNarrowOneAndMissesNoByte) {
  for (const std::uint32_t size : {256U, 288U, 1000U, 4064U}) {
    std::vector<std::byte> wide(size + 1);
    fill_pattern(&wide[1], size, 77);
    ASSERT_TRUE(holds_blocks(&wide[1], size / pattern_block * pattern_block, 77));
    ASSERT_TRUE(holds_pattern(&wide[1], size, 77));
    for (std::uint32_t at = 1; at <= size; ++at) {
      wide[at] ^= std::byte{0x10};
      ASSERT_FALSE(holds_pattern(&wide[1], size, 77)) << at;
      wide[at] ^= std::byte{0x10};
    }
  }
}

EthernetFacts parsed(void (*parse)(std::span<const std::byte>, EthernetFacts&),
                     const std::function<void(nl_msg*)>& write) {
  const Owned<nl_msg, nlmsg_free> reply(nlmsg_alloc());
  write(reply.get());
  EthernetFacts facts;
  nlmsghdr* header = nlmsg_hdr(reply.get());
  parse({static_cast<const std::byte*>(nlmsg_data(header)), static_cast<std::size_t>(nlmsg_datalen(header))},
        facts);
  return facts;
}

TEST(Ethernet, PfcAndTrustAreRead) {
  const EthernetFacts facts = parsed(parse_dcb_reply, [](nl_msg* reply) {
    const ieee_pfc pfc{.pfc_en = 0b11000, .requests = {0, 0, 0, 4, 5}, .indications = {0, 0, 0, 2}};
    const dcb_app mapping{IEEE_8021QAZ_APP_SEL_DSCP, 3, 26};
    nlattr* ieee = nla_nest_start(reply, DCB_ATTR_IEEE);
    nla_put(reply, DCB_ATTR_IEEE_PFC, sizeof pfc, &pfc);
    nlattr* table = nla_nest_start(reply, DCB_ATTR_IEEE_APP_TABLE);
    nla_put(reply, DCB_ATTR_IEEE_APP, sizeof mapping, &mapping);
    nla_nest_end(reply, table);
    nla_nest_end(reply, ieee);
  });
  EXPECT_EQ(facts.flow_control.pfc + ' ' + facts.flow_control.trust, "3,4 dscp");
  EXPECT_EQ(std::pair(facts.counters.at(0).value, facts.counters.at(1).value), std::pair(2UL, 9UL));
  EXPECT_EQ(parsed(parse_dcb_reply, [](nl_msg*) {}).flow_control.trust, "");
}

TEST(Ethernet, PausesAndFecAreRead) {
  const EthernetFacts pause = parsed(parse_pause_reply, [](nl_msg* reply) {
    nla_put_u8(reply, ETHTOOL_A_PAUSE_RX, 1);
    nla_put_u8(reply, ETHTOOL_A_PAUSE_TX, 0);
    nlattr* counts = nla_nest_start(reply, ETHTOOL_A_PAUSE_STATS);
    nla_put_u64(reply, ETHTOOL_A_PAUSE_STAT_RX_FRAMES, 12);
    nla_nest_end(reply, counts);
  });
  EXPECT_EQ(pause.flow_control.pause, "rx");
  EXPECT_EQ(pause.counters.at(0).value, 12);
  const EthernetFacts fec = parsed(parse_fec_reply, [](nl_msg* reply) {
    const std::uint64_t total_and_lanes[] = {3, 1, 2};
    nla_put_u32(reply, ETHTOOL_A_FEC_ACTIVE, ETHTOOL_LINK_MODE_FEC_RS_BIT);
    nlattr* counts = nla_nest_start(reply, ETHTOOL_A_FEC_STATS);
    nla_put(reply, ETHTOOL_A_FEC_STAT_CORRECTED, 0, total_and_lanes);
    nla_put(reply, ETHTOOL_A_FEC_STAT_UNCORR, sizeof total_and_lanes, total_and_lanes);
    nla_nest_end(reply, counts);
  });
  EXPECT_EQ(fec.fec, "RS");
  ASSERT_EQ(fec.counters.size(), 1);
  EXPECT_TRUE(fec.counters[0].is_error && fec.counters[0].value == 3);
}

// Guests on soft-RoCE are idle for up to 55% of a flood that nothing but they hold back, and for 70% or more
// behind a shaper.
TEST(SoftwareAdapter, AHostThatIsHalfIdleMayStillBeTheLimit) {
  EXPECT_FALSE(had_processor_to_spare(0.55 * 0.8, 0.8));
  EXPECT_TRUE(had_processor_to_spare(0.7 * 0.8, 0.8));
}

TEST(Flapping, IsOftenAndMoreThanSettingUpExplains) {
  EXPECT_FALSE(flapping("eth0", 3, 1h));
  EXPECT_TRUE(flapping("eth0", 4, 1h));
  EXPECT_FALSE(flapping("eth0", 20, 300 * 24h));
}

}  // namespace
}  // namespace cm::flood_test
