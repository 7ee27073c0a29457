// What differs between a run and an earlier one.
#pragma once

#include "core/result.hpp"

namespace cm {

/// What the flows that are compared share. Groups and flow labels may differ from run to run.
struct FlowKey {
  FlowKind kind = FlowKind::Ud;
  std::string from;
  std::string to;
  std::optional<std::uint32_t> tos;
  std::optional<std::uint32_t> size;
};

struct Change {
  /// "came", "went", "active_mtu", "link", "pcie", "pkey", "pkeys", "firmware", "send_gbps" or "receive_gbps"
  /// for an endpoint; "loss", "path_mtu" or "rtt_us" for flows.
  std::string what;
  std::string endpoint;
  std::optional<FlowKey> flow;
  std::optional<Evidence::Value> before;
  std::optional<Evidence::Value> after;
};

/// The flows that changed alike, and meet in one port.
struct ChangeGroup {
  std::string what;
  std::string endpoint;  ///< Empty if they meet in none.
  std::size_t count = 0;
  double before = 0;  ///< Medians.
  double after = 0;
  bool is_worse = false;
  std::vector<Change> few;  ///< The changes themselves, if they meet in no port and are few enough to read.
};

struct Changes {
  Verdict baseline_verdict = Verdict::Error;
  std::string baseline_started;
  /// A finding is the same while its cause, severity and suspect are. These name only the suspects that
  /// differ.
  Findings new_findings;
  Findings cleared_findings;
  std::vector<Change> endpoints;
  std::vector<Change> flows;          ///< Loss first, then path MTU, then latency; the largest change first.
  std::vector<ChangeGroup> suspects;  ///< The same, as people want them.

  std::size_t count() const {
    std::size_t lines = new_findings.size() + cleared_findings.size() + endpoints.size();
    for (const ChangeGroup& group : suspects) lines += group.few.empty() ? 1 : group.few.size();
    return lines;
  }
};

/// Leaves out noise: loss must move by a percentage point, a rate by a tenth, and a round trip must double or
/// halve. A run that did not get to its end clears no finding, and says nothing of the endpoints that it
/// lacks.
Changes changes_between(const RunResult& baseline, const RunResult& run);

/// `regression`, if some change is for the worse.
std::optional<Finding> regression_in(const Changes& changes);

/// "Since the baseline (pass, 2030-01-31T12:00:00Z): 3 changes". Not yet escaped.
std::string changes_title(const Changes& changes);
/// A sentence for each change, with at most `most` of each sort. Not yet escaped.
std::vector<std::string> change_lines(const Changes& changes, std::size_t most);

}  // namespace cm
