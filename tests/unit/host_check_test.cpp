// The host diagnosis, on made-up evidence.
#include <gtest/gtest.h>

#include <cerrno>

#include "diagnosis/host.hpp"
#include "numeric_address.hpp"

namespace cm::host_check_test {
namespace {

// A management NIC with the default route, and a RoCE port with a hole in its GID table.
class CheckedHost : public testing::Test {
 protected:
  CheckedHost() {
    add_interface("mgmt0", "10.0.0.2");
    add_port("mlx5_0", "eth0", "198.18.0.2");
    host.stack.core_loaded = host.stack.cm_loaded = true;
    host.stack.provider_files = {"mlx5.driver"};
    host.stack.cm_node = {"/dev/infiniband/rdma_cm"};
  }

  Netdev& add_interface(const char* name, const char* address) {
    if (address != nullptr) host.addresses.push_back({ip(address), 24, name});
    return host.netdevs.emplace_back(Netdev{.name = name, .up = true, .carrier = true, .mtu = 9000});
  }

  Port& add_port(const char* device, const char* netdev, const char* address) {
    add_interface(netdev, address);
    host.verbs_devices.emplace_back(device);
    host.stack.devices.push_back({device, DeviceNode{"/dev/infiniband/uverbs0"}, {netdev}});
    Port port{.device = device, .state = PortState::Active, .active_mtu = 4096, .pkeys = {{0xffff}}};
    port.gids = {{0, ip("fe80::1").gid(), GidType::RoceV2, netdev}};
    if (address != nullptr) port.gids.push_back({3, ip(address).gid(), GidType::RoceV2, netdev});
    return host.ports.emplace_back(port);
  }

  void make_infiniband() {
    host.ports[0].transport = Transport::InfiniBand;
    host.ports[0].gids = {{0, ip("fe80::1").gid()}};
    host.netdevs[1].ipoib_gid = ip("fe80::1").gid();
    host.netdevs[1].ipoib_pkey = Pkey{0xffff};
  }

  void route_to(const char* peer, const char* netdev, const char* source, const char* gateway = nullptr) {
    question.peer = ip(peer);
    host.route = {netdev, ip(source), gateway != nullptr ? Address::parse(gateway) : std::nullopt};
  }

  // The causes, each warning's in brackets.
  std::string causes() {
    check = diagnose_host(question, host);
    std::string text;
    for (const Finding& finding : check.findings) {
      text += text.empty() ? "" : " ";
      text += finding.severity == Severity::Error ? finding.cause : "(" + finding.cause + ")";
    }
    return text;
  }

  bool says(const char* words) const {
    const Finding& finding = check.findings.at(0);
    return (finding.message + finding.fix).find(words) != std::string::npos;
  }

