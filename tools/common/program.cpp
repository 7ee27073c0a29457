#include "common/program.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <memory>
#include <mutex>

#include "core/exhaustion.hpp"
#include "node/event_loop.hpp"
#include "report/json.hpp"

namespace tools {
namespace {

// The standard library's handlers take no argument.
struct Rescue {
  std::function<int(const cm::Finding&)> report;
  // Given back to make room for the report. It is never touched, and so costs only address space.
  std::unique_ptr<char[]> reserve = std::make_unique_for_overwrite<char[]>(2 << 20);
  std::atomic<bool> ran_out_of_memory = false;
  std::mutex one_report;
  std::terminate_handler earlier_handler = nullptr;
};
std::unique_ptr<Rescue> rescue;

[[noreturn]] void report_and_exit() {
  rescue->one_report.lock();
  std::set_terminate(rescue->earlier_handler);
  rescue->reserve.reset();
  try {
    if (const std::exception_ptr thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const std::exception& thrown) {
    std::_Exit(rescue->report(cm::finding_of(thrown)));
  }
  // Code from GCC may end the program without making the exception the current one.
  if (rescue->ran_out_of_memory) std::_Exit(rescue->report(cm::finding_of(std::bad_alloc())));
  std::terminate();
}

}  // namespace

LastResort::LastResort(std::function<int(const cm::Finding&)> report) {
  rescue = std::make_unique<Rescue>();
  rescue->report = std::move(report);
  rescue->earlier_handler = std::set_terminate(report_and_exit);
  std::set_new_handler([] {
    rescue->ran_out_of_memory = true;
    throw std::bad_alloc();
  });
}

LastResort::~LastResort() {
  std::set_new_handler(nullptr);
  std::set_terminate(rescue->earlier_handler);
  rescue.reset();
}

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
  if (signal == 0) signal = cm::stop_signal();  // One that came while the report was written.
  if (signal != 0) {
    // So that a calling shell stops too.
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
  return written || status != 0 ? status : lost_output;
}

}  // namespace tools
