#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "report/checklist.hpp"
#include "report/fabric_picture.hpp"
#include "report/heat_maps.hpp"
#include "report/html.hpp"
#include "report/matrix.hpp"
#include "report/partition_table.hpp"
#include "report/port_table.hpp"
#include "report/run_report.hpp"
#include "report/text.hpp"
#include "report/unrouted.hpp"

namespace cm {
namespace {

constexpr std::size_t most_flow_rows = 200;
constexpr std::size_t most_open_rows = 32;

// The policy makes a browser refuse scripts and requests, whatever a name in the page may hold.
constexpr char head[] = R"(<!DOCTYPE html>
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

// "pairs_affected: 3" as "pairs affected: 3", and "rtt_us: 40100" as "round trip: 40.1 ms".
std::string fact_in_words(Evidence fact) {
  const auto* real = std::get_if<double>(&fact.value);
  if (real != nullptr && fact.name.ends_with("gbps")) {
    fact.name.resize(fact.name.size() - 4);
    fact = {fact.name.ends_with("rate_") ? fact.name.substr(0, fact.name.size() - 1) : fact.name + "rate",
            rate_text(*real)};
  } else if (real != nullptr && fact.name.ends_with("rtt_us")) {
    fact = {fact.name.substr(0, fact.name.size() - 6) + "round trip", time_text(*real)};
  }
  std::ranges::replace(fact.name, '_', ' ');
  return evidence_text(fact);
}

std::string finding_card(Finding finding) {
  if (!finding.endpoints.empty()) finding.hosts = finding.endpoints;
  std::vector<std::string> facts(finding.evidence.size());
  std::ranges::transform(finding.evidence, facts.begin(), fact_in_words);
  const std::string suspects = finding.hosts.size() <= most_named_suspects
                                   ? ""
                                   : folded(count_of(finding.hosts.size(), "suspect"), false,
                                            element("p", list_of(finding.hosts, finding.hosts.size())));
  return fmt::format("<article class=\"{0}\"><h3>{0}: {1}</h3>\n{2}\n{3}{4}{5}</article>\n",
                     name_of(finding.severity), markup_text(finding_title(finding)),
                     element("p", finding.message), bullets(facts), suspects,
                     finding.fix.empty() ? "" : "<p><b>Fix:</b> " + markup_text(finding.fix) + "</p>");
}

std::string flows_section(const RunResult& run) {
  const std::vector<Flow>& flows = run.flows;
  if (flows.empty()) return "";
  const UnroutedFlows unrouted(run);
  std::vector<std::pair<std::optional<double>, const Flow*>> order;
  order.reserve(flows.size());
  for (const Flow& flow : flows) order.emplace_back(unrouted.loss(flow), &flow);
  std::stable_sort(order.begin(), order.end(),
                   [](const auto& one, const auto& other) { return one.first > other.first; });
  std::vector<Flow> shown;
  std::string outages;
  for (std::size_t at = 0; at < std::min(order.size(), most_flow_rows); ++at) {
    const Flow& flow = shown.emplace_back(*order[at].second);
    if (!flow.outages.empty()) outages += flow_name(flow) + ":\n" + outage_lines(flow);
  }
  return "<h2>Flows</h2>\n" +
         folded(fmt::format("{} of {}, by loss", shown.size(), count_of(flows.size(), "listed flow")),
                shown.size() <= most_open_rows,
                "<pre>" + markup_lines(flow_table(shown) + outages) + "</pre>");
}

}  // namespace

std::string run_html(const RunResult& run, const Changes* changes) {
  std::string page =
      head + element("title", (run.title.empty() ? run.tool : run.title) + ' ' + verdict_line(run));
  page += "\n</head>\n<body>\n";
  if (!run.title.empty()) page += "<p class=\"title\">" + markup_text(run.title) + "</p>\n";
  page += fmt::format("<h1 class=\"{}\">{}</h1>\n", name_of(run.verdict), verdict_line(run));
  page += checklist_html(run.checklist);
  for (const std::string& line : summary_lines(run)) page += element("p", line) + '\n';
  if (!run.checklist.empty())
    page += "<p class=\"sign\">Accepted by ______________________________ &emsp; Date ________________</p>\n";
  if (!run.findings.empty()) page += "<h2>Findings</h2>\n";
  for (const Finding& finding : run.findings) page += finding_card(finding);
  if (changes != nullptr)
    page += element("h2", changes_title(*changes)) + bullets(change_lines(*changes, 20));
  if (!run.partitions.empty())
    page += "<h2>Partitions</h2>\n<pre>" + markup_lines(partition_tables(run)) + "</pre>\n";
  page += fabric_section(run.traced);
  page += heat_map_sections(run);
  page += incast_section(run.incasts);
  page += flows_section(run);
  page += endpoints_section(run.endpoints);
  return page + "</body>\n</html>\n";
}

}  // namespace cm
