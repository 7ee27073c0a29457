#include "mesh/plan/checklist.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/quantile.hpp"
#include "core/text.hpp"
#include "diagnosis/latency.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

// The line that a finding belongs to. What no other has is about the hosts and their ports.
std::string_view check_of(const Finding& finding) {
  static const std::map<std::string_view, std::vector<std::string_view>> causes{
      {"link speed", {cause::link_degraded}},
      {"link errors", {cause::link_errors}},
      {"flow control", {cause::qos_mismatch}},
      {"partition", {cause::pkey_missing, cause::pkey_mismatch, cause::pkey_both_limited}},
      {"datagrams",
       {cause::peer_unreachable, cause::rdma_blocked, cause::one_way, cause::loss, cause::path_dependent_loss,
        cause::corruption, cause::duplication, cause::reordering, cause::outage, cause::miswired,
        cause::ttl_too_low, cause::duplicate_address}},
      {"classes", {cause::traffic_class_blocked, cause::class_rewritten}},
      {"MTU", {cause::mtu_mismatch, cause::path_mtu, cause::mtu_below_expected}},
      {"multicast",
       {cause::multicast_blocked, cause::multicast_not_routed, cause::multicast_expired, cause::join_refused,
        cause::group_missing, cause::group_mtu, cause::group_rate}},
      {"latency", {cause::high_latency}},
      {"bandwidth", {cause::low_bandwidth, cause::rate_not_reached}},
      {"incast", {cause::loss_under_load}}};
  if (finding.message.starts_with("RC connections fail")) return "RC";
  for (const auto& [check, own] : causes) {
    if (std::ranges::count(own, finding.cause) > 0) return check;
  }
  return "hosts";
}

class Checklist {
 public:
  Checklist(const Survey& survey, const PairSet& planned, const MeshOptions& options, const RunResult& run)
      : survey_(survey), options_(options), run_(run), pairs_(planned.size()) {}

  std::vector<CheckLine> write() && {
    add("hosts",
        options_.expected_rails
            ? fmt::format("all take part, with {}", count_of(*options_.expected_rails, "rail"))
            : "all take part, with sound ports",
        fmt::format("{} of {}, {}", survey_.hosts.size(), count_of(options_.hosts.size(), "host"),
                    count_of(run_.endpoints.size(), "port")),
        "");
    add_links();
    add_partition();
    add_probes();
    add_switch_links();
    add_latency();
    add_bandwidth();
    add_incast();
    return std::move(lines_);
  }

 private:
  void add(std::string name, std::string criterion, std::string figure, std::string_view absence) {
    lines_.push_back(
        judged({std::move(name), std::move(criterion), std::move(figure)}, absence, run_.findings, check_of));
  }

  std::string_view unless_left_out(Check check) const {
    return options_.wants(check)   ? "no pair could be probed"
           : options_.only.empty() ? "the provider lacks it"
                                   : "left out by --only";
  }

  void add_links() {
    std::vector<double> rates;
    std::set<std::string> settings;
    std::size_t open_ports = 0;
    for (const Endpoint& endpoint : run_.endpoints) {
      if (endpoint.link.rate_gbps) rates.push_back(*endpoint.link.rate_gbps);
      open_ports += endpoint.active_mtu ? 1 : 0;
      const FlowControl& control = endpoint.flow_control;
      if (!control.pause.empty()) settings.insert("pause " + control.pause);
      if (!control.pfc.empty()) settings.insert({"PFC " + control.pfc, "trust " + control.trust});
    }
    const char* otherwise = options_.strict ? "" : ", or a warning";
    add("link speed",
        options_.expected_gbps ? "at least " + rate_text(*options_.expected_gbps)
                               : fmt::format("as most on the rail{}", otherwise),
        rates.empty() ? ""
                      : fmt::format("{} on {}", range_of(rates, rate_text), count_of(rates.size(), "port")),
        "the drivers tell none");
    add("link errors", fmt::format("no counter rises{}", otherwise),
        open_ports > 0 ? count_of(open_ports, "port") + " watched" : "", "no port opened");
    add("flow control", fmt::format("alike on each rail{}", options_.lossless ? "" : ", or a warning"),
        list_of(std::vector(settings.begin(), settings.end()), 6), "the drivers tell none");
  }

  void add_partition() {
    std::set<std::string> pkeys;
    for (const Endpoint& endpoint : run_.endpoints) {
      if (endpoint.pkey) pkeys.insert(endpoint.pkey->text());
    }
    add("partition", "the ports' pkeys let them talk",
        pkeys.empty() ? "" : "pkey " + list_of(std::vector(pkeys.begin(), pkeys.end())),
        "the ports have no pkeys");
  }

