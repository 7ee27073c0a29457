#include "fuzz.hpp"

#include <fmt/format.h>

#include <cstdlib>

void cm::fuzz::require(bool holds, std::string_view property) {
  if (holds) return;
  fmt::print(stderr, "This does not hold: {}.\n", property);
  std::abort();
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  cm::fuzz::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
