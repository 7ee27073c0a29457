// Numbers that tell one process, stream or run from another.
#pragma once

#include <sys/random.h>

#include <cstdint>

#include "core/failure.hpp"

namespace cm {

inline std::uint32_t random_word() {
  std::uint32_t word = 0;
  check_call(getrandom(&word, sizeof word, 0) < 0 ? -1 : 0, "getrandom");
  return word;
}

}  // namespace cm
