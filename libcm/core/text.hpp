// Text for people, and numbers from people.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cm {

/// `text` with each control character and invalid UTF-8 byte written as \xNN, so it cannot steer a terminal.
std::string printable(std::string_view text);

/// "a, b and c", or "a, b, c and 5 more" past `most`.
std::string list_of(std::span<const std::string> names, std::size_t most = 4);

/// "1 host", "2 hosts".
std::string count_of(std::uint64_t count, std::string_view noun);

/// "392 Gb/s", or "7.81 Mb/s".
std::string rate_text(double gbps);

/// "4.2 us", or "40.1 ms".
std::string time_text(double microseconds);

/// All of `text` as a decimal number, or a hexadecimal one after 0x. No sign.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

std::string lower_case(std::string text);

}  // namespace cm
