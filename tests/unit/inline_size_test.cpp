#include "device/inline_size.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace cm::inline_size_test {
namespace {

constexpr std::uint32_t mellanox_oui = 0x02c9, mellanox_pci = 0x15b3, intel = 0x8086, chelsio = 0x1425;

TEST(InlineSize, EachFamilyHasItsOwn) {
  struct Family {
    std::uint32_t vendor;
    std::vector<std::uint32_t> parts;
    std::uint32_t connected;
    std::uint32_t datagram;
  };
  const Family families[] = {
      {intel, {14289}, 48, 48},
      {intel, {5522, 14288, 14290, 4099}, 101, 101},
      {chelsio, {0x4000, 0x5401, 0x6fff, 0xa000, 0xbfff}, 236, 188},
      {0x209b, {0x1000}, 236, 188},
      {0x1dd8, {1, 0x1002}, 236, 188},     // Pensando
      {0x1f67, {0x1021, 0x1023}, 64, 64},  // Yunsilicon
      {0x1f67, {0x1011, 0x1022}, 32, 32},
      {0x1f0f, {0x1047, 0x1226, 0x1227, 0x1610, 0x3500, 0x350a}, 465, 434},  // NBL
      {0x1f0f, {0x1048, 0x350b}, 32, 0},
      {mellanox_oui, {4099, 4100, 4103, 4104, 4113, 4115, 4127, 4129, 4131, 4133, 4135}, 236, 188},
      {mellanox_pci, {41682, 41683, 41686, 41692, 41695, 25408, 25418, 25428, 25448, 26418, 26478}, 236, 188},
      {0x10df, {1824}, 236, 188},                                                               // Skyhawk
      {0x1077, {32880, 32883, 32912, 33136, 33168}, 236, 188},                                  // QLogic AH
      {0x1077, {5684, 5700, 5716, 5718, 5734}, 128, 128},                                       // QLogic E4
      {0x14e4, {5638, 5652, 5824, 5839, 5873, 5968, 5984, 6169, 55296, 55298, 55300}, 96, 96},  // Broadcom
      {0x1d0f, {61344, 61348}, 32, 32},                                                         // EFA
      {0x1ded, {4223}, 96, 96},                                                                 // ERDMA
      {0x19e5, {41506, 41510, 41512, 41519}, 32, 32},                                           // HNS
  };
  for (const auto& [vendor, parts, connected, datagram] : families) {
    for (const std::uint32_t part : parts) {
      EXPECT_EQ(listed_inline_size(vendor, part, false), connected) << vendor << ':' << part;
      EXPECT_EQ(wanted_inline_size(vendor, part, true), datagram) << vendor << ':' << part;
    }
  }
}

TEST(InlineSize, AnUnknownDeviceIsAskedForTheCommonSize) {
  // Soft-RoCE, soft-iWARP, and another vendor's part numbers under a vendor that has rows of its own.
  for (const auto& [vendor, part] :
       {std::pair(0xffffffU, 0U), {0x626d74, 1}, {chelsio, 4223}, {0x209b, 5968}}) {
    EXPECT_EQ(listed_inline_size(vendor, part, false), std::nullopt) << vendor;
    EXPECT_EQ(wanted_inline_size(vendor, part, false), 236U);
    EXPECT_EQ(wanted_inline_size(vendor, part, true), 188U);
  }
}

TEST(InlineSize, ARefusedSizeFallsToZeroThroughEachMultipleOf16) {
  std::vector<std::uint32_t> tried;
  for (std::uint32_t size = 101; size > 0; size = lower_inline_size(size)) tried.push_back(size);
  EXPECT_EQ(tried, (std::vector<std::uint32_t>{101, 96, 80, 64, 48, 32, 16}));
  EXPECT_EQ(lower_inline_size(0xffffffff), 1024U);
  EXPECT_EQ(lower_inline_size(0), 0U);
}

}  // namespace
}  // namespace cm::inline_size_test
