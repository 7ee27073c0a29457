// What the double and one soft-RoCE host must agree on. RDMA_TEST_ADDRESS is an IPv4 address of the device.
#include <cstdlib>

#include "test_endpoint.hpp"

namespace verbs_double::testing {
namespace {

const char* const kGroup = "239.77.1.1";

std::string local_address() {
  const char* address = std::getenv("RDMA_TEST_ADDRESS");
  if (!address) throw std::runtime_error("set RDMA_TEST_ADDRESS to an IPv4 address of a soft-RoCE device");
  return address;
}

std::string text_of(int family, const void* address) {
  char text[INET6_ADDRSTRLEN];
  return inet_ntop(family, address, text, sizeof text);
}

ibv_port_attr port_of(const rdma_cm_id* id) {
  ibv_port_attr port{};
  require(ibv_query_port(id->verbs, id->port_num, &port) == 0, "ibv_query_port");
  return port;
}

TEST(Conformance, ThePortIsEthernetWithOnePkeyAndHolesInItsGidTable) {
  const Endpoint host(RDMA_PS_UDP, local_address());
  const ibv_port_attr port = port_of(host.id);
  EXPECT_EQ(port.link_layer, IBV_LINK_LAYER_ETHERNET);
  EXPECT_EQ(port.pkey_tbl_len, 1);
  EXPECT_EQ(ibv_get_pkey_index(host.id->verbs, 1, 0xffff), 0);
  ibv_device_attr device{};
  ASSERT_EQ(ibv_query_device(host.id->verbs, &device), 0);
  EXPECT_EQ(device.vendor_id, 0xffffffU);
  EXPECT_EQ(device.max_pkeys, 64);
  ibv_gid_entry entry{};
  ASSERT_EQ(ibv_query_gid_ex(host.id->verbs, 1, 0, &entry, 0), 0);
  EXPECT_EQ(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
  EXPECT_EQ(ibv_query_gid_ex(host.id->verbs, 1, port.gid_tbl_len - 1, &entry, 0), ENODATA);
}

TEST(Conformance, BindingPicksAPortAndRefusesOneInUse) {
  const Endpoint host(RDMA_PS_TCP, local_address());
  const __be16 port = rdma_get_src_port(host.id);
  EXPECT_NE(port, 0);
  EXPECT_EQ(text_of(AF_INET6, &host.id->route.addr.addr.ibaddr.sgid), "::ffff:" + local_address());
  rdma_cm_id* second = nullptr;
  ASSERT_EQ(rdma_create_id(host.channel, &second, nullptr, RDMA_PS_TCP), 0);
  EXPECT_EQ(rdma_bind_addr(second, SocketAddress(local_address(), port).get()), -1);
  EXPECT_EQ(errno, EADDRINUSE);
  rdma_destroy_id(second);
}

TEST(Conformance, OnRoceThePkeyIsInThePathAndNotInTheAddress) {
  Endpoint host(RDMA_PS_TCP, local_address());
  ASSERT_EQ(host.resolve(local_address(), htons(1)).event, RDMA_CM_EVENT_ROUTE_RESOLVED);
  EXPECT_EQ(host.id->route.addr.addr.ibaddr.pkey, 0);
  ASSERT_EQ(host.id->route.num_paths, 1);
  EXPECT_EQ(host.id->route.path_rec->pkey, 0xffff);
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

TEST(Conformance, SidrPadsPrivateDataAndADatagramStartsWithItsIpHeader) {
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
  EXPECT_TRUE(wc.wc_flags & IBV_WC_GRH);
  EXPECT_EQ(text_of(AF_INET, pair.server.slot(wc.wr_id) + 32), local_address());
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
  const Event joined = member.join(kGroup);
  ASSERT_EQ(joined.event, RDMA_CM_EVENT_MULTICAST_JOIN);
  EXPECT_EQ(joined.param.ud.private_data, &member);
  EXPECT_EQ(joined.param.ud.qp_num, 0xffffffU);
  EXPECT_EQ(text_of(AF_INET6, &joined.param.ud.ah_attr.grh.dgid), std::string("::ffff:") + kGroup);
  ASSERT_EQ(sender.join(kGroup, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER).event, RDMA_CM_EVENT_MULTICAST_JOIN);

  sender.send("from the sender");
  EXPECT_EQ(member.receive(), "from the sender");
  member.send("from itself");
  ibv_wc wc = Endpoint::await(member.receive_cq);
  EXPECT_EQ(member.payload(wc), "from itself");
  EXPECT_FALSE(Endpoint::poll_once(sender.receive_cq));
  auto* header = reinterpret_cast<ibv_grh*>(member.slot(wc.wr_id));
  EXPECT_EQ(ibv_create_ah_from_wc(member.pd, &wc, header, 1), nullptr);
}

TEST(Conformance, TeardownHasAnOrder) {
  Endpoint member(RDMA_PS_UDP, local_address());
  member.make_qp();
  ASSERT_EQ(member.join(kGroup).event, RDMA_CM_EVENT_MULTICAST_JOIN);
  ASSERT_EQ(ibv_destroy_qp(member.id->qp), EBUSY);
  ASSERT_EQ(ibv_destroy_cq(member.receive_cq), EBUSY);
  ASSERT_EQ(ibv_destroy_comp_channel(member.completions), EBUSY);
  ASSERT_EQ(ibv_dealloc_pd(member.pd), EBUSY);
  EXPECT_EQ(rdma_leave_multicast(member.id, SocketAddress(kGroup, htons(1)).get()), -1);
  EXPECT_EQ(errno, EADDRNOTAVAIL);
}

TEST(Conformance, OnlyIpv4GroupsCanBeJoined) {
  Endpoint member(RDMA_PS_UDP, local_address());
  member.make_qp();
  EXPECT_EQ(rdma_join_multicast(member.id, SocketAddress("ff0e::1").get(), nullptr), -1);
  EXPECT_EQ(errno, 524);
  const Event unicast = member.join(local_address());
  EXPECT_EQ(unicast.event, RDMA_CM_EVENT_MULTICAST_ERROR);
  EXPECT_EQ(unicast.status, -1);
  EXPECT_EQ(unicast.error, EINVAL);
}

}  // namespace
}  // namespace verbs_double::testing
