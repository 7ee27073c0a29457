// What lldpd says of the switches.
#include "inspect/switch_ports.hpp"

#include <gtest/gtest.h>

namespace cm::switch_ports_test {
namespace {

std::string switches_in(const std::string& interfaces) {
  std::string text;
  for (const auto& [netdev, far_end] :
       parse_lldp_neighbours(R"({"lldp": [{"interface": [)" + interfaces + "]}]}"))
    text += netdev + '=' + far_end.name + ':' + far_end.port + ' ';
  return text;
}

TEST(Lldp, NamesAreTakenBeforeAddresses) {
  EXPECT_EQ(switches_in(R"(
    {"name": "a", "chassis": [{"name": [{"value": "leaf1"}], "id": [{"value": "02:01"}]},
     {"name": [{"value": "ignored"}]}], "port": [{"id": [{"type": "ifname", "value": "swp3"}], "descr": [{"value": "to a"}]}]},
    {"name": "b", "chassis": [{"id": [{"value": "02:02"}]}], "port": [{"id": [{"type": "mac", "value": "02:03"}], "descr": [{"value": "swp4"}]}]})"),
            "a=leaf1:swp3 b=02:02:swp4 ");
}

TEST(Lldp, SeveralNeighboursAreNoSwitch) {
  const std::string neighbour = R"({"name": "a", "chassis": [{"name": [{"value": "node2"}]}]})";
  EXPECT_EQ(switches_in(neighbour + ',' + neighbour + ',' + neighbour), "");
}

TEST(Lldp, OtherTextGivesNothing) {
  for (const char* text : {"", "{", "[]", "null", R"({"lldp": [{}]})",
                           R"({"lldp": [{"interface": [1, {"name": 2, "chassis": "x"}]}]})"})
    EXPECT_TRUE(parse_lldp_neighbours(text).empty()) << text;
}

}  // namespace
}  // namespace cm::switch_ports_test
