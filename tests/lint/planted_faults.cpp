// scripts/tidy must find exactly the marked faults here, which shows that its plugin hides none of our code.
#include "planted_faults.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#define TWICE(x) (x * 2)  // finds: bugprone-macro-parentheses

namespace planted {

std::size_t in_a_namespace(std::string text) {  // finds: performance-unnecessary-value-param
  return text.size();
}

// Only the standard library calls this lambda.
void in_a_callback(std::vector<std::string>& texts) {
  std::ranges::for_each(texts, [](auto& text) {
    const std::string taken = std::move(text);
    text.append(taken);  // finds: bugprone-use-after-move
  });
}

}  // namespace planted

TEST(InASystemMacro, AtTheTopLevel) {
  const int* nothing = 0;  // finds: modernize-use-nullptr
  EXPECT_EQ(nothing, nullptr);
  EXPECT_EQ(in_an_instantiation(std::string("a")), 1U);
}
