// The parts that traffic is measured with: payload, sequence window, histogram, pacer, and the verdict on
// flows.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "memory_network.hpp"

namespace cm::traffic_parts_test {
namespace {

using memory::Bytes;
using memory::message_with;

constexpr Header sample{.flags = flag::wants_report,
                        .stream = 0x11223344,
                        .sequence = 0x0a0b0c,
                        .step = 1,
                        .last_step = 2,
                        .extent = 0x0100000000,
                        .stamp = 0x55667788};

Packet read(const Bytes& bytes) {
  return memory::Datagram{.bytes = bytes}.packet();
}

bool passes_inner_loop(const Bytes& bytes) {
  const Message message{bytes.data(), static_cast<std::uint32_t>(bytes.size())};
  return skip_in_order(&message, &message + 1, message.size, sample) != &message;
}

Bytes report_with(const Body& body) {
  Bytes bytes(size_with_body);
  write_with_body(bytes.data(), {.kind = Kind::Report, .stream = 7}, body);
  return bytes;
}

TEST(Payload, WireBytesAreFixed) {
  std::string digits;
  for (const std::byte byte : message_with(sample, 44))
    digits += fmt::format("{:02x}", static_cast<int>(byte));
  EXPECT_EQ(digits,
            "c36b014044332211"  // Magic, kind and flags; stream.
            "210c0b0a00000000"  // Step and last step; sequence.
            "0000000001000000"  // Extent.
            "887766554d5c6d57"  // Stamp; check word.
            "7f206b4407d6a4f5949cb5c3");
}

TEST(Payload, BatchIsNumberedAndReadsBack) {
  constexpr std::uint32_t stride = 128;
  Bytes batch(3 * stride);
  write_messages(batch.data(), stride, 3, 100, sample);
  Header expected = sample;
  for (std::size_t at = 0; at < batch.size(); at += stride, ++expected.sequence) {
    const Packet packet = read_packet(&batch[at], 100, stride);
    EXPECT_EQ(packet.condition, Condition::Intact);
    EXPECT_EQ(packet.header, expected);
    EXPECT_EQ(batch[at + 100], std::byte{}) << "it wrote past the message";
  }
}

TEST(Payload, EveryFlippedBitIsCalledDamage) {
  for (const std::uint32_t size : {32, 33, 63, 64, 100, 1024}) {
    Bytes bytes = message_with(sample, size);
    ASSERT_TRUE(passes_inner_loop(bytes));
    for (std::uint32_t bit = 0; bit < 8 * size; ++bit) {
      bytes[bit / 8] ^= std::byte{1} << bit % 8;
      ASSERT_EQ(read(bytes).condition,
                bit < 8 * header_size ? Condition::DamagedHeader : Condition::DamagedPayload)
          << "bit " << bit << " of " << size << " bytes";
      ASSERT_FALSE(passes_inner_loop(bytes));
      bytes[bit / 8] ^= std::byte{1} << bit % 8;
    }
  }
}

TEST(Payload, EveryTruncationIsSeen) {
  for (const std::uint32_t size : {33, 64, 100, 1024}) {
    for (Bytes bytes = message_with(sample, size); !bytes.empty();) {
      bytes.pop_back();
      const bool has_header = bytes.size() >= header_size;
      ASSERT_EQ(read(bytes).condition, has_header ? Condition::DamagedHeader : Condition::Unmarked);
      ASSERT_FALSE(has_header && passes_inner_loop(bytes));
    }
  }
}

TEST(Payload, AnotherMessagesPatternIsDamage) {
  Header next = sample;
  ++next.sequence;
  Bytes bytes = message_with(next, 100);
  std::copy_n(message_with(sample, 100).begin(), header_size, bytes.begin());
  EXPECT_EQ(read(bytes).condition, Condition::DamagedPayload);
}

TEST(Payload, BodyReadsBackAndEveryFlippedBitIsSeen) {
  for (const Body& body : {Body{}, Body{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, UINT64_MAX}}) {
    Bytes bytes = report_with(body);
    ASSERT_EQ(read(bytes).condition, Condition::Intact);
    EXPECT_EQ(read(bytes).body, body);
    for (std::uint32_t bit = 0; bit < 8 * size_with_body; ++bit) {
      bytes[bit / 8] ^= std::byte{1} << bit % 8;
      EXPECT_NE(read(bytes).condition, Condition::Intact) << "bit " << bit;
      bytes[bit / 8] ^= std::byte{1} << bit % 8;
    }
  }
}

TEST(Payload, StampSurvivesItsWrap) {
  const TimePoint sent(16ns * UINT32_MAX);
  EXPECT_EQ(time_since(stamp_of(sent), sent + 160us), 160us);
}

TEST(SequenceWindow, AgreesWithASetUnderLossDuplicationAndReordering) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::uint64_t> arrivals;
    for (std::uint64_t sequence = 0; sequence < 500; ++sequence) {
      if (random() % 40 >= seed) arrivals.insert(arrivals.end(), random() % 5 == 0 ? 2 : 1, sequence);
    }
    for (std::size_t at = 1; at < arrivals.size(); ++at) {
      if (random() % 4 == 0) std::swap(arrivals[at], arrivals[at - random() % std::min<std::size_t>(at, 60)]);
    }
    SequenceWindow window;
    std::set<std::uint64_t> seen;
    std::uint64_t reordered = 0;
    for (const std::uint64_t sequence : arrivals) {
      using enum SequenceWindow::Arrival;
      const std::uint64_t next = seen.empty() ? 0 : *seen.rbegin() + 1;
      const bool fresh = seen.insert(sequence).second;
      const auto expected = !fresh            ? Duplicate
                            : sequence < next ? Reordered
                            : sequence > next ? AfterGap
                                              : InOrder;
      reordered += expected == Reordered ? 1 : 0;
      ASSERT_EQ(window.add(sequence), expected) << "seed " << seed;
    }
    EXPECT_EQ(window.distinct(), seen.size());
    EXPECT_EQ(window.duplicated(), arrivals.size() - seen.size());
    EXPECT_EQ(window.reordered(), reordered);
  }
}