  // Over the trials that `belongs` picks. The counts are those of the listed flows.
  std::string figure_of(const std::function<bool(const Trial&)>& belongs) const {
    std::uint64_t pairs = 0;
    std::uint64_t sent = 0;
    std::uint64_t lost = 0;
    const bool is_unrouted =
        std::ranges::count(run_.findings, cause::multicast_not_routed, &Finding::cause) > 0;
    for (const auto& [trial, result] : survey_.trials) {
      if (!belongs(trial)) continue;
      const PairSet tested = trial.carrier == Carrier::Multicast && is_unrouted
                                 ? result.tested - result.tested.between(subnets_of(survey_))
                                 : result.tested;
      pairs = std::max(pairs, tested.size());
      for (const auto& [pair, detail] : result.details) {
        if (!tested.has(pair.first, pair.second)) continue;
        sent += detail.flow.sent.value_or(0);
        lost += detail.flow.lost.value_or(0);
      }
    }
    if (pairs == 0) return "";
    return fmt::format("{} of {} tested{}", pairs, count_of(pairs_, "pair"),
                       sent > 0 ? fmt::format(", {} of {} lost", lost, count_of(sent, "probe")) : "");
  }

  // One finding of loss is about all the trials that show it.
  void fail_if_lossy(const std::function<bool(const Trial&)>& belongs) {
    const auto fails_datagrams = [](const Finding& finding) {
      return finding.severity == Severity::Error && check_of(finding) == "datagrams";
    };
    for (const auto& [trial, result] : survey_.trials) {
      const PairSet lossy = result[Symptom::Lossy] | result[Symptom::Uneven] | result[Symptom::Corrupt] |
                            result[Symptom::Outage];
      if (belongs(trial) && !lossy.empty() && std::ranges::any_of(run_.findings, fails_datagrams))
        lines_.back().result = CheckLine::Result::Fail;
    }
  }

  void add_probes() {
    const auto has_class = [](const Trial& trial) { return trial.tos != 0; };
    const auto is_to_group = [](const Trial& trial) { return trial.carrier == Carrier::Multicast; };
    const std::string loss =
        options_.max_loss > 0 ? fmt::format("at most {:g}% loss", options_.max_loss) : "no repeated loss";
    const std::string soak =
        options_.duration ? fmt::format(" in {:g} s", to_seconds(*options_.duration)) : "";
    add("datagrams", loss + soak, figure_of([](const Trial& trial) {
          return trial.carrier == Carrier::Datagram && trial.tos == 0 && !trial.sizes;
        }),
        "no pair has them");
    add("classes",
        options_.classes.empty() ? "each arrives, unchanged"
                                 : fmt::format("TOS {} arrives, unchanged", fmt::join(options_.classes, ",")),
        figure_of(has_class), options_.classes.empty() ? "needs --tos" : "no pair could be probed");
    fail_if_lossy(has_class);
    std::vector<double> sizes;
    for (const auto& [trial, result] : survey_.trials) {
      for (const auto& [pair, detail] : result.details) {
        if (trial.sizes && detail.flow.path_mtu) sizes.push_back(*detail.flow.path_mtu);
      }
    }
    add("MTU",
        options_.expected_mtu ? fmt::format("at least {} bytes", *options_.expected_mtu)
                              : "paths carry what the ports do",
        sizes.empty() ? "" : range_of(sizes, [](double bytes) { return fmt::format("{:g} bytes", bytes); }),
        unless_left_out(Check::Mtu));
    add("RC", "each pair connects",
        figure_of([](const Trial& trial) { return trial.carrier == Carrier::Connection; }),
        unless_left_out(Check::Rc));
    add("multicast", loss + soak, figure_of(is_to_group), unless_left_out(Check::Multicast));
    fail_if_lossy(is_to_group);
  }

  void add_switch_links() {
    const auto carried = run_.traced ? std::ranges::count_if(run_.traced->links,
                                                             [](const auto& way) { return way.probes > 0; })
                                     : 0;
    const std::string& hindrance = survey_.traces.hindrance;
    add("switch links", "none drops or slows its flows",
        run_.traced ? fmt::format("{} of the {} seen carried probes", carried,
                                  count_of(run_.traced->links.size(), "link"))
                    : "",
        !hindrance.empty()                ? hindrance
        : survey_.traces.searches.empty() ? "no path was traced"
                                          : "no switch answered the traces");
    const auto names_a_link = [](const Finding& finding) {
      return finding.severity == Severity::Error && !finding.links.empty();
    };
    if (std::ranges::any_of(run_.findings, names_a_link)) lines_.back().result = CheckLine::Result::Fail;
  }

