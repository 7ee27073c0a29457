#include "mesh/result.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "diagnosis/settings.hpp"
#include "mesh/probe.hpp"

namespace cm {
namespace {

// Room for the details that the leader asks for, and some failing pairs beyond them.
constexpr std::size_t most_flows_listed = 60'000;

// The trials that the user asked for. The others are controls.
std::vector<Trial> reported_trials(const MeshOptions& options) {
  std::vector<Trial> trials;
  if (options.wants(Check::Ud) || options.wants(Check::Pkey) || options.wants(Check::Mtu))
    trials.push_back({Carrier::Datagram});
  for (const std::uint8_t tos : options.classes) {
    if (tos != 0) trials.push_back({Carrier::Datagram, tos});
  }
  if (options.wants(Check::Rc)) trials.push_back({Carrier::Connection});
  if (options.wants(Check::Multicast)) trials.push_back({Carrier::Multicast});
  return trials;
}

// Each QP that sends datagrams has a label of its own. Sockets and connections are given none.
std::optional<std::uint32_t> flow_labels_of(const SurveyedEndpoint& sender, Carrier carrier) {
  if (sender.endpoint.transport == "IP" || carrier == Carrier::Connection) return std::nullopt;
  const std::uint32_t qps = carrier == Carrier::Multicast ? sender.multicast_qps : sender.unicast_qps;
  return qps > 0 ? std::optional(qps) : std::nullopt;
}

void list_flows(const Survey& survey, const Trial& trial, const TrialResult& result,
                const MeshOptions& options, std::vector<Flow>& flows) {
  const TrialResult* sizes = trial == Trial{} ? survey.find({.sizes = true}) : nullptr;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Flow> by_pair;
  for (const auto& [pair, detail] : result.details) by_pair.emplace(pair, detail.flow);
  if (sizes != nullptr) {
    for (const auto& [pair, detail] : sizes->details) {
      if (detail.flow.path_mtu) by_pair[pair].path_mtu = detail.flow.path_mtu;
    }
  }
  for (auto& [pair, flow] : by_pair) {
    if (!result.tested.has(pair.first, pair.second)) continue;
    const Endpoint& from = survey.endpoints[pair.first].endpoint;
    flow.kind = trial.carrier == Carrier::Connection  ? FlowKind::Rc
                : trial.carrier == Carrier::Multicast ? FlowKind::Multicast
                                                      : FlowKind::Ud;
    flow.from = from.name;
    flow.to = survey.endpoints[pair.second].endpoint.name;
    flow.group =
        trial.carrier == Carrier::Multicast ? group_for(options, Address::parse(from.address)).text() : "";
    flow.pkey = from.pkey;
    flow.tos = trial.tos;
    flow.flow_labels = flow_labels_of(survey.endpoints[pair.first], trial.carrier);
    flow.size = probe_size;
    flows.push_back(std::move(flow));
  }
}

// No pair may go untested in a run that passes, unless a warning says that the device cannot do it.
void report_gaps(const Survey& survey, const PairSet& planned, RunResult& run) {
  std::vector<std::uint32_t> lonely;
  for (std::uint32_t index = 0; index < planned.endpoints(); ++index) {
    if (survey.endpoints[index].present && planned.from(index).empty()) lonely.push_back(index);
  }
  if (!lonely.empty()) {
    run.findings.push_back(
        warning(cause::untested,
                fmt::format("No other host has the rail of {}.", list_of(names_of(survey, lonely))),
                "Give the hosts the same rails, or use --pairs all.")
            .on(hosts_of(survey, lonely)));
  }
  const Coverage& coverage = *run.coverage;
  if (first_error(run.findings) != nullptr) return;
  const auto unsupported = std::find_if(run.findings.begin(), run.findings.end(), [](const Finding& finding) {
    return finding.cause == cause::unsupported;
  });
  const bool skipped = std::any_of(survey.trials.begin(), survey.trials.end(), [](const auto& entry) {
    return entry.first.carrier != Carrier::Udp && !entry.second[Symptom::Skipped].empty();
  });
  if (coverage.tested == 0 && unsupported != run.findings.end()) {
    unsupported->severity = Severity::Error;
    std::rotate(run.findings.begin(), unsupported, unsupported + 1);
  } else if (skipped || (coverage.tested < coverage.planned && unsupported == run.findings.end())) {
    run.findings.insert(
        run.findings.begin(),
        error(cause::untested, "Some pairs could not be probed, and no fault says why.",
              "Run it again, and `fabcheck doctor PEER` on the hosts whose flows are not listed."));
  }
}

}  // namespace

RunResult result_of(const Survey& survey, const PairSet& planned, const MeshOptions& options) {
  RunResult run{.coverage = Coverage{}, .findings = diagnose_fabric(survey)};
  for (const SurveyedEndpoint& surveyed : survey.endpoints) {
    if (surveyed.present) run.endpoints.push_back(surveyed.endpoint);
  }
  for (const Trial& trial : reported_trials(options)) {
    // Where there is no UD, the MTU check runs over the control.
    const bool over_udp = trial == Trial{} && survey.find(trial) == nullptr && !options.wants(Check::Ud) &&
                          !options.wants(Check::Pkey);
    const TrialResult* result = survey.find(over_udp ? Trial{.carrier = Carrier::Udp, .sizes = true} : trial);
    run.coverage->planned += planned.size();
    if (result == nullptr) continue;
    run.coverage->tested += result->tested.size();
    list_flows(survey, trial, *result, options, run.flows);
  }
  if (run.flows.size() > most_flows_listed) {
    std::stable_partition(run.flows.begin(), run.flows.end(),
                          [](const Flow& flow) { return flow.lost > 0U || flow.corrupt > 0U; });
    run.flows.resize(most_flows_listed);
  }
  run.coverage->listed = run.flows.size();
  report_gaps(survey, planned, run);
  // What one host lacks is a fault of the fabric; only a check that no host could make is not.
  const Finding* failure = first_error(run.findings);
  run.verdict = failure == nullptr                     ? Verdict::Pass
                : failure->cause == cause::unsupported ? Verdict::Unsupported
                                                       : Verdict::Fail;
  return run;
}

}  // namespace cm
