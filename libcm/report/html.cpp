#include "report/html.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/run_report.hpp"

namespace cm {

namespace {

// The policy makes a browser refuse scripts and requests, whatever a name in the page may hold.
constexpr char page_head[] = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { margin: 0 auto; padding: 24px; max-width: 1880px; background: #fff; color: #1d2430;
       font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0 0 6px; font-size: 26px; color: #b3261e }
h1.pass { color: #17693f }
h2 { margin: 28px 0 6px; padding-bottom: 4px; font-size: 19px; border-bottom: 1px solid #d8dce3 }
h3 { margin: 0; font-size: 15px }
p, ul { margin: 4px 0 }
summary { cursor: pointer }
.note { color: #566070 }
article { margin: 10px 0; padding: 8px 14px; max-width: 960px; border-left: 4px solid #b3261e; background: #fcf1f0 }
article.warning { border-color: #b57b00; background: #fdf7e6 }
article ul, pre, svg { font: 13px/1.45 ui-monospace, monospace }
.legend span { display: inline-block; margin-right: 16px; font-size: 13px }
.legend i { display: inline-block; width: 13px; height: 13px; margin-right: 5px; vertical-align: -2px;
            border: 1px solid #c3c9d2 }
.maps { display: flex; flex-wrap: wrap; gap: 12px 28px }
figure { margin: 0; max-width: 100% }
figcaption { font-weight: 600 }
svg { max-width: 100%; font-size: 11px; fill: #566070 }
svg .ground { fill: #fff; stroke: #c3c9d2 }
svg .suspect { fill: #c4160c; font-weight: bold }
svg rect:not(.ground):hover { stroke: #000; stroke-width: 2 }
pre, .wide { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; white-space: nowrap }
th, td { padding: 3px 20px 3px 0; text-align: left; border-bottom: 1px solid #e6e9ee }
.checks { margin: 14px 0; font-size: 14px; white-space: normal; overflow-wrap: normal }
.checks th, .checks td:first-of-type { white-space: nowrap }
.checks td:first-of-type { font-weight: 600; color: #566070 }
.checks .pass td:first-of-type { color: #17693f }
.checks .fail td:first-of-type { color: #b3261e; text-transform: uppercase }
.fabric path { fill: none }
.fabric .sound { stroke: #7fb89a }
.fabric .idle { stroke: #a9b0bb; stroke-dasharray: 4 }
.fabric .bad { stroke: #c4160c; stroke-width: 4 }
.title { font-size: 22px; font-weight: 600 }
.sign { display: none }
@page { size: landscape; margin: 12mm }
@media print {
  body { padding: 0; font-size: 12px; print-color-adjust: exact }
  table, .checks, pre, article ul { font-size: 10px }
  table { white-space: normal; overflow-wrap: normal }
  th, td { padding: 2px 8px 2px 0 }
  pre, .wide { overflow: visible }
  article, figure, tr { break-inside: avoid }
  h2, h3, summary, .legend, .note { break-after: avoid }
  details:not([open]) { display: none }
  details:not([open]):has(table) { display: block }
  details:has(table)::details-content { content-visibility: visible }
  .maps svg { max-width: 80mm }
  .sign { display: block; margin-top: 28px }
}
</style>
)";

}  // namespace

std::string html_head(std::string_view title) {
  return page_head + element("title", title) + "\n</head>\n<body>\n";
}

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
