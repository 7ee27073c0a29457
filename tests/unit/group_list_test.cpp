// Group lists and rates as people write them.
#include "core/group_list.hpp"

#include <gtest/gtest.h>

#include "core/rate.hpp"

namespace cm::group_list_test {
namespace {

std::string listed(const std::string& text) {
  try {
    std::string all;
    for (const ListedGroup& entry : parse_group_list(text, "f"))
      all += (all.empty() ? "" : "|") + entry.text();
    return all;
  } catch (const Failure& failure) {
    return failure.what();
  }
}

TEST(GroupList, ReadsOneEntryInEverySpelling) {
  for (const char* text :
       {"232.1.1.1:5004 10.0.0.1", "232.1.1.1 5004 10.0.0.1\n",
        "\xef\xbb\xbf# feeds\r\n\r\n232.1.1.1,5004,10.0.0.1\r\n", "10.0.0.1\t232.1.1.1\t5004 # first",
        "UDP://10.0.0.1@232.1.1.1:5004", "(10.0.0.1, 232.1.1.1) 5004", "\"232.1.1.1\";\"5004\";\"10.0.0.1\"",
        "sep=;\r\ngroup;port;source\r\n232.1.1.1;5004;10.0.0.1",
        "GROUP PORT SOURCE\n232.1.1.1\xc2\xa0 5004 10.0.0.1 // x",
        "Group name,IP Address,Feed Port,Source,Remarks\n7,232.1.1.1,5004,10.0.0.1,\"a, #1\"\n,,\n",
        "group,port,source\r232.1.1.1,5004,10.0.0.1\r232.1.1.1,5004,10.0.0.1"})
    EXPECT_EQ(listed(text), "232.1.1.1:5004 10.0.0.1") << text;
  EXPECT_EQ(listed("[FF35::8000:A]:5004 FD00::1\nff15::1:5004"), "[ff35::8000:a]:5004 fd00::1|ff15::1:5004");
}

TEST(GroupList, WritesOutRanges) {
  for (const char* text : {"239.1.1.4-239.1.1.7", "239.1.1.4 - 239.1.1.7", "239.1.1.4-7", "239.1.1.4/30"})
    EXPECT_EQ(listed(text), "239.1.1.4|239.1.1.5|239.1.1.6|239.1.1.7") << text;
  EXPECT_EQ(listed("239.1.1.255-239.1.2.0:9"), "239.1.1.255:9|239.1.2.0:9");
  EXPECT_EQ(parse_group_list("ff15::/112", "f").size(), most_listed_groups);
}

TEST(GroupList, RefusesWithTheLine) {
  const std::pair<const char*, const char*> cases[] = {{"10.0.0.1", "not a multicast"},
                                                       {"239.1.1.256", "not a group"},
                                                       {"239.1.1.2:0", "not a port"},
                                                       {"239.1.1.2 65536", "not a port"},
                                                       {"239.1.1.2,239.1.1.3", "two groups"},
                                                       {"239.1.1.9-2", "ends before"},
                                                       {"239.0.0.0/8", "65536 groups"},
                                                       {"239.2.0.0/16", "65536 groups"},
                                                       {"239.1.1.3/24", "does not start"},
                                                       {"ff15::1", "all IPv4"},
                                                       {"239.1.1.2 fd00::1", "one kind"},
                                                       {"239.1.1.1 10.0.0.1", "both with a source"},
                                                       {"239.1.1.2 0.0.0.0", "cannot be a source"},
                                                       {"group,port", "not a group"},
                                                       {"239.1.1.2 \x1b[2J", "\\x1b"}};
  for (const auto& [line, reason] : cases) {
    const std::string message = listed(std::string("239.1.1.1\r\n") + line);
    EXPECT_TRUE(message.starts_with("f, line 2: ") && message.find(reason) != std::string::npos) << message;
  }
  EXPECT_TRUE(listed("group,source port\n239.1.1.1,5").starts_with("f, line 1: "));
  EXPECT_EQ(listed("group,port\n# none\n"), "f names no group.");
  EXPECT_TRUE(listed("group,prot\n239.1.1.1,5").starts_with("f, line 1: \"prot\" is not a column"));
}

TEST(GroupList, KnowsTheSourceSpecificRanges) {
  for (const char* group : {"232.0.0.1", "ff3e::8000:1"})
    EXPECT_TRUE(is_source_specific(*Address::parse(group)));
  for (const char* group : {"233.0.0.1", "ff1e::1", "ff3e:30:2001:db8::1"})
    EXPECT_FALSE(is_source_specific(*Address::parse(group)));
  EXPECT_FALSE(source_missing_warning(parse_group_list("232.1.1.1 10.0.0.1\n239.1.1.1", "f")));
  EXPECT_TRUE(source_missing_warning(parse_group_line("232.1.1.1-3"))
                  ->message.starts_with("232.1.1.1-232.1.1.3 are"));
}

TEST(Rate, IsMessagesOrBits) {
  EXPECT_DOUBLE_EQ(parse_rate("1e3").messages_per_second(125), 1000);
  for (const char* text : {"1Mbit", "1mbps", "1000 kb/s", "0.001Gbit/s", "1000000bit"})
    EXPECT_DOUBLE_EQ(parse_rate(text).messages_per_second(125), 1000) << text;
  for (const char* text : {"", "0", "-5", "nan", "100M", "100MB/s", "100MBps", "1 ", "Mbit", "0bit"})
    EXPECT_THROW(parse_rate(text), Failure) << text;
}

}  // namespace
}  // namespace cm::group_list_test
