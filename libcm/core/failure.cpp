#include "core/failure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace cm {

Draft&& Draft::likely() && {
  confidence = Confidence::Likely;
  return std::move(*this);
}

Draft&& Draft::on(std::vector<std::string> suspects) && {
  hosts = std::move(suspects);
  return std::move(*this);
}

Draft&& Draft::add(std::string name, Evidence::Value value) {
  evidence.push_back({std::move(name), std::move(value)});
  return std::move(*this);
}

Draft error(std::string cause, std::string message, std::string fix) {
  return {{std::move(cause), std::move(message), std::move(fix), Severity::Error}};
}

Draft warning(std::string cause, std::string message, std::string fix) {
  return {{std::move(cause), std::move(message), std::move(fix), Severity::Warning}};
}

Draft call_failed(std::string_view call, int error_number) {
  const auto failed = [&](const char* cause, const char* fix) -> Draft {
    return error(cause, fmt::format("{} failed: {}.", call, error_text(error_number)), fix)
        .with("call", std::string(call))
        .with("errno", error_number);
  };
  switch (error_number) {
    case EACCES:
    case EPERM:
      return failed(cause::permission_denied, "Run `fabcheck doctor` as this user to see what it lacks.");
    case EOPNOTSUPP:
    case ENOSYS: return failed(cause::unsupported, "See what the device can do with `fabcheck info`.");
    case EADDRINUSE:
      return failed(cause::address_in_use, "End the program that holds the port, or choose another port.");
    case ENETUNREACH:
    case EHOSTUNREACH: return failed(cause::no_route, "Add a route, or name the local address to use.");
    case ENETDOWN: return failed(cause::port_down, "Bring the interface up.");
    case EMFILE:
    case ENFILE: return failed(cause::resource_limit, "Raise the limit on open files (ulimit -n).");
    case ENOMEM:
    case ENOBUFS:
    case ENOSPC:
      return failed(cause::resource_limit, "Use fewer or smaller queues, or raise the limit (ulimit -l).");
    default: return failed(cause::system_error, "Run `fabcheck doctor`, and read the kernel's log (dmesg).");
  }
}

void fail(Finding finding) {
  throw Failure(std::move(finding));
}

void check_call(int result, std::string_view call) {
  // Some providers return a negated errno.
  if (result != 0) fail(call_failed(call, result == -1 ? errno : std::abs(result)));
}

const Finding* first_error(std::span<const Finding> findings) {
  const auto found = std::find_if(findings.begin(), findings.end(),
                                  [](const Finding& finding) { return finding.severity == Severity::Error; });
  return found == findings.end() ? nullptr : &*found;
}

void add_once(Findings& findings, Finding finding) {
  const bool known = std::any_of(findings.begin(), findings.end(), [&](const Finding& other) {
    return other.cause == finding.cause && other.message == finding.message && other.hosts == finding.hosts;
  });
  if (!known) findings.push_back(std::move(finding));
}

int return_status(const Finding& finding) {
  static constexpr std::pair<std::string_view, int> statuses[] = {
      {cause::bad_argument, EINVAL},
      {cause::parameter_mismatch, EINVAL},
      {cause::message_too_large, EINVAL},
      {cause::bad_gid, EINVAL},
      {cause::mtu_mismatch, EINVAL},
      {cause::pkey_missing, EINVAL},
      {cause::pkey_mismatch, EINVAL},
      {cause::pkey_both_limited, EINVAL},
      {cause::group_missing, EINVAL},
      {cause::group_mtu, EINVAL},
      {cause::group_rate, EINVAL},
      {cause::join_refused, EINVAL},
      {cause::unsupported, EOPNOTSUPP},
      {cause::interrupted, EINTR},
      {cause::no_device, ENODEV},
      {cause::no_driver, ENODEV},
      {cause::no_device_node, ENODEV},
      {cause::device_removed, ENODEV},
      {cause::no_rdma_on_interface, ENODEV},
      {cause::permission_denied, EACCES},
      {cause::memlock_limit, ENOMEM},
      {cause::resource_limit, ENOMEM},
      {cause::port_down, ENETDOWN},
      {cause::no_subnet_manager, ENETDOWN},
      {cause::no_route, ENETUNREACH},
      {cause::address_in_use, EADDRINUSE},
      {cause::no_listener, ECONNREFUSED},
      {cause::peer_rejected, ECONNREFUSED},
      {cause::peer_unreachable, ETIMEDOUT},
      {cause::peer_lost, ETIMEDOUT},
      {cause::host_missing, ETIMEDOUT},
      {cause::no_traffic, ETIMEDOUT},
      {cause::rdma_blocked, ETIMEDOUT},
  };
  for (const auto& [cause, error_number] : statuses) {
    if (cause == finding.cause) return -error_number;
  }
  return -EIO;
}

std::string error_text(int error_number) {
  return std::generic_category().message(error_number);
}

}  // namespace cm