TEST(SequenceWindow, PastItsBoundItNeverCountsAMessageTwice) {
  using enum SequenceWindow::Arrival;
  constexpr std::uint64_t arrivals = 3 * SequenceWindow::most_gaps;
  SequenceWindow window;
  for (std::uint64_t at = 0; at < arrivals; ++at) window.add(2 * at);
  EXPECT_EQ(window.add(1), Late);
  for (std::uint64_t at = 0; at < arrivals; ++at) window.add(2 * at);
  EXPECT_EQ(window.distinct(), arrivals);
  EXPECT_EQ(window.add(2 * arrivals - 3), Reordered);
  EXPECT_EQ(window.add(2 * arrivals - 3), Duplicate);
}

TEST(Histogram, AgreesWithSortedSamples) {
  std::mt19937_64 random(1);
  for (const std::size_t count : {1, 2, 100, 20000}) {
    Histogram histogram;
    std::vector<Duration> samples;
    while (samples.size() < count) {
      const std::uint64_t shift = 28 + random() % 36;
      histogram.add(samples.emplace_back(random() >> shift));
    }
    std::sort(samples.begin(), samples.end());
    for (const double share : {0.01, 0.5, 0.9, 0.99, 0.999, 0.9999}) {
      const double exact =
          to_seconds(samples[std::lround(std::ceil(share * static_cast<double>(count))) - 1]);
      EXPECT_NEAR(to_seconds(histogram.percentile(share)), exact, exact * 0.008) << share << " of " << count;
    }
    EXPECT_EQ(histogram.percentile(1), samples.back());
  }
}

TEST(Histogram, HasNoFiguresWithoutSamplesAndTakesAnySample) {
  Histogram histogram;
  EXPECT_FALSE(histogram.round_trips());
  histogram.add(-1s);
  histogram.add(10h);
  EXPECT_EQ(histogram.round_trips()->p50, 0);
  EXPECT_EQ(histogram.percentile(1), 10h);
}

TEST(Pacer, CountAndScheduleAgree) {
  for (const double rate : {0.3, 7.0, 1000.0, 333333.0, 27e6}) {
    for (const std::uint32_t burst : {1, 3, 64}) {
      const Pacer pacer(memory::start, rate, burst);
      EXPECT_EQ(pacer.due_by(memory::start - 1ns), 0);
      for (std::uint64_t bursts = 0; bursts < 1000000; bursts = bursts * 3 + 1) {
        const TimePoint time = pacer.time_of(bursts * burst);
        EXPECT_NEAR(to_seconds(time - memory::start), static_cast<double>(bursts * burst) / rate, 1e-6);
        EXPECT_EQ(pacer.time_of(bursts * burst + burst - 1), time);
        EXPECT_EQ(pacer.due_by(time), (bursts + 1) * burst);
        EXPECT_EQ(pacer.due_by(time - 1ns), bursts * burst);
      }
    }
  }
  EXPECT_EQ(Pacer(memory::start, 250, 1).total_in(2s), 500);
  EXPECT_EQ(Pacer(memory::start, 0.1, 1).total_in(1s), 1);
}

