// From symptoms to causes. A symptom that a lower layer accounts for is not a finding of its own: a pair that
// passes no datagram says nothing about multicast, classes or sizes.
#include "diagnosis/inquest.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <set>
#include "core/cause.hpp"
#include "core/text.hpp"
#include "diagnosis/links.hpp"
#include "diagnosis/rails.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

// The rows of `tested` in which `affected` has at least that share of `compared`.
PairSet rows_with(const PairSet& affected, const PairSet& compared, double share, const PairSet& tested) {
  PairSet rows(tested.endpoints());
  for (std::uint32_t from = 0; from < tested.endpoints(); ++from) {
    const auto count = static_cast<double>(affected.from(from).size());
    if (count > 1 && count >= share * static_cast<double>(compared.from(from).size()))
      rows.from(from) = tested.from(from);
  }
  return rows;
}

PairSet rows_and_columns_with(const PairSet& affected, const PairSet& compared, double share,
                              const PairSet& tested) {
  if (affected.empty()) return affected;
  return rows_with(affected, compared, share, tested) |
         rows_with(affected.reversed(), compared.reversed(), share, tested.reversed()).reversed();
}

// An adapter counts the drops of all its QPs, so they mean something only beside loss on the way to it.
void weigh_adapter_drops(Findings& findings) {
  std::map<std::string, std::int64_t> drops;
  std::erase_if(findings, [&](const Finding& finding) {
    const auto* count = evidence_of<std::int64_t>(finding, "adapter_drops");
    if (count == nullptr || finding.severity != Severity::Warning) return false;
    for (const std::string& port : finding.endpoints) drops[port] = *count;
    return true;
  });
  for (Finding& finding : findings) {
    const auto* lost = evidence_of<std::int64_t>(finding, "lost");
    if (finding.cause != cause::loss || lost == nullptr || finding.endpoints.size() != 1 ||
        !drops.contains(finding.endpoints[0]))
      continue;
    const std::int64_t count = drops[finding.endpoints[0]];
    if (count >= *lost) {
      finding.cause = cause::receiver_overrun;
      finding.message += " Its adapter counted as many packets that found no posted receive.";
      finding.fix = advice_for(cause::receiver_overrun);
      finding.confidence = Confidence::Likely;
    }
    finding.evidence.push_back({"adapter_drops", count});
  }
}

// Pauses, ECN marks, CNPs, corrected blocks and full buffers are no fault by themselves, but they explain
// these.
void add_counters(const Survey& survey, Findings& findings) {
  constexpr std::string_view explained[] = {cause::loss,          cause::loss_under_load,
                                            cause::low_bandwidth, cause::high_latency,
                                            cause::link_errors,   cause::receiver_overrun};
  for (Finding& finding : findings) {
    if (std::ranges::count(explained, finding.cause) == 0) continue;
    const std::set<std::string_view> ports(finding.endpoints.begin(), finding.endpoints.end());
    Counters sums;
    for (const SurveyedEndpoint& surveyed : survey.endpoints) {
      if (!ports.empty() && !ports.contains(surveyed.endpoint.name)) continue;
      for (const auto& [name, rise] : surveyed.endpoint.counters) sums[name] += rise;
    }
    constexpr std::size_t most_facts = 48;
    for (const auto& [name, rise] : sums) {
      if (finding.evidence.size() < most_facts &&
          std::ranges::count(finding.evidence, name, &Evidence::name) == 0)
        finding.evidence.push_back({name, static_cast<std::int64_t>(rise)});
    }
  }
}

void add_switch_ports(const Survey& survey, Findings& findings) {
  constexpr std::size_t most_cables_named = 4;
  std::map<std::string_view, const SwitchPort*> far_ends;
  for (const SurveyedEndpoint& surveyed : survey.endpoints) {
    if (!surveyed.endpoint.far_end.name.empty())
      far_ends[surveyed.endpoint.name] = &surveyed.endpoint.far_end;
  }
  for (Finding& finding : findings) {
    std::vector<std::string> cables;
    for (const std::string& port : finding.endpoints) {
      if (const auto found = far_ends.find(port);
          found != far_ends.end() && finding.endpoints.size() <= most_cables_named)
        cables.push_back(fmt::format("{} to {} port {}", port, found->second->name, found->second->port));
    }
    if (!cables.empty()) finding.evidence.push_back({"cables", list_of(cables)});
  }
}

}  // namespace

Inquest::Inquest(const Survey& surveyed)
    : survey(surveyed),
      size(static_cast<std::uint32_t>(surveyed.endpoints.size())),
      suspects(surveyed),
      explained(size),
      retested_(size) {
  for (const auto& [trial, result] : survey.trials) {
    if (counts(trial)) retested_ = std::move(retested_) | result.retested;
  }
}

