// What holds on both RoCE and InfiniBand.
#include "conformance.hpp"

namespace verbs_double::testing {
namespace {

TEST(Conformance, BindingPicksAPortAndRefusesOneInUse) {
  const Endpoint host(RDMA_PS_TCP, local_address());
  const __be16 port = rdma_get_src_port(host.id);
  EXPECT_NE(port, 0);
  rdma_cm_id* second = nullptr;
  ASSERT_EQ(rdma_create_id(host.channel, &second, nullptr, RDMA_PS_TCP), 0);
  EXPECT_EQ(rdma_bind_addr(second, SocketAddress(local_address(), port).get()), -1);
  EXPECT_EQ(errno, EADDRINUSE);
  rdma_destroy_id(second);
}

TEST(Conformance, MoreThan512InlineBytesFailQpCreation) {
  Endpoint host(RDMA_PS_UDP, local_address());
  host.make_qp();
  ibv_qp_init_attr request = host.qp_request();
  request.cap.max_inline_data = 513;
  EXPECT_EQ(ibv_create_qp(host.pd, &request), nullptr);
  request.cap.max_inline_data = 512;
  ibv_qp* qp = ibv_create_qp(host.pd, &request);
  ASSERT_NE(qp, nullptr);
  EXPECT_EQ(request.cap.max_inline_data, 512U);
  ibv_qp_attr skips_init{.qp_state = IBV_QPS_RTR};
  EXPECT_EQ(ibv_modify_qp(qp, &skips_init, IBV_QP_STATE), EINVAL);
  ibv_destroy_qp(qp);
}

TEST(Conformance, SidrPadsPrivateData) {
  Pair pair(RDMA_PS_UDP, local_address(), local_address());
  EXPECT_EQ(pair.request.data, padded("request", 180));
  EXPECT_EQ(pair.reply.data, padded("reply", 136));
  EXPECT_EQ(pair.reply.param.ud.qp_num, pair.server.id->qp->qp_num);
  EXPECT_EQ(pair.reply.param.ud.qkey, 0x01234567U);
  pair.server.post_receives();
  ASSERT_EQ(pair.client.send("hello"), IBV_WC_SUCCESS);
  const ibv_wc wc = Endpoint::await(pair.server.receive_cq);
  EXPECT_EQ(pair.server.payload(wc), "hello");
  EXPECT_EQ(wc.src_qp, pair.client.id->qp->qp_num);
  EXPECT_FALSE(readable(pair.server.channel->fd, 0)) << "only the client hears of success";
}

TEST(Conformance, AnOversizeDatagramSucceedsAndGoesNowhere) {
  Pair pair(RDMA_PS_UDP, local_address(), local_address());
  pair.server.post_receives();
  const size_t mtu = size_t{128} << port_of(pair.client.id).active_mtu;
  EXPECT_EQ(pair.client.send(std::string(mtu + 1, 'x')), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.client.send("next"), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.server.receive(), "next");
}

TEST(Conformance, ArmingACqIsGoodForOneEvent) {
  Pair pair(RDMA_PS_UDP, local_address(), local_address());
  Endpoint& server = pair.server;
  server.post_receives();
  fcntl(server.completions->fd, F_SETFL, O_NONBLOCK);
  ASSERT_EQ(ibv_req_notify_cq(server.receive_cq, 0), 0);
  for (const char* text : {"one", "two"}) {
    pair.client.send(text);
    EXPECT_EQ(server.receive(), text);
  }
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  ASSERT_TRUE(readable(server.completions->fd));
  ASSERT_EQ(ibv_get_cq_event(server.completions, &cq, &context), 0);
  ibv_ack_cq_events(cq, 1);
  EXPECT_EQ(ibv_get_cq_event(server.completions, &cq, &context), -1);
  EXPECT_EQ(errno, EAGAIN);
}

TEST(Conformance, RcCarriesMessagesAndADisconnectFlushes) {
  Pair pair(RDMA_PS_TCP, local_address(), local_address());
  EXPECT_EQ(pair.request.data, padded("request", 56));
  EXPECT_EQ(pair.reply.data, padded("reply", 196));
  pair.server.post_receives(2);
  const std::string several_packets(5000, 'x');
  EXPECT_EQ(pair.client.send(several_packets), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.server.receive(), several_packets);
  ASSERT_EQ(rdma_disconnect(pair.client.id), 0);
  pair.server.expect(RDMA_CM_EVENT_DISCONNECTED);
  ASSERT_EQ(rdma_disconnect(pair.server.id), 0);
  pair.client.expect(RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_EQ(Endpoint::await(pair.server.receive_cq).status, IBV_WC_WR_FLUSH_ERR);
}

struct Refusal {
  rdma_port_space space;
  rdma_cm_event_type event;
  int no_listener;
  int rejected;
  size_t request_bytes;
  size_t reject_bytes;
};
constexpr Refusal kRefusals[] = {{RDMA_PS_TCP, RDMA_CM_EVENT_REJECTED, 8, 28, 56, 148},
                                 {RDMA_PS_UDP, RDMA_CM_EVENT_UNREACHABLE, 1, 2, 180, 136}};

TEST(Conformance, NoListenerAndARejectionHaveTheirOwnStatuses) {
  for (const Refusal& expected : kRefusals) {
    Endpoint server(expected.space, local_address());
    Endpoint early(expected.space, local_address());
    early.request(local_address(), rdma_get_src_port(server.id));
    EXPECT_EQ(early.expect(expected.event).status, expected.no_listener);

    Endpoint client(expected.space, local_address());
    client.request(local_address(), server.listen());
    server.take_request();
    ASSERT_EQ(rdma_reject(server.id, "no", 2), 0);
    const Event refusal = client.expect(expected.event);
    EXPECT_EQ(refusal.status, expected.rejected);
    EXPECT_EQ(refusal.data, padded("no", expected.reject_bytes));
  }
}

TEST(Conformance, TooMuchPrivateDataIsRefusedAtOnce) {
  for (const Refusal& expected : kRefusals) {
    Endpoint client(expected.space, local_address());
    ASSERT_EQ(client.resolve(local_address(), htons(1)).event, RDMA_CM_EVENT_ROUTE_RESOLVED);
    client.make_qp();
    const std::string data(expected.request_bytes + 1, 'x');
    rdma_conn_param param = carrying(data);
    EXPECT_EQ(rdma_connect(client.id, &param), -1);
    EXPECT_EQ(errno, EINVAL);
  }
}

TEST(Conformance, AMemberHearsItselfAndASendOnlyMemberHearsNothing) {
  Endpoint member(RDMA_PS_UDP, local_address());
  Endpoint sender(RDMA_PS_UDP, local_address());
  for (Endpoint* each : {&member, &sender}) {
    each->make_qp();
    each->post_receives();
  }
  const Event joined = member.join(kTestGroup);
  ASSERT_EQ(joined.event, RDMA_CM_EVENT_MULTICAST_JOIN);
  EXPECT_EQ(joined.param.ud.private_data, &member);
  EXPECT_EQ(joined.param.ud.qp_num, 0xffffffU);
  ASSERT_EQ(sender.join(kTestGroup, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER).event,
            RDMA_CM_EVENT_MULTICAST_JOIN);

  sender.send("from the sender");
  EXPECT_EQ(member.receive(), "from the sender");
  member.send("from itself");
  EXPECT_EQ(member.receive(), "from itself");
  EXPECT_FALSE(Endpoint::poll_once(sender.receive_cq));
}

TEST(Conformance, TeardownHasAnOrder) {
  Endpoint member(RDMA_PS_UDP, local_address());
  member.make_qp();
  ASSERT_EQ(member.join(kTestGroup).event, RDMA_CM_EVENT_MULTICAST_JOIN);
  ASSERT_EQ(ibv_destroy_qp(member.id->qp), EBUSY);
  ASSERT_EQ(ibv_destroy_cq(member.receive_cq), EBUSY);
  ASSERT_EQ(ibv_destroy_comp_channel(member.completions), EBUSY);
  ASSERT_EQ(ibv_dealloc_pd(member.pd), EBUSY);
  EXPECT_EQ(rdma_leave_multicast(member.id, SocketAddress(kTestGroup, htons(1)).get()), -1);
  EXPECT_EQ(errno, EADDRNOTAVAIL);
}

}  // namespace
}  // namespace verbs_double::testing
