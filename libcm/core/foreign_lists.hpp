// Recognises the lists of other tools that cannot be read as host names. Each function refuses its text with
// what it looks like and what to do, or else returns.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cm::host_text {

/// One term of a pattern.
void refuse_foreign_term(std::string_view term);
[[noreturn]] void refuse_as_no_name(std::string_view term);

/// A line with its comments, of which pdsh gives one a meaning.
void refuse_foreign_comment(std::string_view line);
/// The words of one line.
void refuse_foreign_line(std::span<const std::string> words);
/// The first word of a list.
void refuse_header(std::string_view word);
/// `rows` are the lines that have only names. They are refused if their columns are not all hosts.
void refuse_table(std::span<const std::vector<std::string>> rows);

}  // namespace cm::host_text
