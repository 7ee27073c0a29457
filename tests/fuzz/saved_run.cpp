// A saved run, through the reader, the writer and each report format.
#include <nlohmann/json.hpp>
#include <set>

#include "core/text.hpp"
#include "fuzz.hpp"
#include "report/json.hpp"
#include "report/run_report.hpp"
#include "report/saved_run.hpp"

namespace cm::fuzz {
namespace {

constexpr auto npos = std::string_view::npos;

std::vector<std::string_view> plain_lines(std::string_view report) {
  require(report.ends_with('\n'), "a report ends its last line");
  std::vector<std::string_view> lines;
  for (; !report.empty(); report.remove_prefix(lines.back().size() + 1)) {
    lines.push_back(report.substr(0, report.find('\n')));
    require(printable(lines.back()) == lines.back(), "a report is UTF-8 with no control characters");
  }
  return lines;
}

// A name that escaped into the markup would open a tag that is never closed, or break a quoted value.
void require_balanced_markup(std::string_view page) {
  plain_lines(page);
  std::vector<std::string_view> open;
  for (std::size_t at = page.find('<'); at != npos; at = page.find('<', at + 1)) {
    const std::string_view tag = page.substr(at + 1, page.find('>', at) - at - 1);
    require(tag.find('<') == npos && std::count(tag.begin(), tag.end(), '"') % 2 == 0, "each tag is whole");
    const std::string_view name = tag.substr(0, tag.find(' '));
    require(name != "script", "a page has no script");
    if (name.starts_with('/')) {
      require(!open.empty() && open.back() == name.substr(1), "tags nest");
      open.pop_back();
    } else if (!tag.ends_with('/') && name != "!DOCTYPE" && name != "?xml" && name != "meta") {
      open.push_back(name);
    }
  }
  require(open.empty(), "each tag is closed");
}

void require_distinct_series(std::string_view page) {
  std::set<std::string_view> known;
  for (const std::string_view line : plain_lines(page)) {
    if (line.starts_with("# ")) continue;
    const std::string_view series = line.substr(0, line.rfind(' '));
    require(series.starts_with("fabcheck_") && known.insert(series).second,
            "each series is ours, and comes once");
    bool quoted = false;
    for (std::size_t at = 0; at < series.size(); ++at) {
      require(quoted || series[at] != ' ', "a label's text stays between its quotes");
      quoted ^= series[at] == '"';
      if (series[at] == '\\') ++at;
    }
    require(!quoted, "each label is closed");
  }
}

// Half as many endpoints and findings, no loss, and other round trips: a change of each sort.
RunResult baseline_for(RunResult run) {
  run.endpoints.resize(run.endpoints.size() / 2);
  run.findings.resize(run.findings.size() / 2);
  for (Endpoint& endpoint : run.endpoints) endpoint.active_mtu = 256;
  for (Flow& flow : run.flows) {
    flow.lost = 0;
    flow.path_mtu = 256;
    flow.rtt_us = RoundTrips{.p50 = 100};
  }
  return run;
}

}  // namespace

void check(std::string_view input) {
  const auto run = unless_refused([&] {
    Findings left_out;
    return sole_run(read_saved_runs(std::string(input), true), left_out).run;
  });
  if (!run) return;
  // Writing rounds to six decimals, so the text is fixed only from the first rewrite on.
  const auto rewritten = [](const std::string& text) {
    return to_json_text(run_from_json(parse_json(text)));
  };
  const std::string saved = rewritten(to_json_text(*run));
  require(rewritten(saved) == saved, "a run survives a round trip");
  require(changes_between(*run, *run).count() == 0, "a run does not differ from itself");

  const Changes changes = changes_between(baseline_for(*run), *run);
  plain_lines(run_text(*run, &changes));
  require_balanced_markup(run_html(*run, &changes));
  require_balanced_markup(run_junit(*run, &changes));
  require_distinct_series(run_prometheus(*run, &changes));
}

}  // namespace cm::fuzz
