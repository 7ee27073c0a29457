// Which ports are put on one rail, and what is said of the rails that a host lacks.
#include "diagnosis/rails.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "mesh/plan/layout.hpp"

namespace cm::rails_test {
namespace {

struct HeldPort {
  std::string device;
  std::string address;
  std::uint32_t prefix_length = 24;
  std::string transport = "RoCE";
};

class Cluster {
 public:
  /// The hosts are h1, h2 and so on, and test all their ports.
  Cluster(std::initializer_list<std::vector<HeldPort>> hosts) {
    for (const std::vector<HeldPort>& ports : hosts) {
      options.hosts.push_back({.name = fmt::format("h{}", options.hosts.size() + 1), .rails = {Rail{}}});
      control::Opened& host = opened.emplace_back();
      for (const HeldPort& port : ports) {
        host.contacts.push_back(
            {.address = port.address, .level = control::own_level, .prefix_length = port.prefix_length});
        host.endpoints.push_back(
            {.device = port.device, .port = 1, .transport = port.transport, .address = port.address});
      }
    }
  }

  /// As "h1/a h2/a | h1/b h2/b".
  std::string rails() const {
    std::string text;
    std::uint32_t rail = 0;
    for (const SurveyedEndpoint& each : lay_out(options, opened).endpoints) {
      const char* gap = text.empty() ? "" : std::exchange(rail, each.rail) == each.rail ? " " : " | ";
      text += fmt::format("{}{}/{}", gap, each.endpoint.host, each.endpoint.device);
    }
    return text;
  }

  /// As "error rail_missing h2/b".
  std::string verdict() const {
    const Layout layout = lay_out(options, opened);
    std::vector<std::string> said;
    for (const Finding& finding : compare_rails({.endpoints = layout.endpoints,
                                  .hosts = layout.hosts,
                                  .expected_rails = options.expected_rails})) {
      said.push_back(
          fmt::format("{} {} {}", finding.severity == Severity::Error ? "error" : "warning", finding.cause,
                      fmt::join(finding.endpoints.empty() ? finding.hosts : finding.endpoints, " ")));
    }
    return fmt::format("{}", fmt::join(said, "; "));
  }

  MeshOptions options;
  std::vector<control::Opened> opened;
};

TEST(Rails, TheSubnetCountsBeforeTheDevicesName) {
  const Cluster cluster{{{"a", "10.0.0.1"}, {"b", "10.0.1.1"}}, {{"a", "10.0.1.2"}, {"b", "10.0.0.2"}}};
  EXPECT_EQ(cluster.rails(), "h1/a h2/b | h1/b h2/a");
  EXPECT_EQ(cluster.verdict(), "");
}

TEST(Rails, AMissingPortMovesNoOtherWhereverItWas) {
  // A subnet for each rail, one for all, and one for each port.
  for (const std::uint32_t length : {24, 8, 31}) {
    for (const int gone : {0, 1, 2}) {
      for (const int host : {0, 2}) {
        const auto ports = [&](int own) {
          std::vector<HeldPort> held;
          for (int rail = 0; rail < 3; ++rail) {
            if (own != host || rail != gone)
              held.push_back({fmt::format("d{}", rail), fmt::format("10.0.{}.{}", rail, 2 * own), length});
          }
          return held;
        };
        EXPECT_EQ((Cluster{ports(0), ports(1), ports(2)}.verdict()),
                  fmt::format("error rail_missing h{}/d{}", host + 1, gone))
            << length;
      }
    }
  }
}

// The kernel numbers devices as it finds them, so the survivors take the lost one's name.
TEST(Rails, RenumberedDevicesStayOnTheirSubnets) {
  const Cluster cluster{{{"d0", "10.0.0.1"}, {"d1", "10.0.1.1"}},
                        {{"d0", "10.0.1.2"}},
                        {{"d0", "10.0.0.3"}, {"d1", "10.0.1.3"}}};
  EXPECT_EQ(cluster.rails(), "h1/d0 h3/d0 | h1/d1 h2/d0 h3/d1");
  EXPECT_EQ(cluster.verdict(), "error rail_missing h2");
}

TEST(Rails, TransportsAreNeverPaired) {
  Cluster cluster{{{"a", "", 0, "InfiniBand"}, {"b", "10.0.1.1", 31}},
                  {{"a", "10.0.1.3", 31}, {"b", "", 0, "InfiniBand"}}};
  EXPECT_EQ(cluster.rails(), "h1/a h2/b | h1/b h2/a");
  cluster.options.pairing.mode = Pairing::Mode::All;
  EXPECT_EQ(lay_out(cluster.options, cluster.opened).planned.size(), 4U);
}

TEST(Rails, OnlyACountShowsWhatMostHostsLack) {
  Cluster cluster{{{"a", "10.0.0.1"}}, {{"a", "10.0.0.2"}}, {{"a", "10.0.0.3"}, {"b", "10.0.1.3"}}};
  EXPECT_EQ(cluster.verdict(), "");
  cluster.options.expected_rails = 2;
  EXPECT_EQ(cluster.verdict(), "error rail_missing h1 h2");
}

TEST(Rails, AnActivePortThatWasLeftOutIsAWarningUnlessTheUserChose) {
  Cluster cluster{{{"a", "10.0.0.1"}}, {{"a", "10.0.0.2"}}};
  cluster.opened[1].spare = {{{.device = "b", .port = 1, .transport = "InfiniBand"}, true}};
  for (Host& host : cluster.options.hosts) host.rails.clear();
  EXPECT_EQ(cluster.verdict(), "warning untested ");
  for (Host& host : cluster.options.hosts) host.rails = parse_rails("a");
  EXPECT_EQ(cluster.verdict(), "");
}

}  // namespace
}  // namespace cm::rails_test
