#include "device/gid_choice.hpp"

#include <gtest/gtest.h>

#include "node_samples.hpp"

namespace cm::samples::gid_choice_test {
namespace {

class GidChoice : public testing::Test {
 protected:
  GidChoice() {
    // Addresses that were removed have left holes.
    port.gids = {{0, ip("fe80::1").gid(), GidType::RoceV1},    {1, ip("fe80::1").gid(), GidType::RoceV2},
                 {4, ip("fd00::1").gid(), GidType::RoceV2},    {6, ip("198.18.0.1").gid(), GidType::RoceV1},
                 {7, ip("198.18.0.1").gid(), GidType::RoceV2}, {9, ip("198.18.1.1").gid(), GidType::RoceV2}};
  }
  std::uint32_t index_for(const std::vector<Address>& sources) { return choose_gid(port, {}, sources).index; }
  std::string reach(std::uint32_t index, const Gid& peer) {
    return refusal_of([&] { check_gid_reaches(port, choose_gid(port, index, {}), peer); }).cause;
  }

  Port port = roce_port();
};

TEST_F(GidChoice, FollowsTheFirstSourceThatThePortHasInRoceV2) {
  EXPECT_EQ(index_for({ip("198.18.0.1")}), 7U);
  EXPECT_EQ(index_for({ip("198.19.0.1"), ip("198.18.1.1"), ip("198.18.0.1")}), 9U);
  EXPECT_EQ(index_for({ip("fd00::1")}), 4U);
}

TEST_F(GidChoice, WithNoSourcePrefersV2ThenIpv4ThenARoutableAddress) {
  for (const std::uint32_t best : {7, 9, 4, 1, 6, 0}) {
    EXPECT_EQ(index_for({}), best);
    std::erase_if(port.gids, [&](const GidEntry& entry) { return entry.index == best; });
  }
  EXPECT_EQ(refusal_of([&] { index_for({}); }).cause, cause::bad_gid);
}

TEST_F(GidChoice, InfiniBandTakesTheFirst) {
  port.transport = Transport::InfiniBand;
  EXPECT_EQ(index_for({ip("198.18.0.1")}), 0U);
  EXPECT_EQ(reach(0, Gid{}), "none");
}

TEST_F(GidChoice, AGivenIndexIsASlotAndAHoleIsRefusedWithTheTable) {
  EXPECT_EQ(choose_gid(port, 4, std::vector{ip("198.18.0.1")}).gid, ip("fd00::1").gid());
  const Finding finding = refusal_of([&] { choose_gid(port, 2, {}); });
  EXPECT_EQ(finding.cause, cause::bad_gid);
  EXPECT_TRUE(finding.message.starts_with("GID index 2 is empty")) << finding.message;
  EXPECT_NE(finding.message.find("[9] ::ffff:198.18.1.1 (RoCE v2)"), std::string::npos);
}

TEST_F(GidChoice, RoceNeedsAPeerGidAndV2OneIpVersion) {
  const Gid ipv4 = ip("198.18.0.2").gid();
  const Gid ipv6 = ip("fd00::2").gid();
  EXPECT_EQ(reach(7, ipv4), "none");
  EXPECT_EQ(reach(4, ipv6), "none");
  EXPECT_EQ(reach(6, ipv6), "none");
  EXPECT_EQ(reach(7, ipv6), cause::bad_gid);
  EXPECT_EQ(reach(1, ipv4), cause::bad_gid);
  EXPECT_EQ(reach(6, Gid{}), cause::bad_gid);
}

}  // namespace
}  // namespace cm::samples::gid_choice_test
