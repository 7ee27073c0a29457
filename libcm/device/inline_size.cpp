#include "device/inline_size.hpp"

#include "device/handles.hpp"

namespace cm {
namespace {

struct Sizes {
  std::uint32_t connected;
  std::uint32_t datagram;
};
constexpr Sizes common{236, 188};

struct Row {
  std::uint32_t vendor;
  std::uint32_t first_part;
  std::uint32_t last_part;
  Sizes sizes;
};
constexpr std::uint32_t chelsio = 0x1425, intel = 0x8086, yunsilicon = 0x1f67, nbl = 0x1f0f,
                        pensando = 0x1dd8;
// Some families report an OUI here and others a PCI vendor, so their part number alone identifies them.
constexpr std::uint32_t by_part = 0;

// The first row that matches wins.
// clang-format off
constexpr Row rows[] = {
    {intel, 14289, 14289, {48, 48}}, {intel, 0, 0xffff, {101, 101}},
    {chelsio, 0x4000, 0x6fff, common}, {chelsio, 0xa000, 0xbfff, common},
    {0x209b, 0x1000, 0x1000, common}, {pensando, 0, 0xffff, common},
    {yunsilicon, 0x1021, 0x1021, {64, 64}}, {yunsilicon, 0x1023, 0x1023, {64, 64}}, {yunsilicon, 0, 0xffff, {32, 32}},
    {nbl, 0x1047, 0x1047, {465, 434}}, {nbl, 0x1226, 0x1227, {465, 434}}, {nbl, 0x1610, 0x1610, {465, 434}},
    {nbl, 0x3500, 0x350a, {465, 434}}, {nbl, 0, 0xffff, {32, 0}},
    // Mellanox
    {by_part, 4099, 4100, common}, {by_part, 4103, 4104, common}, {by_part, 4113, 4113, common},
    {by_part, 4115, 4135, common}, {by_part, 25408, 25448, common}, {by_part, 26418, 26478, common},
    {by_part, 41682, 41695, common},
    // Skyhawk, QLogic AH, QLogic E4
    {by_part, 1824, 1824, common}, {by_part, 32880, 32883, common}, {by_part, 32912, 32912, common},
    {by_part, 33136, 33136, common}, {by_part, 33168, 33168, common}, {by_part, 5684, 5734, {128, 128}},
    // Broadcom
    {by_part, 5638, 5652, {96, 96}}, {by_part, 5824, 5873, {96, 96}}, {by_part, 5968, 5984, {96, 96}},
    {by_part, 6169, 6169, {96, 96}}, {by_part, 55296, 55300, {96, 96}},
    // EFA, ERDMA, HNS
    {by_part, 61344, 61348, {32, 32}}, {by_part, 4223, 4223, {96, 96}}, {by_part, 41506, 41519, {32, 32}},
};
// clang-format on

}  // namespace

std::optional<std::uint32_t> listed_inline_size(std::uint32_t vendor_id, std::uint32_t part_id,
                                                bool datagram) {
  bool vendor_listed = false;
  for (const Row& row : rows) {
    vendor_listed = vendor_listed || (row.vendor != by_part && row.vendor == vendor_id);
    if (row.vendor == (vendor_listed ? vendor_id : by_part) && part_id >= row.first_part &&
        part_id <= row.last_part) {
      return datagram ? row.sizes.datagram : row.sizes.connected;
    }
  }
  return std::nullopt;
}

std::uint32_t wanted_inline_size(std::uint32_t vendor_id, std::uint32_t part_id, bool datagram) {
  return listed_inline_size(vendor_id, part_id, datagram)
      .value_or(datagram ? common.datagram : common.connected);
}

std::uint32_t default_inline_size(ibv_context* context, std::uint32_t vendor_id, std::uint32_t part_id) {
  if (const auto listed = listed_inline_size(vendor_id, part_id, false)) return *listed;
  const ProtectionDomain domain(created(ibv_alloc_pd(context), "ibv_alloc_pd"));
  const CompletionQueue queue(created(ibv_create_cq(context, 2, nullptr, nullptr, 0), "ibv_create_cq"));
  for (std::uint32_t size = common.connected; size > 0; size = lower_inline_size(size)) {
    ibv_qp_init_attr attributes{
        .send_cq = queue.get(), .recv_cq = queue.get(), .cap = {1, 1, 1, 1, size}, .qp_type = IBV_QPT_RC};
    if (QueuePair(ibv_create_qp(domain.get(), &attributes)))
      return std::min(size, attributes.cap.max_inline_data);
  }
  return 0;
}

}  // namespace cm
