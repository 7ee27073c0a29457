// The five MTUs of InfiniBand and RoCE, and their codes.
#pragma once

#include <bit>
#include <cstdint>

namespace cm {

inline constexpr std::uint32_t largest_rdma_mtu = 4096;

/// Headers that the connection manager subtracts from a RoCE netdev's MTU.
inline constexpr std::uint32_t roce_overhead = 96;

/// 0 for a code that names no MTU.
constexpr std::uint32_t mtu_bytes(unsigned code) {
  return code >= 1 && code <= 5 ? 128U << code : 0;
}

constexpr bool is_rdma_mtu(std::uint32_t bytes) {
  return std::has_single_bit(bytes) && bytes >= 256 && bytes <= largest_rdma_mtu;
}

/// `bytes` must satisfy `is_rdma_mtu`.
constexpr unsigned mtu_code(std::uint32_t bytes) {
  return static_cast<unsigned>(std::countr_zero(bytes)) - 7;
}

}  // namespace cm
