// What only the double can do: other hardware, faults and inspection.
#include "fabric.hpp"

#include <ifaddrs.h>
#include <infiniband/ib.h>

#include <thread>

#include "test_endpoint.hpp"

namespace verbs_double::testing {
namespace {

const char* const kFirst = "127.0.0.1";
const char* const kSecond = "127.0.0.2";
const char* const kGroup = "239.1.2.3";

void expect_clean(const Fabric& fabric) {
  EXPECT_EQ(fabric.live_objects(), (std::map<std::string, size_t>{}));
  EXPECT_EQ(fabric.violations(), std::vector<std::string>{});
}

struct Member : Endpoint {
  explicit Member(const std::string& address) : Endpoint(RDMA_PS_UDP, address) {
    make_qp();
    post_receives();
    joined = join(kGroup);
  }
  Event joined{};
};

TEST(Double, InfinibandUnicastHasALidAndNoGrh) {
  const Fabric fabric(preset("partitioned"));
  {
    Pair pair(RDMA_PS_UDP, "127.0.1.2", "127.0.1.1");
    pair.server.post_receives();
    pair.client.send("hello");
    const ibv_wc wc = Endpoint::await(pair.server.receive_cq);
    EXPECT_EQ(pair.server.payload(wc), "hello");
    EXPECT_EQ(wc.slid, 2);
    EXPECT_FALSE(wc.wc_flags & IBV_WC_GRH);
  }
  EXPECT_EQ(fabric.qps().at(0).attr.pkey_index, 1);
  EXPECT_EQ(fabric.ahs().at(0).attr.dlid, 1);
  expect_clean(fabric);
}

TEST(Double, LimitedMembersGetNoPathAndHearOnlyFullMembers) {
  const Fabric fabric(preset("partitioned"));
  EXPECT_EQ(Endpoint(RDMA_PS_TCP, "127.0.1.2").resolve("127.0.1.3", 1).status, -EINVAL);
  Member full("127.0.1.1");
  Member limited("127.0.1.2");
  Member other_limited("127.0.1.3");
  const SocketAddress mgid("ff12:4001:8001::f01:203");
  EXPECT_EQ(memcmp(&full.joined.param.ud.ah_attr.grh.dgid, &mgid.ipv6.sin6_addr, sizeof(ibv_gid)), 0);
  limited.send("hello");
  EXPECT_EQ(full.receive(), "hello");
  EXPECT_FALSE(Endpoint::poll_once(other_limited.receive_cq));
}

TEST(Double, ChildInterfacesAndAfIbBothChooseThePartition) {
  const Fabric fabric(preset("partitioned"));
  ifaddrs* interfaces = nullptr;
  ASSERT_EQ(getifaddrs(&interfaces), 0);
  EXPECT_STREQ(interfaces->ifa_next->ifa_name, "ib0.8001");
  freeifaddrs(interfaces);

  const Endpoint child(RDMA_PS_UDP, "127.0.1.2");
  EXPECT_EQ(ntohs(child.id->route.addr.addr.ibaddr.pkey), 0x8001);
  sockaddr_ib address{AF_IB, htons(0x8001)};
  memcpy(&address.sib_addr, &child.id->route.addr.addr.ibaddr.sgid, sizeof address.sib_addr);
  rdma_cm_id* id = nullptr;
  ASSERT_EQ(rdma_create_id(child.channel, &id, nullptr, RDMA_PS_UDP), 0);
  ASSERT_EQ(rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&address)), 0);
  EXPECT_STREQ(id->verbs->device->name, "mlx5_1");
  EXPECT_EQ(ntohs(id->route.addr.addr.ibaddr.pkey), 0x8001);
  rdma_destroy_id(id);
}

TEST(Double, IwarpHasNoUdNoPaddingAndNoPatience) {
  const Fabric fabric(soft_iwarp(2));
  {
    EXPECT_THROW(Endpoint(RDMA_PS_UDP, kFirst).make_qp(), std::system_error);
    Pair pair(RDMA_PS_TCP, kFirst, kSecond);
    EXPECT_EQ(pair.request.data, "request");
    pair.server.post_receives(1);
    EXPECT_EQ(pair.client.send("one"), IBV_WC_SUCCESS);
    EXPECT_NE(pair.client.send("two"), IBV_WC_SUCCESS);
    pair.client.expect(RDMA_CM_EVENT_DISCONNECTED);
    pair.server.expect(RDMA_CM_EVENT_DISCONNECTED);
  }
  expect_clean(fabric);
}

