// Two probers joined by a wire in memory, on a made-up clock.
#include "traffic/prober.hpp"

#include <gtest/gtest.h>

namespace cm::prober_test {
namespace {

constexpr std::uint32_t own_qps = 4;

// Its own channel, for every QP, and the way to the other end.
class WiredEnd final : public Channel, public ProbePaths {
 public:
  explicit WiredEnd(std::uint32_t position) : prober(*this, {.token = 7, .position = position}) {
    buffer_size_ = probe_size;
  }

  SendBuffers reserve(std::uint32_t most, std::uint32_t size) override {
    outgoing_.resize(std::size_t{most} * size);
    return {outgoing_.data(), size, sends_.posted < room ? most : 0};
  }
  void send(std::uint32_t count, std::uint32_t size, Destination /*destination*/) override {
    for (std::size_t at = 0; at < count; ++at)
      other->waiting_.emplace_back(outgoing_.data() + at * size, outgoing_.data() + (at + 1) * size);
    sends_.posted += count;
    ++send_calls;
  }
  std::span<const Message> receive() override {
    taken_ = std::exchange(waiting_, {});
    messages_.clear();
    for (const auto& bytes : taken_) messages_.push_back({bytes.data(), probe_size, 0});
    return messages_;
  }
  void confirm() override {}
  Destination destination_for(const QueueAddress&, std::optional<std::uint8_t>) override { return 0; }
  Origin origin(const Message&) const override { return {}; }
  bool overflowed() override { return std::exchange(overflows, false); }
  int descriptor() const override { return -1; }
  bool arm(bool) override { return true; }
  void woken() override {}

  std::uint32_t own_flows() const override { return own_qps; }
  std::optional<std::uint32_t> flows_of(std::uint32_t) override { return own_qps; }
  std::optional<Path> path_to(std::uint32_t peer, std::uint32_t, std::uint8_t) override {
    return peer > 1 ? std::nullopt : std::optional(Path{*this, 0});
  }

  Prober prober;
  WiredEnd* other = nullptr;
  std::uint64_t room = UINT64_MAX;  ///< Its queue is full after so many.
  std::uint64_t send_calls = 0;
  bool overflows = false;

 private:
  std::vector<std::byte> outgoing_;
  std::vector<std::vector<std::byte>> waiting_;
  std::vector<std::vector<std::byte>> taken_;
  std::vector<Message> messages_;
};

class Probing : public testing::Test {
 protected:
  Probing() {
    sender.other = &receiver;
    receiver.other = &sender;
  }

  void begin(ProbeSeries series) {
    for (WiredEnd* end : {&sender, &receiver})
      end->prober.begin_pass(
          1, 0, [this](const Prober::Echo&) { ++echoes; }, series.run);
    series.start = now;
    sender.prober.send(std::move(series));
  }

  // Returns how long the sending took.
  Duration finish() {
    const TimePoint began = now;
    while (sender.prober.sends_until()) {
      const Need need = sender.prober.take_turn(sender, now);
      receiver.prober.take_turn(receiver, now);
      if (need.kind == Need::Kind::Wait && need.until != never) now = need.until;
    }
    sender.prober.drain(&sender);
    return now - began;
  }

  WiredEnd sender{0};
  WiredEnd receiver{1};
  TimePoint now = Clock::now();
  int echoes = 0;
};

TEST_F(Probing, ASlowPassKeepsItsRateAndUsesEveryQp) {
  begin({.targets = {{1}}, .count = 64, .rate = 100, .echo_stride = 8});
  EXPECT_NEAR(to_seconds(finish()), 0.62, 0.001);
  const ProbeCount count = receiver.prober.count_from(0);
  for (std::uint32_t flow = 0; flow < own_qps; ++flow) EXPECT_EQ(count.arrived_by(flow), 16);
  EXPECT_EQ(sender.send_calls, 64);
  EXPECT_EQ(echoes, 8);
  EXPECT_EQ(sender.prober.totals().sent, receiver.prober.totals().received);
}

TEST_F(Probing, AFastPassGoesInBatches) {
  begin({.targets = {{1}}, .count = 3200, .rate = 10e6, .run = 32});
  finish();
  EXPECT_EQ(receiver.prober.arrived_from(0), 3200);
  EXPECT_EQ(receiver.prober.count_from(0).reordered(), 0);
  EXPECT_EQ(sender.send_calls, 100);
}

TEST_F(Probing, APauseIsNotMadeUpForWithABurst) {
  begin({.targets = {{1}}, .count = 1000, .rate = 1000});
  now += 10s;
  EXPECT_GT(finish(), 990ms);
  EXPECT_EQ(receiver.prober.arrived_from(0), 1000);
}

TEST_F(Probing, WhatCouldNotBeSentIsKnown) {
  sender.room = 11;
  begin({.targets = {{5}, {1}}, .count = 100, .rate = 1000});
  EXPECT_LT(finish(), 4s);
  EXPECT_EQ(sender.prober.series().targets[0].sent, 0);
  EXPECT_EQ(sender.prober.series().targets[1].sent, 11);
  EXPECT_EQ(receiver.prober.count_from(0).window().next(), 11);
}

TEST_F(Probing, WhatHappensBeforeAPassBeginsHereCountsForIt) {
  begin({.targets = {{1}}, .count = 10, .rate = 1000});
  receiver.prober.begin_pass(0, 0, {});
  receiver.overflows = true;
  finish();
  receiver.prober.begin_pass(1, 0, {});
  EXPECT_EQ(receiver.prober.arrived_from(0), 10);
  EXPECT_TRUE(receiver.prober.drain(&receiver));
  EXPECT_FALSE(receiver.prober.drain(&receiver));
}

TEST(PulseWatch, OnlyALongGapInTheNumbersIsACut) {
  PulseWatch watch;
  TimePoint now = Clock::now();
  std::uint64_t sequence = 0;
  const auto pulse = [&](int arriving, int lost, Duration pause = 0s) {
    for (; arriving > 0; --arriving) watch.add(3, sequence++, now += 25ms);
    sequence += lost;
    now += lost * 25ms + pause;
  };
  pulse(40, 0, 5s);
  pulse(40, 3);
  pulse(400, 80);
  EXPECT_TRUE(watch.take_cuts().empty());
  pulse(40, 80);
  const std::vector<PulseWatch::Cut> cuts = watch.take_cuts();
  ASSERT_EQ(cuts.size(), 1);
  EXPECT_EQ(cuts[0].heard_again - cuts[0].last_heard, 81 * 25ms);

  watch.note_overflow(now);
  pulse(1, 0);
  EXPECT_TRUE(watch.take_cuts().empty());
}

}  // namespace
}  // namespace cm::prober_test
