// The inventory, the doctor, and the checks of a mesh and of partitions, through the public API.
#include <cm/checks.hpp>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "api/outcome.hpp"

namespace cm::bench::checks_test {
namespace {

class CheckThreads : public testing::Test {
 protected:
  MeetingOptions meeting_for(const char* self) const {
    return {.hosts = "127.0.0.2,127.0.0.1", .self = self, .port = port.number, .timeout = 20s};
  }
  template <class Options>
  void start(const Options& options, Completed<FabricResult>& checked, asio::io_context& on) {
    if constexpr (std::is_same_v<Options, MeshCheckOptions>) {
      async_check_mesh(on, options, checked.handler());
    } else {
      async_check_partitions(on.get_executor(), options, checked.handler());
    }
  }
  /// The leader's result.
  template <class Options>
  FabricResult on_both(Options options) {
    Completed<FabricResult> leader;
    Completed<FabricResult> member;
    options.meeting = meeting_for("127.0.0.2");
    start(options, leader, context);
    options.meeting = meeting_for("127.0.0.1");
    start(options, member, context);
    EXPECT_EQ(leader.await(context), success);
    EXPECT_EQ(member.await(context), success);
    EXPECT_EQ(member.result.passed, leader.result.passed);
    EXPECT_EQ(member.result.json, "");
    return leader.result;
  }
  template <class Options>
  void end_a_lone_check_in_each_way(Options options) {
    options.meeting = meeting_for("127.0.0.1");
    options.meeting.wait = 100ms;
    Completed<FabricResult> late;
    start(options, late, context);
    EXPECT_EQ(late.await(context), timed_out);
    EXPECT_EQ(late.result.findings.at(0).cause, "host_missing");

    options.meeting.wait = 0ms;
    Completed<FabricResult> cancelled;
    start(options, cancelled, context);
    cancelled.signal->emit(asio::cancellation_type::terminal);
    EXPECT_EQ(cancelled.await(context), aborted);

    Completed<FabricResult> dropped;
    {
      asio::io_context doomed;
      start(options, dropped, doomed);
      doomed.run_for(20ms);
    }
    EXPECT_FALSE(dropped.error);
  }

