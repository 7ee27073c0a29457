// Integers on the wire, which are little-endian and need no alignment.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstring>

namespace cm {

template <std::unsigned_integral Integer>
Integer load(const void* from) {
  std::byte bytes[sizeof(Integer)];
  std::memcpy(bytes, from, sizeof bytes);
  if constexpr (std::endian::native == std::endian::big) std::reverse(bytes, bytes + sizeof bytes);
  return std::bit_cast<Integer>(bytes);
}

template <std::unsigned_integral Integer>
void store(void* to, Integer value) {
  std::memcpy(to, &value, sizeof value);
  auto* bytes = static_cast<std::byte*>(to);
  if constexpr (std::endian::native == std::endian::big) std::reverse(bytes, bytes + sizeof value);
}

}  // namespace cm
