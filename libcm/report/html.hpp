// Small pieces of HTML. Each escapes the text that it is given, and takes markup as it is.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cm {

/// A page that loads nothing and runs no script, up to where its body starts.
std::string html_head(std::string_view title);
std::string element(std::string_view tag, std::string_view text);
std::string bullets(const std::vector<std::string>& lines);
std::string table_row(std::string_view tag, const std::vector<std::string>& cells);
/// The first row has the headings. A column that no other row has a text in is left out.
std::string table(const std::vector<std::vector<std::string>>& rows);
std::string folded(std::string_view summary, bool is_open, std::string_view markup);

}  // namespace cm
