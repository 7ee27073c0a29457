#include "watch/metrics.hpp"

#include <fmt/format.h>

#include "report/prometheus_labels.hpp"
#include "report/text.hpp"

namespace cm {
namespace {

class MetricsText {
 public:
  void begin(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("fabcheck_watch_{}", name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }
  void add(const std::string& labels, auto value, std::string_view suffix = "") {
    fmt::format_to(std::back_inserter(text_), "{}{}{} {}\n", name_, suffix,
                   labels.empty() ? "" : '{' + labels + '}', value);
  }
  std::string finish() && { return std::move(text_); }

 private:
  std::string name_;
  std::string text_;
};

struct LabelledPort {
  std::string labels;
  const WatchedPort* port;
  bool is_up;
  PortTotals totals;
};

void add_round_trips(const std::vector<LabelledPort>& ports, MetricsText& text) {
  text.begin("round_trip_seconds", "histogram", "Round trips from the port to its peers.");
  for (const LabelledPort& labelled : ports) {
    if (labelled.port == nullptr || labelled.port->mark.round_trips.empty()) continue;
    const control::PortMark& mark = labelled.port->mark;
    std::uint64_t count = 0;
    for (std::size_t bucket = 0; bucket < mark.round_trips.size(); ++bucket) {
      const std::string bound = bucket < std::size(control::round_trip_bounds_us)
                                    ? fmt::format("{:g}", control::round_trip_bounds_us[bucket] / 1e6)
                                    : "+Inf";
      text.add(fmt::format("{},le=\"{}\"", labelled.labels, bound), count += mark.round_trips[bucket],
               "_bucket");
    }
    text.add(labelled.labels, static_cast<double>(mark.round_trips_ns) / 1e9, "_sum");
    text.add(labelled.labels, count, "_count");
  }
}

void add_ports(const WatchPlan& plan, MetricsText& text) {
  const WatchedFabric& fabric = plan.fabric();
  std::vector<LabelledPort> ports;
  std::set<std::string_view> names;
  for (std::uint32_t position = 0; position < fabric.size(); ++position) {
    const SurveyedEndpoint& surveyed = fabric.layout.endpoints[position];
    if (!surveyed.present || !names.insert(surveyed.endpoint.name).second) continue;
    const WatchedPort* port = fabric.port_at(position);
    ports.push_back(
        {label_text(PrometheusLabels{{"host", surveyed.endpoint.host}, {"endpoint", surveyed.endpoint.name}}),
         port, fabric.is_working(position) && port->mark.link_is_up,
         plan.ledger().totals_of(fabric.layout.contacts[position].id)});
  }
  text.begin("port_up", "gauge", "1 if the port is open, its link is up, and its host answers.");
  for (const LabelledPort& port : ports) text.add(port.labels, port.is_up ? 1 : 0);
  text.begin("probes_total", "counter", "Probes from (out) and to (in) the port whose fate is known.");
  for (const LabelledPort& port : ports) {
    text.add(port.labels + R"(,direction="out")", port.totals.sent);
    text.add(port.labels + R"(,direction="in")", port.totals.received + port.totals.lost_receiving);
  }
  text.begin("lost_probes_total", "counter",
             "Those of them that were lost. The fault may be the peer's: alert on findings.");
  for (const LabelledPort& port : ports) {
    text.add(port.labels + R"(,direction="out")", port.totals.lost_sending);
    text.add(port.labels + R"(,direction="in")", port.totals.lost_receiving);
  }
  add_round_trips(ports, text);
}

void add_findings(const Findings& findings, MetricsText& text) {
  std::set<std::string> of_places;
  std::set<std::string> of_links;
  for (const Finding& finding : findings) {
    const std::string kind = label_text(PrometheusLabels{{"cause", finding.cause},
                                                         {"severity", name_of(finding.severity)},
                                                         {"confidence", name_of(finding.confidence)}});
    for (const Link& link : finding.links)
      of_links.insert(kind + ',' + label_text(PrometheusLabels{{"from", link.from}, {"to", link.to}}));
    if (finding.links.empty() && places_of(finding).empty()) of_places.insert(kind);
    for (const std::string& place : places_of(finding)) {
      const auto host = std::ranges::find_if(
          finding.hosts, [&](const std::string& name) { return places_overlap(name, place); });
      of_places.insert(kind + ',' +
                       label_text(PrometheusLabels{{"host", host != finding.hosts.end() ? *host : place},
                                                   {"endpoint", place}}));
    }
  }
  text.begin("finding", "gauge",
             "1 for each port or host that an open finding blames, and once for one that blames none.");
  for (const std::string& labels : of_places) text.add(labels, 1);
  text.begin("link_finding", "gauge", "1 for each link between switches that an open finding blames.");
  for (const std::string& labels : of_links) text.add(labels, 1);
  text.begin("open_findings", "gauge", "Findings that are raised and not yet cleared.");
  for (const Severity severity : {Severity::Error, Severity::Warning})
    text.add(label_text(PrometheusLabels{{"severity", name_of(severity)}}),
             std::ranges::count(findings, severity, &Finding::severity));
}

}  // namespace

std::string watch_metrics(const MeshOptions& options, const WatchState& state) {
  MetricsText text;
  text.begin("leader", "gauge", "1 if this host leads the watch.");
  text.add("", state.plan != nullptr ? 1 : 0);
  text.begin("connected", "gauge", "1 if this host leads, or follows a leader.");
  text.add("", state.is_connected ? 1 : 0);
  if (state.plan == nullptr) return std::move(text).finish();
  const WatchedFabric& fabric = state.plan->fabric();
  text.begin("hosts_listed", "gauge", "Hosts in the leader's list.");
  text.add("", options.hosts.size());
  text.begin("hosts_present", "gauge", "Those of them that answer it.");
  text.add("", std::ranges::count(fabric.hosts, HostPresence::Kind::Here,
                                  [](const WatchedHost& host) { return host.presence.kind; }));
  text.begin("intervals_total", "counter", "Diagnoses that this leader has made.");
  text.add("", state.plan->intervals());
  add_findings(state.findings, text);
  add_ports(*state.plan, text);
  return std::move(text).finish();
}

}  // namespace cm
