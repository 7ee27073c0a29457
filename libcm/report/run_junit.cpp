#include <fmt/format.h>

#include <unordered_map>
#include <unordered_set>

#include "report/run_report.hpp"
#include "report/text.hpp"

namespace cm {
namespace {

class Suite {
 public:
  explicit Suite(const RunResult& run) : run_(run), name_(markup_text(run.tool.substr(0, 64))) {}

  void add_finding(const Finding& finding) {
    const std::string text = markup_lines(findings_text({&finding, 1}));
    add("findings", finding_title(finding),
        finding.severity == Severity::Error ? problem(finding.cause, finding.message, text)
                                            : fmt::format("<system-out>{}</system-out>", text));
  }

  void add_verdict() {
    add("run", "result",
        run_.verdict == Verdict::Pass ? "" : problem(name_of(run_.verdict), verdict_line(run_), ""));
  }

  void add_host(const std::string& host, bool is_cleared) {
    skipped_ += is_cleared ? 0 : 1;
    add("hosts", host, is_cleared ? "" : R"(<skipped message="The run does not clear this host."/>)");
  }

  std::string document(const Changes* changes) const {
    const bool found_fault = run_.verdict == Verdict::Fail;
    const std::string counts = fmt::format(
        R"(name="{}" tests="{}" failures="{}" errors="{}"{})", name_, tests_, found_fault ? problems_ : 0,
        found_fault ? 0 : problems_, run_.seconds ? fmt::format(R"( time="{:.3f}")", *run_.seconds) : "");
    const std::string started =
        run_.started.empty() ? "" : R"( timestamp=")" + markup_text(run_.started) + '"';
    return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites {0}>
  <testsuite {0} skipped="{1}"{2}>
{3}    <system-out>{4}</system-out>
  </testsuite>
</testsuites>
)",
                       counts, skipped_, started, cases_, markup_lines(run_text(run_, changes)));
  }

 private:
  // JUnit's failure is a fault found; its error is a check that could not be made.
  std::string problem(std::string_view type, std::string_view message, std::string_view markup) {
    ++problems_;
    return fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)",
                       run_.verdict == Verdict::Fail ? "failure" : "error", markup_text(type),
                       markup_text(message), markup);
  }

  void add(std::string_view group, std::string name, const std::string& body) {
    ++tests_;
    // CI servers show only one of the cases that share a name.
    if (const std::size_t uses = ++uses_[name]; uses > 1) name += fmt::format(" ({})", uses);
    cases_ += fmt::format("    <testcase classname=\"{}.{}\" name=\"{}\"{}\n", name_, group,
                          markup_text(name), body.empty() ? "/>" : '>' + body + "</testcase>");
  }

  const RunResult& run_;
  std::string name_;
  std::string cases_;
  std::unordered_map<std::string, std::size_t> uses_;
  std::size_t tests_ = 0;
  std::size_t problems_ = 0;
  std::size_t skipped_ = 0;
};

}  // namespace

std::string run_junit(const RunResult& run, const Changes* changes) {
  Suite suite(run);
  const bool has_error = first_error(run.findings) != nullptr;
  if (!has_error) suite.add_verdict();

  // A fault that names no suspect could be on any host.
  bool clears_the_rest = is_complete(run) && (run.verdict == Verdict::Pass || has_error);
  std::unordered_set<std::string_view> covered;
  for (const Finding& finding : run.findings) {
    suite.add_finding(finding);
    if (finding.severity != Severity::Error) continue;
    covered.insert(finding.hosts.begin(), finding.hosts.end());
    clears_the_rest &= !finding.hosts.empty();
  }
  clears_the_rest &= run.verdict == Verdict::Pass || (run.coverage && run.coverage->tested > 0);
  for (const Endpoint& endpoint : run.endpoints) {
    const std::string& host = endpoint.host.empty() ? endpoint.name : endpoint.host;
    if (!covered.contains(endpoint.name) && covered.insert(host).second)
      suite.add_host(host, clears_the_rest);
  }
  return suite.document(changes);
}

}  // namespace cm
