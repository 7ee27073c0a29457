// The record of a host check, and what it says about a failed set-up.
#include <algorithm>
#include <cerrno>

#include "diagnosis/host.hpp"

namespace cm {
namespace {

constexpr std::string_view item_names[] = {"module",     "provider", "device node", "permission", "memlock",
                                           "port state", "address",  "route",       "netdev",     "GID",
                                           "partition",  "MTU",      "neighbour"};
static_assert(std::size(item_names) == static_cast<std::size_t>(HostItem::Neighbour) + 1);

bool is_any_of(std::string_view cause, std::initializer_list<std::string_view> causes) {
  return std::find(causes.begin(), causes.end(), cause) != causes.end();
}

// Pinning memory fails with ENOMEM over the limit, and with EPERM when the limit is zero.
bool failed_to_pin_memory(const Finding& failure) {
  const auto* call = evidence_of<std::string>(failure, "call");
  const auto* number = evidence_of<std::int64_t>(failure, "errno");
  if (call == nullptr || number == nullptr) return failure.cause == cause::resource_limit;
  return (*number == ENOMEM || *number == EPERM) &&
         (call->starts_with("ibv_reg_") || call->starts_with("ibv_create_") ||
          call->starts_with("rdma_create_qp"));
}

bool failed_to_open(const Finding& failure) {
  return is_any_of(failure.cause,
                   {cause::no_device, cause::no_driver, cause::no_device_node, cause::permission_denied,
                    cause::no_rdma_on_interface, cause::system_error});
}

bool failed_to_reach(const Finding& failure) {
  return is_any_of(failure.cause, {cause::no_route, cause::port_down, cause::peer_unreachable,
                                   cause::no_traffic, cause::join_refused});
}

bool explains(const Finding& found, const Finding& failure) {
  if (found.cause == cause::memlock_limit) return failed_to_pin_memory(failure);
  if (found.severity != Severity::Error) return false;
  if (failure.cause == cause::join_refused &&
      is_any_of(found.cause, {cause::join_refused, cause::pkey_mismatch, cause::resource_limit}))
    return true;
  if (is_any_of(found.cause,
                {cause::no_device, cause::no_driver, cause::no_device_node, cause::permission_denied})) {
    return failed_to_open(failure);
  }
  const bool failed_to_bind =
      is_any_of(failure.cause, {cause::no_device, cause::no_rdma_on_interface, cause::system_error});
  if (is_any_of(found.cause, {cause::port_down, cause::no_subnet_manager, cause::no_route,
                              cause::no_rdma_on_interface, cause::bad_gid, cause::ttl_too_low})) {
    return failed_to_bind || failed_to_reach(failure);
  }
  if (found.cause == cause::reverse_path_filter)
    return is_any_of(failure.cause, {cause::peer_unreachable, cause::no_traffic});
  if (found.cause == cause::peer_unreachable) return failure.cause == cause::peer_unreachable;
  // The CM cannot make a QP on an interface whose partition the port lacks.
  return (failed_to_reach(failure) || failure.cause == cause::system_error) &&
         is_any_of(found.cause, {cause::pkey_missing, cause::pkey_both_limited, cause::group_missing,
                                 cause::group_mtu, cause::group_rate});
}

Finding in_place_of(const Finding& failure, Finding found) {
  if (found.severity == Severity::Warning) found.confidence = Confidence::Likely;
  found.severity = Severity::Error;
  found.hosts = failure.hosts;
  found.evidence.push_back({"failure", failure.message});
  for (const Evidence& fact : failure.evidence) {
    const bool taken = std::any_of(found.evidence.begin(), found.evidence.end(),
                                   [&](const Evidence& own) { return own.name == fact.name; });
    if (!taken) found.evidence.push_back(fact);
  }
  return found;
}

}  // namespace

std::string_view name_of(HostItem item) {
  return item_names[static_cast<std::size_t>(item)];
}

HostCheck::HostCheck() {
  for (std::size_t index = 0; index < std::size(item_names); ++index) {
    items.push_back({static_cast<HostItem>(index)});
  }
}

void HostCheck::note(HostItem item, ItemStatus status, std::string detail) {
  ItemCheck& known = items[static_cast<std::size_t>(item)];
  if (status >= known.status) known = {item, status, std::move(detail)};
}

void HostCheck::report(HostItem item, std::string detail, Finding finding) {
  note(item, finding.severity == Severity::Error ? ItemStatus::Failed : ItemStatus::Warning,
       std::move(detail));
  add_once(findings, std::move(finding));
}

bool host_may_explain(const Finding& failure) {
  return failed_to_open(failure) || failed_to_reach(failure) || failure.cause == cause::resource_limit;
}

Findings explain_with(const Finding& failure, const Findings& host_findings) {
  if (!host_may_explain(failure)) return {failure};
  const auto real = std::find_if(host_findings.begin(), host_findings.end(),
                                 [&](const Finding& found) { return explains(found, failure); });
  Findings findings{real == host_findings.end() ? failure : in_place_of(failure, *real)};
  for (const Finding& found : host_findings) {
    if (failed_to_reach(failure) &&
        is_any_of(found.cause, {cause::overlapping_subnets, cause::subnet_query_failed})) {
      findings.push_back(found);
    }
  }
  return findings;
}

}  // namespace cm
