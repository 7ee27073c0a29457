#include "core/cause.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <sstream>

#include "core/expected_mtu.hpp"
#include "run/whole_file.hpp"

namespace cm::cause_test {
namespace {

// A list item that was wrapped becomes one line.
std::vector<std::string> lines_in(const std::string& file) {
  std::vector<std::string> lines;
  std::istringstream stream(read_whole_file(CMKIT_CHECKOUT "/" + file, 1));
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with("  ") && !lines.empty()) {
      lines.back() += line.substr(1);
    } else {
      lines.push_back(line);
    }
  }
  return lines;
}

TEST(Causes, AreThePublicConstants) {
  std::string constants;
  for (const std::string& line : lines_in("include/cm/finding.hpp")) {
    if (line.starts_with("inline constexpr char ")) constants += line + '\n';
  }
  std::string table;
  for (const Cause& cause : all_causes())
    table += fmt::format("inline constexpr char {0}[] = \"{0}\";\n", cause.name);
  EXPECT_EQ(constants, table);
}

TEST(Causes, AreInTheManualWithTheirAdvice) {
  std::string manual;
  for (const std::string& line : lines_in("docs/causes.md")) {
    if (line.starts_with("### ") || line.starts_with("- Fix")) manual += line + '\n';
  }
  std::string table;
  for (const Cause& cause : all_causes()) {
    const std::string usual = advice_for(cause.name);
    EXPECT_TRUE(usual.ends_with('.')) << cause.name;
    table += fmt::format("### `{}`\n- Fix: {}\n", cause.name, usual);
    for (const Transport transport :
         {Transport::InfiniBand, Transport::Roce, Transport::Iwarp, Transport::Ip}) {
      const std::string advice = advice_for(cause.name, transport);
      if (advice != usual) table += fmt::format("- Fix on {}: {}\n", name_of(transport), advice);
    }
  }
  EXPECT_EQ(manual, table);
}

TEST(Causes, GiveNoEthernetAdviceOnInfiniBand) {
  for (const Cause& cause : all_causes()) {
    const std::string advice = advice_for(cause.name, Transport::InfiniBand);
    for (const char* word : {"IGMP", "VLAN", "ACL", "DSCP", "ECMP", "PIM", "4791"})
      EXPECT_EQ(advice.find(word), std::string::npos) << cause.name << ": " << advice;
  }
}

TEST(Causes, FromALaterReleaseAreFaults) {
  const Findings findings{error("not_yet_known", "Seen.", "Mend.")};
  EXPECT_EQ(verdict_of(findings), Verdict::Fail);
  EXPECT_EQ(return_status(findings[0]), -EIO);
  EXPECT_EQ(advice_for(findings[0].cause), "");
}

TEST(ExpectedMtu, GetsAdviceThatWouldMeetIt) {
  using enum Address::Family;
  const std::string raise = "Raise the MTU of the interface and its switch port to at least ";
  EXPECT_EQ(advice_to_carry(4096, 1024, Transport::Roce, Ipv4), raise + "4192.");
  EXPECT_EQ(advice_to_carry(1500, 1024, Transport::Roce, Ipv4),
            "An RDMA MTU is a power of two, so 1500 takes 2048. " + raise + "2144.");
  EXPECT_EQ(advice_to_carry(8952, 1452, Transport::Ip, Ipv6), raise + "9000.");
  EXPECT_EQ(advice_to_carry(9000, 8972, Transport::Ip, Ipv4),
            raise + "9028. If you meant an interface MTU of 9000, expect 8972: the headers take 28 bytes.");
}

}  // namespace
}  // namespace cm::cause_test
