#include "report/saved_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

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

RunResult joined(std::span<SavedRun> members) {
  RunResult all{.tool = "fabcheck", .role = "member", .verdict = Verdict::Error};
  add_findings(members, all.findings);
  std::set<std::string> names;
  for (SavedRun& member : members) {
    RunResult& run = member.run;
    if (all.provider.empty()) all.provider = run.provider;
    if (all.started.empty()) all.started = run.started;
    all.seconds = std::max(all.seconds, run.seconds);
    for (Endpoint& endpoint : run.endpoints) {
      if (names.insert(endpoint.name).second) all.endpoints.push_back(std::move(endpoint));
    }
    std::move(run.flows.begin(), run.flows.end(), std::back_inserter(all.flows));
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

}  // namespace cm
