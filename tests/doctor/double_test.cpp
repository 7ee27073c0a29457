// The host check and the inventory over the verbs double, which has no sysfs.
#include <gtest/gtest.h>

#include "double/fabric.hpp"
#include "report/info.hpp"
#include "run/explain.hpp"

namespace cm {
namespace {

using verbs_double::Fabric;
using verbs_double::preset;

// The locked-memory limit is that of whoever runs the test, so it is left out.
std::string causes(const HostQuestion& question) {
  std::string text;
  for (const Finding& finding : examine_host(question).findings) {
    if (finding.cause != cause::memlock_limit) text += finding.cause + ": " + finding.message;
  }
  return text;
}

TEST(DoctorOnDouble, HealthyHostsOfEachKind) {
  for (const char* kind : {"roce", "infiniband", "iwarp", "intel"}) {
    const Fabric fabric(preset(kind));
    EXPECT_EQ(causes({}), "") << kind;
    EXPECT_EQ(causes({.peer = Address::parse("127.0.0.3")}), "") << kind;
    EXPECT_EQ(causes({.source = Address::parse("127.0.0.1"), .peer = Address::parse("127.0.0.3")}), "")
        << kind;
    EXPECT_EQ(causes({.source = Address::parse("127.0.0.2"), .peer = Address::parse("239.1.1.1")}), "")
        << kind;
    EXPECT_TRUE(fabric.live_objects().empty()) << kind;
  }
}

TEST(DoctorOnDouble, OnlyThePortOfTheSourceCounts) {
  Fabric fabric(preset("infiniband"));
  fabric.set_port_state("mlx5_1", IBV_PORT_INIT);
  EXPECT_EQ(causes({.source = Address::parse("127.0.0.1")}), "");
  const Findings findings = explain_setup_failure(call_failed("rdma_resolve_addr", ENETUNREACH),
                                                  {.source = Address::parse("127.0.0.2")});
  EXPECT_EQ(findings.at(0).cause, "no_subnet_manager");
}

TEST(InfoOnDouble, AttributeOfOnePortOrOfSeveral) {
  const Fabric fabric(preset("infiniband"));
  EXPECT_EQ(attribute_text(take_inventory("mlx5_1", std::nullopt), "netdevs"), "ib1\n");
  EXPECT_EQ(attribute_text(take_inventory("", 1), "lid"), "mlx5_0:1 1\nmlx5_1:1 2\nmlx5_2:1 3\n");
  EXPECT_EQ(take_inventory("mlx5_1", 2).findings.at(0).cause, "bad_argument");
}

}  // namespace
}  // namespace cm
