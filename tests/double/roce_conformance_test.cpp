// What holds on RoCE alone.
#include "conformance.hpp"

namespace verbs_double::testing {
namespace {

TEST(RoceConformance, ThePortIsEthernetWithOnePkeyAndHolesInItsGidTable) {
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

TEST(RoceConformance, OnRoceThePkeyIsInThePathAndNotInTheAddress) {
  Endpoint host(RDMA_PS_TCP, local_address());
  ASSERT_EQ(host.resolve(local_address(), htons(1)).event, RDMA_CM_EVENT_ROUTE_RESOLVED);
  EXPECT_EQ(host.id->route.addr.addr.ibaddr.pkey, 0);
  ASSERT_EQ(host.id->route.num_paths, 1);
  EXPECT_EQ(host.id->route.path_rec->pkey, 0xffff);
}

TEST(RoceConformance, OnlyIpv4GroupsCanBeJoined) {
  Endpoint member(RDMA_PS_UDP, local_address());
  member.make_qp();
  EXPECT_EQ(rdma_join_multicast(member.id, SocketAddress("ff0e::1").get(), nullptr), -1);
  EXPECT_EQ(errno, 524);
  const Event unicast = member.join(local_address());
  EXPECT_EQ(unicast.event, RDMA_CM_EVENT_MULTICAST_ERROR);
  EXPECT_EQ(unicast.status, -1);
  EXPECT_EQ(unicast.error, EINVAL);
}

TEST(RoceConformance, AGidIsAnAddressAndADatagramStartsWithItsIpHeader) {
  Pair pair(RDMA_PS_UDP, local_address(), local_address());
  EXPECT_EQ(text_of(AF_INET6, &pair.client.id->route.addr.addr.ibaddr.sgid), "::ffff:" + local_address());
  pair.server.post_receives();
  pair.client.send("hello");
  const ibv_wc wc = Endpoint::await(pair.server.receive_cq);
  EXPECT_TRUE(wc.wc_flags & IBV_WC_GRH);
  EXPECT_EQ(text_of(AF_INET, pair.server.slot(wc.wr_id) + 32), local_address());
}

TEST(RoceConformance, AGroupIsItsAddressAndItsDatagramsGiveNoWayBack) {
  Endpoint member(RDMA_PS_UDP, local_address());
  member.make_qp();
  member.post_receives();
  const Event joined = member.join(kTestGroup);
  EXPECT_EQ(text_of(AF_INET6, &joined.param.ud.ah_attr.grh.dgid), std::string("::ffff:") + kTestGroup);
  member.send("hello");
  ibv_wc wc = Endpoint::await(member.receive_cq);
  auto* header = reinterpret_cast<ibv_grh*>(member.slot(wc.wr_id));
  EXPECT_EQ(ibv_create_ah_from_wc(member.pd, &wc, header, 1), nullptr);
}

}  // namespace
}  // namespace verbs_double::testing