  HostQuestion question;
  HostEvidence host;
  HostCheck check;
};

TEST_F(CheckedHost, HealthyWithASparePortDown) {
  add_port("mlx5_1", "eth1", nullptr).state = PortState::Down;
  host.netdevs.back().carrier = false;
  question.expected_mtu = 4096;
  EXPECT_EQ(causes(), "");
  route_to("198.18.0.1", "eth0", "198.18.0.2");
  host.neighbour = {.answered = true};
  EXPECT_EQ(causes(), "");
  for (const ItemCheck& item : check.items) EXPECT_EQ(item.status, ItemStatus::Ok) << name_of(item.item);
}

TEST_F(CheckedHost, WorkingLibrariesNeedNoSysfs) {
  host.stack = {.cm_node = {"/dev/infiniband/rdma_cm", ENOENT}};
  EXPECT_EQ(causes(), "");
}

TEST_F(CheckedHost, EachReasonForAnEmptyDeviceList) {
  host.verbs_devices.clear();
  host.ports.clear();
  EXPECT_EQ(causes(), "no_driver");
  EXPECT_EQ(check.status(HostItem::Provider), ItemStatus::Failed);
  EXPECT_EQ(check.status(HostItem::PortState), ItemStatus::NotChecked);
  host.stack.devices[0].node->error = ENOENT;
  EXPECT_EQ(causes(), "no_device_node");
  host.stack.devices[0].node.reset();
  EXPECT_EQ(causes(), "no_driver");
  EXPECT_TRUE(says("modprobe ib_uverbs"));
  host.stack.devices.clear();
  host.lockable_bytes = 0;
  EXPECT_EQ(causes(), "no_device");
  host.stack.adapters = {"0000:3b:00.0"};
  EXPECT_EQ(causes(), "no_driver");
  question.needs_rdma = false;
  EXPECT_EQ(causes(), "");
}

TEST_F(CheckedHost, DeviceWithNoProviderMattersOnlyOnThePath) {
  add_interface("eth1", "198.18.1.2");
  host.stack.devices.push_back({"bnxt_re0", DeviceNode{"/dev/infiniband/uverbs1"}, {"eth1"}});
  EXPECT_EQ(causes(), "");
  question.source = ip("198.18.1.2");
  EXPECT_EQ(causes(), "no_driver");
  EXPECT_TRUE(says("bnxt_re0"));
}

TEST_F(CheckedHost, ConnectionManagerMattersOnlyUnderCma) {
  host.cm_error = ENOENT;
  host.stack.cm_node.error = EACCES;
  EXPECT_EQ(causes(), "permission_denied");
  host.stack.cm_node.error = ENOENT;
  EXPECT_EQ(causes(), "no_device_node");
  host.stack.cm_loaded = false;
  EXPECT_EQ(causes(), "no_driver");
  question.needs_cm = false;
  EXPECT_EQ(causes(), "");
}

TEST_F(CheckedHost, MemlockThresholds) {
  const std::pair<std::uint64_t, const char*> cases[] = {{(1 << 20) - 1, "memlock_limit"},
                                                         {1 << 20, "(memlock_limit)"},
                                                         {(64 << 20) - 1, "(memlock_limit)"},
                                                         {64 << 20, ""}};
  for (const auto& [bytes, expected] : cases) {
    host.lockable_bytes = bytes;
    EXPECT_EQ(causes(), expected) << bytes;
  }
}

TEST_F(CheckedHost, DownInterfaceIsNamedThoughTheDefaultRouteTakesOver) {
  host.ports[0].state = PortState::Down;
  host.netdevs[1].up = host.addresses[1].up = false;
  add_port("mlx5_1", "eth1", "198.18.1.2");
  EXPECT_EQ(causes(), "(port_down)");
  route_to("198.18.0.1", "mgmt0", "10.0.0.2", "10.0.0.1");
  EXPECT_EQ(causes(), "port_down");
  EXPECT_TRUE(says("ip link set eth0 up"));
}

TEST_F(CheckedHost, AddressOrRouteOnANicWithoutRdma) {
  route_to("10.0.0.7", "mgmt0", "10.0.0.2");
  EXPECT_EQ(causes(), "no_rdma_on_interface");
  EXPECT_TRUE(says("198.18.0.2 on eth0"));
  question.source = ip("198.18.0.2");
  EXPECT_EQ(causes(), "no_rdma_on_interface");
  question = {.source = ip("198.18.0.9")};
  EXPECT_EQ(causes(), "no_rdma_on_interface");
}

TEST_F(CheckedHost, GroupNeedsARouteOrASource) {
  question.peer = ip("239.1.1.1");
  EXPECT_EQ(causes(), "no_route");
  question.source = ip("198.18.0.2");
  EXPECT_EQ(causes(), "");
}

TEST_F(CheckedHost, OverlapIsOneWarning) {
  add_port("mlx5_1", "eth1", "198.18.0.102");
  EXPECT_EQ(causes(), "(overlapping_subnets)");
  question.source = ip("198.18.0.2");
  route_to("198.18.0.1", "eth1", "198.18.0.102");
  EXPECT_EQ(causes(), "(overlapping_subnets)");
  EXPECT_TRUE(says("leaves by eth1"));
}

TEST_F(CheckedHost, StrictReversePathFilterOnASharedSubnet) {
  add_port("mlx5_1", "eth1", "198.18.0.102");
  host.netdevs[1].rp_filter = 1;
  EXPECT_EQ(causes(), "(overlapping_subnets)");
  EXPECT_TRUE(says("rp_filter is 1 on eth0:"));
  question.source = ip("198.18.0.2");
  route_to("198.18.0.1", "eth0", "198.18.0.2");
  host.filtered = {"eth0", ip("198.18.0.1"), 1, "eth1"};
  EXPECT_EQ(causes(), "(overlapping_subnets) reverse_path_filter");
}

TEST_F(CheckedHost, VlanOnABond) {
  Netdev& bond = add_interface("bond0", nullptr);
  bond.lower = {"eth0", "eth9"};
  Netdev& vlan = add_interface("bond0.7", "198.18.7.2");
  vlan.lower = {"bond0"};
  vlan.mtu = 1500;
  question.source = ip("198.18.7.2");
  EXPECT_EQ(causes(), "bad_gid");
  host.ports[0].gids.push_back({5, question.source->gid(), GidType::RoceV2, "bond0.7"});
  EXPECT_EQ(causes(), "");
  question.expected_mtu = 2048;
  EXPECT_EQ(causes(), "mtu_below_expected");
  EXPECT_TRUE(says("bond0.7 carries 1024"));
  vlan.carrier = host.netdevs[2].up = false;
  EXPECT_EQ(causes(), "port_down");
  EXPECT_TRUE(says("ip link set bond0 up"));
}

TEST_F(CheckedHost, InfiniBandInInitHasNoManager) {
  make_infiniband();
  host.ports[0].state = PortState::Init;
  host.netdevs[1].carrier = false;
  EXPECT_EQ(causes(), "no_subnet_manager");
}

TEST_F(CheckedHost, InfiniBandAsksTheManagerOnlyInDoubt) {
  make_infiniband();
  host.ports[0].pkeys.push_back({0x0001});
  route_to("198.18.0.1", "eth0", "198.18.0.2");
  host.neighbour = {true, ip("fe80::7").gid()};
  EXPECT_EQ(causes(), "");
  EXPECT_TRUE(check.doubts.empty());
  question.pkey.index = 1;
  EXPECT_EQ(causes(), "");
  EXPECT_EQ(check.doubts.at(0).peer, host.neighbour->gid);
  host.netdevs[1].carrier = false;
  EXPECT_EQ(causes(), "port_down");
  EXPECT_EQ(check.doubts.at(0).pkey, Pkey{0xffff});
}

TEST_F(CheckedHost, PlainVerbsOnInfiniBandMayMeetOverTheManagementNetwork) {
  make_infiniband();
  route_to("10.0.0.7", "mgmt0", "10.0.0.2");
  question.needs_cm = false;
  EXPECT_EQ(causes(), "");
}

const Finding low_memlock = warning(cause::memlock_limit, "", "");
const Finding overlap = warning(cause::overlapping_subnets, "", "");
const Finding down = error(cause::port_down, "", "");
const Finding no_node = error(cause::no_device_node, "", "");

TEST(Explanation, ReplacesAVagueFailureAndKeepsItsCall) {
  const Findings findings = explain_with(call_failed("rdma_resolve_addr", ENETUNREACH), {low_memlock, down});
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].cause, "port_down");
  EXPECT_EQ(findings[0].evidence.at(1), (Evidence{"call", "rdma_resolve_addr"}));
  EXPECT_EQ(explain_with(call_failed("rdma_create_event_channel", ENOENT), {no_node})[0].cause,
            "no_device_node");
}

