#include "report/saved_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include "report/changes.hpp"

namespace cm {
namespace {

// Release 1.0 gives a mesh's runs no role. Only its leader has coverage, and the others' result is "error".
bool is_leaders(const SavedRun& saved) {
  const RunResult& run = saved.run;
  return run.tool == "fabcheck" && (run.role.empty() ? run.coverage.has_value() : run.role == "leader");
}

bool is_members(const SavedRun& saved) {
  const RunResult& run = saved.run;
  return run.tool == "fabcheck" && !is_leaders(saved) &&
         (run.role.empty() ? run.verdict == Verdict::Error : run.role == "member");
}

// Members that lose their leader all say the same, so that is kept once.
void add_findings(std::span<const SavedRun> runs, Findings& findings) {
  std::set<std::tuple<std::string, std::string, std::vector<std::string>>> known;
  for (const SavedRun& saved : runs) {
    for (const Finding& finding : saved.run.findings) {
      if (known.emplace(finding.cause, finding.message, finding.hosts).second) findings.push_back(finding);
    }
  }
}

// Every member names all the endpoints, but describes only its own.
std::vector<Endpoint> joined_endpoints(std::span<SavedRun> members) {
  std::vector<Endpoint> endpoints;
  std::map<std::string, std::size_t> places;
  for (SavedRun& member : members) {
    for (Endpoint& endpoint : member.run.endpoints) {
      const auto [place, is_new] = places.try_emplace(endpoint.name, endpoints.size());
      if (is_new) endpoints.emplace_back();
      if (endpoints[place->second].device.empty()) endpoints[place->second] = std::move(endpoint);
    }
  }
  return endpoints;
}

// A flow's receiver has its counts, and its sender has its round trips and path MTU.
std::vector<Flow> joined_flows(std::span<SavedRun> members) {
  using Number = std::optional<std::uint32_t>;
  std::vector<Flow> flows;
  std::map<std::tuple<FlowKind, std::string, std::string, Number, Number>, std::size_t> places;
  for (SavedRun& member : members) {
    for (Flow& half : member.run.flows) {
      const auto [place, is_new] =
          places.try_emplace({half.kind, half.from, half.to, half.tos, half.size}, flows.size());
      if (is_new) flows.emplace_back();
      Flow& whole = flows[place->second];
      if (!whole.received) std::swap(whole, half);
      if (!whole.rtt_us) whole.rtt_us = half.rtt_us;
      if (!whole.path_mtu) whole.path_mtu = half.path_mtu;
    }
  }
  return flows;
}

RunResult joined(std::span<SavedRun> members) {
  RunResult all{.tool = "fabcheck",
                .role = "member",
                .verdict = Verdict::Error,
                .endpoints = joined_endpoints(members),
                .flows = joined_flows(members)};
  add_findings(members, all.findings);
  for (const SavedRun& member : members) {
    if (all.provider.empty()) all.provider = member.run.provider;
    if (all.started.empty()) all.started = member.run.started;
    all.seconds = std::max(all.seconds, member.run.seconds);
  }
  return all;
}

}  // namespace

SavedRun sole_run(std::vector<SavedRun> runs, Findings& left_out) {
  if (runs.size() == 1) return std::move(runs.front());
  const std::size_t members = std::count_if(runs.begin(), runs.end(), is_members);
  if (members == runs.size()) return {joined(runs)};
  const auto leader = std::find_if(runs.begin(), runs.end(), is_leaders);
  if (leader == runs.end() || members + 1 < runs.size()) {
    fail(error(cause::bad_argument,
               fmt::format("It holds {} runs, which are not those of one mesh.", runs.size()),
               "Save each run in a file of its own, or pick one: `jq -s '.[-1]' FILE` prints the last."));
  }
  SavedRun chosen = std::move(*leader);
  runs.erase(leader);
  add_findings(runs, left_out);
  return chosen;
}

void fail_if_worse(SavedRun& saved, const Changes& changes) {
  const std::optional<Finding> regression = regression_in(changes);
  if (!regression || saved.run.verdict != Verdict::Pass) return;
  saved.run.verdict = Verdict::Fail;
  saved.run.findings.insert(saved.run.findings.begin(), *regression);
  if (!saved.run.checklist.empty())
    saved.run.checklist.push_back(
        {"baseline", "nothing is worse", regression->message, CheckLine::Result::Fail});
  if (!saved.original) return;
  const Json changed = json_of(
      RunResult{.verdict = Verdict::Fail, .findings = saved.run.findings, .checklist = saved.run.checklist});
  for (const char* field : {"result", "findings", "checklist"}) {
    if (changed.contains(field)) saved.original->tree[field] = changed[field];
  }
}

}  // namespace cm
