#include "report/unrouted.hpp"

#include "report/matrix.hpp"

namespace cm {

UnroutedFlows::UnroutedFlows(const RunResult& run) {
  bool is_excused = false;
  // A run does not list subnets, so every gap of a host whose multicast is blocked may be that fault.
  std::set<std::string_view> blocked;
  for (const Finding& finding : run.findings) {
    is_excused |= finding.cause == cause::multicast_not_routed && finding.severity == Severity::Warning;
    if (finding.cause != cause::multicast_blocked) continue;
    if (finding.hosts.empty()) return;
    blocked.insert(finding.hosts.begin(), finding.hosts.end());
  }
  if (!is_excused) return;
  for (const Endpoint& endpoint : run.endpoints) {
    if (blocked.contains(endpoint.host)) blocked.insert(endpoint.name);
  }
  for (const Flow& flow : run.flows) {
    if (flow.kind != FlowKind::Multicast || blocked.contains(flow.from) || blocked.contains(flow.to))
      continue;
    if (flow.received == 0U) pairs_.emplace(flow.from, flow.to);
  }
  for (const Flow& flow : run.flows) {
    if (flow.kind == FlowKind::Multicast && flow.received > 0U) pairs_.erase({flow.from, flow.to});
  }
}

std::optional<double> UnroutedFlows::loss(const Flow& flow) const {
  return contains(flow) ? std::nullopt : loss_of(flow);
}

}  // namespace cm