Flow flow_to(const char* receiver, std::uint64_t lost) {
  return {.kind = FlowKind::Multicast,
          .from = "a",
          .to = receiver,
          .sent = 1000,
          .received = 1000 - lost,
          .lost = lost};
}

Finding only_finding(const std::vector<Flow>& flows, double max_loss = 0) {
  const Findings findings = judge_flows(flows, max_loss);
  EXPECT_EQ(findings.size(), 1);
  return findings.at(0);
}

TEST(JudgeFlows, LossFailsOnlyAboveTheAllowance) {
  EXPECT_TRUE(judge_flows(std::vector{flow_to("b", 0)}, 0).empty());
  EXPECT_EQ(only_finding({flow_to("b", 1)}).severity, Severity::Error);
  EXPECT_EQ(only_finding({flow_to("b", 3)}, 0.3).severity, Severity::Warning);
  EXPECT_EQ(only_finding({flow_to("b", 4)}, 0.3).severity, Severity::Error);
}

TEST(JudgeFlows, ASweepThatStopsAtASizeIsAnMtuFault) {
  const auto first_cause = [](std::initializer_list<std::uint64_t> received) {
    std::vector<Flow> flows;
    for (const std::uint64_t count : received) {
      flows.push_back({.from = "a",
                       .to = "b",
                       .size = 32U << flows.size(),
                       .sent = 10,
                       .received = count,
                       .lost = 10 - count});
    }
    return judge_flows(flows, 0).at(0).cause;
  };
  EXPECT_EQ(first_cause({10, 10, 0, 0}), cause::path_mtu);
  EXPECT_EQ(first_cause({10, 0, 10, 10}), cause::loss);
  EXPECT_EQ(first_cause({0, 0, 0, 0}), cause::loss);
}

TEST(JudgeFlows, TheWorstFlowDecidesAndOnlyTheLossyAreSuspects) {
  const Finding finding = only_finding({flow_to("b", 1), flow_to("c", 0), flow_to("d", 20)}, 1);
  EXPECT_EQ(finding.severity, Severity::Error);
  EXPECT_EQ(finding.hosts, (std::vector<std::string>{"b", "d"}));
  EXPECT_TRUE(only_finding({flow_to("b", 1), flow_to("c", 1)}).hosts.empty());
}

TEST(JudgeFlows, DamageNeverPassesWhileDuplicationAndReorderingWarn) {
  for (const auto& [count, name, severity] : {std::tuple{&Flow::corrupt, "corruption", Severity::Error},
                                              {&Flow::duplicated, "duplication", Severity::Warning},
                                              {&Flow::reordered, "reordering", Severity::Warning}}) {
    Flow flow = flow_to("b", 0);
    flow.*count = 1;
    EXPECT_EQ(only_finding({flow}, 100).cause, name);
    EXPECT_EQ(only_finding({flow}, 100).severity, severity);
  }
}

TEST(JudgeFlows, AFloodMayOverrunItsReceiverButNotLoseElsewhere) {
  Flow flow = flow_to("b", 20);
  flow.lost_in_receiver = 20;
  EXPECT_EQ(only_finding({flow}).severity, Severity::Error);
  flow.is_flood = true;
  EXPECT_EQ(only_finding({flow}).severity, Severity::Warning);
  flow.lost_in_receiver = 19;
  EXPECT_EQ(only_finding({flow}).severity, Severity::Error);
}

TEST(JudgeFlows, OverrunIsBlamedOnlyForAllOfTheLoss) {
  Flow flow = flow_to("b", 10);
  flow.lost_in_receiver = 10;
  EXPECT_EQ(only_finding({flow}).cause, cause::receiver_overrun);
  flow.lost_in_receiver = 9;
  EXPECT_EQ(only_finding({flow}).cause, cause::loss);
}

}  // namespace
}  // namespace cm::traffic_parts_test
