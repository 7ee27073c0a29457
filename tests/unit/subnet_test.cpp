// SA replies that a simulated subnet does not give, and the mapping from IP groups to MGIDs.
#include <gtest/gtest.h>
#include <infiniband/umad_sa_mcm.h>

#include <cstring>
#include <random>

#include "diagnosis/subnet.hpp"

namespace cm::subnet_test {
namespace {

constexpr std::size_t header_size = 56;
constexpr std::size_t record_size = 56;

// As the kernel hands over a table that it has put together from RMPP segments.
std::vector<std::uint8_t> group_table(std::size_t count, std::uint16_t status = 0) {
  const std::size_t length = count * record_size;
  const std::size_t segments = std::max<std::size_t>(1, (length + 199) / 200);
  const umad_sa_packet header{
      .mad_hdr = {.base_version = 1,
                  .mgmt_class = UMAD_CLASS_SUBN_ADM,
                  .class_version = 2,
                  .method = UMAD_SA_METHOD_GET_TABLE_RESP,
                  .status = htobe16(status),
                  .attr_id = htobe16(UMAD_SA_ATTR_MCMEMBER_REC)},
      .rmpp_hdr = {1, 1, 3, 0, htobe32(1), htobe32(static_cast<std::uint32_t>(length + 20 * segments))},
      .attr_offset = htobe16(record_size / 8)};
  const umad_sa_mcmember_record record{
      .mgid = {0xff, 0x12}, .mtu = 0x85, .pkey = htobe16(0x8001), .rate = 0x90};
  std::vector<std::uint8_t> bytes(header_size + length);
  std::memcpy(bytes.data(), &header, header_size);
  for (std::size_t at = header_size; at < bytes.size(); at += record_size) {
    std::memcpy(&bytes[at], &record, record_size);
  }
  return bytes;
}

TEST(SaReply, WholeTables) {
  for (const std::size_t count : {0, 1, 3, 4, 25, 1000}) {
    const Answer<GroupRecord> answer = parse_groups(group_table(count));
    EXPECT_EQ(answer.state, AnswerState::Complete) << count;
    EXPECT_EQ(answer.records.size(), count);
  }
  const GroupRecord group = parse_groups(group_table(1)).records.at(0);
  EXPECT_EQ(group.mtu, 4096U);
  EXPECT_EQ(group.rate_gbps, 100);
}

TEST(SaReply, EveryPrefixIsCutShort) {
  const std::vector<std::uint8_t> whole = group_table(9);
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_EQ(parse_groups(std::span(whole).first(length)).state, AnswerState::CutShort) << length;
  }
}

TEST(SaReply, TheKernelsAnswerForAManagerThatHasGoneIsNoAnswer) {
  EXPECT_EQ(parse_groups(group_table(0, 0x000c)).state, AnswerState::Silent);
}

TEST(SaReply, OnlyNoRecordsMeansNone) {
  EXPECT_TRUE(parse_groups(group_table(0, 0x0300)).is_none());
  for (const int status : {0x0001, 0x0100, 0x0200, 0x0400, 0x0500, 0x0700, 0xff00}) {
    EXPECT_EQ(parse_groups(group_table(0, static_cast<std::uint16_t>(status))).state, AnswerState::Refused)
        << status;
  }
}

TEST(SaReply, Malformed) {
  // The class, the method, the attribute, the record size, the MGID and the MTU.
  for (const std::size_t at : {1, 3, 17, 45, 56, 56 + 38}) {
    std::vector<std::uint8_t> bytes = group_table(2);
    bytes[at] = 0;
    EXPECT_EQ(parse_groups(bytes).state, AnswerState::Malformed) << at;
  }
}

TEST(SaReply, DamageNeverGivesMoreRecordsThanBytes) {
  std::mt19937 random(6);
  for (int round = 0; round < 5000; ++round) {
    std::vector<std::uint8_t> bytes = group_table(random() % 8);
    for (int hit = 0; hit < 3; ++hit) bytes[random() % bytes.size()] = static_cast<std::uint8_t>(random());
    const Answer<GroupRecord> answer = parse_groups(bytes);
    ASSERT_LE(header_size + answer.records.size() * record_size, bytes.size());
    ASSERT_EQ(answer.problem.empty(), answer.state == AnswerState::Complete);
  }
}

TEST(Mgid, FromAnIpGroup) {
  const auto mgid = [](const char* group, std::uint16_t pkey, bool ipoib) {
    return mgid_of(Address::parse(group).value(), {pkey}, ipoib).text();
  };
  EXPECT_EQ(mgid("239.1.2.3", 0xffff, false), "ff12:4001:ffff::f01:203");
  EXPECT_EQ(mgid("224.0.0.1", 0x0001, true), "ff12:401b:8001::1");
  EXPECT_EQ(mgid("ff05:1:2:3:4:5:6:7", 0x8002, false), "ff12:6001:8002:3:4:5:6:7");
  EXPECT_EQ(mgid("ff02::1", 0xffff, true), "ff12:601b:ffff::1");
  EXPECT_EQ(mgid("ff15:a01b::9", 0x8001, false), "ff15:a01b::9");
  const Gid raw = Gid::parse("ff12::77").value();
  EXPECT_EQ(mgid_of(Address::infiniband(raw), {0x8001}, false), raw);
  EXPECT_EQ(broadcast_mgid({0x0001}).text(), "ff12:401b:8001::ffff:ffff");
}

SubnetEvidence limited_member() {
  return {.port = {.device = "mlx5_0", .state = PortState::Active, .rate_gbps = 100, .pkeys = {{0x7fff}}},
          .manager_answers = true};
}

TEST(SubnetDiagnosis, FailedQueryIsNotAMissingGroupOrPath) {
  const SubnetQuestion question{.group = Address::parse("239.1.1.1"), .peer = SubnetPeer{.lid = 4}};
  for (const AnswerState state : {AnswerState::CutShort, AnswerState::Refused, AnswerState::Malformed}) {
    SubnetEvidence evidence = limited_member();
    evidence.group = {.answer = {state, "why"}};
    evidence.path = {state, "why"};
    const Findings findings = diagnose_subnet(question, evidence);
    ASSERT_EQ(findings.size(), 2U);
    for (const Finding& finding : findings) EXPECT_EQ(finding.cause, "subnet_query_failed");
  }
}

TEST(SubnetDiagnosis, PeerThatHidesItsTableIsOnlyLikelyLimited) {
  SubnetEvidence evidence = limited_member();
  evidence.path = {AnswerState::Complete};
  evidence.peer_node = {AnswerState::Complete};
  const Findings findings = diagnose_subnet({.peer = SubnetPeer::from_guid(0x100005)}, evidence);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].cause, "pkey_both_limited");
  EXPECT_EQ(findings[0].confidence, Confidence::Likely);
}

TEST(SubnetDiagnosis, PathSmallerThanThePort) {
  SubnetEvidence evidence = limited_member();
  evidence.link = {.state = AnswerState::Complete, .records = {{4096, 4}}};
  evidence.path = {.state = AnswerState::Complete, .records = {{.mtu = 2048}}};
  const Findings findings = diagnose_subnet({.peer = SubnetPeer{.lid = 4}, .expected_mtu = 4096}, evidence);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].evidence.at(0), (Evidence{"path_mtu", std::int64_t{2048}}));
}

}  // namespace
}  // namespace cm::subnet_test