  ReservedPort port;
  asio::io_context context;
};

TEST_F(CheckThreads, InventoryDescribesEachPortOrSaysWhyThereIsNone) {
  const CheckedFabric fabric(subnet(0x8001));
  Completed<InventoryResult> taken;
  async_take_inventory(context, {}, taken.handler());
  ASSERT_EQ(taken.await(context), success);
  ASSERT_EQ(taken.result.ports.size(), 2U);
  const PortDescription& first = taken.result.ports[0];
  EXPECT_EQ(first.device + " " + first.transport + " " + first.addresses.at(0), "dev0 InfiniBand 127.0.0.1");
  EXPECT_EQ(first.pkeys, (std::vector<std::uint16_t>{0xffff, 0x8001}));
  EXPECT_TRUE(first.active && first.multicast && first.mtu == 4096);
  EXPECT_EQ(nlohmann::json::parse(taken.result.json).at("ports").size(), 2U);

  Completed<InventoryResult> refused;
  async_take_inventory(context, {.device = "dev0", .device_port = 2}, refused.handler());
  EXPECT_EQ(refused.await(context), std::errc::invalid_argument);
  EXPECT_EQ(causes_of(refused.result.findings), "bad_argument");
}

TEST_F(CheckThreads, DoctorTellsAFaultFromACheckThatWasNotMade) {
  CheckedFabric fabric(subnet());
  fabric.set_port_state("dev1", IBV_PORT_INIT);
  const struct {
    HostOptions options;
    const char* causes;
  } cases[] = {{{.source = "127.0.0.1"}, ""},
               {{.source = "127.0.0.2"}, "no_subnet_manager"},
               {{.source = "127.0.0.1", .partition = 0x8005}, "pkey_missing"},
               {{.source = "localhost"}, "bad_argument"},
               {{.provider = "ip"}, "bad_argument"},
               {{.expected_mtu = 9000}, "bad_argument"},
               {{.timeout = 0ms}, "bad_argument"}};
  for (const auto& [options, causes] : cases) {
    Completed<HostResult> checked;
    async_check_host(context, options, checked.handler());
    const bool refused = causes == std::string("bad_argument");
    EXPECT_EQ(checked.await(context) != success, refused);
    EXPECT_EQ(causes_of(checked.result.findings), causes);
    EXPECT_EQ(checked.result.passed, *causes == '\0');
    EXPECT_EQ(checked.result.text.empty(), refused);
  }
}

TEST_F(CheckThreads, HostChecksCanBeCancelledOrDropped) {
  const CheckedFabric fabric(subnet());
  Completed<HostResult> host;
  Completed<InventoryResult> inventory;
  async_check_host(context, {}, host.handler());
  async_take_inventory(context, {}, inventory.handler());
  host.signal->emit(asio::cancellation_type::terminal);
  inventory.signal->emit(asio::cancellation_type::partial);
  EXPECT_EQ(host.await(context), aborted);
  EXPECT_EQ(inventory.await(context), aborted);
  {
    asio::io_context doomed;
    async_check_host(doomed, {}, host.handler());
    async_take_inventory(doomed, {}, inventory.handler());
  }
}

TEST_F(CheckThreads, MeshPassesAndThenNamesTheClassThatIsBlocked) {
  CheckedFabric fabric(soft_roce(2));
  fabric.on_packet([](const verbs_double::Packet& packet) {
    return packet.traffic_class == 104 ? Fate::Drop : Fate::Deliver;
  });
  const FabricResult healthy = on_both(MeshCheckOptions{.only = {"UD"}, .flows = 2});
  EXPECT_TRUE(healthy.passed && healthy.text.starts_with("PASS")) << healthy.text;
  const FabricResult blocked = on_both(MeshCheckOptions{.only = {"ud"}, .tos = {104}, .flows = 2});
  EXPECT_EQ(causes_of(blocked.findings), "traffic_class_blocked");
  EXPECT_EQ(nlohmann::json::parse(blocked.json).at("result"), "fail");
}

TEST_F(CheckThreads, PartitionsAreProvenAndComparedWithThePlan) {
  const CheckedFabric fabric(subnet(0x8001, 0x8001));
  const FabricResult proven = on_both(PartitionCheckOptions{});
  EXPECT_TRUE(proven.passed) << proven.text;
  EXPECT_EQ(nlohmann::json::parse(proven.json).at("partitions").size(), 2U);
  const std::string plan = testing::TempDir() + "partitions." + std::to_string(port.number);
  std::ofstream(plan) << "Default=0x7fff: ALL=full;\n";
  EXPECT_EQ(causes_of(on_both(PartitionCheckOptions{.plan = plan}).findings), "pkey_unexpected");
  std::remove(plan.c_str());
}

TEST_F(CheckThreads, FabricChecksTimeOutAreCancelledAndAreDropped) {
  const CheckedFabric fabric(subnet());
  end_a_lone_check_in_each_way(MeshCheckOptions{});
  end_a_lone_check_in_each_way(PartitionCheckOptions{});
}

TEST_F(CheckThreads, BadOptionsOfFabricChecksAreAnError) {
  const MeetingOptions meeting = meeting_for("127.0.0.2");
  const auto expect_refused = [&](const auto& options) {
    Completed<FabricResult> checked;
    start(options, checked, context);
    EXPECT_EQ(checked.await(context), std::errc::invalid_argument);
    EXPECT_EQ(causes_of(checked.result.findings), "bad_argument");
  };
  const MeshCheckOptions meshes[] = {{.meeting = meeting, .only = {"tcp"}},
                                     {.meeting = meeting, .group = "127.0.0.1"},
                                     {.meeting = meeting, .flows = 0},
                                     {.meeting = meeting, .max_loss_percent = NAN},
                                     {.meeting = meeting, .lossless = true}};
  for (const MeshCheckOptions& options : meshes) expect_refused(options);
  expect_refused(PartitionCheckOptions{.meeting = meeting, .plan = "/nonexistent"});
  expect_refused(PartitionCheckOptions{.meeting = meeting, .isolate = "tenant"});
}

}  // namespace
}  // namespace cm::bench::checks_test
