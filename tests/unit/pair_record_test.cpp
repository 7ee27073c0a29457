// What a mesh's receiver makes of the probes from one sender.
#include "mesh/member/pair_record.hpp"

#include <gtest/gtest.h>

#include <random>

#include "traffic/probe.hpp"

namespace cm::pair_record_test {
namespace {

using Symptoms = std::vector<Symptom>;
using enum Symptom;

constexpr std::uint32_t flows = 16;
constexpr std::uint32_t probes = 256;

// `arrives(sequence, flow)`.
void add_pass(PairRecord& record, auto arrives, PairRecord::Terms terms = {probes}) {
  ProbeCount pass({flows, 3});
  for (std::uint32_t sequence = 0; sequence < terms.sent; ++sequence) {
    if (arrives(sequence, pass.order().flow_of(sequence))) pass.add(sequence, true);
  }
  record.add(pass, terms);
}

Symptoms after_three_passes(auto arrives, double max_loss = 0) {
  PairRecord record;
  for (int pass = 0; pass < 3; ++pass) add_pass(record, arrives);
  return record.symptoms(max_loss);
}

bool all(unsigned, unsigned) {
  return true;
}
bool none(unsigned, unsigned) {
  return false;
}
bool all_but_one(unsigned sequence, unsigned) {
  return sequence != 7;
}

TEST(PairRecord, LossMustRepeatUnlessItIsInASoak) {
  PairRecord record;
  add_pass(record, all_but_one);
  add_pass(record, all);
  EXPECT_EQ(record.symptoms(0), Symptoms{Missed});
  add_pass(record, all_but_one);
  EXPECT_EQ(record.symptoms(0), Symptoms{Lossy});
  EXPECT_EQ(record.symptoms(0.01), Symptoms{Missed});
  EXPECT_EQ(record.detail().flow.lost, 2);

  PairRecord soaked;
  add_pass(soaked, all_but_one, {probes, true});
  EXPECT_EQ(soaked.symptoms(0), Symptoms{Lossy});
}

TEST(PairRecord, BlockedStoppedAndSlowToStart) {
  EXPECT_EQ(after_three_passes(none, 1), Symptoms{Blocked});
  PairRecord record;
  add_pass(record, none, {.sent = probes, .ended = 1});
  add_pass(record, all);
  EXPECT_EQ(record.symptoms(0), Symptoms{Missed});
  add_pass(record, none);
  add_pass(record, none);
  EXPECT_EQ(record.symptoms(0), Symptoms{Stopped});
}

TEST(PairRecord, ACutAcrossPassesIsOneOutageAndNoLoss) {
  PairRecord record;
  add_pass(record, [](unsigned sequence, unsigned) { return sequence < 192; }, {probes, true, false, 10, 11});
  add_pass(record, none, {probes, true, false, 12, 13});
  add_pass(record, [](unsigned sequence, unsigned) { return sequence >= 128; },
           {probes, true, false, 14, 15});
  EXPECT_EQ(record.symptoms(0), Symptoms{Symptom::Outage});
  const std::vector<cm::Outage> outages = record.detail().flow.outages;
  ASSERT_EQ(outages.size(), 1);
  EXPECT_DOUBLE_EQ(outages[0].start_seconds, 10.75);
  EXPECT_DOUBLE_EQ(outages[0].length_seconds, 3.75);
  EXPECT_EQ(outages[0].lost, 64 + 256 + 128);
}

TEST(PairRecord, HeavyLossIsNoOutageThoughItHasLongGaps) {
  std::mt19937 random(1);
  PairRecord record;
  for (int pass = 0; pass < 50; ++pass)
    add_pass(record, [&](unsigned, unsigned) { return random() % 4 == 0; },
             {probes, true, false, 10.0 * pass, 10.0 * pass + 9});
  EXPECT_EQ(record.symptoms(0), Symptoms{Lossy});
}

TEST(PairRecord, AFullQueueIsNotTheNetworksFaultButDoesNotPass) {
  PairRecord record;
  for (int pass = 0; pass < 3; ++pass) add_pass(record, all_but_one, {probes, false, true});
  EXPECT_EQ(record.symptoms(0), Symptoms{Overrun});
}

TEST(PairRecord, OnlyLossThatFollowsTheQpIsUneven) {
  EXPECT_EQ(after_three_passes([](unsigned, unsigned flow) { return flow != 5; }), Symptoms{Uneven});
  for (const unsigned period : {2U, 4U, 16U, 32U}) {
    EXPECT_EQ(after_three_passes([&](unsigned sequence, unsigned) { return sequence % period != 0; }),
              Symptoms{Lossy})
        << period;
  }
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const unsigned percent = 5 + seed % 90;
    EXPECT_EQ(after_three_passes([&](unsigned, unsigned) { return random() % 100 >= percent; }),
              Symptoms{Lossy})
        << seed;
    EXPECT_EQ(
        after_three_passes([&](unsigned, unsigned flow) { return flow % 4 != 0 && random() % 10 != 0; }),
        (Symptoms{Uneven, Lossy}))
        << seed;
  }
}

TEST(PairRecord, OrderMattersOnlyWithinAQp) {
  const auto symptoms_of = [](std::initializer_list<unsigned> order) {
    PairRecord record;
    ProbeCount pass({flows, 0});
    for (const unsigned sequence : order) pass.add(sequence, true);
    record.add(pass, {4});
    record.add(pass, {4});
    return record.symptoms(0);
  };
  EXPECT_EQ(symptoms_of({2, 3, 0, 1}), Symptoms{});
  EXPECT_EQ(symptoms_of({1, 0, 2, 3}), Symptoms{Reordered});
  EXPECT_EQ(symptoms_of({0, 1, 0, 2, 3}), Symptoms{Duplicated});
}

// Later releases must go on reading and writing these very bytes.
TEST(ControlProtocol, KeepsItsWireFormatAndAllowsAppendedFields) {
  EXPECT_EQ(control::encode(control::Join{1, "run", "node1", 7}), R"([1,[1,"run","node1",7,[]]])");
  EXPECT_EQ(control::encode(control::Pass{2, {Carrier::Multicast, 104}, 8, 100, false, {{{0, 3}, {1, 2}}}}),
            "[7,[2,2,104,false,8,100,false,[[[0,3],[1,2]]],false,0,false,false]]");
  EXPECT_EQ(std::get<control::Join>(control::decode(R"([1,[1,"run","node1",7]])").value()).digest, 7);
  EXPECT_EQ(std::get<control::Collect>(control::decode(R"([8,[300,0,[],"later"]])").value()).grace_ms, 300);
  for (const char* text :
       {"", "[]", "[99,[]]", "[8,[-1]]", "[8,[4294967296]]", "[7,[1,4]]", R"([1,[1,2]])"}) {
    EXPECT_FALSE(control::decode(text)) << text;
  }
}

}  // namespace
}  // namespace cm::pair_record_test
