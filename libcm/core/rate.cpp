#include "core/rate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/failure.hpp"
#include "core/text.hpp"

namespace cm {
namespace {

constexpr std::string_view names_of_bits[] = {"bit", "bits", "bit/s", "bits/s", "bps", "b/s"};

[[noreturn]] void refuse_rate(std::string_view text, std::string_view reason) {
  fail(error(cause::bad_argument, fmt::format("\"{}\" {}.", printable(text), reason),
             "Give messages a second, such as 1000, or bits a second, such as 100Mbit."));
}

}  // namespace

double Rate::messages_per_second(std::uint32_t message_size) const {
  return unit == Unit::Messages ? per_second : per_second / (8.0 * std::max(message_size, 1U));
}

Rate parse_rate(std::string_view text) {
  const std::string whole(text);
  char* end = nullptr;
  const double number = std::strtod(whole.c_str(), &end);
  if (end == whole.c_str() || !std::isfinite(number)) refuse_rate(text, "is not a number");
  std::string_view unit = text.substr(static_cast<std::size_t>(end - whole.c_str()));
  if (unit.empty()) {
    if (number < 0.001 || number > 1e9) refuse_rate(text, "is not from 0.001 to 1e+09");
    return {number};
  }
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  const std::size_t prefix = std::string_view("kmgt").find(lower_case(std::string(unit.substr(0, 1))));
  const bool has_prefix = !unit.empty() && prefix != std::string_view::npos;
  if (has_prefix) unit.remove_prefix(1);
  const bool may_be_bytes = unit == "Bps" || unit == "B/s";
  if (may_be_bytes || std::ranges::count(names_of_bits, lower_case(std::string(unit))) == 0)
    refuse_rate(text, "is not a number of messages, nor of bits as in 100Mbit or 1.5Gbps");
  const double bits = number * (has_prefix ? std::pow(1000.0, static_cast<double>(prefix + 1)) : 1);
  if (bits < 1 || bits > 1e13) refuse_rate(text, "is not from 1 bit to 10 Tbit a second");
  return {bits, Rate::Unit::Bits};
}

}  // namespace cm
