#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "report/heat_maps.hpp"
#include "report/matrix.hpp"
#include "report/partition_table.hpp"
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
</style>
)";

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

std::string finding_card(const Finding& finding) {
  std::vector<std::string> facts(finding.evidence.size());
  std::transform(finding.evidence.begin(), finding.evidence.end(), facts.begin(), evidence_text);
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

std::string endpoints_section(const std::vector<Endpoint>& endpoints) {
  if (endpoints.empty()) return "";
  std::string rows = "<tr>";
  for (const char* heading : {"name", "device", "transport", "address", "switch", "switch port", "link",
                              "PCIe", "active MTU", "pkey", "pkey table", "labels"}) {
    rows += element("th", heading);
  }
  for (const Endpoint& endpoint : endpoints) {
    std::string pkeys;
    for (const Pkey pkey : endpoint.pkeys) pkeys += pkey.text() + ' ';
    std::string labels;
    for (const auto& [name, value] : endpoint.labels) labels += fmt::format("{}={} ", name, value);
    rows += "</tr>\n<tr>";
    for (const std::string& text :
         {endpoint.name, endpoint.device + (endpoint.port ? fmt::format(":{}", *endpoint.port) : ""),
          endpoint.transport, endpoint.address, endpoint.far_end.name, endpoint.far_end.port,
          endpoint.link.text(), endpoint.link.pcie_text(),
          endpoint.active_mtu ? std::to_string(*endpoint.active_mtu) : "",
          endpoint.pkey ? endpoint.pkey->text() : "", pkeys, labels}) {
      rows += element("td", text);
    }
  }
  return "<h2>Endpoints</h2>\n" + folded(count_of(endpoints.size(), "endpoint"),
                                         endpoints.size() <= most_open_rows,
                                         "<div class=\"wide\"><table>\n" + rows + "</tr>\n</table></div>");
}

}  // namespace

std::string run_html(const RunResult& run, const Changes* changes) {
  std::string page = head + element("title", run.tool + ' ' + verdict_line(run));
  page +=
      fmt::format("\n</head>\n<body>\n<h1 class=\"{}\">{}</h1>\n", name_of(run.verdict), verdict_line(run));
  for (const std::string& line : summary_lines(run)) page += element("p", line) + '\n';
  if (!run.findings.empty()) page += "<h2>Findings</h2>\n";
  for (const Finding& finding : run.findings) page += finding_card(finding);
  if (changes != nullptr)
    page += element("h2", changes_title(*changes)) + bullets(change_lines(*changes, 20));
  if (!run.partitions.empty())
    page += "<h2>Partitions</h2>\n<pre>" + markup_lines(partition_tables(run)) + "</pre>\n";
  page += heat_map_sections(run);
  page += flows_section(run);
  page += endpoints_section(run.endpoints);
  return page + "</body>\n</html>\n";
}

}  // namespace cm
