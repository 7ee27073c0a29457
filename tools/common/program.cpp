#include "common/program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "report/json.hpp"

namespace tools {

bool mentions_json(const std::vector<std::string>& arguments) {
  return std::find(arguments.begin(), arguments.end(), "--json") != arguments.end();
}

cm::RunResult failed_run(const std::string& tool, cm::Finding finding) {
  cm::RunResult run{.tool = tool, .findings = {std::move(finding)}};
  run.verdict = cm::verdict_of(run.findings);
  return run;
}

void report_usage_error(Console& console, const std::string& problem, const std::string& command) {
  const std::string fix = fmt::format("See `{} --help`.", command);
  console.error_line(fmt::format("{}: {} {}", console.tool(), problem, fix));
  if (!console.wants_json()) return;
  console.document(
      cm::to_json_text(failed_run(console.tool(), cm::error(cm::cause::bad_argument, problem, fix))));
}

int leave(Console& console, int status, int lost_output, int signal) {
  const bool written = console.finish();
  if (signal != 0) {
    // So that a calling shell stops too.
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
  return written || status != 0 ? status : lost_output;
}

}  // namespace tools