void Inquest::accuse(const PairSet& affected, const PairSet& tested, Reach reach,
                     const Suspects::Wording& wording) {
  if (affected.empty()) return;
  const PairSet open = tested - explained;
  suspects.accuse({affected & open, open, reach == Reach::Some ? retested_ & open : PairSet(size), reach},
                  wording, findings);
}

void Inquest::accuse_of_blocking(const PairSet& affected, const PairSet& tested,
                                 const Suspects::Wording& wording) {
  if (affected.empty()) return;
  if (!unlucky_) {
    const PairSet losing = in_any_trial(Symptom::Uneven) | in_any_trial(Symptom::Lossy);
    const PairSet one_way = shadow_of(losing) | losing;
    // Connections and MTU probes need the way back too.
    unlucky_ = one_way | one_way.reversed();
  }
  const PairSet whole = rows_and_columns_with(affected, tested, 0.9, tested);
  accuse(affected - (*unlucky_ - whole), tested, Reach::Every, wording);
}

void Inquest::accuse_switches(const PairSet& affected, const PairSet& tested,
                              const Suspects::Wording& wording) {
  const std::size_t first = findings.size();
  accuse(affected, tested, Reach::Every, wording);
  for (Finding& finding : std::span(findings).subspan(first)) {
    finding.hosts = finding.endpoints = {};
    finding.confidence = Confidence::Likely;
  }
}

bool Inquest::is_on_infiniband(const Suspect& suspect) const {
  return mostly(suspect, [&](std::uint32_t from, std::uint32_t) {
    return cm::is_on_infiniband(survey.endpoints[from].endpoint);
  });
}

std::string Inquest::advice(std::string_view cause, const Suspect& suspect) const {
  return is_on_infiniband(suspect) ? advice_for(cause, Transport::InfiniBand) : advice_for(cause);
}

PairSet Inquest::in_any_trial(Symptom symptom) const {
  PairSet pairs(size);
  for (const auto& [trial, result] : survey.trials) {
    if (counts(trial)) pairs = std::move(pairs) | (result[symptom] & result.tested);
  }
  return pairs;
}

PairSet Inquest::delivering() const {
  PairSet pairs(size);
  for (const auto& [trial, result] : survey.trials) {
    if (counts(trial)) pairs = std::move(pairs) | (result.tested - result[Symptom::Blocked]);
  }
  return pairs;
}

PairSet Inquest::shadow_of(const PairSet& symptom) const {
  if (symptom.empty()) return symptom;
  const PairSet& compared = unicast != nullptr && !unicast->retested.empty() ? unicast->retested : retested_;
  return rows_and_columns_with(symptom, compared, 0.25, delivering() | in_any_trial(Symptom::Blocked));
}

std::string trace_command(const Survey& survey, Suspect::Pair pair) {
  const std::optional<std::uint32_t> from = survey.endpoints[pair.first].endpoint.lid;
  const std::optional<std::uint32_t> to = survey.endpoints[pair.second].endpoint.lid;
  return from && to ? fmt::format("`ibtracert {} {}`", *from, *to) : "`ibtracert`";
}

std::string name_of(const Trial& trial) {
  constexpr const char* names[] = {"plain UDP", "unicast", "multicast", "RC"};
  if (trial.sizes) return "MTU probes";
  if (trial.timed) return "round trips";
  if (trial.full) return trial.carrier == Carrier::Multicast ? "full-size multicast" : "full-size datagrams";
  return names[static_cast<int>(trial.carrier)] +
         (trial.tos != 0 ? fmt::format(" with TOS {}", trial.tos) : "");
}

Findings diagnose_fabric(const Survey& survey) {
  Inquest inquest(survey);
  Findings& findings = inquest.findings;
  findings = merge_host_findings(survey);
  for (const Findings& more :
       {compare_rails(survey), survey.compares_mtus ? compare_mtus(survey) : Findings(),
        compare_pkeys(survey, inquest.explained), compare_links(survey)})
    findings.insert(findings.end(), more.begin(), more.end());
  for (const auto rule : {find_duplicate_addresses, find_miswiring, find_parted_rails, find_bad_links,
                          find_cuts, find_blocked_trials, find_group_faults, find_slow_paths,
                          find_pathless_pairs, find_outages, find_loss, find_disorder, find_rewritten_classes,
                          find_high_latency, find_faults_under_load, add_what_traces_show})
    rule(inquest);
  weigh_adapter_drops(findings);
  add_switch_ports(survey, findings);
  add_counters(survey, findings);
  for (Finding& finding : findings) {
    if (survey.strict && (finding.cause == cause::link_degraded || finding.cause == cause::link_errors))
      finding.severity = Severity::Error;
  }
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& finding) { return finding.severity == Severity::Error; });
  return std::move(findings);
}

}  // namespace cm
