#include "node/verify.hpp"

#include <gtest/gtest.h>

#include "node_samples.hpp"

namespace cm::samples::verify_test {
namespace {

class Verify : public testing::Test {
 protected:
  PathFacts all_facts() {
    facts.port = std::make_shared<const Port>(port);
    return facts;
  }
  Finding path() {
    return refusal_of([&] { verify_path(config, all_facts()); });
  }
  Finding peer() {
    return refusal_of([&] { warnings = check_peer(config, all_facts()); });
  }
  Finding rejection() { return explain_rejection(config, all_facts()); }

  NodeConfig config = config_for(Role::DatagramClient);
  Port port = roce_port();
  PathFacts facts = facts_on();
  Findings warnings;
};

TEST_F(Verify, IwarpHasOnlyConnections) {
  port.transport = Transport::Iwarp;
  port.abilities = {.rc = true};
  for (const Role role : all_roles) {
    config = config_for(role);
    EXPECT_EQ(path().cause, is_connected(role) ? "none" : cause::unsupported);
  }
  config = config_for(Role::MulticastSender);
  EXPECT_EQ(path().message, "rxe0 port 1 (iWARP) does not support multicast.");
  EXPECT_EQ(return_status(path()), -EOPNOTSUPP);
}

TEST_F(Verify, EachHardwareFeatureNeedsItsAbility) {
  const std::pair<bool Features::*, bool Abilities::*> needs[] = {
      {&Features::on_demand_paging, &Abilities::on_demand_paging},
      {&Features::implicit_on_demand_paging, &Abilities::implicit_on_demand_paging},
      {&Features::timestamps, &Abilities::completion_timestamps},
      {&Features::device_memory, &Abilities::device_memory}};
  for (const auto& [feature, ability] : needs) {
    config.queues.features.*feature = true;
    EXPECT_EQ(path().cause, cause::unsupported);
    port.abilities.*ability = true;
    EXPECT_EQ(path().cause, "none");
  }
}

TEST_F(Verify, OnlyInfiniBandTakesARawOrAnUnnamedGroup) {
  config = config_for(Role::MulticastReceiver);
  for (const Address& group : {Address::infiniband(Gid::parse("ff12::1").value()), ip("0.0.0.0")}) {
    config.groups = {group};
    port.transport = Transport::Roce;
    EXPECT_EQ(path().cause, cause::unsupported);
    port.transport = Transport::InfiniBand;
    EXPECT_EQ(path().cause, "none");
  }
}

TEST_F(Verify, GroupsEndAtTheDevicesLimit) {
  config = config_for(Role::MulticastReceiver);
  config.groups.resize(8, ip("239.1.1.2"));
  EXPECT_EQ(path().cause, "none");
  config.groups.push_back(ip("239.1.1.3"));
  EXPECT_EQ(path().message, "rxe0 port 1 can join 8 groups, not 9.");
}

TEST_F(Verify, AnInfiniBandLinkThatIsNotActiveLacksAManager) {
  port.state = PortState::Init;
  EXPECT_EQ(path().cause, cause::port_down);
  port.transport = Transport::InfiniBand;
  EXPECT_EQ(path().cause, cause::no_subnet_manager);
  port.state = PortState::Down;
  EXPECT_EQ(path().cause, cause::port_down);
}

TEST_F(Verify, TheWantedPkeyMustBeInTheTableAndOnThePath) {
  port.pkeys = {{0xffff}, {0x0001}, {0}};
  for (const PkeyChoice choice : {PkeyChoice{.index = 2}, {.index = 3}, {.partition = Pkey{0x8002}}}) {
    config.pkey = choice;
    EXPECT_EQ(path().cause, cause::pkey_missing);
  }
  for (const PkeyChoice choice : {PkeyChoice{.index = 1}, {.partition = Pkey{0x8001}}}) {
    config.pkey = choice;
    facts.pkey = Pkey{0xffff};
    EXPECT_EQ(path().cause, cause::pkey_mismatch);
    facts.pkey = Pkey{0x0001};
    EXPECT_EQ(path().cause, "none");
  }
}

TEST_F(Verify, IndexZeroSuitsAPortWithNoTable) {
  port.pkeys.clear();
  facts.pkey.reset();
  config.pkey.index = 0;
  EXPECT_EQ(path().cause, "none");
}

TEST_F(Verify, ADatagramMustFitTheSmallerOfPortAndPath) {
  config.plan.size = 1025;
  facts.path_mtu = 4096;
  EXPECT_EQ(path().message, "message_size 1025 is larger than active mtu 1024");
  EXPECT_TRUE(path().fix.ends_with("-S 1024 or less, or raise the netdev's MTU to 2144.")) << path().fix;
  facts.path_mtu = 512;
  config.plan.size = 513;
  EXPECT_EQ(path().message,
            "message_size 513 is larger than the path's mtu 512, though the port allows 1024.");
  config.plan.size = 4097;
  EXPECT_TRUE(path().fix.ends_with("-S 512 or less.")) << "No netdev MTU allows that size.";
}

TEST_F(Verify, ATimedRunMovesDataWhateverItsCount) {
  config.plan = {.size = 1025, .count = 0, .timed = true};
  EXPECT_EQ(path().cause, cause::message_too_large);
}

TEST_F(Verify, ADatagramMustFitItsGroup) {
  config = config_for(Role::MulticastSender);
  port.active_mtu = 4096;
  facts.group_mtu = 2048;
  config.plan.size = 2048;
  EXPECT_EQ(path().cause, "none");
  config.plan.size = 2049;
  EXPECT_EQ(path().cause, cause::group_mtu);
  EXPECT_NE(path().fix.find("mtu=5"), std::string::npos);
}

TEST_F(Verify, AConnectionHasOtherLimits) {
  config = config_for(Role::ConnectedClient);
  config.plan.size = port.limits.message_size;
  EXPECT_EQ(path().cause, "none");
  ++config.plan.size;
  EXPECT_EQ(path().cause, cause::message_too_large);
  config.plan = {.mtu = 2048};
  EXPECT_EQ(path().cause, cause::mtu_below_expected);
  config.plan.mtu = 512;
  EXPECT_EQ(path().cause, "none");
  facts.path_mtu = 1024;
  EXPECT_EQ(path().cause, cause::unsupported);
}

TEST_F(Verify, PeersNeedOnePartitionAndOneFullMember) {
  const std::tuple<Pkey, Pkey, std::string> cases[] = {{{0x8001}, {0x0001}, "none"},
                                                       {{0x0001}, {0x8001}, "none"},
                                                       {{0x0001}, {0x0001}, cause::pkey_both_limited},
                                                       {{0x8001}, {0x8002}, cause::pkey_mismatch}};
  for (const auto& [own, theirs, expected] : cases) {
    facts.pkey = own;
    facts.peer = Hello{.active_mtu = 1024, .pkey = theirs};
    EXPECT_EQ(peer().cause, expected);
  }
}

TEST_F(Verify, EveryDifferenceInThePlanIsNamed) {
  config.plan.mtu = 1024;
  facts.peer = Hello{.plan = {.size = 64, .count = 5, .connections = 2, .mtu = 512}, .active_mtu = 1024};
  EXPECT_EQ(peer().message,
            "The two ends differ: size is 100 here and 64 at the peer; count is 10 here and 5 at the peer; "
            "the number of connections is 1 here and 2 at the peer; MTU is 1024 here and 512 at the peer.");
}

TEST_F(Verify, WhatARunDoesNotUseMayDiffer) {
  config.plan = {.size = 1, .count = 0};
  facts.peer = Hello{.plan = {.size = 2, .count = 0}, .active_mtu = 1024};
  EXPECT_EQ(peer().cause, "none");
}

TEST_F(Verify, TimedRunsMustAgreeOnTheCountOfReplies) {
  config.plan = {.count = 1, .timed = true};
  facts.peer = Hello{.plan = {.count = 2, .timed = true}, .active_mtu = 1024};
  EXPECT_EQ(peer().cause, cause::parameter_mismatch);
}

TEST_F(Verify, UnequalMtusWarnUnlessTheLargerIsAskedFor) {
  facts.peer = Hello{.active_mtu = 4096};
  EXPECT_EQ(peer().cause, "none");
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_EQ(warnings[0].cause, cause::mtu_mismatch);
  EXPECT_EQ(warnings[0].severity, Severity::Warning);
  facts.peer->plan.mtu = 2048;
  EXPECT_EQ(peer().message, "The active MTU is 1024 here and 4096 at the peer, so MTU 2048 cannot be used.");
}

TEST_F(Verify, ARejectionIsExplainedFromTheServersHello) {
  EXPECT_EQ(rejection().message, "198.18.0.2 refused the connection.");
  facts.peer = Hello{.active_mtu = 1024};
  EXPECT_EQ(rejection().cause, cause::peer_rejected);
  facts.peer->plan.size = 1024;
  EXPECT_EQ(rejection().cause, cause::parameter_mismatch);
  facts.peer->plan.size = 1025;
  EXPECT_EQ(rejection().cause, cause::message_too_large);
  facts.peer->active_mtu = 0;
  EXPECT_EQ(rejection().cause, cause::peer_rejected);
}

TEST(AgreedMtu, IsStocksDefaultWithStockAndTheLargestCommonOneWithOurs) {
  EXPECT_EQ(agreed_mtu({}, roce_port(4096), {}), 1024U);
  EXPECT_EQ(agreed_mtu({}, roce_port(512), {}), 512U);
  EXPECT_EQ(agreed_mtu({.mtu = 2048}, roce_port(4096), {}), 2048U);
  EXPECT_EQ(agreed_mtu({}, roce_port(4096), Hello{.active_mtu = 2048}), 2048U);
  EXPECT_EQ(agreed_mtu({}, roce_port(2048), Hello{.active_mtu = 4096}), 2048U);
  EXPECT_EQ(agreed_mtu({.mtu = 512}, roce_port(4096), Hello{.active_mtu = 4096}), 512U);
  EXPECT_EQ(agreed_mtu({}, roce_port(4096), Hello{.plan = {.mtu = 512}, .active_mtu = 4096}), 512U);
  EXPECT_EQ(agreed_mtu({}, roce_port(4096), Hello{.active_mtu = 7}), 4096U);
}

}  // namespace
}  // namespace cm::samples::verify_test
