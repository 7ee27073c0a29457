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
  std::string page = html_head((run.title.empty() ? run.tool : run.title) + ' ' + verdict_line(run));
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
