#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "core/port.hpp"
#include "core/text.hpp"
#include "report/checklist.hpp"
#include "report/matrix.hpp"
#include "report/partition_table.hpp"
#include "report/run_report.hpp"
#include "report/text.hpp"

namespace cm {
namespace {

constexpr std::size_t line_width = 100;
constexpr std::size_t name_width = 18;
constexpr std::size_t most_unbinned = 64;
constexpr std::size_t most_text_bins = 24;  // Three kinds then fit side by side.

char symbol_of(const MatrixCell& cell) {
  if (cell.flows == 0) return ' ';
  if (cell.lossiest == nullptr) return cell.unrouted != nullptr ? '-' : '?';
  const double loss = loss_of(*cell.lossiest).value();
  if (loss == 1) return 'X';
  if (cell.has_corruption) return 'c';
  if (loss > 0) return 'o';
  return cell.has_short_mtu ? 'm' : '.';
}

std::string row_label(const Bin& bin) {
  const std::string others = bin.size > 1 ? fmt::format(" +{}", bin.size - 1) : "";
  return shortened(printable(bin.name), name_width - others.size()) + others;
}

// Lays the kinds' squares side by side, as many as fit.
class MatrixText {
 public:
  explicit MatrixText(const Matrix& matrix) : matrix_(matrix), bins_(matrix.bins()) {
    for (const Bin& bin : bins_) label_width_ = std::max(label_width_, row_label(bin).size() + 4);
    const std::span<const FlowKind> kinds = matrix.kinds();
    const std::size_t abreast = (line_width - label_width_) / (square_width_ + 2);
    for (std::size_t first = 0; first < kinds.size(); first += abreast) {
      add_squares(kinds.subspan(first, std::min(abreast, kinds.size() - first)));
    }
    add_legend();
  }

  const std::string& text() const { return text_; }
  bool shows_something() const {
    return std::ranges::any_of(symbols_,
                               [](char symbol) { return std::strchr("oXcm?-", symbol) != nullptr; });
  }

 private:
  void add_squares(std::span<const FlowKind> kinds) {
    const auto add_line = [&](const std::string& label, const auto& part_for) {
      std::string line = fmt::format("{:<{}}", label, label_width_);
      for (const FlowKind kind : kinds) line += fmt::format("  {:<{}}", part_for(kind), square_width_);
      line.erase(line.find_last_not_of(' ') + 1);
      if (!line.empty()) text_ += line + '\n';
    };
    const auto add_row = [&](const std::string& label, const auto& symbol_at) {
      add_line(label, [&](FlowKind kind) {
        std::string row;
        for (std::size_t to = 0; to < bins_.size(); ++to) row += symbol_at(kind, to);
        return row;
      });
    };
    const auto digit = [](std::size_t number) { return static_cast<char>('0' + number % 10); };
    text_ += '\n';
    add_line("", [](FlowKind kind) { return name_of(kind); });
    add_row("", [&](FlowKind, std::size_t to) { return mark(to); });
    add_row("", [&](FlowKind, std::size_t to) { return to < 9 ? ' ' : digit((to + 1) / 10); });
    add_row("from \\ to", [&](FlowKind, std::size_t to) { return digit(to + 1); });
    for (std::size_t from = 0; from < bins_.size(); ++from) {
      add_row(fmt::format("{}{:>2} {}", mark(from), from + 1, row_label(bins_[from])),
              [&](FlowKind kind, std::size_t to) {
                const MatrixCell& cell = matrix_.cell(kind, from, to);
                const bool is_itself = from == to && cell.flows == 0 && bins_[from].size == 1;
                return used(is_itself ? '\\' : symbol_of(cell));
              });
    }
  }

