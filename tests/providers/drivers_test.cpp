// What real drivers do and the soft devices do not, and hosts with several adapters.
#include <filesystem>
#include <fstream>

#include "bench.hpp"
#include "run/info.hpp"
#include "traffic/payload.hpp"

namespace cm::bench::drivers_test {
namespace {

// A device's directory in sysfs, with the files that a test puts there.
class MadeUpSysfs {
 public:
  explicit MadeUpSysfs(DeviceSpec& device) { device.sysfs = mkdtemp(path_.data()); }
  ~MadeUpSysfs() { std::filesystem::remove_all(path_); }
  MadeUpSysfs(const MadeUpSysfs&) = delete;
  MadeUpSysfs& operator=(const MadeUpSysfs&) = delete;

  void set(const std::filesystem::path& file, int value) const {
    std::filesystem::create_directories(path_ / file.parent_path());
    std::ofstream(path_ / file) << value << '\n';
  }

 private:
  std::string path_ = testing::TempDir() + "sysfs-XXXXXX";
};

TEST(Drivers, IrdmaMemberOfAGroupGetsANewQpAfterAFlap) {
  Bench bench(intel_roce(2), multicast);
  bench.client.traffic.receivers = 1;
  bench.before_client = [&] {
    bench.fabric.set_port_state("dev1", IBV_PORT_DOWN);
    std::this_thread::sleep_for(50ms);
    bench.fabric.set_port_state("dev1", IBV_PORT_ACTIVE);
  };
  ASSERT_TRUE(bench.passes());
  EXPECT_EQ(std::ranges::count(bench.fabric.qps(), "dev1", &QpRecord::device), 2);
}

TEST(Drivers, IrdmaSaysThatAUnicastQpCannotComeBack) {
  Bench bench(intel_roce(2), ud_cma);
  bench.stop_together = true;
  bench.both([](End& end) {
    end.traffic.count = 1U << 30;
    end.traffic.rate = 1000;
  });
  bool flapped = false;
  bench.client.observer.tickers = {{1ms, [&](Duration, const Totals& totals) {
                                      if (totals.sent == 0 || std::exchange(flapped, true)) return;
                                      bench.fabric.set_port_state("dev0", IBV_PORT_DOWN);
                                      bench.fabric.set_port_state("dev0", IBV_PORT_ACTIVE);
                                    }}};
  bench.run();
  EXPECT_NE(bench.client.message().find("cannot restart a QP"), std::string::npos) << bench.client.message();
}

TEST(Drivers, RetransmissionsAreReadByEachDriversNameOnceTheKernelHasThem) {
  for (const std::filesystem::path counter :
       {"ports/1/hw_counters/roce_adp_retrans", "ports/1/hw_counters/tcpRetransSegs",
        "hw_counters/ip4RetransSegs"}) {
    Devices devices = subnet();
    const MadeUpSysfs sysfs(devices[0]);
    sysfs.set(counter, 40);
    sysfs.set(counter.parent_path() / "lifespan", 900);
    Bench bench(devices, rc_cma);
    std::jthread stale;
    bench.fabric.on_packet([&](verbs_double::Packet&) {
      if (stale.joinable()) return Fate::Deliver;
      stale = std::jthread([&] {
        std::this_thread::sleep_for(100ms);
        sysfs.set(counter, 41);
      });
      return Fate::Drop;
    });
    ASSERT_TRUE(bench.passes());
    EXPECT_EQ(bench.client.result.flows.at(0).retransmissions, 1U) << counter;
  }
}

TEST(Drivers, TheAdaptersCountOfDropsTellsTheReceiverFromTheFabric) {
  for (const int counted : {0, 3}) {
    Devices devices = subnet();
    const MadeUpSysfs sysfs(devices[1]);
    sysfs.set("ports/1/hw_counters/out_of_buffer", 7);
    Bench bench(devices, multicast);
    bench.client.traffic.receivers = 1;
    bench.fabric.on_packet([&](verbs_double::Packet& packet) {
      const auto size = static_cast<std::uint32_t>(packet.bytes.size());
      const Header header = read_packet(std::as_bytes(std::span(packet.bytes)).data(), size, size).header;
      if (packet.destination_device != "dev1" || header.kind != Kind::Data || header.sequence % 3 != 1)
        return Fate::Deliver;
      sysfs.set("ports/1/hw_counters/out_of_buffer", 7 + counted);
      return Fate::Drop;
    });
    bench.run();
    ASSERT_EQ(bench.server.causes(), counted > 0 ? "receiver_overrun" : "loss");
    const Finding& finding = bench.server.result.findings[0];
    EXPECT_EQ(*evidence_of<std::int64_t>(finding, "adapter_drops"), counted);
    EXPECT_TRUE(counted == 0 || finding.confidence == Confidence::Likely);
  }
}

TEST(Drivers, Mlx5TakesSmallMessagesIntoDeviceMemory) {
  Bench bench(subnet(), rc_scm);
  bench.both([](End& end) {
    end.traffic.size = 32;
    end.node.queues.features.device_memory = true;
  });
  EXPECT_TRUE(bench.passes());
}

TEST(Drivers, EfaIsNotTakenForInfiniBand) {
  Devices devices = subnet();
  for (DeviceSpec& device : devices) device.habits.own_transport = true;
  Bench bench(devices, rc_scm);
  EXPECT_EQ(name_of(take_inventory("dev0", 1).ports.at(0).port.transport), "other");
  bench.server.run();
  EXPECT_EQ(bench.server.causes(), "unsupported") << bench.server.message();
}

TEST(Drivers, ManasLargestMessageOfZeroIsNoLimit) {
  Devices devices = soft_roce(2);
  for (DeviceSpec& device : devices) device.limits.message_bytes = 0;
  EXPECT_TRUE(Bench(devices, rc_cma).passes());
}

TEST(Drivers, GidsOfOtherNamespacesAreSetApart) {
  Devices devices = soft_roce(2);
  // Its interface has the same index there as this host's has here.
  auto& gids = devices[0].ports[0].gids;
  gids[2] = gids[1];
  gids[1].address = "127.0.0.77";
  Bench bench(devices, rc_scm);
  const Port port = take_inventory("dev0", 1).ports.at(0).port;
  ASSERT_EQ(port.foreign_gids.size(), 1U);
  EXPECT_EQ(std::tie(port.foreign_gids[0].index, port.foreign_gids[0].netdev), std::tuple(1U, ""));
  ASSERT_TRUE(bench.passes());
  EXPECT_EQ(bench.client.result.endpoints.at(0).gid_index, 2U);
}

TEST(SeveralAdapters, ScmTakesTheInfiniBandPortThatHasTheAddress) {
  Bench bench(infiniband(4), rc_scm);
  bench.both([](End& end) { end.node.device.clear(); });
  bench.client.node.source = ip("127.0.0.4");
  ASSERT_TRUE(bench.passes());
  EXPECT_EQ(bench.client.result.endpoints.at(0).device, "dev3");
  EXPECT_EQ(bench.server.result.endpoints.at(0).device, "dev1");
  EXPECT_EQ(bench.client.causes(Severity::Warning), "");
}

TEST(SeveralAdapters, ScmSaysWhenItOnlyTookTheFirst) {
  Devices devices = infiniband(3);
  for (DeviceSpec& device : devices) device.ports[0].interfaces.clear();
  Bench bench(devices, rc_scm);
  bench.client.node.device.clear();
  ASSERT_TRUE(bench.passes());
  EXPECT_EQ(bench.client.message(),
            "dev0 port 1 was taken as the first port that fits. Not tested: dev1 port 1 and dev2 port 1.");
  EXPECT_EQ(bench.server.message(), "");
}

TEST(SeveralAdapters, DevicesAreInTheirNaturalOrder) {
  Devices devices = infiniband(11);
  std::ranges::reverse(devices);
  const Fabric fabric(devices);
  const Inventory inventory = take_inventory("", std::nullopt);
  for (std::size_t at = 0; at < devices.size(); ++at)
    EXPECT_EQ(inventory.ports.at(at).port.device, "mlx5_" + std::to_string(at));
}

TEST(SeveralAdapters, ScmReadsOnlyItsDeviceAndNotForEachQp) {
  constexpr std::ptrdiff_t pkey_slots = 128;
  Bench bench(infiniband(10), ud_scm);
  bench.both([](End& end) { end.connections = 32; });
  ASSERT_TRUE(bench.passes());
  EXPECT_LT(std::ranges::count(bench.fabric.calls(), "ibv_query_pkey"), 10 * pkey_slots);
}

}  // namespace
}  // namespace cm::bench::drivers_test
