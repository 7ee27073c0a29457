// What the reader of a group list shares with the reader of one of its lines.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cm::group_text {

[[noreturn]] void refuse(std::string message);

/// Printable, in quotes, and cut if it is long.
std::string quote(std::string_view text);

/// The parts between any of `separators`, without the empty ones.
std::vector<std::string> split_at(std::string_view text, std::string_view separators);

/// It has nothing but what separates fields.
bool is_blank(std::string_view line);

}  // namespace cm::group_text
