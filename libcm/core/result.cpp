#include "core/result.hpp"

#include <fmt/chrono.h>

namespace cm {

std::string_view name_of(Verdict verdict) {
  constexpr std::string_view names[] = {"pass", "fail", "unsupported", "error"};
  return names[static_cast<int>(verdict)];
}

std::string_view name_of(FlowKind kind) {
  constexpr std::string_view names[] = {"multicast", "ud", "rc"};
  return names[static_cast<int>(kind)];
}

std::string utc_now() {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
}

Finding was_interrupted() {
  return error(cause::interrupted, "The run was stopped before its end.",
               "Its counts cover only the time that it ran.");
}

Verdict verdict_of(std::span<const Finding> findings) {
  const Finding* finding = first_error(findings);
  if (finding == nullptr) return Verdict::Pass;
  const std::string& name = finding->cause;
  if (name == cause::unsupported) return Verdict::Unsupported;
  const bool could_not_run =
      name == cause::bad_argument || name == cause::interrupted || name == cause::system_error;
  return could_not_run ? Verdict::Error : Verdict::Fail;
}

}  // namespace cm
