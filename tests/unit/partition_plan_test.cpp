#include "diagnosis/partition_plan.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "../support/planned_census.hpp"
#include "core/text.hpp"
#include "diagnosis/partition_lines.hpp"

namespace cm::partition_plan_test {
namespace {

PartitionCensus fabric_under(const std::string& conf, std::uint64_t ports = 3) {
  return census_under(parse_partitions_conf(conf, "opensm.conf"), ports);
}

Findings differences_from(const std::string& plan, const PartitionCensus& census) {
  return compare_with_plan(parse_partitions_conf(plan, "p.conf"), census);
}

std::string told(const Findings& findings) {
  std::string text;
  for (const Finding& finding : findings) text += fmt::format("{}: {}\n", finding.cause, finding.message);
  return text;
}

std::string lines_to_paste(const Findings& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    for (const Evidence& fact : finding.evidence) {
      if (fact.name.starts_with("line")) text += std::get<std::string>(fact.value) + '\n';
    }
  }
  return text;
}

TEST(PartitionPlan, NamesEachWayInWhichPortsDiffer) {
  const Findings findings = differences_from(
      "Store=1 : ALL=full;\nWork=2 : 1=full, 2;",
      fabric_under("Default : 3=full; Store=1 : 1=full, 2; Work=2 : ALL=full; Old=9 : 2, 3;"));
  EXPECT_EQ(
      told(findings),
      "pkey_missing: n3 is not in partition 0x8001 (Store), but line 1 of p.conf has it as full.\n"
      "pkey_missing: n2 is a limited member of partition 0x8001 (Store), but line 1 of p.conf has it as "
      "full.\n"
      "pkey_unexpected: n3 is a full member of partition 0x8002 (Work), but p.conf leaves it out.\n"
      "pkey_unexpected: n2 is a full member of partition 0x8002 (Work), but line 2 of p.conf has it as "
      "limited.\n"
      "pkey_unexpected: n2 and n3 are limited members of partition 0x8009, but p.conf has no such "
      "partition.\n"
      "pkey_unexpected: n3 is a full member of partition 0xffff (Default), but p.conf, by having no rule for "
      "that, has it as limited.\n");
  EXPECT_EQ(findings[4].hosts, (std::vector<std::string>{"n2", "n3"}));
  EXPECT_EQ(lines_to_paste(findings),
            "Store=0x0001 : 0x0000000000000003=full;\n"
            "Store=0x0001 : 0x0000000000000002=full;\n"
            "Work=0x0002 : 0x0000000000000001=full, 0x0000000000000002=limited;\n"
            "Work=0x0002 : 0x0000000000000002=limited;\n"
            "Default=0x7fff : 0x0000000000000003=limited;\n");
}

TEST(PartitionPlan, AddedLinesKeepTheServiceLevelAndSlotZero) {
  const std::string plan = "P=1, ipoib, mtu=5, sl=2, indx0 : ALL=full;\n";
  const std::string loaded = "Q=2 : ;\n";
  const std::string lines = lines_to_paste(differences_from(plan, fabric_under(loaded, 1)));
  EXPECT_EQ(lines, "P=0x0001, ipoib, mtu=5, rate=3, sl=2, indx0 : 0x0000000000000001=full;\n");
  EXPECT_EQ(told(differences_from(plan, fabric_under(loaded + lines, 1))), "");
}

TEST(PartitionPlan, ComparesSlotZero) {
  EXPECT_EQ(
      told(differences_from("P=1, indx0 : 2;", fabric_under("P=1 : 2;"))),
      "pkey_unexpected: n2 has partition 0xffff (Default) in slot 0, which ib0 and most programs use, but "
      "p.conf puts partition 0x8001 (P) there.\n");
}

TEST(PartitionPlan, BothIsFullUnlessOpensmAllowsBoth) {
  EXPECT_EQ(told(differences_from("P=1 : ALL=both;", fabric_under("P=1 : ALL=full;"))), "");
  EXPECT_EQ(
      told(differences_from("P=1 : ALL=both;", fabric_under("P=1 : ALL=both, 3=full;"))),
      "pkey_missing: n3 is a full member of partition 0x8001 (P), but line 1 of p.conf has it as both.\n");
}

TEST(PartitionPlan, FindsAPartitionWithoutAPkeyByItsMembers) {
  const std::string plan = "P, ipoib : 1, 2; Q : 3=full;";
  EXPECT_EQ(told(differences_from(plan, fabric_under("Q=1 : 3=full; P=7, ipoib : 1, 2;"))), "");
  EXPECT_EQ(told(differences_from(plan, fabric_under("P=1, ipoib : 1; Q=2 : 3=full;"))),
            "pkey_missing: n2 is not in partition 0x8001 (P), but line 1 of p.conf has it as limited.\n");
}

TEST(PartitionPlan, NamesGroupsThatDifferAndItsLinesMendThem) {
  const std::string plan = "P=1, ipoib, mtu=5, rate=7, sl=1 : ALL,\n mgid=ff12::5, sl=2;\n";
  const std::string loaded = "P=1, ipoib : ALL;\n";
  PartitionCensus census = fabric_under(loaded);
  GroupRecord joined = census.groups[1].groups.front();
  joined.mgid = *Gid::parse("ff12:401b:8001::1");
  census.groups[1].groups.push_back(joined);
  const Findings findings = differences_from(plan, census);
  EXPECT_EQ(
      told(findings),
      fmt::format("group_missing: The group ff12::5 of partition 0x8001 (P) does not exist, but line 2 of "
                  "p.conf has it.\n"
                  "group_mtu: {0} an MTU of 2048 bytes, but line 1 of p.conf asks for an MTU of 4096 bytes.\n"
                  "group_rate: {0} a rate of 10 Gb/s, but line 1 of p.conf asks for a rate of 40 Gb/s.\n"
                  "group_sl: {0} SL 0, but line 1 of p.conf asks for SL 1.\n",
                  "The IPoIB broadcast group ff12:401b:8001::ffff:ffff and 1 more group of partition 0x8001 "
                  "(P) have"));
  EXPECT_EQ(told(differences_from(plan, fabric_under(lines_to_paste(findings) + loaded))), "");
}

TEST(PartitionPlan, SaysWhatItCouldNotCompare) {
  const std::string plan = "P=1, ipoib : ALL; Q=2, ipoib : 0x99;";
  PartitionCensus census = fabric_under(plan);
  census.groups[1] = {{1}, {}, "no reply came"};
  const Findings findings = differences_from(plan, census);
  EXPECT_EQ(
      told(findings),
      "subnet_query_failed: The groups of partition 0x8001 could not all be read from the subnet manager, to "
      "compare with the plan: no reply came.\n"
      "untested: The groups of partition 0x8002 were not compared with the plan: the subnet manager shows "
      "them "
      "only to members, and no listed port is one.\n"
      "untested: p.conf names 1 GUID that no listed port has, so it was not tested: 0x0000000000000099.\n");
  EXPECT_EQ(findings[0].severity, Severity::Error);
  EXPECT_EQ(findings[2].severity, Severity::Warning);
}

TEST(PartitionPlan, ALargeFabricGivesFewFindingsAndLinesThatOpensmCanRead) {
  std::string plan;
  for (int partition = 1; partition <= 100; ++partition)
    plan += fmt::format("{}, ipoib : ALL=full;\n", partition);
  EXPECT_EQ(told(differences_from(plan, fabric_under(plan, 1024))), "");

  const Findings unloaded = differences_from(plan, fabric_under("Default : ALL=full;", 1024));
  ASSERT_EQ(unloaded.size(), 3) << told(unloaded);
  EXPECT_EQ(unloaded[0].message,
            "n1, n2, n3, n4 and 1020 more are not in 100 partitions (0x8001, 0x8002, 0x8003, 0x8004 and 96 "
            "more), but "
            "p.conf has them as full. Every listed port has only 0xffff, as when opensm finds no "
            "partitions.conf or "
            "rejects it: look for PARSE ERROR in its log.");
  EXPECT_EQ(unloaded[0].hosts.size(), 1024);

  const std::string loaded = plan + "7 : ALL=limited;\n";
  const Findings one = differences_from(plan, fabric_under(loaded, 1024));
  EXPECT_EQ(one.size(), 1);
  EXPECT_EQ(told(differences_from(plan, fabric_under(loaded + lines_to_paste(one), 1024))), "");
}

TEST(PartitionAdvice, ClosesALeakAndKeepsTheManagerReachable) {
  const PartitionCensus census = fabric_under("Default : ALL=full; P=1, ipoib, sl=3 : ALL=full;");
  const std::uint64_t guids[] = {1, 3};
  const PartitionAdvice in_default = PartitionAdvisor({0xffff}, census, nullptr).close_leak(guids);
  EXPECT_EQ(in_default.lines,
            std::vector<std::string>{"Default=0x7fff : 0x0000000000000003=limited, SELF=full;"});
  EXPECT_NE(in_default.fix.find("n1 runs the subnet manager"), std::string::npos);
  const PartitionAdvisor other({0x8001}, census, nullptr);
  EXPECT_EQ(other.close_leak(guids).lines.at(0),
            "P0001=0x0001, sl=3 : 0x0000000000000001=limited, 0x0000000000000003=limited;");
  EXPECT_EQ(other.remove(guids).lines.at(0),
            "P0001=0x0001, ipoib, mtu=4, rate=3, sl=3 : 0x0000000000000002=full;");
}

}  // namespace
}  // namespace cm::partition_plan_test
