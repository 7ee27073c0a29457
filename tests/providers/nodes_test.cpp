// Real nodes on one loop, given every event that a device or the connection manager can raise.
#include <random>

#include "bench.hpp"
#include "provider/providers.hpp"

namespace cm::bench::nodes_test {
namespace {

/// A node on dev0, and its peer on dev1.
class Pair {
  ReservedPort port_;

 public:
  Pair(Devices devices, const Mode& mode)
      : fabric(std::move(devices)),
        config(config_for(mode, mode.client, port_.number)),
        peer_config(config_for(mode, mode.server, port_.number)),
        provider_(make_provider(mode.provider, loop)),
        trace_(__FILE__, __LINE__, mode.name) {}

  void start() {
    if (is_server(peer_config.role)) {
      const auto accept = [this](Request request) {
        peer.emplace(loop, peer_config, std::move(request.backend));
      };
      listener_ = provider_->listen(peer_config, {accept, [](const Finding&) {}});
    } else {
      peer.emplace(loop, peer_config, provider_->create_backend(peer_config));
    }
    node.emplace(loop, config, provider_->create_backend(config));
  }
  bool comes_up() {
    start();
    return eventually(
               [&] { return node->has_ended() || (node->was_ready() && peer && peer->is_settled()); }) &&
           node->state() == State::Ready;
  }
  bool eventually(const std::function<bool()>& done) { return loop.run_until(done, Clock::now() + 20s); }
  /// Runs `count` handlers or so.
  void step(int count) {
    for (; count > 0; --count) {
      bool ran = false;
      loop.post([&] { ran = true; });
      loop.run_until([&] { return ran; });
    }
  }
  bool delivers(Destination destination = 0) {
    Channel* channel = node->channel();
    if (channel == nullptr || peer->channel() == nullptr || channel->reserve(1, 64).count == 0) return false;
    channel->send(1, 64, destination);
    return peer->channel()->receive().size() == 1;
  }
  /// "ready", "recovered from CAUSE", or the cause of its failure.
  std::string outcome() {
    step(50);
    if (node->state() != State::Ready) return causes_of(node->findings());
    EXPECT_TRUE(delivers());
    return node->recoveries() == 0 ? "ready"
                                   : "recovered from " + causes_of(node->findings(), Severity::Warning);
  }

  CheckedFabric fabric;
  EventLoop loop;
  NodeConfig config;
  NodeConfig peer_config;

 private:
  std::unique_ptr<Provider> provider_;
  std::unique_ptr<Listener> listener_;
  testing::ScopedTrace trace_;

