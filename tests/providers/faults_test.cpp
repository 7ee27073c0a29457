// Whole runs on a fabric that refuses, loses, damages and breaks.
#include <set>

#include "bench.hpp"
#include "device/machine_limits.hpp"
#include "traffic/payload.hpp"

namespace cm::bench::faults_test {
namespace {

TEST(Refusals, EachStepsErrorHasItsCause) {
  const std::tuple<Mode, CmStep, int, const char*> cases[] = {
      {multicast, CmStep::Join, -EINVAL, "join_refused"},
      {multicast, CmStep::Join, -ETIMEDOUT, "no_subnet_manager"},
      {multicast, CmStep::ResolveAddress, -ENODEV, "no_rdma_on_interface"},
      {ud_cma, CmStep::ResolveAddress, -ETIMEDOUT, "peer_unreachable"},
      // A running manager never refuses a port the path to itself.
      {ud_cma, CmStep::ResolveRoute, -EINVAL, "no_subnet_manager"},
      {rc_cma, CmStep::ResolveRoute, -ETIMEDOUT, "no_subnet_manager"},
      {ud_cma, CmStep::Connect, 1, "no_listener"},
      {ud_cma, CmStep::Connect, 2, "peer_rejected"},
      {rc_cma, CmStep::Connect, -ETIMEDOUT, "peer_unreachable"}};
  for (const auto& [mode, step, status, name] : cases) {
    Bench bench(subnet(), mode);
    bench.fabric.refuse(step, status);
    bench.client.run();
    EXPECT_EQ(bench.client.causes(), name) << bench.client.message();
  }
}

TEST(Refusals, SilentStepsTimeOut) {
  const std::tuple<Mode, CmStep, const char*> cases[] = {{multicast, CmStep::Join, "no_subnet_manager"},
                                                         {ud_cma, CmStep::ResolveAddress, "peer_unreachable"},
                                                         {rc_cma, CmStep::ResolveRoute, "no_subnet_manager"},
                                                         {ud_cma, CmStep::Connect, "peer_unreachable"}};
  for (const auto& [mode, step, name] : cases) {
    Bench bench(subnet(), mode);
    bench.fabric.silence(step);
    bench.client.traffic.timeout = 400ms;
    bench.client.run();
    EXPECT_EQ(bench.client.causes(), name) << bench.client.message();
  }
}

TEST(Refusals, ServerWhoseAnswerIsLostTimesOut) {
  Bench bench(subnet(), rc_cma);
  bench.fabric.silence(CmStep::Accept);
  bench.server.traffic.timeout = 400ms;
  bench.run();
  EXPECT_EQ(bench.server.causes(), "peer_unreachable");
  EXPECT_EQ(bench.client.causes(), "peer_rejected");
}

TEST(Refusals, PatientClientTriesUntilItsServerIsThere) {
  for (const Mode& mode : {ud_cma, rc_cma, rc_scm}) {
    Bench bench(subnet(), mode);
    bench.client.node.patience = 20s;
    std::jthread late([&] {
      std::this_thread::sleep_for(150ms);
      bench.server.run();
    });
    bench.client.run();
    late.join();
    EXPECT_EQ(bench.client.causes() + bench.server.causes(), "");
    EXPECT_EQ(bench.client.inflow().received, 10U);
  }
}

TEST(Refusals, DeviceListThatIsDeniedIsNotAnEmptyOne) {
  Bench bench(subnet(), rc_scm);
  bench.fabric.fail_call("ibv_get_device_list", 1, EPERM);
  bench.client.run();
  EXPECT_EQ(bench.client.causes(), "permission_denied");
}

TEST(Memlock, QueuesShrinkToFitAndNoRoomIsAFinding) {
  for (const std::size_t limit : {65536, 1024}) {
    Bench bench(soft_roce(2), multicast);
    bench.fabric.set_memlock_limit(limit);
    bench.client.receive_depth.reset();
    bench.client.node.role = Role::MulticastReceiver;
    bench.client.traffic.wait = 1ms;
    bench.client.run();
    // A process that may lock any amount has run out of something else.
    EXPECT_EQ(bench.client.causes(), limit == 65536     ? "no_traffic"
                                     : lockable_bytes() ? "memlock_limit"
                                                        : "resource_limit");
  }
}

TEST(Packets, LossDuplicationAndDamageAreCountedExactlyOnBothEnds) {
  for (const Mode& mode : {multicast, ud_cma, ud_scm}) {
    Bench bench(subnet(), mode);
    bench.both([](End& end) { end.traffic.count = 40; });
    bench.client.traffic.receivers = is_multicast(mode.client) ? 1 : 0;
    bench.fabric.on_packet([](verbs_double::Packet& packet) {
      const auto size = static_cast<std::uint32_t>(packet.bytes.size());
      const Header header = read_packet(std::as_bytes(std::span(packet.bytes)).data(), size, size).header;
      if (packet.destination_device != "dev1" || header.kind != Kind::Data) return Fate::Deliver;
      if (header.sequence == 7) packet.bytes.back() ^= 1;
      return header.sequence % 10 == 9 ? Fate::Drop : header.sequence < 3 ? Fate::Duplicate : Fate::Deliver;
    });
    bench.run();
    for (const End* end : {&bench.client, &bench.server}) {
      const Flow& flow = end->result.flows.at(0);
      EXPECT_EQ(std::tie(flow.received, flow.lost, flow.duplicated, flow.corrupt),
                std::tuple(35U, 4U, 3U, 1U));
      EXPECT_EQ(end->causes(), "corruption loss");
    }
  }
}

TEST(Packets, RcCheckFindsOneDamagedMessage) {
  for (const Mode& mode : {rc_cma, rc_scm}) {
    Bench bench(subnet(), mode);
    bench.both([](End& end) { end.traffic.size = 9000; });
    bench.client.node.plan.check = true;
    bench.fabric.on_packet([count = 0](verbs_double::Packet& packet) mutable {
      if (++count == 5 || count == 8) packet.bytes.at(8500) ^= 4;
      return Fate::Deliver;
    });
    bench.run();
    for (const End* end : {&bench.client, &bench.server}) {
      EXPECT_EQ(end->causes(), "corruption");
      EXPECT_EQ(end->inflow().corrupt, 1U);
      EXPECT_EQ(end->ping_pong.damaged_page, 2U);
    }
  }
}

TEST(Packets, RcDamageInOneDirectionFailsBothEnds) {
  for (const Mode& mode : {rc_cma, rc_scm}) {
    for (const int damaged : {5, 20}) {  // The client's third message, and the server's last.
      Bench bench(subnet(), mode);
      bench.client.node.plan.check = true;
      bench.fabric.on_packet([damaged, count = 0](verbs_double::Packet& packet) mutable {
        if (++count == damaged) packet.bytes.at(50) ^= 4;
        return Fate::Deliver;
      });
      bench.run();
      EXPECT_EQ(bench.client.causes() + " " + bench.server.causes(), "corruption corruption");
      const Flow& sent = (damaged == 5 ? bench.client : bench.server).result.flows.at(0);
      EXPECT_EQ(std::tie(sent.sent, sent.received, sent.corrupt), std::tuple(10U, 9U, 1U));
    }
  }
}

TEST(Packets, RcPathThatDiesEndsBothEnds) {
  for (const Mode& mode : {rc_cma, rc_scm}) {
    Bench bench(subnet(), mode);
    bench.fabric.on_packet(
        [count = 0](verbs_double::Packet&) mutable { return ++count > 6 ? Fate::Drop : Fate::Deliver; });
    bench.run();
    EXPECT_EQ(bench.client.causes() + " " + bench.server.causes(), "peer_lost peer_lost");
    EXPECT_NE(bench.client.message().find("does not acknowledge"), std::string::npos)
        << bench.client.message();
    EXPECT_FALSE(bench.client.ping_pong.elapsed);
  }
}

TEST(Outages, ReceiverRejoinsAndThenLosesNothing) {
  for (const bool flap : {false, true}) {
    Bench bench(subnet(), multicast);
    bench.client.traffic.receivers = 1;
    bench.before_client = [&] {
      if (!flap) return bench.fabric.lose_memberships("dev1");
      bench.fabric.set_port_state("dev1", IBV_PORT_DOWN);
      std::this_thread::sleep_for(50ms);
      bench.fabric.set_port_state("dev1", IBV_PORT_ACTIVE);
    };
    ASSERT_TRUE(bench.passes());
    EXPECT_EQ(bench.server.causes(Severity::Warning), flap ? "port_down" : "outage");
  }
}

// Calls `act` once, on the end's own thread, when its traffic is under way.
void once_running(End& end, std::function<void()> act) {
  end.observer.tickers = {{1ms, [act = std::move(act)](Duration, const Totals& totals) mutable {
                             if (act && totals.sent + totals.received > 0) std::exchange(act, nullptr)();
                           }}};
}

void make_endless(Bench& bench) {
  bench.stop_together = true;
  bench.both([](End& end) {
    end.traffic.count = 1U << 30;
    end.traffic.rate = 1000;
  });
}

TEST(Outages, DeviceRemovalEndsARunWithItsCounts) {
  for (const Mode& mode : all_modes) {
    Bench bench(soft_roce(2), mode);
    make_endless(bench);
    once_running(bench.client, [&] {
      if (bench.client.provider == "cma") return bench.fabric.remove_device("dev0");
      bench.fabric.post_async_event("dev0", IBV_EVENT_DEVICE_FATAL);
    });
    bench.server.traffic.wait = 0s;
    bench.run();
    EXPECT_GT(bench.client.result.flows.at(0).sent, 0U);
    EXPECT_NE(bench.client.causes().find("device_removed"), std::string::npos) << bench.client.causes();
  }
}

// Whether a run may pass without a word when this call fails.
bool is_optional(const std::string& call, std::size_t nth) {
  static const std::set<std::string> tried_again{"ibv_create_qp", "ibv_create_qp_ex", "rdma_create_qp_ex",
                                                 "ibv_get_cq_event", "rdma_get_cm_event"};
  // The port that drops out of a listing may be the other host's.
  const bool lists_ports =
      call.starts_with("ibv_query_") || call == "ibv_open_device" || call == "ibv_get_device_list";
  // Each end's first post has room for the whole run.
  const bool comes_too_late = call == "rdma_disconnect" || (call == "ibv_post_recv" && nth > 2);
  return tried_again.contains(call) || lists_ports || comes_too_late;
}

struct SweepCase {
  Mode mode;
  Features features;
};

class Sweep : public testing::TestWithParam<SweepCase> {
 protected:
  static std::unique_ptr<Bench> make_bench(Duration timeout) {
    Devices devices = subnet();
    for (DeviceSpec& device : devices) device.ports[0].pkeys.resize(1);
    auto bench = std::make_unique<Bench>(devices, GetParam().mode);
    bench->stop_together = true;
    bench->both([&](End& end) {
      end.traffic.count = 2;
      end.traffic.timeout = timeout;
      end.traffic.wait = 4 * timeout;
      end.node.queues.features = GetParam().features;
    });
    return bench;
  }
};

// The two ends interleave differently each time, so calls are counted by name.
TEST_P(Sweep, EveryFailingCallIsAFindingAndLeaksNothing) {
  std::map<std::string, std::size_t> counts;
  {
    const auto healthy = make_bench(20s);
    ASSERT_TRUE(healthy->passes());
    for (const std::string& call : healthy->fabric.calls()) ++counts[call];
  }
  for (const auto& [call, count] : counts) {
    for (std::size_t nth = 1; nth <= count; ++nth) {
      SCOPED_TRACE(call + " " + std::to_string(nth));
      std::unique_ptr<Bench> bench;
      // A short timeout saves the wait for lost messages, but on a busy host it may come before the call.
      for (const Duration timeout : {30ms, 1000ms}) {
        bench.reset();
        bench = make_bench(timeout);
        bench->fabric.fail_call(call, nth, EIO);
        bench->run();
        if (!bench->fabric.failed_call().empty() || (bench->client.causes() + bench->server.causes()).empty())
          break;
      }
      Findings findings = bench->client.result.findings;
      for (const Finding& finding : bench->server.result.findings) findings.push_back(finding);
      for (const Finding& finding : findings) EXPECT_FALSE(finding.message.empty() || finding.fix.empty());
      if (first_error(findings) != nullptr) continue;
      EXPECT_EQ(bench->server.inflow().received, 2U);
      // An RC end says nothing of a fault in its last turn, and that turn may follow the arming at once.
      if (call == "ibv_req_notify_cq" && is_connected(GetParam().mode.client)) continue;
      EXPECT_TRUE(!findings.empty() || bench->fabric.failed_call().empty() || is_optional(call, nth));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Calls, Sweep,
    testing::Values(SweepCase{multicast}, SweepCase{ud_cma}, SweepCase{ud_scm}, SweepCase{rc_cma},
                    SweepCase{rc_scm},
                    SweepCase{rc_cma, {.timestamps = true, .device_memory = true, .new_send_api = true}}));

TEST(Threads, EachQpCarriesItsOwnFlow) {
  for (const Mode& mode : {multicast, ud_cma, ud_scm}) {
    Bench bench(subnet(), mode);
    bench.both([&](End& end) {
      end.tuning = {Polling::Adaptive, 3};
      end.groups = is_multicast(mode.client) ? 3 : 1;
      end.traffic.count = 50;
      end.observer.tickers = {{1ms, [](Duration, const Totals&) {}}};
    });
    ASSERT_TRUE(bench.passes());
    EXPECT_EQ(bench.fabric.qps().size(), 6);
    EXPECT_EQ(bench.server.result.flows.size(), is_multicast(mode.client) ? 3 : 6);
    for (const Flow& flow : bench.server.result.flows) EXPECT_EQ(flow.received, 50U);
  }
}

TEST(Threads, NodesRecoverUnderRunningPumps) {
  Bench bench(subnet(), multicast);
  make_endless(bench);
  bench.both([](End& end) {
    end.tuning.threads = end.groups = 2;
    end.max_loss = 100;
  });
  // Each time that 50 more have arrived, the next fault strikes.
  const std::function<void()> faults[] = {[&] { bench.fabric.lose_memberships("dev0"); },
                                          [&] { bench.fabric.post_async_event("dev0", IBV_EVENT_QP_FATAL); },
                                          [&] { bench.fabric.lose_memberships("dev1"); },
                                          [&] { bench.fabric.fail_call("ibv_post_recv", 1, EIO); },
                                          [&] { bench.fabric.remove_device("dev1"); }};
  std::size_t struck = 0;
  std::uint64_t next = 50;
  bench.server.observer.tickers = {{1ms, [&](Duration, const Totals& totals) {
                                      if (totals.received < next || struck == std::size(faults)) return;
                                      next = totals.received + 50;
                                      faults[struck++]();
                                    }}};
  bench.run();
  EXPECT_EQ(bench.server.causes(), "device_removed");
  EXPECT_EQ(bench.client.causes(), "interrupted");
  EXPECT_NE(bench.client.causes(Severity::Warning).find("system_error"), std::string::npos);
}

}  // namespace
}  // namespace cm::bench::faults_test
