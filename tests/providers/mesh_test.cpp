// fabcheck mesh on InfiniBand and its partitions: three hosts of the double, each on a thread of its own.
#include "mesh/mesh.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "bench.hpp"

namespace cm::bench::mesh_test {
namespace {

using Said = std::multiset<std::string>;

// Slot 1 of host i holds pkeys[i], unless that is 0.
Devices partitioned(std::array<std::uint16_t, 3> pkeys) {
  Devices devices = infiniband(3);
  for (std::size_t host = 0; host < 3; ++host) {
    devices[host].ports[0].pkeys.resize(4);
    if (pkeys[host] != 0)
      add_partition(devices[host].ports[0], pkeys[host], fmt::format("127.0.1.{}", host + 1));
  }
  return devices;
}

struct Mesh {
  explicit Mesh(Devices devices, const char* provider = "cma") : fabric(std::move(devices)) {
    options = {.port = port.number, .provider = provider, .flows = 2, .wait = 60s, .timeout = 20s};
    for (int host = 1; host <= 3; ++host) {
      options.hosts.push_back({fmt::format("h{}", host),
                               fmt::format("127.0.0.{}", host),
                               {{Address::parse(fmt::format("127.0.0.{}", host))}}});
    }
  }

  // For `gpu_hosts`.
  void use_rails(int count) {
    for (std::size_t host = 0; host < 3; ++host) {
      for (int rail = 1; rail < count; ++rail)
        options.hosts[host].rails.push_back({Address::parse(fmt::format("127.0.{}.{}", rail, host + 1))});
    }
  }

  // The errors, each with its suspects.
  Said run() {
    const auto take_part = [&](const char* name) {
      MeshOptions own = options;
      own.self = name;
      EventLoop loop;
      return run_mesh(loop, own, [](const std::string&) {}).run;
    };
    auto second = std::async(std::launch::async, take_part, "h2");
    auto third = std::async(std::launch::async, take_part, "h3");
    result = take_part("h1");
    EXPECT_EQ(second.get().verdict, result.verdict);
    EXPECT_EQ(third.get().verdict, result.verdict);
    Said said;
    for (const Finding& finding : result.findings) {
      std::string text = finding.cause;
      for (const std::string& host : finding.hosts) text += " " + host;
      if (finding.severity == Severity::Error) said.insert(text);
    }
    return said;
  }

  // Without the warning of a slow path, which is true whenever the hosts' threads have to wait for a core.
  [[nodiscard]] Said said_besides(std::string_view cause) const {
    Said said;
    for (const Finding& finding : result.findings) {
      const bool is_slow_path = finding.cause == "high_latency" && finding.severity == Severity::Warning;
      if (finding.cause != cause && !is_slow_path) said.insert(finding.message);
    }
    return said;
  }

