// The pattern that fills a message: 64-bit words that step on from a seed.
#pragma once

#include <cstdint>

#include "core/bytes.hpp"

namespace cm {

inline constexpr std::uint64_t pattern_step = 0x9e3779b97f4a7c15;
inline constexpr std::uint32_t pattern_block = 32;
/// From this size on, vector instructions repay the call that chooses them.
inline constexpr std::uint32_t least_wide_pattern = 256;

void fill_pattern(std::byte* to, std::uint32_t size, std::uint64_t seed);
bool holds_pattern(const std::byte* from, std::uint32_t size, std::uint64_t seed);

// These two take one block or more, and no part of one. For a short message they are much the cheapest.
inline void fill_blocks(std::byte* to, std::uint32_t size, std::uint64_t word) {
  std::byte* const end = to + size;
  do {
#pragma GCC unroll 4
    for (std::uint32_t at = 0; at < pattern_block; at += 8) store(to + at, word += pattern_step);
  } while ((to += pattern_block) != end);
}

inline bool holds_blocks(const std::byte* from, std::uint32_t size, std::uint64_t word) {
  const std::byte* const end = from + size;
  do {
#pragma GCC unroll 4
    for (std::uint32_t at = 0; at < pattern_block; at += 8) {
      word += pattern_step;
      if (load<std::uint64_t>(from + at) != word) return false;
    }
  } while ((from += pattern_block) != end);
  return true;
}

}  // namespace cm
