// What the tools ask after a refusal. opensm.sh runs these on host h2 of its subnet.
#include <gtest/gtest.h>

#include "double/fabric.hpp"
#include "run/subnet.hpp"
#include "run/test.hpp"

namespace cm {
namespace {

SubnetTarget join(std::uint16_t pkey, const char* group, bool ipoib_port_space = false) {
  return {.device = "ibsim0",
          .pkey = {pkey},
          .group = Address::parse(group),
          .ipoib_port_space = ipoib_port_space,
          .timeout = 20s};
}

std::string causes(const Findings& findings) {
  std::string text;
  for (const Finding& finding : findings) text += (text.empty() ? "" : " ") + finding.cause;
  return text;
}

TEST(OnHost2, JoinThatWouldWorkHasNoExplanation) {
  EXPECT_EQ(causes(explain_refusal(join(0x8001, "224.0.0.1", true))), "");
}

TEST(OnHost2, RefusedJoins) {
  EXPECT_EQ(causes(explain_refusal(join(0x8002, "224.0.0.1"))), "pkey_missing");
  EXPECT_EQ(causes(explain_refusal(join(0x8001, "224.0.0.1"))), "group_missing");
  // A new group takes after the broadcast group, which this port cannot carry.
  EXPECT_EQ(explain_refusal(join(0x8003, "239.1.1.1")).at(0).cause, "group_mtu");
}

TEST(OnHost2, MessageLargerThanTheGroup) {
  SubnetTarget target = join(0x8001, "224.0.0.1", true);
  target.message_size = 2049;
  EXPECT_EQ(causes(explain_refusal(target)), "group_mtu");
}

TEST(OnHost2, RefusedRoutes) {
  const auto route = [](const char* peer) {
    return causes(
        explain_refusal({.device = "ibsim0", .pkey = {0x0001}, .peer = Gid::parse(peer), .timeout = 20s}));
  };
  EXPECT_EQ(route("fe80::10:1"), "");
  EXPECT_EQ(route("fe80::10:5"), "pkey_both_limited");
  EXPECT_EQ(route("fe80::10:7"), "pkey_missing");
}

TEST(OnHost2, GroupMtu) {
  Findings warnings;
  EXPECT_EQ(query_group_mtu(join(0x0001, "224.0.0.1", true), warnings), 2048U);
  EXPECT_EQ(query_group_mtu(join(0x0001, "239.1.1.1"), warnings), std::nullopt);
  EXPECT_EQ(causes(warnings), "");
}

// ibsim has no verbs, so the double stands in for them, with a port whose MTU is above the group's.
TEST(OnHost2, SenderAsksAboutItsGroup) {
  std::vector<verbs_double::DeviceSpec> devices = verbs_double::infiniband(1);
  devices[0].name = "ibsim0";
  verbs_double::add_partition(devices[0].ports[0], 0x0001, "127.0.1.1");
  verbs_double::Fabric fabric(devices);
  const auto send = [](std::uint32_t size, bool ipoib_port_space) {
    const TestOptions options{.node = {.role = Role::MulticastSender,
                                       .source = Address::parse("127.0.1.1"),
                                       .ipoib_port_space = ipoib_port_space,
                                       .groups = {*Address::parse("224.0.0.1")}},
                              .traffic = {.size = size, .timeout = 20s},
                              .settle = {}};
    EventLoop loop;
    return causes(run_multicast(loop, options, {}).findings);
  };
  EXPECT_EQ(send(2048, true), "");
  EXPECT_EQ(send(2049, true), "group_mtu");
  fabric.refuse(verbs_double::CmStep::Join);
  EXPECT_EQ(send(100, false), "group_missing");
}

TEST(WithoutPermission, OneWarningSaysWhatWasNotAsked) {
  Findings warnings;
  EXPECT_EQ(query_group_mtu(join(0x8001, "239.1.1.1"), warnings), std::nullopt);
  for (const Findings& findings : {warnings, explain_refusal(join(0x8001, "239.1.1.1"))}) {
    ASSERT_EQ(causes(findings), "subnet_query_failed");
    EXPECT_EQ(findings[0].severity, Severity::Warning);
    EXPECT_NE(findings[0].message.find("239.1.1.1"), std::string::npos);
    EXPECT_NE(findings[0].message.find("Permission denied"), std::string::npos);
  }
}

}  // namespace
}  // namespace cm