TEST(Double, RcWaitsForAReceiveAndFailsWhenThePeerIsGone) {
  const Fabric fabric(soft_roce(2));
  Pair pair(RDMA_PS_TCP, kFirst, kSecond);
  ASSERT_EQ(pair.client.post_send("early"), 0);
  EXPECT_FALSE(Endpoint::poll_once(pair.client.send_cq));
  std::thread([&] { pair.server.post_receives(1); }).join();
  EXPECT_EQ(Endpoint::await(pair.client.send_cq).status, IBV_WC_SUCCESS);
  ASSERT_EQ(pair.client.post_send("late"), 0);
  rdma_destroy_qp(pair.server.id);
  EXPECT_EQ(Endpoint::await(pair.client.send_cq).status, IBV_WC_RETRY_EXC_ERR);
}

TEST(Double, UnsignalledSendsFillTheQueue) {
  const Fabric fabric(soft_roce(2));
  Pair pair(RDMA_PS_UDP, kFirst, kSecond);
  for (uint32_t i = 1; i < Endpoint::kDepth; ++i) ASSERT_EQ(pair.client.post_send("x", 0), 0);
  ASSERT_EQ(pair.client.post_send("x"), 0);
  EXPECT_EQ(pair.client.post_send("x"), ENOMEM);
  Endpoint::await(pair.client.send_cq);
  EXPECT_EQ(pair.client.post_send("x"), 0);
}

