#include "report/html.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/run_report.hpp"

namespace cm {

std::string element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", tag, markup_text(text));
}

std::string bullets(const std::vector<std::string>& lines) {
  std::string items;
  for (const std::string& line : lines) items += element("li", line) + '\n';
  return items.empty() ? "" : "<ul>\n" + items + "</ul>\n";
}

std::string folded(std::string_view summary, bool is_open, std::string_view markup) {
  return fmt::format("<details{}>{}\n{}</details>\n", is_open ? " open" : "", element("summary", summary),
                     markup);
}

std::string table_row(std::string_view tag, const std::vector<std::string>& cells) {
  std::string row = "<tr>";
  for (const std::string& cell : cells) row += element(tag, cell);
  return row + "</tr>\n";
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> columns;
  for (std::size_t at = 0; at < rows.front().size(); ++at) {
    if (std::any_of(rows.begin() + 1, rows.end(), [&](const auto& row) { return !row[at].empty(); }))
      columns.push_back(at);
  }
  std::string markup;
  for (const std::vector<std::string>& row : rows) {
    std::vector<std::string> cells(columns.size());
    std::ranges::transform(columns, cells.begin(), [&](std::size_t at) { return row[at]; });
    markup += markup.empty() ? "<thead>" + table_row("th", cells) + "</thead>" : table_row("td", cells);
  }
  return "<div class=\"wide\"><table>\n" + markup + "</table></div>\n";
}

}  // namespace cm
