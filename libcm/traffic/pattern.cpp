#include "traffic/pattern.hpp"

#include <bit>
#include <cstring>

namespace cm {
namespace {

// The compiler makes this of whatever vectors the calling function's target has.
using Block = std::uint64_t __attribute__((vector_size(pattern_block)));
constexpr std::uint64_t block_step = pattern_block / 8 * pattern_step;

[[gnu::always_inline]] inline void fill_with_vectors(std::byte* to, std::uint32_t size, std::uint64_t seed) {
  Block words = Block{1, 2, 3, 4} * pattern_step + seed;
#pragma GCC unroll 8
  for (std::byte* const end = to + size; to != end; to += pattern_block, words += block_step)
    std::memcpy(to, &words, sizeof words);
}

[[gnu::always_inline]] inline bool holds_with_vectors(const std::byte* from, std::uint32_t size,
                                                      std::uint64_t seed) {
  Block words = Block{1, 2, 3, 4} * pattern_step + seed;
  Block wrong{};
#pragma GCC unroll 8
  for (const std::byte* const end = from + size; from != end; from += pattern_block, words += block_step) {
    Block arrived;
    std::memcpy(&arrived, from, sizeof arrived);
    wrong |= arrived ^ words;
  }
  return (wrong[0] | wrong[1] | wrong[2] | wrong[3]) == 0;
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void fill_with_avx2(std::byte* to, std::uint32_t size, std::uint64_t seed) {
  fill_with_vectors(to, size, seed);
}

[[gnu::target("avx2")]] bool holds_with_avx2(const std::byte* from, std::uint32_t size, std::uint64_t seed) {
  return holds_with_vectors(from, size, seed);
}
#endif

// Vectors hold words in the machine's order, which is the wire's only if that is little-endian.
bool suits_vectors(std::uint32_t size) {
  return std::endian::native == std::endian::little && size >= least_wide_pattern;
}

void fill_whole_blocks(std::byte* to, std::uint32_t size, std::uint64_t seed) {
  if (!suits_vectors(size)) return fill_blocks(to, size, seed);
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return fill_with_avx2(to, size, seed);
#endif
  fill_with_vectors(to, size, seed);
}

bool holds_whole_blocks(const std::byte* from, std::uint32_t size, std::uint64_t seed) {
  if (!suits_vectors(size)) return holds_blocks(from, size, seed);
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return holds_with_avx2(from, size, seed);
#endif
  return holds_with_vectors(from, size, seed);
}

}  // namespace

void fill_pattern(std::byte* to, std::uint32_t size, std::uint64_t seed) {
  const std::uint32_t whole = size / pattern_block * pattern_block;
  if (whole > 0) fill_whole_blocks(to, whole, seed);
  if (whole == size) return;
  std::byte last[pattern_block];
  fill_blocks(last, pattern_block, seed + whole / 8 * pattern_step);
  std::memcpy(to + whole, last, size - whole);
}

bool holds_pattern(const std::byte* from, std::uint32_t size, std::uint64_t seed) {
  const std::uint32_t whole = size / pattern_block * pattern_block;
  if (whole > 0 && !holds_whole_blocks(from, whole, seed)) return false;
  if (whole == size) return true;
  std::byte last[pattern_block];
  fill_blocks(last, pattern_block, seed + whole / 8 * pattern_step);
  return std::memcmp(from + whole, last, size - whole) == 0;
}

}  // namespace cm
