#include "inspect/membership_query.hpp"

#include <gtest/gtest.h>

namespace cm::membership_query_test {
namespace {

using Octets = std::vector<std::uint8_t>;

// From 10.0.0.1, with a router alert, and padded as a short frame is.
Octets igmp_packet(const Octets& query) {
  Octets packet{0x46, 0, 0, static_cast<std::uint8_t>(24 + query.size()),
                0,    0, 0, 0,
                1,    2, 0, 0,
                10,   0, 0, 1,
                224,  0, 0, 1,
                0x94, 4, 0, 0};
  packet.insert(packet.end(), query.begin(), query.end());
  packet.resize(46);
  return packet;
}

// From fe80::1. `timers` follow the group in version 2.
Octets mld_packet(std::uint16_t response_code, const Octets& timers) {
  Octets packet(72);
  packet[0] = 0x60;
  packet[5] = static_cast<std::uint8_t>(32 + timers.size());
  std::tie(packet[8], packet[9], packet[23], packet[40], packet[48]) = std::tuple(0xfe, 0x80, 1, 58, 130);
  std::tie(packet[52], packet[53]) = std::tuple(response_code >> 8, response_code & 0xff);
  packet.insert(packet.end(), timers.begin(), timers.end());
  return packet;
}

TEST(MembershipQuery, TellsTheVersionsOfIgmpApart) {
  EXPECT_EQ(parse_membership_query(igmp_packet({0x11, 0, 0, 0, 0, 0, 0, 0}))->version, 1U);
  const auto second = parse_membership_query(igmp_packet({0x11, 200, 0, 0, 239, 1, 1, 1}));
  EXPECT_EQ(std::tuple(second->version, second->is_general, second->response_time),
            std::tuple(2U, false, 20s));
  EXPECT_FALSE(second->interval);
  const auto third = parse_membership_query(igmp_packet({0x11, 100, 0, 0, 0, 0, 0, 0, 3, 0x92, 0, 0}));
  EXPECT_EQ(third->source.text(), "10.0.0.1");
  EXPECT_EQ(std::tuple(third->version, third->is_general, *third->robustness), std::tuple(3U, true, 3U));
  EXPECT_EQ(third->interval, 288s);  // 18 << 4
  EXPECT_FALSE(parse_membership_query(igmp_packet({0x16, 0, 0, 0, 239, 1, 1, 1})));
}

TEST(MembershipQuery, ReadsBothVersionsOfMld) {
  const auto first = parse_membership_query(mld_packet(40000, {}));
  EXPECT_EQ(std::tuple(first->source.text(), first->version, first->response_time),
            std::tuple("fe80::1", 1U, 40s));
  const auto second = parse_membership_query(mld_packet(0x8000, {2, 125, 0, 0}));
  EXPECT_EQ(std::tuple(second->version, second->response_time, *second->interval),
            std::tuple(2U, 32768ms, 125s));
}

TEST(MembershipQuery, ReadsNothingPastAPacketThatIsCutOrLies) {
  for (const Octets& whole :
       {igmp_packet({0x11, 100, 0, 0, 0, 0, 0, 0, 2, 125, 0, 0}), mld_packet(1000, {2, 125, 0, 0})}) {
    for (std::size_t size = 0; size < whole.size(); ++size) {
      const auto cut =
          parse_membership_query(Octets(whole.begin(), whole.begin() + static_cast<std::ptrdiff_t>(size)));
      EXPECT_TRUE(!cut || size >= 32) << size;
      Octets lying = whole;
      lying[size] = 0xff;
      parse_membership_query(lying);  // The sanitizers judge this.
    }
  }
}

}  // namespace
}  // namespace cm::membership_query_test
