#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ctime>

#include <cmath>
#include "core/quantile.hpp"
#include "core/text.hpp"
#include "report/group_text.hpp"
#include "report/matrix.hpp"
#include "report/run_report.hpp"
#include "report/text.hpp"
#include "report/unrouted.hpp"

namespace cm {
namespace {

// A collector pays for every series, and pairs grow as the square of the hosts.
constexpr std::size_t most_series = 2000;

using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// To Prometheus an empty label is no label.
std::string label_text(const auto& labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    if (value.empty()) continue;
    text.append(text.empty() ? "" : ",").append(name).append("=\"");
    for (const char letter : printable(value)) {
      if (letter == '\\' || letter == '"') text += '\\';
      text += letter;
    }
    text += '"';
  }
  return text;
}

// How two values for one series become one, and which series stay when there are too many.
enum class Keep { Sum, Largest, Smallest };

class Gauge {
 public:
  Gauge(const char* name, const char* help, Keep keep = Keep::Largest)
      : name_(name), help_(help), keep_(keep) {}

  template <class Number>
  Gauge& set(Labels labels, const std::optional<Number>& value) {
    return value ? set(labels, *value) : *this;
  }

  Gauge& set(Labels labels, auto number) {
    const auto value = static_cast<double>(number);
    const auto [series, is_new] = series_.try_emplace(label_text(labels), value);
    if (is_new) return *this;
    double& known = series->second;
    known = keep_ == Keep::Sum ? known + value : is_worse(value, known) ? value : known;
    return *this;
  }

  const char* name() const { return name_; }
  std::size_t omitted() const { return series_.size() - std::min(series_.size(), most_series); }

  /// `common` is the text of the labels that every series has.
  std::string text(const std::string& common) const {
    if (series_.empty()) return "";
    std::vector<std::pair<std::string_view, double>> kept(series_.begin(), series_.end());
    if (omitted() > 0) {
      std::stable_sort(kept.begin(), kept.end(), [&](const auto& one, const auto& other) {
        return is_worse(one.second, other.second);
      });
      kept.resize(most_series);
    }
    std::string lines = fmt::format("# HELP fabcheck_{0} {1}\n# TYPE fabcheck_{0} gauge\n", name_, help_);
    for (const auto& [own, value] : kept) {
      const std::string labels = fmt::format("{}{}{}", own, own.empty() || common.empty() ? "" : ",", common);
      lines += fmt::format("fabcheck_{}{} {:.12g}\n", name_, labels.empty() ? "" : '{' + labels + '}', value);
    }
    return lines;
  }

 private:
  bool is_worse(double one, double other) const {
    return keep_ == Keep::Smallest ? one < other : one > other;
  }

  const char* name_;
  const char* help_;
  Keep keep_;
  std::map<std::string, double> series_;
};

class Exposition {
 public:
  explicit Exposition(const RunLabels& labels) : common_(label_text(labels)) {}

  void add(const Gauge& gauge) {
    text_ += gauge.text(common_);
    omit(gauge.name(), gauge.omitted());
  }
  void omit(const char* metric, std::size_t series) {
    if (series > 0) omitted_.set({{"metric", metric}}, series);
  }
  std::string text() const { return text_ + omitted_.text(common_); }

