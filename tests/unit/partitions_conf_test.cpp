#include "core/partitions_conf.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "core/conf_lines.hpp"
#include "core/plan_builder.hpp"

namespace cm::partitions_conf_test {
namespace {

using ConfCase = std::pair<std::string, std::string>;

// Each partition's pkey, and a letter for the membership of ports 1 to 3. Port 1 is the manager's.
std::string members_read(const std::string& text) {
  std::string summary;
  for (const auto& [pkey, partition] : parse_partitions_conf(text, "p.conf").partitions) {
    summary += fmt::format("{}{:x}:", summary.empty() ? "" : " ", pkey);
    for (const std::uint64_t guid : {1U, 2U, 3U})
      summary += name_of(partition.rule_for(guid, guid == 1).membership)[0];
  }
  return summary;
}

std::string groups_read(const std::string& text) {
  std::string summary;
  for (const auto& [pkey, partition] : parse_partitions_conf(text, "p.conf").partitions) {
    for (const PlannedGroup& group : partition.groups) {
      summary += fmt::format("{} {}/{}/{};", group.mgid.text(), group.mtu_code, group.rate_code,
                             group.service_level);
    }
  }
  return summary;
}

// The refusal, or the warnings after "warns".
std::string complaint_about(const std::string& text) {
  try {
    std::string all;
    for (const Finding& finding : parse_partitions_conf(text, "p.conf").warnings)
      all += "warns " + finding.message;
    return all;
  } catch (const Failure& failure) {
    EXPECT_EQ(failure.finding().cause, cause::bad_argument);
    return failure.what();
  }
}

TEST(PartitionsConf, ReadsMembersAsOpensmDoes) {
  const ConfCase cases[] = {
      {"P=1 : 1=full, 2=limited, 3=both;", "1:flb 7fff:fll"},
      {"Default=0x7fff : ALL=full;", "7fff:fff"},
      {"Default=0x7fff : 3=full;", "7fff:flf"},
      {"Default=0x7fff : ALL;", "7fff:lll"},
      {"Default : ALL_CAS=full;", "7fff:fff"},
      {"Other=0xffff : 2=full;", "7fff:ffl"},
      {"P=0x8001 : ALL_SWITCHES=full, ALL_ROUTERS=full, SELF;", "1:laa 7fff:fll"},
      {"P=1, defmember=full : 1, 2=limited;\nP=1 : 3;", "1:fll 7fff:fll"},
      {"P=1 : 2=full, ALL;  Q=2 : ALL, 2=full;", "1:lll 2:lfl 7fff:fll"},
      {"P=1 : SELF=full; P=1 : 1;", "1:laa 7fff:fll"},
      {"P=1 :\n\t0x1=full # one\n\n\t0X2,\n 03 ,;", "1:fll 7fff:fll"},
      {"P=010 : 1; Q=10 : 2;", "8:laa a:ala 7fff:fll"},
      {"0x5 : 1; =6 : 2;", "5:laa 6:ala 7fff:fll"},
      {"P=1 : 1; Q : 2; : 3; Q : 1; R=0 : 3;", "1:laa 2:lla 3:aal 4:aal 7fff:fll"},
      {"P=1, i, d=f : A=limi, S, 3=b, NONE;", "1:flb 7fff:fll"},
      {"P=1 : ALL_=full; Q=2 : ALL_S=full; R=3:;", "1:fff 2:aaa 3:aaa 7fff:fll"},
  };
  for (const auto& [text, members] : cases) {
    EXPECT_EQ(members_read(text), members) << text;
    EXPECT_EQ(complaint_about(text), "") << text;
  }
}

TEST(PartitionsConf, ReadsGroupsAsOpensmDoes) {
  const ConfCase cases[] = {
      {"P=1, mtu=5 : ALL;", ""},
      {"P=1, ipoib : ALL;", "ff12:401b:8001::ffff:ffff 4/3/0;"},
      {"P=1, r=7, ipoib, m=0x5, sl=2, s=5 : ALL; P=1, ipoib : 1;", "ff12:401b:8001::ffff:ffff 5/7/2;"},
      {"P=2, mtu=5, sl=1 :\n mgid=ff12:601b::16 # MLD\n mgid=ff12::1,mtu=2,Q_Key=0xDEADBEEF,sl=3\n ALL;",
       "ff12:601b:8002::16 5/3/1;ff12::1 2/3/3;"},
      {"P=2, scope=5 : 1, mgid=ff12::1, scope=8, TClass=1, FlowLabel=2;", "ff15::1 4/3/0;ff18::1 4/3/0;"},
      {"P=2 : mgid=ff15::1,;", "ff12::1 4/3/0;"},
  };
  for (const auto& [text, groups] : cases) {
    EXPECT_EQ(groups_read(text), groups) << text;
    EXPECT_EQ(complaint_about(text), "") << text;
  }
}

TEST(PartitionsConf, GivesSlotZeroToTheLastIndx0) {
  const PartitionPlan plan =
      parse_partitions_conf("P=1, indx0 : 1, 2, 3; Q=2, indx0 : 2, 3; Q=2 : 3;", "p.conf");
  EXPECT_EQ(plan.first_slot_of(1, false), Pkey{1});
  EXPECT_EQ(plan.first_slot_of(2, false), Pkey{2});
  EXPECT_EQ(plan.first_slot_of(3, false), default_partition);
  EXPECT_EQ(plan.first_slot_of(4, false), default_partition);
}

TEST(PartitionsConf, RefusesWhatOpensmRejectsOrHalfReads) {
  const ConfCase cases[] = {
      {"", "line 1: the file ends with no definition"},
      {"# only\n# comments\n", "line 2: the file ends with no definition"},
      {"P=1 : 1\nQ=2 : 2;", "line 2: there is a `:` among the ports of the definition that starts on line 1"},
      {"P=1 : 1;\nQ=2 :\n 2\n", "line 2: the file ends before this definition's `;`"},
      {"P=1 ALL;", "line 1: \"P=1 ALL\" starts a definition, but no `:`"},
      {"P=1,\n ipoib : ALL;", "line 1: \"P=1,\" starts a definition"},
      {"P=1 : 1;;", "line 1: this `;` ends no definition"},
      {"P=0xg : 1;", "\"0xg\" is not a pkey"},
      {"P=0x10001 : 1;", "\"0x10001\" is not a pkey"},
      {"10GbE : 1;", "\"10GbE\" is not a pkey"},
      {"P=1, IPoIB : 1;", "\"IPoIB\" is not a flag of a partition"},
      {"P=1, ipoib=0 : 1;", "\"ipoib\" takes no value"},
      {"P=1, mtu=4096 : 1;", "mtu must be a number from 1 to 5, not \"4096\""},
      {"P=1, mtu=5 rate=3 : 1;", "mtu must be a number"},
      {"P=1, rate=100 : 1;", "rate must be a number from 2 to 24"},
      {"P=1, sl=16 : 1;", "sl must be a number from 0 to 15"},
      {"P=1, sl : 1;", "sl must be a number"},
      {"P=1, defmember : 1;", "defmember has no value"},
      {"P=1, defmember=all : 1;", "\"all\" is not a membership"},
      {"P=1 : 1=Full;", "\"Full\" is not a membership"},
      {"P=1 : 1=full 2=full;", "\"full 2=full\" is not a membership"},
      {"P=1 : all;", "\"all\" is not a port GUID"},
      {"P=1 : 0;", "\"0\" is not a port GUID"},
      {"P=1 : -1;", "\"-1\" is not a port GUID"},
      {"P=1 : =full;", "\"\" is not a port GUID"},
      {"P=1 : 0002c90300001234;", "is not a port GUID"},
      {"P=1 : 0x10002c90300001234;", "is not a port GUID"},
      {"P=1 : \x1b[2J;", "\"\\x1b[2J\" is not a port GUID"},
      {"P=1 : mgid=fe80::1,;", "\"fe80::1\" is not a multicast GID"},
      {"P=1 : mgid=ff32::1,;", "the MGID ff32::1 is reserved"},
      {"P=1 : mgid=ff12::1, ALL=full;", "\"ALL\" is not a flag of a group"},
      {"P=1, ipoib : mgid=ff12:401b::1, mtu=5;", "has mtu=5 and rate=3, but its definition has mtu=4"},
      {"P=1, ipoib : mgid=ff12:401b:8002::1,;", "carries the pkey 0x8002 and not 0x8001"},
      {"P=1 :\n mgid=ff12::1 # mtu=5\n ALL;", "line 2: opensm takes \"mtu=5\" in a comment"},
      {"Storage=1 : ALL\n;\n",
       "line 2: opensm loses its place after a `;` that starts a line, and stumbles on \"rage\""},
      {"P=1 : ALL\n; # done\n", "stumbles on \"done\""},
      {"P=1 : mgid=ff12::1; Q=2 : 1;", "loses its place after an MGID"},
      {std::string("\xff\xfeP\0=\0", 6), "line 1: there is a NUL byte"},
      {"P=1 : 1;\n#" + std::string(longest_conf_line, 'x'), "line 2: the line has 4095 bytes"},
  };
  for (const auto& [text, reason] : cases) {
    const std::string complaint = complaint_about(text);
    EXPECT_TRUE(complaint.starts_with("p.conf, line ") && complaint.find(reason) != std::string::npos)
        << text << " gave: " << complaint;
  }
}

TEST(PartitionsConf, ReadsWhatEditorsSaveAndWarnsWhereOpensmDoesNot) {
  const ConfCase cases[] = {
      {"P=1 : 1=full,\r\n 2;\r\n\r\n", "warns p.conf, line 1: the line ends in a carriage return"},
      {"# old\rP=1 : 1=full, 2;\r", "warns p.conf, line 1: the line ends in a carriage return"},
      {"\xef\xbb\xbf# plan\nP=1 : 1=full, 2;",
       "warns p.conf, line 1: the file starts with a byte order mark"},
      {"P=1 :\u00a01=full,\f2;", "warns p.conf, line 1: there is an unusual blank"},
      {"P=1 : 1=, 2;", "warns p.conf, line 1: no membership follows"},
      {"P : 1=full;\nQ=1 : 2;",
       "warns p.conf, line 2: opensm, when it starts, gives 0x0001 to the definition on line 1"},
      {"P=1, ipoib : 1=full;\nP=1, ipoib, mtu=5 : 2;", "warns p.conf, line 2: line 1 has made the group"},
      {"P=1:1=full,2\n             ;\n", "warns p.conf, line 2: opensm reads past the end of the line"},
  };
  for (const auto& [text, start] : cases) {
    EXPECT_EQ(members_read(text), "1:fla 7fff:fll") << text;
    const std::string complaint = complaint_about(text);
    EXPECT_TRUE(complaint.starts_with(start) && complaint.rfind("warns") == 0)
        << text << " gave: " << complaint;
  }
  EXPECT_EQ(complaint_about("\t P \t= 1\t:1 = full ,2 ; \t# \u00a0 \r\n"), "");
  // What the line before left behind is a delimiter here, so opensm gets by.
  EXPECT_EQ(complaint_about("Net=1 : ALL\n;\n"), "");
}

TEST(PartitionsConf, StopsAtItsLimits) {
  EXPECT_EQ(complaint_about("P=1:1" + std::string(longest_conf_line - 6, ' ') + ";\n"), "");
  std::string partitions;
  for (int count = 0; count < 0x7ffe; ++count) partitions += ":1;\n";
  EXPECT_EQ(parse_partitions_conf(partitions, "p.conf").partitions.size(), 0x7fff);
  EXPECT_EQ(complaint_about(partitions + ":1;"), "p.conf, line 32767: no pkey is left for this definition.");
  std::string groups = "P=1:\n";
  for (std::size_t count = 0; count <= most_planned_groups; ++count)
    groups += fmt::format("mgid=ff12::{:x},\n", count);
  EXPECT_EQ(complaint_about(groups), "p.conf, line 16385: there are more than 16383 groups.");
}

}  // namespace
}  // namespace cm::partitions_conf_test
