// What every fuzzer shares.
#pragma once

#include <optional>
#include <string_view>

#include "core/failure.hpp"

namespace cm::fuzz {

/// Each fuzzer defines this: it gives `input` to a parser, and requires what must hold of the result.
void check(std::string_view input);

/// Stops the run unless `holds`; libFuzzer then saves the input.
void require(bool holds, std::string_view property);

/// What `parse` returns, or nothing if it refuses in the one proper way: a `bad_argument` that explains.
template <class Parse>
auto unless_refused(const Parse& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Failure& failure) {
    const Finding& finding = failure.finding();
    require(finding.cause == cause::bad_argument, "bad input is called bad_argument");
    require(!finding.message.empty() && !finding.fix.empty(), "a refusal has a reason and a fix");
    return std::nullopt;
  }
}

}  // namespace cm::fuzz
