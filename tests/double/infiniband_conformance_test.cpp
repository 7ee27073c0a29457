// What holds on InfiniBand alone, under opensm. The port is a full member of the default partition and a
// limited member of partition 1, where RDMA_TEST_LIMITED_ADDRESS is its address.
#include "conformance.hpp"

namespace verbs_double::testing {
namespace {

std::string limited_address() {
  return address_in("RDMA_TEST_LIMITED_ADDRESS");
}

struct Joiner : Endpoint {
  Joiner(rdma_port_space space, const std::string& address, const std::string& group)
      : Endpoint(space, address) {
    make_qp();
    post_receives();
    joined = join(group);
  }
  std::string mgid() const { return text_of(AF_INET6, &joined.param.ud.ah_attr.grh.dgid); }
  Event joined{};
};

TEST(InfinibandConformance, ThePortHasALidAndAPkeyIsFoundOnlyWithItsOwnMembership) {
  const Endpoint host(RDMA_PS_UDP, local_address());
  const ibv_port_attr port = port_of(host.id);
  EXPECT_EQ(port.link_layer, IBV_LINK_LAYER_INFINIBAND);
  EXPECT_NE(port.lid, 0);
  EXPECT_NE(port.sm_lid, 0);
  EXPECT_EQ(ibv_get_pkey_index(host.id->verbs, 1, 0xffff), 0);
  EXPECT_GT(ibv_get_pkey_index(host.id->verbs, 1, htons(0x0001)), 0);
  EXPECT_EQ(ibv_get_pkey_index(host.id->verbs, 1, htons(0x8001)), -1);
  ibv_gid_entry entry{};
  ASSERT_EQ(ibv_query_gid_ex(host.id->verbs, 1, 0, &entry, 0), 0);
  EXPECT_EQ(entry.gid_type, IBV_GID_TYPE_IB);
  EXPECT_EQ(entry.ndev_ifindex, 0U);
  EXPECT_EQ(memcmp(&entry.gid, &host.id->route.addr.addr.ibaddr.sgid, sizeof entry.gid), 0);
}

TEST(InfinibandConformance, AnAddressHasTheFullPkeyEvenOnALimitedMember) {
  const Endpoint host(RDMA_PS_UDP, limited_address());
  EXPECT_EQ(ntohs(host.id->route.addr.addr.ibaddr.pkey), 0x8001);
}

TEST(InfinibandConformance, APathHasLidsAndNoClass) {
  Endpoint host(RDMA_PS_TCP, local_address());
  uint8_t tos = 32;
  ASSERT_EQ(rdma_set_option(host.id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof tos), 0);
  ASSERT_EQ(host.resolve(local_address(), htons(1)).event, RDMA_CM_EVENT_ROUTE_RESOLVED);
  const ibv_sa_path_rec& path = *host.id->route.path_rec;
  EXPECT_EQ(ntohs(path.dlid), port_of(host.id).lid);
  EXPECT_EQ(path.pkey, 0xffff);
  EXPECT_EQ(path.mtu, port_of(host.id).active_mtu);
  EXPECT_EQ(path.traffic_class, 0);
  EXPECT_EQ(path.hop_limit, 0);
}

TEST(InfinibandConformance, ALimitedMemberHasNoPathEvenToItself) {
  Endpoint host(RDMA_PS_TCP, limited_address());
  const Event route = host.resolve(limited_address(), htons(1));
  EXPECT_EQ(route.event, RDMA_CM_EVENT_ROUTE_ERROR);
  EXPECT_EQ(route.status, -EINVAL);
}

TEST(InfinibandConformance, UnicastHasALidAndNoGrh) {
  Pair pair(RDMA_PS_UDP, local_address(), local_address());
  EXPECT_FALSE(pair.reply.param.ud.ah_attr.is_global);
  pair.server.post_receives();
  pair.client.send("hello");
  const ibv_wc wc = Endpoint::await(pair.server.receive_cq);
  EXPECT_FALSE(wc.wc_flags & IBV_WC_GRH);
  EXPECT_EQ(wc.slid, port_of(pair.client.id).lid);
}

TEST(InfinibandConformance, AGroupsMgidHasItsFamilyPortSpaceAndPartition) {
  EXPECT_EQ(Joiner(RDMA_PS_UDP, local_address(), kTestGroup).mgid(), "ff12:4001:ffff::f4d:101");
  EXPECT_EQ(Joiner(RDMA_PS_IPOIB, local_address(), kTestGroup).mgid(), "ff12:401b:ffff::f4d:101");
  EXPECT_EQ(Joiner(RDMA_PS_UDP, limited_address(), kTestGroup).mgid(), "ff12:4001:8001::f4d:101");
  EXPECT_EQ(Joiner(RDMA_PS_UDP, local_address(), "ff0e::1:9").mgid(), "ff12:6001:ffff::1:9");
  EXPECT_TRUE(Joiner(RDMA_PS_UDP, local_address(), "0.0.0.0").mgid().starts_with("ff12:a01b:"));
}

TEST(InfinibandConformance, AGroupHasTheQkeyOfItsPortSpace) {
  EXPECT_EQ(Joiner(RDMA_PS_UDP, local_address(), kTestGroup).joined.param.ud.qkey, 0x01234567U);
  EXPECT_EQ(Joiner(RDMA_PS_IPOIB, local_address(), kTestGroup).joined.param.ud.qkey, 0xb1bU);
}

TEST(InfinibandConformance, MulticastHasAGrhButGivesNoWayBack) {
  Joiner member(RDMA_PS_UDP, local_address(), kTestGroup);
  EXPECT_GE(member.joined.param.ud.ah_attr.dlid, 0xc000);
  EXPECT_EQ(member.joined.param.ud.ah_attr.grh.hop_limit, 0);
  EXPECT_EQ(member.joined.param.ud.ah_attr.static_rate, IBV_RATE_100_GBPS) << "the first member's";
  member.send("hello");
  ibv_wc wc = Endpoint::await(member.receive_cq);
  EXPECT_TRUE(wc.wc_flags & IBV_WC_GRH);
  auto* header = reinterpret_cast<ibv_grh*>(member.slot(wc.wr_id));
  EXPECT_EQ(text_of(AF_INET6, &header->dgid), member.mgid());
  EXPECT_EQ(ibv_create_ah_from_wc(member.pd, &wc, header, 1), nullptr);
}

TEST(InfinibandConformance, ALimitedMemberDoesNotHearItself) {
  Joiner member(RDMA_PS_UDP, limited_address(), kTestGroup);
  const uint32_t violations = port_of(member.id).bad_pkey_cntr;
  EXPECT_EQ(member.send("hello"), IBV_WC_SUCCESS);
  for (int waited_ms = 0; waited_ms < kPatienceMs && port_of(member.id).bad_pkey_cntr == violations;
       ++waited_ms) {
    poll(nullptr, 0, 1);
  }
  EXPECT_GT(port_of(member.id).bad_pkey_cntr, violations);
  EXPECT_FALSE(Endpoint::poll_once(member.receive_cq));
}

TEST(InfinibandConformance, AUnicastAddressIsTakenForAGroup) {
  const Joiner member(RDMA_PS_UDP, local_address(), "198.18.8.3");
  EXPECT_EQ(member.joined.event, RDMA_CM_EVENT_MULTICAST_JOIN);
}

}  // namespace
}  // namespace verbs_double::testing