  void add_latency() {
    std::vector<double> least;
    if (const TrialResult* timed = survey_.find(timed_trial(survey_))) {
      for (const auto& [pair, detail] : timed->details) {
        if (detail.flow.rtt_us && detail.flow.rtt_us->min) least.push_back(*detail.flow.rtt_us->min);
      }
    }
    add("latency",
        options_.expected_rtt_us ? "shortest round trip within " + time_text(*options_.expected_rtt_us)
                                 : "as on like paths, or a warning",
        least.empty() ? ""
                      : fmt::format("{}, on {}", range_of(least, time_text), count_of(least.size(), "pair")),
        "no pair was timed");
  }

  void add_bandwidth() {
    std::vector<double> rates;
    std::size_t ports = 0;
    for (const Endpoint& endpoint : run_.endpoints) {
      if (endpoint.send_gbps) rates.push_back(*endpoint.send_gbps);
      if (endpoint.receive_gbps) rates.push_back(*endpoint.receive_gbps);
      ports += endpoint.send_gbps && endpoint.receive_gbps ? 1 : 0;
    }
    add("bandwidth",
        "90% of like paths" +
            (options_.expected_rate_gbps ? ", and " + rate_text(*options_.expected_rate_gbps) : ""),
        rates.empty()
            ? ""
            : fmt::format("{}, on {} each way", range_of(rates, rate_text), count_of(ports, "port")),
        options_.load ? "no pair could be loaded" : "needs --load");
  }

  void add_incast() {
    std::vector<double> rates;
    std::vector<double> trips;
    std::uint64_t sent = 0;
    std::uint64_t lost = 0;
    double fairness = 1;
    bool is_judged = options_.lossless;
    std::size_t by_processor = 0;
    for (const SurveyedIncast& incast :
         survey_.load ? survey_.load->incasts : std::vector<SurveyedIncast>()) {
      const Incast& figures = incast.figures;
      rates.push_back(figures.gbps);
      if (figures.rtt_us) trips.push_back(figures.rtt_us->p50);
      sent += figures.sent;
      lost += figures.lost - figures.lost_in_receiver;
      fairness = std::min(fairness, figures.fairness);
      is_judged = is_judged || incast.must_be_lossless;
      by_processor += figures.limited_by != Limit::Path ? 1 : 0;
    }
    const std::string figure = fmt::format(
        "{} delivered, {} of {} dropped, fairness {:.2f} or more{}{}", rate_text(quantile(rates, 0.5)), lost,
        sent, fairness, trips.empty() ? "" : ", round trip " + time_text(quantile(trips, 0.5)),
        by_processor == 0 ? ""
                          : fmt::format("; a CPU was the limit in {} of {}", by_processor, rates.size()));
    add("incast", is_judged ? "no drops in the fabric" : "drops count only with --lossless",
        rates.empty() ? "" : figure, options_.load ? "no port could take one" : "needs --load");
    CheckLine& line = lines_.back();
    if (line.result == CheckLine::Result::Pass && (!is_judged || by_processor == rates.size()))
      line.result = CheckLine::Result::NotTested;
  }

  const Survey& survey_;
  const MeshOptions& options_;
  const RunResult& run_;
  const std::uint64_t pairs_;
  std::vector<CheckLine> lines_;
};

}  // namespace

std::string range_of(const std::vector<double>& values, std::string (*text)(double)) {
  const auto [least, most] = std::ranges::minmax(values);
  if (text(least) == text(most)) return text(least);
  return fmt::format("{} to {}, median {}", text(least), text(most), text(quantile(values, 0.5)));
}

CheckLine judged(CheckLine line, std::string_view absence, const Findings& findings,
                 std::string_view (*line_of)(const Finding&)) {
  line.result = CheckLine::Result::Pass;
  if (line.figure.empty()) {
    line.figure = absence;
    line.result = CheckLine::Result::NotTested;
  }
  std::vector<std::string> said;
  for (const Finding& finding : findings) {
    if (line_of(finding) != line.name) continue;
    const bool fails = finding.severity == Severity::Error;
    if (fails) line.result = CheckLine::Result::Fail;
    std::string words = (fails ? "" : "warning ") + finding.cause;
    if (std::ranges::count(said, words) == 0) said.push_back(std::move(words));
  }
  if (!said.empty()) line.figure += fmt::format("; {}", fmt::join(said, ", "));
  return line;
}

std::vector<CheckLine> checklist_of(const Survey& survey, const PairSet& planned, const MeshOptions& options,
                                    const RunResult& run) {
  return Checklist(survey, planned, options, run).write();
}

}  // namespace cm