 private:
  std::string common_;
  std::string text_;
  Gauge omitted_{"series_omitted", "Series left out of a metric, which keeps its worst."};
};

// A tool that has rewritten the run may have put the time in another zone, or a space before it.
std::optional<std::time_t> epoch_seconds(const std::string& time) {
  for (const char* format : {"%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S%z"}) {
    std::tm parts{};
    if (strptime(time.c_str(), format, &parts) == nullptr) continue;
    const long ahead_of_utc = parts.tm_gmtoff;
    return timegm(&parts) - ahead_of_utc;
  }
  return std::nullopt;
}

void add_run(Exposition& page, const RunResult& run) {
  page.add(Gauge("passed", "1 if the run passed, else 0.").set({}, run.verdict == Verdict::Pass));
  page.add(Gauge("run_info", "What ran, and its result.")
               .set({{"tool", run.tool}, {"provider", run.provider}, {"result", name_of(run.verdict)}}, 1));
  page.add(Gauge("start_time_seconds", "When the run started.").set({}, epoch_seconds(run.started)));
  page.add(Gauge("duration_seconds", "How long the run took.").set({}, run.seconds));
  page.add(Gauge("endpoints", "Endpoints that took part.").set({}, run.endpoints.size()));
  if (!run.coverage) return;
  page.add(Gauge("flows", "Flows that the run planned, tested and lists.")
               .set({{"stage", "planned"}}, run.coverage->planned)
               .set({{"stage", "tested"}}, run.coverage->tested)
               .set({{"stage", "listed"}}, run.coverage->listed));
}

void add_findings(Exposition& page, const Findings& findings) {
  Gauge totals("findings", "Findings, by severity.", Keep::Sum);
  totals.set({{"severity", "error"}}, 0).set({{"severity", "warning"}}, 0);
  Gauge links("link_finding", "Links between switches that a finding names.");
  Gauge suspects("finding", "Findings, by cause and suspect.", Keep::Sum);
  for (const Finding& finding : findings) {
    totals.set({{"severity", name_of(finding.severity)}}, 1);
    const std::string cause = shortened(finding.cause, 64);
    const auto blame = [&](std::string_view host) {
      suspects.set({{"cause", cause},
                    {"severity", name_of(finding.severity)},
                    {"confidence", name_of(finding.confidence)},
                    {"host", host}},
                   1);
    };
    for (const Link& link : finding.links)
      links.set({{"cause", cause}, {"from", link.from}, {"to", link.to}}, 1);
    if (finding.hosts.empty()) blame("");
    for (const std::string& host : finding.hosts) blame(host);
  }
  page.add(totals);
  page.add(suspects);
  page.add(links);
}

// A faulty port loses with every peer, and a healthy one only with that port. So the median tells them apart.
Gauge endpoint_loss(const RunResult& run, const UnroutedFlows& unrouted) {
  std::map<std::array<std::string_view, 3>, std::map<std::string_view, double>> by_peer;
  for (const Flow& flow : run.flows) {
    const std::optional<double> loss = unrouted.loss(flow);
    if (!loss) continue;
    for (double* worst : {&by_peer[{flow.to, name_of(flow.kind), "in"}][flow.from],
                          &by_peer[{flow.from, name_of(flow.kind), "out"}][flow.to]})
      *worst = std::max(*worst, *loss);
  }
  Gauge gauge("endpoint_loss_ratio",
              "The loss into or out of an endpoint that more than half of its listed peers see.");
  for (const auto& [series, peers] : by_peer) {
    std::vector<double> losses;
    losses.reserve(peers.size());
    for (const auto& [peer, loss] : peers) losses.push_back(loss);
    gauge.set({{"endpoint", series[0]}, {"kind", series[1]}, {"direction", series[2]}},
              quantile(losses, std::nextafter(0.5, 0.0)));
  }
  return gauge;
}

void add_endpoints(Exposition& page, const RunResult& run, const UnroutedFlows& unrouted) {
  Gauge active_mtu("endpoint_active_mtu_bytes", "The active MTU of the port.", Keep::Smallest);
  Gauge rate("endpoint_link_bits_per_second", "The rate of the port's link.", Keep::Smallest);
  for (const Endpoint& endpoint : run.endpoints) {
    if (endpoint.link.rate_gbps) {
      rate.set({{"endpoint", endpoint.name}, {"host", endpoint.host}, {"device", endpoint.device}},
               *endpoint.link.rate_gbps * 1e9);
    }
    active_mtu.set({{"endpoint", endpoint.name}, {"host", endpoint.host}, {"device", endpoint.device}},
                   endpoint.active_mtu);
  }
  Gauge delivered("endpoint_load_bits_per_second", "The best rate into or out of an endpoint under load.",
                  Keep::Smallest);
  for (const Endpoint& endpoint : run.endpoints) {
    if (endpoint.send_gbps)
      delivered.set({{"endpoint", endpoint.name}, {"direction", "out"}}, *endpoint.send_gbps * 1e9);
    if (endpoint.receive_gbps)
      delivered.set({{"endpoint", endpoint.name}, {"direction", "in"}}, *endpoint.receive_gbps * 1e9);
  }
  const Gauge loss = endpoint_loss(run, unrouted);
  Gauge rtt("endpoint_rtt_seconds",
            "The slowest median round trip among the listed flows out of an endpoint.");
  Gauge path_mtu("endpoint_path_mtu_bytes", "The smallest path MTU among the listed flows into an endpoint.",
                 Keep::Smallest);
  for (const Flow& flow : run.flows) {
    const std::string_view kind = name_of(flow.kind);
    if (flow.rtt_us) rtt.set({{"endpoint", flow.from}, {"kind", kind}}, flow.rtt_us->p50 / 1e6);
    path_mtu.set({{"endpoint", flow.to}}, flow.path_mtu);
  }
  for (const Gauge* gauge :
       std::initializer_list<const Gauge*>{&active_mtu, &loss, &rtt, &path_mtu, &rate, &delivered})
    page.add(*gauge);
}

void add_flows(Exposition& page, const std::vector<Flow>& flows, const UnroutedFlows& unrouted) {
  Gauge loss("flow_loss_ratio", "The share of a flow that did not arrive.");
  Gauge median("flow_rtt_p50_seconds", "The median round trip of a flow.");
  Gauge tail("flow_rtt_p99_seconds", "The 99th percentile of a flow's round trips.");
  Gauge path_mtu("flow_path_mtu_bytes", "The largest datagram that arrived.", Keep::Smallest);
  // The worst pairs of a large run would be other pairs each time, and each a new series.
  if (flows.size() > most_series) {
    const auto timed = std::ranges::count_if(flows, [](const Flow& flow) { return flow.rtt_us.has_value(); });
    page.omit(loss.name(), std::ranges::count_if(
                               flows, [&](const Flow& flow) { return unrouted.loss(flow).has_value(); }));
    page.omit(median.name(), timed);
    page.omit(tail.name(), timed);
    return page.omit(path_mtu.name(), std::ranges::count_if(
                                          flows, [](const Flow& flow) { return flow.path_mtu.has_value(); }));
  }
  Gauge rate("flow_bits_per_second", "The payload of a flow of mckey or udaddy.", Keep::Sum);
  Gauge gap("flow_longest_gap_seconds", "The longest silence of a feed.");
  const bool has_many_groups = count_groups(flows) > 1;
  for (const Flow& flow : flows) {
    const std::string tos = flow.tos ? std::to_string(*flow.tos) : "";
    const std::string size = flow.size ? std::to_string(*flow.size) : "";
    const Labels labels = {
        {"kind", name_of(flow.kind)},
        {"from", flow.from},
        {"to", flow.to},
        {"tos", tos},
        {"size", size},
        {"group", has_many_groups || flow.group_port || flow.feed ? std::string_view(flow.group) : ""}};
    rate.set(labels, flow.bits_per_second);
    if (flow.feed) gap.set(labels, flow.feed->longest_gap_ms / 1e3);
    loss.set(labels, unrouted.loss(flow));
    path_mtu.set(labels, flow.path_mtu);
    if (!flow.rtt_us) continue;
    median.set(labels, flow.rtt_us->p50 / 1e6);
    tail.set(labels, flow.rtt_us->p99 / 1e6);
  }
  for (const Gauge* gauge : {&loss, &median, &tail, &path_mtu, &rate, &gap}) page.add(*gauge);
}

void add_partitions(Exposition& page, const std::vector<PartitionResult>& partitions) {
  Gauge members("partition_ports", "The listed ports that are in a partition.");
  Gauge pairs("partition_pairs", "Pairs of a partition that should talk, or be apart.");
  for (const PartitionResult& partition : partitions) {
    const std::string pkey = partition.pkey.text();
    members.set({{"pkey", pkey}, {"membership", "full"}}, partition.full.size());
    members.set({{"pkey", pkey}, {"membership", "limited"}}, partition.limited.size());
    for (const auto& [should, proof] :
         {std::pair("talk", partition.talking), std::pair("be_apart", partition.apart)}) {
      pairs.set({{"pkey", pkey}, {"should", should}, {"stage", "probed"}}, proof.probed);
      pairs.set({{"pkey", pkey}, {"should", should}, {"stage", "proven"}}, proof.proven);
    }
  }
  page.add(members);
  page.add(pairs);
}

void add_changes(Exposition& page, const Changes& changes) {
  Gauge counts("changes", "Changes since the baseline.", Keep::Sum);
  counts.set({{"what", "new_finding"}}, changes.new_findings.size());
  counts.set({{"what", "cleared_finding"}}, changes.cleared_findings.size());
  for (const char* what : {"came", "went", "active_mtu", "link", "pcie", "pkey", "pkeys", "loss", "firmware",
                           "send_gbps", "receive_gbps", "path_mtu", "rtt_us"}) {
    counts.set({{"what", what}}, 0);
  }
  for (const Change& change : changes.endpoints) counts.set({{"what", change.what}}, 1);
  for (const Change& change : changes.flows) counts.set({{"what", change.what}}, 1);
  page.add(counts);
}

}  // namespace

bool may_label_a_run(std::string_view name) {
  constexpr std::string_view taken[] = {
      "tool",     "provider",   "result", "stage",     "severity", "cause", "confidence", "host",
      "endpoint", "device",     "kind",   "direction", "from",     "to",    "tos",        "size",
      "pkey",     "membership", "should", "what",      "metric",   "group"};
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
         std::ranges::all_of(name, is_letter) && std::ranges::count(taken, name) == 0;
}

std::string run_prometheus(const RunResult& run, const Changes* changes, const RunLabels& labels) {
  Exposition page(labels);
  add_run(page, run);
  add_findings(page, run.findings);
  const UnroutedFlows unrouted(run);
  add_endpoints(page, run, unrouted);
  add_flows(page, run.flows, unrouted);
  add_partitions(page, run.partitions);
  if (changes != nullptr) add_changes(page, *changes);
  return page.text();
}

}  // namespace cm
