// See planted_faults.cpp.
#pragma once

#include <string>
#include <vector>

inline bool in_a_header(const std::vector<int>& numbers) {
  return numbers.size() == 0;  // finds: readability-container-size-empty
}

template <class Text>
std::size_t in_an_instantiation(Text text) {
  const Text taken = std::move(text);
  return text.size() + taken.size();  // finds: bugprone-use-after-move
}
