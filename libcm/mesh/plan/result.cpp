#include "mesh/plan/result.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/mtu.hpp"
#include "core/text.hpp"
#include "diagnosis/rails.hpp"
#include "diagnosis/settings.hpp"
#include "mesh/plan/answers.hpp"
#include "mesh/plan/checklist.hpp"
#include "mesh/plan/layout.hpp"
#include "mesh/plan/load_result.hpp"
#include "mesh/plan/multicast/group_checklist.hpp"
#include "traffic/probe.hpp"

namespace cm {
namespace {

// Room for the details that the leader asks for, and some failing pairs beyond them.
constexpr std::size_t most_flows_listed = 64'000;

// Each QP that sends datagrams has a label of its own. Sockets and connections are given none.
std::optional<std::uint32_t> flow_labels_of(const SurveyedEndpoint& sender, Carrier carrier) {
  if (sender.endpoint.transport == "IP" || carrier == Carrier::Connection) return std::nullopt;
  const std::uint32_t qps = carrier == Carrier::Multicast ? sender.multicast_qps : sender.unicast_qps;
  return qps > 0 ? std::optional(qps) : std::nullopt;
}

std::uint32_t size_of(const Survey& survey, const Trial& trial, std::uint32_t from, std::uint32_t to) {
  if (!trial.full) return probe_size;
  if (trial.carrier != Carrier::Multicast)
    return std::min({survey.endpoints[from].mtu, survey.endpoints[to].mtu, largest_rdma_mtu});
  return survey.multicast_size;
}

void list_flows(const Survey& survey, const Trial& trial, const TrialResult& result,
                const MeshOptions& options, std::vector<Flow>& flows) {
  const TrialResult* sizes =
      trial.carrier == Carrier::Datagram && trial.tos == 0 ? survey.find({.sizes = true}) : nullptr;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Flow> by_pair;
  for (const auto& [pair, detail] : result.details) by_pair.emplace(pair, detail.flow);
  if (sizes != nullptr) {
    for (const auto& [pair, detail] : sizes->details) {
      if (detail.flow.path_mtu && (!trial.full || by_pair.contains(pair)))
        by_pair[pair].path_mtu = detail.flow.path_mtu;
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
    if (trial.carrier == Carrier::Multicast && !survey.groups)
      flow.group = group_for(options, Address::parse(from.address)).text();
    flow.pkey = from.pkey;
    flow.tos = trial.tos;
    flow.flow_labels = flow_labels_of(survey.endpoints[pair.first], trial.carrier);
    flow.size = size_of(survey, trial, pair.first, pair.second);
    flows.push_back(std::move(flow));
  }
}

// No pair may go untested in a run that passes, unless a warning says that the device cannot do it.
void report_gaps(const Survey& survey, const PairSet& planned, bool has_gaps, RunResult& run) {
  const PairSet paired = planned | planned.reversed();
  std::vector<std::uint32_t> lonely;
  for (std::uint32_t index = 0; index < planned.endpoints(); ++index) {
    if (survey.endpoints[index].present && paired.from(index).empty()) lonely.push_back(index);
  }
  if (!lonely.empty()) {
    const auto has_no_peer = [&](const SurveyedHost& host) {
      return std::ranges::all_of(host.endpoints,
                                 [&](std::uint32_t index) { return paired.from(index).empty(); });
    };
    const bool fails = std::ranges::any_of(survey.hosts, has_no_peer);
    run.findings.push_back((fails ? error : warning)(cause::untested,
                                                     fmt::format("No other host has the rail of {}.",
                                                                 list_of(names_of(survey, lonely))),
                                                     "Give the hosts the same rails, or use --pairs all. "
                                                     "Ports of different transports are never paired.")
                               .on_ports(culprits_of(survey, lonely)));
    std::ranges::stable_partition(run.findings,
                                  [](const Finding& finding) { return finding.severity == Severity::Error; });
  }
  const Coverage& coverage = *run.coverage;
  if (first_error(run.findings) != nullptr) return;
  if (survey.load && (survey.load->rates.empty() || (survey.lossless && survey.load->incasts.empty()))) {
    run.findings.insert(
        run.findings.begin(),
        error(cause::untested,
              survey.load->rates.empty() ? "--load found no pair that it could load."
                                         : "--lossless could not be checked: no incast could be made.",
              "An incast needs datagrams, which iWARP lacks. `fabcheck info` shows what the ports can do."));
    return;
  }
  const auto unsupported = std::find_if(run.findings.begin(), run.findings.end(), [](const Finding& finding) {
    return finding.cause == cause::unsupported;
  });
  const bool skipped = std::any_of(survey.trials.begin(), survey.trials.end(), [](const auto& entry) {
    return entry.first.carrier != Carrier::Udp && !entry.second[Symptom::Skipped].empty();
  });
  if (coverage.tested == 0 && unsupported != run.findings.end()) {
    unsupported->severity = Severity::Error;
    std::rotate(run.findings.begin(), unsupported, unsupported + 1);
  } else if (skipped || (has_gaps && unsupported == run.findings.end())) {
    run.findings.insert(
        run.findings.begin(),
        error(cause::untested, "Some pairs could not be probed, and no fault says why.",
              "Run it again, and `fabcheck doctor PEER` on the hosts whose flows are not listed."));
  }
}

// Of the other hosts, a member knows only what the roster says.
Survey survey_of_roster(const MeshOptions& options, const control::Opened& own, const control::Roster& roster,
                        std::span<const std::uint32_t> positions) {
  Survey survey{.multicast_size = Layout().multicast_size};
  std::map<std::uint32_t, std::vector<Endpoint>> ports;
  for (const control::Contact& contact : roster.contacts)
    ports[contact.host].push_back({.address = contact.address});
  std::map<std::uint32_t, std::size_t> places;
  for (const control::Contact& contact : roster.contacts) {
    const std::size_t own_place = std::ranges::find(positions, survey.endpoints.size()) - positions.begin();
    const bool is_own = own_place < own.endpoints.size();
    const std::vector<Endpoint>& of_host = is_own ? own.endpoints : ports[contact.host];
    const std::size_t place = is_own ? own_place : places[contact.host]++;
    const Host listed = contact.host < options.hosts.size() ? options.hosts[contact.host] : Host{};
    Endpoint endpoint = of_host[place];
    endpoint.host = listed.name;
    endpoint.name = endpoint_name(listed.name, of_host, place);
    endpoint.labels = listed.labels;
    const auto alike = std::ranges::find(own.endpoints, !contact.gid.empty(), is_on_infiniband);
    if (!is_own && alike != own.endpoints.end()) endpoint.transport = alike->transport;
    if (contact.carriers.has(Carrier::Multicast))
      survey.multicast_size = std::min(survey.multicast_size, contact.multicast_mtu);
    survey.endpoints.push_back({std::move(endpoint), 0, true, contact.flows, contact.multicast_flows,
                                contact.prefix_length, contact.mtu});
  }
  return survey;
}

}  // namespace

RunResult result_of(const Survey& survey, const PairSet& planned, std::span<const Step> steps,
                    const MeshOptions& options, const std::optional<Finding>& stop) {
  RunResult run{
      .coverage = Coverage{}, .findings = diagnose_fabric(survey), .left_out = ports_left_out(survey)};
  for (const SurveyedEndpoint& surveyed : survey.endpoints) {
    if (surveyed.present) run.endpoints.push_back(surveyed.endpoint);
  }
  run.traced = traced_fabric(survey, run.findings);
  bool has_gaps = false;
  // In a run that passes, a follow-up leaves out only what a warning has explained.
  const bool passes = !stop && first_error(run.findings) == nullptr;
  for (const Step& step : steps) {
    if (step.listing == Step::Listing::None) continue;
    const TrialResult* result = survey.find(step.trial);
    const std::uint64_t tested = result != nullptr ? result->tested.size() : 0;
    const std::uint64_t meant = step.listing == Step::Listing::FollowUp && passes ? tested : planned.size();
    run.coverage->planned += meant;
    run.coverage->tested += tested;
    has_gaps = has_gaps || tested < meant;
    if (result != nullptr) list_flows(survey, step.trial, *result, options, run.flows);
  }
  if (survey.load) list_load(survey, run);
  if (run.flows.size() > most_flows_listed) {
    std::stable_partition(run.flows.begin(), run.flows.end(),
                          [](const Flow& flow) { return flow.lost > 0U || flow.corrupt > 0U || flow.gbps; });
    run.flows.resize(most_flows_listed);
  }
  run.coverage->listed = run.flows.size();
  if (stop) {
    run.findings.insert(run.findings.begin(), *stop);
  } else {
    report_gaps(survey, planned, has_gaps, run);
  }
  run.checklist =
      survey.groups ? group_checklist_of(survey, options, run) : checklist_of(survey, planned, options, run);
  if (stop) return run;
  // What one host lacks is a fault of the fabric; only a check that no host could make is not.
  const Finding* failure = first_error(run.findings);
  run.verdict = failure == nullptr                     ? Verdict::Pass
                : failure->cause == cause::unsupported ? Verdict::Unsupported
                                                       : Verdict::Fail;
  return run;
}

RunResult own_result_of(const MeshOptions& options, const control::Opened& opened,
                        const control::Roster& roster, std::span<const std::uint32_t> positions,
                        const control::Summary& summary) {
  const auto size = static_cast<std::uint32_t>(roster.contacts.size());
  Survey survey = survey_of_roster(options, opened, roster, positions);
  for (const control::TrialReport& report : summary.reports) {
    TrialResult& result = survey.trials.try_emplace(report.trial, size).first->second;
    add_report(result, positions[report.rail], report);
  }
  for (auto& [trial, result] : survey.trials) {
    for (const auto& [pair, detail] : result.details) result.tested.add(pair.first, pair.second);
  }
  RunResult run;
  for (const SurveyedEndpoint& surveyed : survey.endpoints) run.endpoints.push_back(surveyed.endpoint);
  for (const Step& step : steps_for(options, Carrier::Datagram)) {
    const TrialResult* result = survey.find(step.trial);
    if (result != nullptr && step.listing != Step::Listing::None)
      list_flows(survey, step.trial, *result, options, run.flows);
  }
  return run;
}

}  // namespace cm