  ReservedPort port;
  CheckedFabric fabric;
  MeshOptions options;
  RunResult result;
};

TEST(Threads, AHealthyInfiniBandMesh) {
  Mesh mesh(partitioned({}));
  EXPECT_EQ(mesh.run(), Said{});
  EXPECT_EQ(mesh.result.coverage->tested, 30);
  EXPECT_EQ(mesh.result.flows.at(0).path_mtu, 4096);
  std::set<std::uint32_t> labels;
  for (const auto& handle : mesh.fabric.ahs()) labels.insert(handle.attr.grh.flow_label);
  EXPECT_EQ(labels, (std::set<std::uint32_t>{1, 2}));
  for (const Flow& flow : mesh.result.flows)
    EXPECT_EQ(flow.flow_labels, flow.kind == FlowKind::Rc ? std::nullopt : std::optional(2U));
}

TEST(Threads, ALoadedMesh) {
  Mesh mesh(soft_roce(3));
  mesh.options.only = {Check::Ud};
  mesh.options.load = true;
  EXPECT_EQ(mesh.run(), Said{});
  EXPECT_EQ(std::ranges::count_if(mesh.result.flows,
                                  [](const Flow& flow) { return flow.gbps > 0 && flow.corrupt == 0U; }),
            6);
  EXPECT_EQ(mesh.result.incasts.size(), 3);
}

TEST(MeshPartitions, TrafficRunsInThePartition) {
  for (const char* provider : {"cma", "scm"}) {
    Mesh mesh(partitioned({0x8001, 0x8001, 0x0001}), provider);
    mesh.options.pkey.partition = Pkey{0x8001};
    // The partition's addresses are on loopback here, where a host takes only listed ones.
    for (std::size_t host = 0; host < 3 && mesh.options.provider == "cma"; ++host) {
      mesh.options.hosts[host].rails = {{Address::parse(fmt::format("127.0.1.{}", host + 1))}};
    }
    EXPECT_EQ(mesh.run(), Said{}) << provider;
    EXPECT_EQ(mesh.result.coverage->tested, mesh.result.coverage->planned);
    EXPECT_EQ(mesh.result.endpoints.at(2).pkey, Pkey{0x0001});
    for (const QpRecord& qp : mesh.fabric.qps()) EXPECT_EQ(qp.attr.pkey_index, 1) << provider;
  }
}

TEST(MeshPartitions, EachFaultIsNamedWithItsHosts) {
  const std::pair<std::array<std::uint16_t, 3>, const char*> faults[] = {
      {{0x8001, 0, 0x8001}, "pkey_missing h2"},
      {{0x8001, 0x8001, 0x8002}, "pkey_mismatch h3"},
      {{0x8001, 0x0001, 0x0001}, "pkey_both_limited h2 h3"}};
  for (const auto& [pkeys, finding] : faults) {
    Mesh mesh(partitioned(pkeys), "scm");
    mesh.options.pkey.index = 1;
    mesh.options.only = {Check::Pkey};
    EXPECT_EQ(mesh.run(), Said{finding});
  }
}

TEST(MeshOnDouble, ARefusedJoinAndDeadConnectionsAreNamed) {
  Mesh mesh(partitioned({}));
  mesh.fabric.refuse(CmStep::Join, -EINVAL, "dev1");
  mesh.fabric.on_packet([](verbs_double::Packet& packet) {
    return packet.reliable && packet.destination_device == "dev2" ? Fate::Drop : Fate::Deliver;
  });
  mesh.options.timeout = 2s;
  EXPECT_EQ(mesh.run(), (Said{"join_refused h2", "rdma_blocked h3"}));
}

TEST(MeshOnDouble, InfiniBandAndRoceRailsOfOneHostBothWork) {
  for (const Pairing::Mode mode : {Pairing::Mode::Rail, Pairing::Mode::All}) {
    Mesh mesh(verbs_double::gpu_hosts(3, 1, 1));
    mesh.use_rails(2);
    mesh.options.pairing.mode = mode;
    EXPECT_EQ(mesh.run(), Said{});
    EXPECT_EQ(mesh.result.coverage->tested, 60);
    EXPECT_EQ(mesh.result.coverage->planned, 60);
  }
}

TEST(MeshOnDouble, EachClassGoesOnItsVlanPriority) {
  for (const char* provider : {"cma", "scm"}) {
    Devices devices = soft_roce(3);
    for (DeviceSpec& device : devices) device.ports[0].priorities = {{104, 3}};
    Mesh mesh(devices, provider);
    mesh.options.classes = {104};
    mesh.options.timeout = 2s;
    std::set<std::pair<int, int>> seen;
    mesh.fabric.on_packet([&](verbs_double::Packet& packet) {
      seen.emplace(packet.traffic_class, packet.service_level);
      return packet.service_level == 3 && packet.destination_device == "dev1" ? Fate::Drop : Fate::Deliver;
    });
    EXPECT_EQ(mesh.run(), Said{"traffic_class_blocked h2"}) << provider;
    EXPECT_EQ(seen, (std::set<std::pair<int, int>>{{0, 0}, {104, 3}})) << provider;
  }
}

// While it lives, this thread and those that it starts may lock that much and no more, even as root.
class MemlockLimit {
 public:
  MemlockLimit(Fabric& fabric, rlim_t bytes) {
    fabric.set_memlock_limit(bytes);
    check_call(getrlimit(RLIMIT_MEMLOCK, &before_), "getrlimit");
    const rlimit lowered{bytes, before_.rlim_max};
    check_call(setrlimit(RLIMIT_MEMLOCK, &lowered), "setrlimit");
    syscall(SYS_capget, &header_, held_.data());
    auto fewer = held_;
    fewer[0].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
    syscall(SYS_capset, &header_, fewer.data());
  }
  ~MemlockLimit() {
    syscall(SYS_capset, &header_, held_.data());
    setrlimit(RLIMIT_MEMLOCK, &before_);
  }
  MemlockLimit(const MemlockLimit&) = delete;
  MemlockLimit& operator=(const MemlockLimit&) = delete;

 private:
  rlimit before_{};
  __user_cap_header_struct header_{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held_{};
};

TEST(GpuHosts, TenRailsFitTheKernelsDefaultMemlockLimit) {
  for (const char* provider : {"cma", "scm"}) {
    Mesh mesh(verbs_double::gpu_hosts(3, 8, 2), provider);
    mesh.use_rails(10);
    mesh.options.flows = MeshOptions().flows;
    const MemlockLimit limit(mesh.fabric, 8 << 20);
    EXPECT_EQ(mesh.run(), Said{}) << provider;
    EXPECT_EQ(mesh.result.coverage->tested, mesh.result.coverage->planned);
    EXPECT_EQ(mesh.said_besides("memlock_limit"), Said{}) << provider;
    EXPECT_TRUE(std::ranges::any_of(mesh.result.findings, [](const Finding& finding) {
      return finding.fix.ends_with("`ulimit -l 20480`.");
    }));
  }
}

TEST(GpuHosts, TheLimitThatIsAskedForIsEnough) {
  Mesh mesh(verbs_double::gpu_hosts(3, 3, 1));
  mesh.use_rails(4);
  mesh.options.flows = MeshOptions().flows;
  const MemlockLimit limit(mesh.fabric, 4 * (2 << 20));
  EXPECT_EQ(mesh.run(), Said{});
  for (const Finding& finding : mesh.result.findings)
    EXPECT_FALSE(finding.message.starts_with("There is room")) << finding.message;
}

TEST(GpuHosts, LackOfMemoryIsNeverBlamedOnTheFabric) {
  for (const rlim_t kib : {64, 256, 384, 512, 768}) {
    Mesh mesh(verbs_double::gpu_hosts(3, 2, 1));
    mesh.use_rails(3);
    mesh.options.timeout = 2s;
    const MemlockLimit limit(mesh.fabric, kib << 10);
    mesh.run();
    EXPECT_EQ(mesh.said_besides("memlock_limit"), Said{}) << kib;
  }
}

}  // namespace
}  // namespace cm::bench::mesh_test
