#include "core/result.hpp"

#include <fmt/chrono.h>

#include "core/cause.hpp"

namespace cm {

std::string_view name_of(Verdict verdict) {
  constexpr std::string_view names[] = {"pass", "fail", "unsupported", "error"};
  return names[static_cast<int>(verdict)];
}

std::string_view name_of(FlowKind kind) {
  constexpr std::string_view names[] = {"multicast", "ud", "rc"};
  return names[static_cast<int>(kind)];
}

std::string_view name_of(Limit limit) {
  constexpr std::string_view names[] = {"path", "sender", "receiver"};
  return names[static_cast<int>(limit)];
}

std::string_view name_of(CheckLine::Result result) {
  constexpr std::string_view names[] = {"pass", "fail", "not tested", "warning"};
  return names[static_cast<int>(result)];
}

std::string utc_now() {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
}

std::string port_name_of(const Endpoint& endpoint) {
  return endpoint.port > 1U ? endpoint.device + ':' + std::to_string(*endpoint.port) : endpoint.device;
}

Finding was_interrupted() {
  return error(cause::interrupted, "The run was stopped before its end.", advice_for(cause::interrupted));
}

Verdict verdict_of(std::span<const Finding> findings) {
  const Finding* finding = first_error(findings);
  return finding == nullptr ? Verdict::Pass : cause_named(finding->cause).verdict;
}

}  // namespace cm