  void add_legend() {
    constexpr std::pair<char, const char*> meanings[] = {
        {'.', ". delivered"}, {'o', "o some loss"},      {'X', "X none arrived"},
        {'c', "c corrupt"},   {'m', "m low MTU"},        {'-', "- not routed"},
        {'?', "? only sent"}, {' ', "blank not listed"}, {'*', "* suspect"}};
    std::string legend;
    for (const auto& [symbol, meaning] : meanings) {
      if (!symbols_.contains(symbol)) continue;
      if (legend.size() + 2 + std::strlen(meaning) > line_width) text_ += '\n' + std::exchange(legend, "");
      legend += fmt::format("{}{}", legend.empty() ? "" : "  ", meaning);
    }
    text_ += '\n' + legend + '\n';
    if (matrix_.bin_size() == 1) return;
    text_ += fmt::format("A row or column is up to {} endpoints; a character is their worst listed flow.\n",
                         matrix_.bin_size());
  }

  char used(char symbol) { return *symbols_.insert(symbol).first; }
  char mark(std::size_t bin) { return bins_[bin].has_suspect ? used('*') : ' '; }

  const Matrix& matrix_;
  const std::vector<Bin>& bins_;
  std::size_t square_width_ = std::max(bins_.size(), name_of(FlowKind::Multicast).size());
  std::size_t label_width_ = 9;
  std::unordered_set<char> symbols_;
  std::string text_;
};

// As "Links: 62 at 100 Gb/s (4X EDR), 2 at 25 Gb/s (1X EDR).", or empty.
std::string links_line(const std::vector<Endpoint>& endpoints) {
  std::map<std::pair<double, std::string>, std::size_t, std::greater<>> counts;
  for (const Endpoint& endpoint : endpoints) {
    if (endpoint.link.rate_gbps) ++counts[{*endpoint.link.rate_gbps, endpoint.link.text()}];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [link, count] : counts) parts.push_back(fmt::format("{} at {}", count, link.second));
  return parts.empty() ? "" : fmt::format("Links: {}.", list_of(parts));
}

// As "Ports tested: mlx5_0 and mlx5_1 on 64 hosts; mlx5_2 on gpu07.", or empty.
std::string ports_line(std::string_view title, const std::vector<Endpoint>& endpoints) {
  std::map<std::string, std::vector<std::string_view>, decltype(&is_earlier_device)> hosts_by_port(
      is_earlier_device);
  for (const Endpoint& endpoint : endpoints) {
    if (!endpoint.device.empty()) hosts_by_port[port_name_of(endpoint)].push_back(endpoint.host);
  }
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  for (auto& [port, hosts] : hosts_by_port) {
    std::ranges::sort(hosts);
    hosts.erase(std::ranges::unique(hosts).begin(), hosts.end());
    const std::string where = hosts.size() == 1 ? std::string(hosts.front()) : count_of(hosts.size(), "host");
    if (groups.empty() || groups.back().first != where)
      groups.emplace_back(where, std::vector<std::string>());
    groups.back().second.push_back(port);
  }
  constexpr std::size_t most_groups = 6;
  std::string line;
  for (const auto& [where, ports] : std::span(groups).first(std::min(groups.size(), most_groups)))
    line += fmt::format("{}{} on {}", line.empty() ? "" : "; ", list_of(ports, 12), where);
  return line.empty()
             ? ""
             : fmt::format("{}: {}{}.", title, line, groups.size() > most_groups ? "; and others" : "");
}

// So that a misspelt key shows.
std::string labels_line(const std::vector<Endpoint>& endpoints) {
  std::map<std::string_view, std::unordered_set<std::string_view>> values;
  for (const Endpoint& endpoint : endpoints) {
    for (const auto& [key, value] : endpoint.labels) values[key].insert(value);
  }
  std::vector<std::string> parts;
  parts.reserve(values.size());
  for (const auto& [key, seen] : values)
    parts.push_back(fmt::format("{} ({})", key, count_of(seen.size(), "value")));
  return parts.empty() ? "" : fmt::format("Labels: {}.", list_of(parts, 16));
}

}  // namespace

bool is_complete(const RunResult& run) {
  return (run.verdict == Verdict::Pass || run.verdict == Verdict::Fail) && run.role != "member" &&
         std::none_of(run.findings.begin(), run.findings.end(),
                      [](const Finding& finding) { return finding.cause == cause::interrupted; });
}

std::string verdict_line(const RunResult& run) {
  constexpr const char* words[] = {"PASS", "FAIL", "UNSUPPORTED", "COULD NOT CHECK"};
  const std::size_t errors = std::count_if(run.findings.begin(), run.findings.end(), [](const Finding& one) {
    return one.severity == Severity::Error;
  });
  std::string counts = errors > 0 ? count_of(errors, "error") : "";
  if (run.findings.size() > errors) {
    counts += (errors > 0 ? ", " : "") + count_of(run.findings.size() - errors, "warning");
  }
  return fmt::format("{}: {}", words[static_cast<int>(run.verdict)], counts.empty() ? "no findings" : counts);
}

std::vector<std::string> summary_lines(const RunResult& run) {
  std::string what = run.tool.empty() ? "A run" : run.tool;
  if (!run.role.empty() && run.tool != "fabcheck") what += ' ' + run.role;
  if (!run.provider.empty()) what += " on " + run.provider;
  std::unordered_set<std::string_view> hosts;
  for (const Endpoint& endpoint : run.endpoints)
    hosts.insert(endpoint.host.empty() ? endpoint.name : endpoint.host);
  if (!hosts.empty()) what += ", " + count_of(hosts.size(), "host");
  if (hosts.size() != run.endpoints.size()) what += ", " + count_of(run.endpoints.size(), "endpoint");
  if (!run.started.empty()) what += ", started " + run.started;
  if (run.seconds) what += fmt::format(", took {} s", figure(*run.seconds));
  if (run.role == "member")
    return {what, "The leader's report is missing. This is only what its members saw."};
  if (!run.coverage) return what == run.tool ? std::vector<std::string>{} : std::vector{what};

  std::vector<std::string> lines = partition_coverage(run);
  if (lines.empty()) {
    const auto [planned, tested, listed] = *run.coverage;
    lines = {fmt::format("Tested {} of {}.", tested, count_of(planned, "planned flow"))};
    if (listed < tested) lines[0] += fmt::format(" Only {} are listed, failing ones first.", listed);
  }
  lines.insert(lines.begin(), {what});
  lines.insert(lines.end(),
               {ports_line("Ports tested", run.endpoints), ports_line("Active ports left out", run.left_out),
                links_line(run.endpoints), labels_line(run.endpoints),
                run.command.empty() ? "" : fmt::format("Command (cmkit {}): {}", run.version, run.command)});
  std::erase(lines, "");
  return lines;
}

std::string run_text(const RunResult& run, const Changes* changes) {
  std::string text = verdict_line(run) + '\n';
  if (!run.title.empty()) text += printable(run.title) + '\n';
  for (const std::string& line : summary_lines(run)) text += printable(line) + '\n';
  text += checklist_text(run.checklist);
  if (!run.findings.empty()) text += '\n' + findings_text(run.findings);
  if (changes != nullptr) {
    text += '\n' + printable(changes_title(*changes)) + '\n';
    for (const std::string& line : change_lines(*changes, 20)) text += "    " + printable(line) + '\n';
  }
  if (!run.partitions.empty()) return text + '\n' + partition_tables(run);
  if (run.flows.empty()) return text;
  if (run.tool == "fabcheck") {
    const Matrix matrix(run, most_unbinned, most_text_bins);
    const MatrixText squares(matrix);
    // The checklist has said more than a square of dots would.
    return run.checklist.empty() || squares.shows_something() ? text + squares.text() : text;
  }
  text += '\n' + flow_table(run.flows);
  for (const Flow& flow : run.flows) {
    if (!flow.outages.empty()) text += flow_name(flow) + ":\n" + outage_lines(flow);
  }
  return text;
}

std::string markup_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

std::string markup_lines(std::string_view lines) {
  std::string escaped;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    escaped += markup_text(line) + '\n';
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  }
  return escaped;
}

}  // namespace cm