 public:
  std::optional<Node> node;
  std::optional<Node> peer;
};

std::string outcome_of(ibv_event_type type, Role role) {
  switch (type) {
    case IBV_EVENT_DEVICE_FATAL: return "device_removed";
    case IBV_EVENT_CQ_ERR: return "system_error";
    case IBV_EVENT_PORT_ERR: return is_connected(role) ? "ready" : "recovered from port_down";
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR: return is_connected(role) ? "ready" : "recovered from system_error";
    default: return "ready";
  }
}

TEST(Events, EveryAsyncEventIsHandled) {
  for (const Mode& mode : all_modes) {
    for (int number = 0; number <= IBV_EVENT_GID_CHANGE; ++number) {
      const auto type = static_cast<ibv_event_type>(number);
      Pair pair(subnet(), mode);
      ASSERT_TRUE(pair.comes_up());
      pair.fabric.post_async_event("dev0", type);
      EXPECT_EQ(pair.outcome(), outcome_of(type, mode.client)) << ibv_event_type_str(type);
    }
  }
}

std::string outcome_of(rdma_cm_event_type type, Role role) {
  switch (type) {
    case RDMA_CM_EVENT_DEVICE_REMOVAL: return "device_removed";
    case RDMA_CM_EVENT_ADDR_ERROR:
    case RDMA_CM_EVENT_CONNECT_ERROR:
    case RDMA_CM_EVENT_UNREACHABLE:
    case RDMA_CM_EVENT_REJECTED: return "peer_unreachable";
    case RDMA_CM_EVENT_ROUTE_ERROR: return "no_subnet_manager";
    case RDMA_CM_EVENT_ADDR_CHANGE: return is_multicast(role) ? "recovered from outage" : "ready";
    case RDMA_CM_EVENT_MULTICAST_ERROR:
      return is_multicast(role) ? "recovered from no_subnet_manager" : "ready";
    default: return "ready";
  }
}

TEST(Events, EveryCmEventIsHandled) {
  for (const Mode& mode : {multicast, ud_cma, rc_cma}) {
    for (int number = 0; number <= RDMA_CM_EVENT_TIMEWAIT_EXIT; ++number) {
      const auto type = static_cast<rdma_cm_event_type>(number);
      // A request names a new id, and the library itself acts on a response.
      if (type == RDMA_CM_EVENT_CONNECT_REQUEST || type == RDMA_CM_EVENT_CONNECT_RESPONSE) continue;
      Pair pair(subnet(), mode);
      ASSERT_TRUE(pair.comes_up());
      pair.fabric.post_cm_event("dev0", type, -ETIMEDOUT);
      if (type == RDMA_CM_EVENT_DISCONNECTED) {
        EXPECT_TRUE(pair.eventually([&] { return pair.node->peer_closed(); }));
      } else {
        EXPECT_EQ(pair.outcome(), outcome_of(type, mode.client)) << rdma_event_str(type);
      }
    }
  }
}

TEST(Events, OneForAnotherStepDoesNotEndAJoin) {
  Pair pair(subnet(), multicast);
  pair.fabric.silence(CmStep::Join);
  pair.start();
  ASSERT_TRUE(pair.eventually([&] { return pair.node->state() == State::Joining; }));
  for (const auto type :
       {RDMA_CM_EVENT_ADDR_RESOLVED, RDMA_CM_EVENT_ROUTE_RESOLVED, RDMA_CM_EVENT_ESTABLISHED})
    pair.fabric.post_cm_event("dev0", type);
  pair.step(50);
  EXPECT_EQ(pair.node->state(), State::Joining);
}

TEST(Recovery, DatagramsFlowAgainAfterALinkFlap) {
  for (const Mode& mode : {multicast, ud_cma, ud_scm}) {
    for (const Devices& devices : {subnet(), soft_roce(2)}) {
      Pair pair(devices, mode);
      ASSERT_TRUE(pair.comes_up());
      for (const char* device : {"dev0", "dev1"}) pair.fabric.set_port_state(device, IBV_PORT_DOWN);
      ASSERT_TRUE(pair.eventually([&] { return pair.node->state() == State::Pausing; }));
      for (const char* device : {"dev0", "dev1"}) pair.fabric.set_port_state(device, IBV_PORT_ACTIVE);
      ASSERT_TRUE(pair.eventually([&] { return pair.node->recoveries() + pair.peer->recoveries() == 2; }));
      EXPECT_EQ(pair.outcome(), "recovered from port_down");
    }
  }
}

TEST(Recovery, EveryOneOfManyGroupsIsJoinedAgain) {
  Pair pair(subnet(), multicast);
  while (pair.config.groups.size() < 150) pair.config.groups.push_back(pair.config.groups.back().plus(1));
  pair.peer_config.groups = pair.config.groups;
  ASSERT_TRUE(pair.comes_up());
  pair.fabric.lose_memberships("dev1");
  ASSERT_TRUE(pair.eventually([&] { return pair.peer->recoveries() == 1; }));
  for (Destination group = 0; group < 150; ++group) {
    EXPECT_TRUE(pair.delivers(group)) << group;
  }
}

// A send may still be using it: ibv_post_send(3).
TEST(Recovery, RejoinKeepsTheAddressHandleOfEarlierSends) {
  Pair pair(subnet(), multicast);
  ASSERT_TRUE(pair.comes_up());
  for (std::uint64_t round = 1; round <= 3; ++round) {
    pair.fabric.lose_memberships("dev0");
    ASSERT_TRUE(pair.eventually([&] { return pair.node->recoveries() == round; }));
  }
  EXPECT_EQ(pair.fabric.ahs().size(), 1);
  EXPECT_TRUE(pair.delivers());
}

TEST(Recovery, GivesUpWithTheFirstCause) {
  Pair pair(subnet(), multicast);
  pair.config.timeout = 500ms;
  ASSERT_TRUE(pair.comes_up());
  pair.fabric.refuse(CmStep::Join);
  pair.fabric.lose_memberships("dev0");
  ASSERT_TRUE(pair.eventually([&] { return pair.node->has_ended(); }));
  ASSERT_EQ(pair.outcome(), "outage");
  // The subnet manager may be to blame.
  EXPECT_EQ(pair.node->findings().front().confidence, Confidence::Likely);
}

TEST(GroupMtu, IsCheckedBeforeTheJoinOrForANewGroupAfterIt) {
  for (const bool exists : {true, false}) {
    for (const std::uint32_t size : {2048, 2049}) {
      Pair pair(subnet(), multicast);
      pair.config.plan.size = size;
      pair.config.query_group_mtu = [&](const PathFacts& facts) {
        return exists || !facts.groups.empty() ? std::optional(2048U) : std::nullopt;
      };
      pair.comes_up();
      EXPECT_EQ(pair.outcome(), size == 2048 ? "ready" : "group_mtu");
      EXPECT_EQ(pair.fabric.qps().size(), exists && size == 2049 ? 1 : 2);
    }
  }
}

void disturb(Pair& pair, std::mt19937& random) {
  const char* device = random() % 2 == 0 ? "dev0" : "dev1";
  const auto step = static_cast<CmStep>(random() % 5);
  constexpr rdma_cm_event_type unasked[] = {RDMA_CM_EVENT_ADDR_CHANGE,  RDMA_CM_EVENT_MULTICAST_ERROR,
                                            RDMA_CM_EVENT_DISCONNECTED, RDMA_CM_EVENT_TIMEWAIT_EXIT,
                                            RDMA_CM_EVENT_REJECTED,     RDMA_CM_EVENT_DEVICE_REMOVAL};
  switch (random() % 12) {
    case 0: return pair.fabric.set_port_state(device, IBV_PORT_DOWN);
    case 1: return pair.fabric.set_port_state(device, IBV_PORT_ACTIVE);
    case 2: return pair.fabric.silence(step, device);
    case 3: return pair.fabric.refuse(step, -ETIMEDOUT, device);
    case 4: return pair.fabric.restore(step);
    case 5: return pair.fabric.fail_call(1 + random() % 20, ENOMEM);
    case 6: return pair.fabric.post_cm_event(device, unasked[random() % std::size(unasked)], -ENETRESET);
    case 7:
    case 8:
      return pair.fabric.post_async_event(device,
                                          static_cast<ibv_event_type>(random() % (IBV_EVENT_GID_CHANGE + 1)));
    case 9: return pair.node->report_fault(call_failed("ibv_post_send", EIO));
    default: return pair.fabric.lose_memberships(device);
  }
}

TEST(RandomWalks, NodesComeToRestAndLeakNothing) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Pair pair(seed % 2 == 0 ? subnet() : soft_roce(2), all_modes[seed % std::size(all_modes)]);
    pair.config.timeout = pair.peer_config.timeout = 30ms;
    if (seed % 3 == 0) pair.config.patience = 10ms;
    pair.start();
    for (int turn = 0; turn < 12; ++turn) {
      pair.step(static_cast<int>(random() % 16));
      disturb(pair, random);
    }
    // Some are destroyed as they are, and some closed at once. The others must come to rest by themselves.
    if (seed % 7 == 0) continue;
    if (seed % 7 == 1) pair.node->close();
    for (std::optional<Node>* each : {&pair.node, &pair.peer}) {
      if (!*each) continue;
      Node& node = **each;
      ASSERT_TRUE(pair.eventually([&] { return node.has_ended() || node.state() == State::Ready; }));
      EXPECT_EQ(node.state() == State::Failed,
                node.state() != State::Closed && !causes_of(node.findings()).empty());
      node.close();
      ASSERT_TRUE(pair.eventually([&] { return node.has_ended(); }));
    }
  }
}

}  // namespace
}  // namespace cm::bench::nodes_test