TEST(Explanation, MemlockExplainsOnlyPinning) {
  const Finding pinned = explain_with(call_failed("ibv_reg_mr", ENOMEM), {low_memlock})[0];
  EXPECT_EQ(pinned.cause, "memlock_limit");
  EXPECT_EQ(pinned.severity, Severity::Error);
  for (const Finding& other :
       Findings{call_failed("ibv_create_comp_channel", EMFILE), call_failed("bind", EACCES)}) {
    EXPECT_EQ(explain_with(other, {low_memlock}), Findings{other});
  }
}

TEST(Explanation, LeavesAPreciseFailureAlone) {
  for (const char* precise :
       {cause::bad_argument, cause::message_too_large, cause::unsupported, cause::parameter_mismatch,
        cause::pkey_missing, cause::pkey_both_limited, cause::bad_gid, cause::interrupted, cause::no_listener,
        cause::address_in_use}) {
    const Finding failure = error(precise, "", "");
    EXPECT_EQ(explain_with(failure, {no_node, low_memlock, down, overlap}), Findings{failure});
  }
}

TEST(Explanation, AddsTheWarningsThatBearOnIt) {
  const Finding failure = error(cause::peer_unreachable, "", "");
  EXPECT_EQ(explain_with(failure, {low_memlock, overlap}), (Findings{failure, overlap}));
}

}  // namespace
}  // namespace cm::host_check_test
