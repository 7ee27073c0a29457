#include "fabcheck/local_check.hpp"

#include <fmt/format.h>

#include "device/interfaces.hpp"
#include "report/text.hpp"

namespace tools {

Reader device_and_port(std::string& device, std::optional<std::uint8_t>& port) {
  return [&device, &port](const std::string& text) {
    const std::size_t colon = text.find(':');
    device = text.substr(0, colon);
    if (device.empty()) throw UsageError(fmt::format("\"{}\" names no device.", text));
    if (colon != std::string::npos) number(port, 1, 255)(text.substr(colon + 1));
  };
}

cm::RunResult local_result(cm::Findings findings) {
  for (cm::Finding& finding : findings) finding.hosts = {cm::host_name()};
  const cm::Verdict verdict = cm::verdict_of(findings);
  return {.tool = "fabcheck", .verdict = verdict, .findings = std::move(findings)};
}

int exit_status_of(const cm::RunResult& run) {
  const bool misused =
      run.verdict == cm::Verdict::Error && cm::first_error(run.findings)->cause == cm::cause::bad_argument;
  return misused ? exit_status::usage : exit_status::of(run.verdict);
}

void print_outcome(Console& console, const cm::RunResult& run) {
  console.lines(cm::findings_text(run.findings));
  console.line(fmt::format("result: {}", name_of(run.verdict)));
}

}  // namespace tools
