#include "core/failure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/cause.hpp"

namespace cm {

Draft&& Draft::likely() && {
  confidence = Confidence::Likely;
  return std::move(*this);
}

Draft&& Draft::on_ports(Culprits culprits) && {
  endpoints = std::move(culprits.endpoints);
  return std::move(*this).on(std::move(culprits.hosts));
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
  const auto failed = [&](const char* cause, const char* fix = nullptr) -> Draft {
    return error(cause, fmt::format("{} failed: {}.", call, error_text(error_number)),
                 fix != nullptr ? fix : advice_for(cause))
        .with("call", std::string(call))
        .with("errno", error_number);
  };
  switch (error_number) {
    case EACCES:
    case EPERM: return failed(cause::permission_denied);
    case EOPNOTSUPP:
    case ENOSYS: return failed(cause::unsupported);
    case EADDRINUSE: return failed(cause::address_in_use);
    case ENETUNREACH:
    case EHOSTUNREACH: return failed(cause::no_route);
    case ENETDOWN: return failed(cause::port_down);
    case EMFILE:
    case ENFILE: return failed(cause::resource_limit, "Raise the limit on open files (ulimit -n).");
    case ENOMEM:
    case ENOBUFS:
    case ENOSPC:
      return failed(cause::resource_limit, "Use fewer or smaller queues, or raise the limit (ulimit -l).");
    default: return failed(cause::system_error);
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
  return -cause_named(finding.cause).error_number;
}

std::string error_text(int error_number) {
  return std::generic_category().message(error_number);
}

}  // namespace cm
