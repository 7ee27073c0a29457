#include <gtest/gtest.h>

#include "common/command_line.hpp"
#include "core/mtu.hpp"
#include "core/result.hpp"
#include "core/text.hpp"
#include "device/interfaces.hpp"
#include "numeric_address.hpp"

namespace cm::core_test {
namespace {

TEST(Address, ReadsOnlyWholeNumericAddresses) {
  EXPECT_EQ(ip("239.1.1.1").gid().text(), "::ffff:239.1.1.1");
  EXPECT_EQ(ip("::ffff:10.0.0.1"), ip("10.0.0.1"));
  EXPECT_EQ(ip("FD00:18::2").text(), "fd00:18::2");
  for (const char* text : {"", "7", "1.2", "1.2.3.256", "node1", "::g"}) EXPECT_FALSE(Address::parse(text));
}

TEST(Address, KnowsGroupsPrefixesAndSuccessors) {
  EXPECT_TRUE(ip("224.0.0.1").is_multicast());
  EXPECT_TRUE(ip("ff05::1").is_multicast());
  EXPECT_FALSE(ip("240.0.0.1").is_multicast());
  EXPECT_TRUE(ip("10.0.1.1").shares_prefix(ip("10.0.0.9"), 23));
  EXPECT_FALSE(ip("10.0.1.1").shares_prefix(ip("10.0.0.9"), 24));
  EXPECT_EQ(ip("239.1.1.255").plus(2), ip("239.1.2.1"));
  EXPECT_EQ(port_of(ip("::1").to_sockaddr(7174)), 7174);
  EXPECT_EQ(route_source(ip("127.0.0.1")), ip("127.0.0.1"));
}

TEST(Mtu, CodesAndBytesAgree) {
  EXPECT_EQ(mtu_bytes(3), 1024U);
  EXPECT_EQ(mtu_code(4096), 5U);
  EXPECT_EQ(mtu_bytes(6), 0U);
  EXPECT_FALSE(is_rdma_mtu(1500));
}

TEST(Pkey, NeedsOnePartitionAndOneFullMember) {
  EXPECT_TRUE(Pkey{0x8001}.reaches(Pkey{0x0001}));
  EXPECT_FALSE(Pkey{0x0001}.reaches(Pkey{0x0001}));
  EXPECT_FALSE(Pkey{0x8001}.reaches(Pkey{0x8002}));
}

TEST(Pkey, ChoiceIsRefusedWithTheTable) {
  const std::vector<Pkey> table{{0xffff}, {0x0001}, {0x8000}, {0x8001}};
  EXPECT_EQ(choose_pkey(table, {}, "p"), 0);
  EXPECT_EQ(choose_pkey(table, {.index = 1}, "p"), 1);
  EXPECT_EQ(choose_pkey(table, {.partition = Pkey{1}}, "p"), 3);
  for (const PkeyChoice& choice : {PkeyChoice{.index = 2}, {.index = 4}, {.partition = Pkey{0x8002}}}) {
    try {
      choose_pkey(table, choice, "p");
      ADD_FAILURE() << "accepted";
    } catch (const Failure& failure) {
      EXPECT_EQ(failure.finding().cause, cause::pkey_missing);
      EXPECT_TRUE(
          failure.finding().message.ends_with("[0] 0xffff full, [1] 0x0001 limited, [3] 0x8001 full."));
    }
  }
}

TEST(Text, ControlsAndBrokenUtf8StayText) {
  EXPECT_EQ(printable("a\033[2J\n\xc2\x9b\xff"), R"(a\x1b[2J\x0a\xc2\x9b\xff)");
  EXPECT_EQ(printable("nœud µs"), "nœud µs");
  const std::vector<std::string> names{"a", "b", "c"};
  EXPECT_EQ(list_of(names), "a, b and c");
  EXPECT_EQ(list_of(names, 2), "a, b and 1 more");
}

TEST(Verdict, FollowsTheFirstError) {
  Findings findings{warning(cause::duplication, "", "")};
  EXPECT_EQ(verdict_of(findings), Verdict::Pass);
  findings.push_back(error(cause::unsupported, "", ""));
  EXPECT_EQ(verdict_of(findings), Verdict::Unsupported);
  EXPECT_EQ(return_status(findings[1]), -95);
  EXPECT_EQ(return_status(error(cause::message_too_large, "", "")), -22);
  EXPECT_EQ(return_status(error(cause::no_traffic, "", "")), -110);
  EXPECT_EQ(return_status(error(cause::loss, "", "")), -5);
}

struct CommandLine : testing::Test {
  std::uint32_t count = 0, iterations = 0, size = 0;
  tools::Parsed parse(std::vector<std::string> arguments) {
    using tools::number;
    return tools::parse({"tool",
                         "",
                         "",
                         {{"-C", "N", "", number(count, 0, 100)},
                          {"-n,--iters", "N", "", number(iterations, 0, 100, tools::Base::C)},
                          {"--interval", "N", "", number(size, 0, 100)},
                          {"--inline", "N", "", number(size, 0, 100)}}},
                        std::move(arguments));
  }
};

TEST_F(CommandLine, BehavesAsGetopt) {
  ASSERT_EQ(parse({"-C", "3", "-C010", "--i=010", "--inl", "0x10"}).outcome, tools::Parsed::Outcome::Run);
  EXPECT_EQ(count, 10U);
  EXPECT_EQ(iterations, 8U);
  EXPECT_EQ(size, 16U);
}

TEST_F(CommandLine, NamesWhatIsWrong) {
  EXPECT_EQ(parse({"-C", "-1"}).text, "-C: \"-1\" is not a whole number from 0 to 100.");
  EXPECT_EQ(parse({"--in", "1"}).text, "--in could be --interval and --inline.");
  EXPECT_EQ(parse({"-n", "09"}).outcome, tools::Parsed::Outcome::Error);
  EXPECT_EQ(parse({"-x"}).outcome, tools::Parsed::Outcome::Error);
}

}  // namespace
}  // namespace cm::core_test
