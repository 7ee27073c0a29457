#include "report/timeline.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/html.hpp"
#include "report/json.hpp"
#include "report/matrix.hpp"
#include "report/run_report.hpp"
#include "report/text.hpp"

namespace cm {
namespace {

constexpr std::size_t most_timeline_rows = 100;
constexpr std::size_t most_faults_listed = 1000;

double seconds_between(WallTime start, WallTime end) {
  return std::chrono::duration<double>(end - start).count();
}

std::vector<std::string> suspects_of(const Finding& finding) {
  std::vector<std::string> suspects = finding.endpoints.empty() ? finding.hosts : finding.endpoints;
  for (const Link& link : finding.links) suspects.push_back(link.from + " > " + link.to);
  if (suspects.empty()) suspects.emplace_back("(the fabric)");
  return suspects;
}

bool is_an_error(const LoggedEvent& fault) {
  return fault.finding.severity == Severity::Error;
}

}  // namespace

Timeline::Timeline(EventLog log) : damaged_lines_(std::move(log.damaged_lines)) {
  std::map<std::string, LoggedEvent> by_id;
  for (LoggedEvent& event : log.events) {
    first_ = std::min(first_, event.started);
    last_ = std::max({last_, event.ended(), event.noticed});
    LoggedEvent& known = by_id[event.id];
    if (known.id.empty() || (known.is_raised && !event.is_raised)) known = std::move(event);
  }
  faults_.reserve(by_id.size());
  for (auto& [id, fault] : by_id) faults_.push_back(std::move(fault));
  std::ranges::stable_sort(faults_, {}, &LoggedEvent::started);
}

Verdict Timeline::verdict() const {
  return std::ranges::any_of(faults_, is_an_error) ? Verdict::Fail
         : faults_.empty()                         ? Verdict::Error
                                                   : Verdict::Pass;
}

double Timeline::place_of(WallTime time) const {
  return last_ > first_ ? seconds_between(first_, time) / seconds_between(first_, last_) : 0;
}

std::string Timeline::headline() const {
  if (faults_.empty()) return "COULD NOT CHECK: the log has no whole event";
  const auto errors = static_cast<std::size_t>(std::ranges::count_if(faults_, is_an_error));
  return fmt::format("{}: {}, {}", errors > 0 ? "FAIL" : "PASS", count_of(errors, "error"),
                     count_of(faults_.size() - errors, "warning"));
}

std::vector<std::string> Timeline::notes() const {
  std::vector<std::string> lines;
  if (!faults_.empty())
    lines.push_back(
        fmt::format("fabcheck watch, with events from {} to {}.", utc_text(first_), utc_text(last_)));
  if (const auto open = std::ranges::count_if(faults_, &LoggedEvent::is_raised); open > 0)
    lines.push_back(fmt::format("Still open where the log ends: {}.", open));
  if (!damaged_lines_.empty()) {
    lines.push_back(fmt::format("Cut short or damaged, and left out: {}, the first at line {}.",
                                count_of(damaged_lines_.size(), "line"), damaged_lines_.front()));
  }
  if (faults_.size() > most_faults_listed)
    lines.push_back(
        fmt::format("Only the latest {} faults are listed. --format json has all.", most_faults_listed));
  return lines;
}

std::vector<Timeline::Row> Timeline::rows() const {
  std::map<std::string, Row> by_suspect;
  for (const LoggedEvent& fault : faults_) {
    for (const std::string& suspect : suspects_of(fault.finding)) {
      Row& row = by_suspect.try_emplace(suspect, Row{suspect}).first->second;
      row.faults.push_back(&fault);
      if (is_an_error(fault)) row.seconds += seconds_between(fault.started, end_of(fault));
    }
  }
  std::vector<Row> all;
  all.reserve(by_suspect.size());
  for (auto& [suspect, row] : by_suspect) {
    // Errors are drawn last, over warnings.
    std::ranges::stable_sort(row.faults, {}, [](const LoggedEvent* fault) { return is_an_error(*fault); });
    all.push_back(std::move(row));
  }
  std::ranges::stable_sort(all, std::greater(), &Row::seconds);
  if (all.size() <= most_timeline_rows) return all;
  Row& rest = all[most_timeline_rows - 1];
  rest.suspect = fmt::format("({} others)", all.size() - most_timeline_rows + 1);
  for (const Row& row : std::span(all).subspan(most_timeline_rows)) {
    rest.faults.insert(rest.faults.end(), row.faults.begin(), row.faults.end());
    rest.seconds += row.seconds;
  }
  all.resize(most_timeline_rows);
  return all;
}

std::vector<std::vector<std::string>> Timeline::fault_cells() const {
  std::vector<std::vector<std::string>> cells;
  for (const LoggedEvent& fault : std::span(faults_).last(std::min(faults_.size(), most_faults_listed))) {
    cells.push_back({utc_text(fault.started),
                     fault.length_seconds ? length_text(*fault.length_seconds) : "open",
                     std::string(name_of(fault.finding.severity)), fault.finding.cause,
                     list_of(suspects_of(fault.finding)) +
                         (fault.finding.confidence == Confidence::Likely ? " (likely)" : ""),
                     fault.finding.message +
                         (fault.episodes > 1 ? fmt::format(" It came {} times.", fault.episodes) : "")});
  }
  return cells;
}

std::string Timeline::text() const {
  constexpr std::size_t columns = 48;
  constexpr std::size_t label_columns = 28;
  std::string text = headline() + '\n';
  for (const std::string& line : notes()) text += line + '\n';
  if (faults_.empty()) return text;
  text += fmt::format("\n{:{}}  {:<{}}{}\n", "", label_columns, utc_text(first_).substr(11, 8), columns - 8,
                      utc_text(last_).substr(11, 8));
  const auto column_of = [&](WallTime time) {
    return std::min(static_cast<std::size_t>(place_of(time) * columns), columns - 1);
  };
  for (const Row& row : rows()) {
    std::string bar(columns, '.');
    for (const LoggedEvent* fault : row.faults) {
      for (std::size_t column = column_of(fault->started); column <= column_of(end_of(*fault)); ++column)
        bar[column] = is_an_error(*fault) ? '#' : '+';
    }
    text += fmt::format("{:{}}  {}  {}{}\n", shortened(printable(row.suspect), label_columns), label_columns,
                        bar, row.faults.size(), row.seconds > 0 ? ", " + length_text(row.seconds) : "");
  }
  text += "# error  + warning; then the faults, and the length of the errors\n\n";
  for (const std::vector<std::string>& cells : fault_cells())
    text += printable(fmt::format("{}  {:>10}  {}: {} on {}: {}", cells[0], cells[1], cells[2], cells[3],
                                  cells[4], cells[5])) +
            '\n';
  return text;
}

std::string Timeline::html() const {
  constexpr int left = 260;
  constexpr int width = 840;
  constexpr int row_height = 18;
  constexpr int ticks = 6;
  std::string page = html_head("fabcheck watch " + headline()) +
                     fmt::format("<h1 class=\"{}\">{}</h1>\n", name_of(verdict()), headline());
  for (const std::string& line : notes()) page += element("p", line) + '\n';
  if (faults_.empty()) return page + "</body>\n</html>\n";
  const std::vector<Row> all = rows();
  const int height = row_height * static_cast<int>(all.size() + 1) + 6;
  page += fmt::format(
      "<h2>By suspect</h2>\n<svg role=\"img\" aria-label=\"Timeline\" width=\"{0}\" viewBox=\"0 0 {0} "
      "{1}\">\n",
      left + width + 40, height);
  for (int tick = 0; tick <= ticks; ++tick) {
    page += fmt::format(
        R"(<path d="M{0} {1}V{2}" stroke="#d8dce3"/><text x="{0}" y="12" text-anchor="middle">{3}</text>)",
        left + tick * width / ticks, row_height, height,
        utc_text(first_ + (last_ - first_) / ticks * tick).substr(11, 8));
  }
  int top = row_height + 3;
  for (const Row& row : all) {
    page += fmt::format("\n<text x=\"{}\" y=\"{}\" text-anchor=\"end\">{}</text>", left - 8, top + 11,
                        markup_text(shortened(row.suspect, 36)));
    for (const LoggedEvent* fault :
         std::span(row.faults).last(std::min(row.faults.size(), most_faults_listed))) {
      page += fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="14" fill="{}">{}</rect>)",
                          left + width * place_of(fault->started), top,
                          std::max(width * (place_of(end_of(*fault)) - place_of(fault->started)), 3.0),
                          is_an_error(*fault) ? "#b3261e" : "#d9a21b",
                          element("title", utc_text(fault->started) + ' ' + fault->finding.cause));
    }
    top += row_height;
  }
  std::vector<std::vector<std::string>> cells = fault_cells();
  cells.insert(cells.begin(), {"started (UTC)", "length", "severity", "cause", "suspects", "what was seen"});
  return page +
         "\n</svg>\n<p class=\"note\">Errors are red, and warnings yellow. Times are "
         "UTC.</p>\n<h2>Faults</h2>\n" +
         table(cells) + "</body>\n</html>\n";
}

std::string Timeline::json() const {
  Json faults = Json::array();
  for (const LoggedEvent& fault : faults_) {
    Json entry{{"id", fault.id}, {"started", utc_text(fault.started)}, {"open", fault.is_raised}};
    if (fault.length_seconds) entry["length_seconds"] = *fault.length_seconds;
    entry["episodes"] = fault.episodes;
    entry["finding"] = json_of(fault.finding);
    faults.push_back(std::move(entry));
  }
  return to_json_text(Json{{"log", event_log_version},
                           {"result", std::string(name_of(verdict()))},
                           {"damaged_lines", damaged_lines_.size()},
                           {"faults", std::move(faults)}});
}

}  // namespace cm
