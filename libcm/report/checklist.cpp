#include "report/checklist.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "report/html.hpp"

namespace cm {

std::string checklist_text(std::span<const CheckLine> lines) {
  std::string text;
  for (const CheckLine& line : lines) {
    text += printable(fmt::format("  {:<10}  {:<12}  {} [{}]",
                                  line.result == CheckLine::Result::Fail ? "FAIL" : name_of(line.result),
                                  line.name, line.figure, line.criterion)) +
            '\n';
  }
  return text.empty() ? "" : '\n' + text;
}

std::string checklist_html(std::span<const CheckLine> lines) {
  constexpr const char* styles[] = {"pass", "fail", "untested", "warning"};
  std::string rows;
  for (const CheckLine& line : lines) {
    rows += fmt::format("<tr class=\"{}\">{}{}{}{}</tr>\n", styles[static_cast<int>(line.result)],
                        element("th", line.name), element("td", name_of(line.result)),
                        element("td", line.criterion), element("td", line.figure));
  }
  return rows.empty() ? ""
                      : "<table class=\"checks\">\n" +
                            table_row("th", {"Check", "Result", "Criterion", "Figure"}) + rows + "</table>\n";
}

}  // namespace cm
