// How many bytes a latency test sends inline, by device.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

namespace cm {

/// The table's size, or nothing for a device that it does not know.
std::optional<std::uint32_t> listed_inline_size(std::uint32_t vendor_id, std::uint32_t part_id,
                                                bool datagram);

/// The size to ask for: an unknown device is asked for the common one, and grants what it can.
std::uint32_t wanted_inline_size(std::uint32_t vendor_id, std::uint32_t part_id, bool datagram);

/// The next size to try after a device refused `size`. Ends at 0.
constexpr std::uint32_t lower_inline_size(std::uint32_t size) {
  return size > 1024 ? 1024 : size == 0 ? 0 : (size - 1) / 16 * 16;
}

/// The default for RC: the table's size, or what an unknown device grants to a trial QP.
std::uint32_t default_inline_size(ibv_context* context, std::uint32_t vendor_id, std::uint32_t part_id);

}  // namespace cm