TEST(Double, DeviceMemoryTheWrApiAndTimestampsWorkTogether) {
  const Fabric fabric(infiniband(1));
  {
    Member host(kFirst);
    ibv_context* context = host.id->verbs;
    ibv_alloc_dm_attr size{5};
    ibv_dm* dm = ibv_alloc_dm(context, &size);
    ASSERT_EQ(ibv_memcpy_to_dm(dm, 0, "hello", 5), 0);
    ibv_mr* mr = ibv_reg_dm_mr(host.pd, dm, 0, 5, IBV_ACCESS_ZERO_BASED);
    ibv_cq_init_attr_ex cq_request{.cqe = 1, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
    ibv_cq_ex* cq = ibv_create_cq_ex(context, &cq_request);
    ibv_qp_init_attr_ex request{.send_cq = ibv_cq_ex_to_cq(cq),
                                .recv_cq = ibv_cq_ex_to_cq(cq),
                                .cap = {1, 1, 1, 1},
                                .qp_type = IBV_QPT_UD,
                                .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                .pd = host.pd,
                                .send_ops_flags = IBV_QP_EX_WITH_SEND};
    {
      const Endpoint sender(RDMA_PS_UDP, kFirst);
      ASSERT_EQ(rdma_create_qp_ex(sender.id, &request), 0);
      ibv_ah* ah = ibv_create_ah(host.pd, &host.joined.param.ud.ah_attr);
      ibv_qp_ex* qp = ibv_qp_to_qp_ex(sender.id->qp);
      ibv_wr_start(qp);
      qp->wr_flags = IBV_SEND_SIGNALED;
      ibv_wr_send(qp);
      ibv_wr_set_ud_addr(qp, ah, 0xffffff, RDMA_UDP_QKEY);
      ibv_wr_set_sge(qp, mr->lkey, 0, 5);
      EXPECT_EQ(ibv_wr_complete(qp), 0);
      ibv_destroy_ah(ah);
    }
    EXPECT_EQ(host.receive(), "hello");
    ibv_poll_cq_attr poll_request{};
    ASSERT_EQ(ibv_start_poll(cq, &poll_request), 0);
    EXPECT_GT(ibv_wc_read_completion_ts(cq), 0U);
    EXPECT_EQ(ibv_next_poll(cq), ENOENT);
    ibv_end_poll(cq);
    ibv_destroy_cq(ibv_cq_ex_to_cq(cq));
    ibv_dereg_mr(mr);
    ibv_free_dm(dm);
  }
  expect_clean(fabric);
}

TEST(Double, TheHookDropsDuplicatesAndAltersForOneDestination) {
  Fabric fabric(soft_roce(3));
  fabric.on_packet([](Packet& packet) {
    if (packet.destination_device == "rxe0") return Verdict::Drop;
    if (packet.destination_device == "rxe2") return Verdict::Deliver;
    packet.bytes[0] = 'j';
    return Verdict::Duplicate;
  });
  Member first(kFirst);
  Member second(kSecond);
  Member third("127.0.0.3");
  first.send("hello");
  EXPECT_FALSE(Endpoint::poll_once(first.receive_cq));
  for (int copy = 0; copy < 2; ++copy) EXPECT_EQ(second.receive(), "jello");
  EXPECT_EQ(third.receive(), "hello");
}

TEST(Double, LinksMembershipsAndDevicesCanBeLost) {
  Fabric fabric(infiniband(2));
  Member first(kFirst);
  Member second(kSecond);
  fabric.lose_memberships("mlx5_1");
  EXPECT_EQ(second.expect(RDMA_CM_EVENT_MULTICAST_ERROR).status, -ENETRESET);
  first.send("unheard");
  EXPECT_FALSE(Endpoint::poll_once(second.receive_cq));

  fabric.set_port_state("mlx5_0", IBV_PORT_DOWN);
  ibv_async_event event{};
  ASSERT_EQ(ibv_get_async_event(first.id->verbs, &event), 0);
  EXPECT_EQ(event.event_type, IBV_EVENT_PORT_ERR);
  ibv_ack_async_event(&event);
  EXPECT_EQ(first.send("down"), IBV_WC_WR_FLUSH_ERR);
  fabric.set_port_state("mlx5_0", IBV_PORT_ACTIVE);
  EXPECT_EQ(first.send("up again"), IBV_WC_WR_FLUSH_ERR);

  fabric.remove_device("mlx5_1");
  second.expect(RDMA_CM_EVENT_DEVICE_REMOVAL);
}

TEST(Double, CallsAndStepsFailOnRequest) {
  Fabric fabric(infiniband(2));
  fabric.fail_call("ibv_create_cq", 2, ENOMEM);
  EXPECT_THROW(Member{kFirst}, std::system_error);
  EXPECT_EQ(fabric.failed_call(), "ibv_create_cq");
  EXPECT_EQ(fabric.calls().at(2), "rdma_bind_addr");
  fabric.refuse(CmStep::Join, -EINVAL, "mlx5_0");
  EXPECT_EQ(Member(kFirst).joined.status, -EINVAL);
  EXPECT_EQ(Member(kSecond).joined.status, 0);
  fabric.silence(CmStep::Connect);
  {
    Endpoint client(RDMA_PS_TCP, kFirst);
    client.request(kSecond, 1);
    EXPECT_FALSE(readable(client.channel->fd, 0));
  }
  fabric.set_memlock_limit(4096);
  EXPECT_THROW(Member{kSecond}, std::system_error);
  expect_clean(fabric);
}

TEST(Double, LeaksAndCallsThatWouldBlockAreReported) {
  const Fabric fabric(soft_roce(2));
  {
    const Endpoint host(RDMA_PS_UDP, kFirst);
    ibv_alloc_pd(host.id->verbs);
    ASSERT_EQ(rdma_resolve_addr(host.id, nullptr, SocketAddress(kSecond).get(), kPatienceMs), 0);
    rdma_cm_event* event = nullptr;
    ASSERT_EQ(rdma_get_cm_event(host.channel, &event), 0);
  }
  EXPECT_EQ(fabric.live_objects(), (std::map<std::string, size_t>{{"pd", 1}, {"unacked cm event", 1}}));
  EXPECT_EQ(
      fabric.violations(),
      std::vector<std::string>{"rdma_destroy_id: blocks on an unacknowledged RDMA_CM_EVENT_ADDR_RESOLVED"});
}

}  // namespace
}  // namespace verbs_double::testing
