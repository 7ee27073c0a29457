// What each provider sets up on each kind of device, and what it refuses.
#include "bench.hpp"

/// rc_pingpong's.
extern "C" int __real_main(int argc, char** argv);

extern "C" int __wrap_main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

namespace cm::bench::setup_test {
namespace {

bool mentions(const End& end, std::string_view text) {
  return end.message().find(text) != std::string::npos;
}

TEST(InfiniBand, EveryModePassesAndUnicastUsesLidsAlone) {
  for (const Mode& mode : all_modes) {
    Bench bench(subnet(), mode);
    ASSERT_TRUE(bench.passes());
    EXPECT_EQ(bench.client.result.endpoints.at(0).lid, 1U);
    if (is_multicast(mode.client)) continue;
    for (const auto& [device, far_lid] : {std::pair{"dev0", 2}, {"dev1", 1}}) {
      const ibv_ah_attr path =
          is_connected(mode.client) ? bench.fabric.qp_on(device).attr.ah_attr : bench.fabric.ah_on(device);
      EXPECT_EQ(path.dlid, far_lid);
      EXPECT_EQ(path.is_global, 0);
    }
  }
}

TEST(InfiniBand, ScmUsesAGlobalHeaderWhenGivenAGid) {
  Bench bench(subnet(), rc_scm);
  bench.both([](End& end) { end.node.gid_index = 0; });
  ASSERT_TRUE(bench.passes());
  EXPECT_EQ(Gid::from_bytes(bench.fabric.qp_on("dev0").attr.ah_attr.grh.dgid.raw).text(),
            "fe80::200:ff:fe00:2");
}

TEST(InfiniBand, PortThatNeedsAGlobalHeaderGetsOneOrSaysWhyNot) {
  for (const Mode& mode : {ud_scm, rc_scm}) {
    for (const int needy : {0, 1}) {
      Devices devices = subnet();
      devices[needy].ports[0].needs_grh = true;
      Bench bench(devices, mode);
      bench.run();
      EXPECT_EQ(bench.server.causes(), needy == 0 ? "" : "bad_gid");
      EXPECT_EQ(bench.client.causes(), needy == 0 ? "" : "peer_rejected");
    }
  }
}

TEST(InfiniBand, GidsServeAsAddressesInAnyPartition) {
  for (const Mode& mode : {ud_cma, rc_cma}) {
    Bench bench(subnet(0x8001, 0x8001), mode);
    bench.client.node.source = gid("fe80::200:ff:fe00:1");
    bench.server.node.source = bench.client.node.peer = gid("fe80::200:ff:fe00:2");
    bench.both([](End& end) { end.node.pkey.index = 1; });
    ASSERT_TRUE(bench.passes());
    EXPECT_EQ(bench.fabric.qp_on("dev0").attr.pkey_index, 1);
  }
}

TEST(InfiniBand, RawMgidIsJoinedAsItIs) {
  Bench bench(subnet(), multicast);
  bench.both([](End& end) { end.node.groups = {gid("ff12:401b:ffff::77")}; });
  ASSERT_TRUE(bench.passes());
  EXPECT_EQ(bench.server.facts.groups.at(0).gid.text(), "ff12:401b:ffff::77");
  EXPECT_FALSE(bench.fabric.saw("rdma_resolve_addr"));
}

TEST(InfiniBand, SenderReachesTheGroupThatTheAdministratorChose) {
  Bench bench(subnet(), multicast);
  bench.server.node.groups = {gid("::")};
  bench.before_client = [&] {
    bench.client.node.groups = {Address::infiniband(bench.server.facts.groups.at(0).gid)};
  };
  ASSERT_TRUE(bench.passes());
  EXPECT_EQ(bench.server.inflow().group, "ff12:a01b:ffff::1");
}

TEST(InfiniBand, IpoibPortSpaceCarriesRepliesToo) {
  for (const Mode& mode : {multicast, ud_cma}) {
    Bench bench(subnet(), mode);
    bench.both([](End& end) { end.node.ipoib_port_space = true; });
    bench.client.traffic.receivers = is_multicast(mode.client) ? 1 : 0;
    ASSERT_TRUE(bench.passes());
    EXPECT_NE(bench.fabric.qp_on("dev0").attr.qkey, RDMA_UDP_QKEY);
  }
}

TEST(InfiniBand, SendOnlyMemberIsNotAttachedAndLoopbackCanBeBlocked) {
  Bench bench(subnet(), multicast);
  bench.client.node.send_only = bench.client.node.block_loopback = true;
  ASSERT_TRUE(bench.passes());
  EXPECT_EQ(std::ranges::count(bench.fabric.calls(), "ibv_attach_mcast"), 1);
  EXPECT_EQ(bench.fabric.qp_on("dev0").create_flags, IBV_QP_CREATE_BLOCK_SELF_MCAST_LB);
}

TEST(InfiniBand, RefusesAJoinForOneSource) {
  Bench bench(subnet(), multicast);
  bench.server.sources = {ip("127.0.0.1")};
  bench.server.run();
  EXPECT_EQ(bench.server.causes(), "unsupported");
}

TEST(Roce, SenderIsNotAttachedToItsGroup) {
  Bench bench(soft_roce(2), multicast);
  ASSERT_TRUE(bench.passes());
  EXPECT_EQ(std::ranges::count(bench.fabric.calls(), "ibv_attach_mcast"), 1);
}

TEST(Roce, EveryModePassesWithItsPathOptions) {
  for (const Mode& mode : all_modes) {
    Bench bench(soft_roce(2), mode);
    const bool cm_decides = mode.name == std::string_view("rc_cma");
    bench.client.node.path = cm_decides ? PathOptions{.tos = 104} : PathOptions{104, 3, 9};
    ASSERT_TRUE(bench.passes());
    const ibv_ah_attr path =
        is_connected(mode.client) ? bench.fabric.qp_on("dev0").attr.ah_attr : bench.fabric.ah_on("dev0");
    EXPECT_EQ(path.grh.sgid_index, 1);
    EXPECT_EQ(path.grh.traffic_class, 104);
    EXPECT_EQ(path.sl, cm_decides ? 0 : 3);
    EXPECT_EQ(path.grh.hop_limit, cm_decides ? 64 : 9);
    EXPECT_EQ(bench.client.result.flows.at(0).tos, 104);
    // RC does not show the class of what arrives.
    EXPECT_EQ(bench.server.inflow().tos.value_or(0), is_connected(mode.client) ? 0 : 104);
  }
}

TEST(InfiniBand, OptionsThatNoHeaderCarriesAreSaidToBeIgnored) {
  Bench bench(subnet(), rc_scm);
  bench.client.node.path = {.tos = 104, .hop_limit = 9};
  ASSERT_TRUE(bench.passes());
  EXPECT_EQ(bench.client.causes(Severity::Warning), "bad_argument bad_argument");
  EXPECT_TRUE(bench.client.message().starts_with("--hop-limit is ignored")) << bench.client.message();
}

TEST(Roce, WhatItLacksIsRefused) {
  const std::function<void(NodeConfig&)> wishes[] = {
      [](NodeConfig& node) { node.block_loopback = true; },
      [](NodeConfig& node) { node.groups = {gid("ff12:401b:ffff::77")}; },
      [](NodeConfig& node) { node.groups = {ip("0.0.0.0")}; }, [](NodeConfig& node) { node.gid_index = 1; }};
  for (const auto& wish : wishes) {
    Bench bench(soft_roce(2), multicast);
    wish(bench.client.node);
    bench.client.run();
    EXPECT_EQ(bench.client.causes(), "unsupported") << bench.client.message();
  }
}

TEST(Iwarp, OnlyRcUnderCmaPasses) {
  for (const Mode& mode : all_modes) {
    Bench bench(soft_iwarp(2), mode);
    if (mode.name == std::string_view("rc_cma")) {
      EXPECT_TRUE(bench.passes());
      continue;
    }
    bench.run();
    EXPECT_EQ(bench.client.causes() + " " + bench.server.causes(), "unsupported unsupported");
    EXPECT_TRUE(bench.fabric.qps().empty());
  }
}

// iWARP drops the connection when a message finds no receive.
TEST(Iwarp, ShallowestQueueStillHasAReceivePosted) {
  Bench bench(soft_iwarp(2), rc_cma);
  bench.both([](End& end) {
    end.receive_depth = 1;
    end.traffic.count = 500;
  });
  EXPECT_TRUE(bench.passes());
}

TEST(Pkeys, IndexAndPartitionReachTheQp) {
  for (const Mode& mode : all_modes) {
    Bench bench(subnet(0x8001, 0x0001), mode);
    bench.client.node.pkey.index = 1;
    bench.server.node.pkey.partition = Pkey{0x8001};
    if (bench.client.provider == "cma") {
      bench.client.node.source.reset();
      bench.client.node.device = "dev0";
      bench.server.node.source = bench.client.node.peer = ip("127.0.1.2");
    }
    ASSERT_TRUE(bench.passes());
    EXPECT_EQ(bench.fabric.qp_on("dev0").attr.pkey_index, 1);
    EXPECT_EQ(bench.fabric.qp_on("dev1").attr.pkey_index, 1);
    EXPECT_EQ(bench.client.facts.pkey, Pkey{0x8001});
    EXPECT_EQ(bench.server.facts.pkey, Pkey{0x0001});
    if (bench.client.provider == "cma") {
      EXPECT_EQ(bench.client.facts.source, ip("127.0.1.1"));
    }
  }
}

TEST(Pkeys, OneThatThePortLacksIsRefusedWithTheTable) {
  for (const Mode& mode : all_modes) {
    for (const PkeyChoice& choice : {PkeyChoice{4}, PkeyChoice{2}, PkeyChoice{.partition = Pkey{0x8002}}}) {
      Bench bench(subnet(0x8001, 0x8001), mode);
      bench.both([&](End& end) { end.node.pkey = choice; });
      bench.run();
      for (const End* end : {&bench.client, &bench.server}) {
        EXPECT_EQ(end->causes(), "pkey_missing");
        EXPECT_TRUE(mentions(*end, "[1] 0x8001 full")) << end->message();
      }
      EXPECT_TRUE(bench.fabric.qps().empty());
    }
  }
}

TEST(Pkeys, CmaConfirmsTheSourcesPartition) {
  Bench bench(subnet(0x8001, 0x8001), multicast);
  bench.client.node.pkey.index = 1;
  bench.client.run();
  EXPECT_EQ(bench.client.causes(), "pkey_mismatch");
}

TEST(Pkeys, CmaNeedsAnInterfaceInThePartition) {
  Devices devices = subnet();
  add_partition(devices[0].ports[0], 0x8001);
  Bench bench(devices, multicast);
  bench.client.node.source.reset();
  bench.client.node.pkey.index = 1;
  bench.client.run();
  EXPECT_EQ(bench.client.causes(), "pkey_missing");
  EXPECT_TRUE(mentions(bench.client, "no IPoIB interface"));
}

TEST(Pkeys, BothEndsNameTwoLimitedMembersOrTwoPartitions) {
  for (const Mode& mode : {ud_scm, rc_scm}) {
    for (const auto& [far_pkey, name] : {std::pair{0x0001, "pkey_both_limited"}, {0x8002, "pkey_mismatch"}}) {
      Bench bench(subnet(0x0001, static_cast<std::uint16_t>(far_pkey)), mode);
      bench.both([](End& end) { end.node.pkey.index = 1; });
      bench.run();
      EXPECT_EQ(bench.client.causes(), name);
      EXPECT_EQ(bench.server.causes(), name);
    }
  }
}

TEST(Pkeys, CmaServerCalledInAnotherPartitionTellsItsClient) {
  for (const Mode& mode : {ud_cma, rc_cma}) {
    Bench bench(subnet(0x8001, 0x8001), mode);
    bench.server.node.source.reset();
    bench.server.node.pkey.index = 1;
    bench.run();
    EXPECT_EQ(bench.client.causes(), "pkey_mismatch");
    EXPECT_EQ(bench.server.causes(), "pkey_mismatch");
  }
}

TEST(Inline, SizeFollowsTheDeviceUnlessGivenAndIsLoweredIfRefused) {
  const std::tuple<Devices, std::optional<std::uint32_t>, std::uint32_t> cases[] = {
      {intel_roce(2, 14289), {}, 48}, {intel_roce(2), {}, 101}, {subnet(), {}, 236},
      {soft_iwarp(2), {}, 80},        {subnet(), 0, 0},         {subnet(), 400, 400},
      {subnet(), 5000, 512}};
  for (const auto& [devices, given, granted] : cases) {
    Bench bench(devices, rc_cma);
    bench.client.node.queues.inline_size = given;
    ASSERT_TRUE(bench.passes());
    EXPECT_EQ(bench.fabric.qp_on("dev0").asked.max_inline_data, granted);
    EXPECT_EQ(bench.client.result.endpoints.at(0).inline_size, granted);
  }
}

TEST(Inline, DatagramsUseItOnlyForLatency) {
  for (const double rate : {0.0, 1e4}) {
    Bench bench(intel_roce(2), multicast);
    bench.client.traffic.rate = rate;
    ASSERT_TRUE(bench.passes());
    EXPECT_EQ(bench.fabric.qp_on("dev0").asked.max_inline_data, rate > 0 ? 101 : 0);
  }
}

TEST(Features, EachWorksWhereTheDeviceHasItAndIsRefusedWhereNot) {
  const std::pair<Features, const char*> cases[] = {
      {{.on_demand_paging = true}, "ibv_reg_mr"},
      {{.on_demand_paging = true, .implicit_on_demand_paging = true, .prefetch = true}, "ibv_advise_mr"},
      {{.on_demand_paging = true, .prefetch = true}, "ibv_advise_mr"},
      {{.timestamps = true}, "ibv_create_cq_ex"},
      {{.device_memory = true}, "ibv_memcpy_from_dm"},
      {{.new_send_api = true}, "ibv_wr_complete"},
      {{.timestamps = true, .device_memory = true, .new_send_api = true}, "ibv_memcpy_to_dm"}};
  for (const auto& wanted : cases) {
    SCOPED_TRACE(wanted.second);
    for (const auto& [mode, size] : {std::pair{rc_scm, 100U}, {rc_cma, 5000U}}) {
      Devices devices = subnet();
      for (DeviceSpec& device : devices) device.habits.pins_queues = false;
      Bench bench(devices, mode);
      bench.client.traffic.size = bench.server.traffic.size = size;
      bench.both([&](End& end) {
        end.node.queues.features = wanted.first;
        end.node.plan.check = true;
      });
      // Paged memory is not locked.
      if (wanted.first.on_demand_paging) bench.fabric.set_memlock_limit(0);
      ASSERT_TRUE(bench.passes());
      EXPECT_TRUE(bench.fabric.saw(wanted.second));
      EXPECT_EQ(bench.client.ping_pong.completion_gaps.count, wanted.first.timestamps ? 9 : 0);
    }
    Bench bench(soft_iwarp(2), rc_cma);
    bench.stop_together = true;
    bench.client.node.queues.features = wanted.first;
    bench.run();
    EXPECT_EQ(bench.client.causes(), "unsupported");
  }
}

TEST(Features, ToolPrintsTheStockTimestampLines) {
  Bench bench(subnet(), rc_scm);
  std::vector<std::string> words{"rc_pingpong",
                                 "-tjNc",
                                 "-n10",
                                 "-s100",
                                 "-ddev0",
                                 "--timeout=20",
                                 "-p" + std::to_string(bench.server.node.port),
                                 "127.0.0.2"};
  std::vector<char*> arguments(words.size());
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  const std::jthread server([&] { bench.server.run(); });
  testing::internal::CaptureStdout();
  const int status = __real_main(static_cast<int>(arguments.size()), arguments.data());
  const std::string output = testing::internal::GetCapturedStdout();
  EXPECT_EQ(status, 0);
  for (const char* line : {"\n  remote address: LID 0x0002, QPN 0x[0-9a-f]{6}, PSN 0x[0-9a-f]{6}, GID ::\n",
                           "\nMax receive completion clock cycles = [1-9][0-9]*\n",
                           "\nMin receive completion clock cycles = [1-9][0-9]*\n",
                           "\nAverage receive completion clock cycles = [0-9]+[.][0-9]{6}\n"}) {
    EXPECT_TRUE(testing::internal::RE::PartialMatch(output, line)) << line << output;
  }
}

Devices with_server_mtu(Devices devices, ibv_mtu mtu) {
  devices[1].ports[0].active_mtu = mtu;
  return devices;
}

TEST(Mtu, RcUsesTheLargestThatBothAllow) {
  for (const Mode& mode : {rc_scm, rc_cma}) {
    Bench bench(with_server_mtu(subnet(), IBV_MTU_2048), mode);
    ASSERT_TRUE(bench.passes());
    EXPECT_EQ(bench.client.causes(Severity::Warning), "mtu_mismatch");
    for (const QpRecord& qp : bench.fabric.qps()) EXPECT_EQ(qp.attr.path_mtu, IBV_MTU_2048);
  }
}

TEST(Mtu, OneThatThePeerLacksFailsBothEnds) {
  Bench bench(with_server_mtu(subnet(), IBV_MTU_2048), rc_scm);
  bench.client.node.plan.mtu = 4096;
  bench.run();
  EXPECT_EQ(bench.client.causes() + " " + bench.server.causes(), "mtu_mismatch mtu_mismatch");
}

TEST(Mtu, DatagramMayFillItButNotExceedIt) {
  for (const Mode& mode : {multicast, ud_cma, ud_scm}) {
    for (const std::uint32_t size : {1024, 1025}) {
      Bench bench(with_server_mtu(soft_roce(2), IBV_MTU_1024), mode);
      bench.both([&](End& end) { end.traffic.size = size; });
      if (size == 1024) {
        EXPECT_TRUE(bench.passes());
        continue;
      }
      bench.run();
      EXPECT_EQ(bench.server.message(), "message_size 1025 is larger than active mtu 1024");
      EXPECT_EQ(bench.client.causes(), is_multicast(mode.client) ? "" : "message_too_large");
    }
  }
}

TEST(Mtu, GroupThatCannotBeAskedAboutIsOnlyAWarning) {
  Bench bench(subnet(), multicast);
  bench.both([](End& end) { end.traffic.size = 4096; });
  ASSERT_TRUE(bench.passes());
  EXPECT_EQ(bench.client.causes(Severity::Warning), "subnet_query_failed");
}

TEST(Peers, DifferentCountsAreNamedOnBothEnds) {
  for (const Mode& mode : {ud_cma, ud_scm, rc_cma, rc_scm}) {
    Bench bench(soft_roce(2), mode);
    bench.client.traffic.count = 11;
    bench.run();
    EXPECT_EQ(bench.client.causes() + " " + bench.server.causes(), "parameter_mismatch parameter_mismatch");
  }
}

}  // namespace
}  // namespace cm::bench::setup_test
