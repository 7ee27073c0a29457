// fabcheck: is this host, this subnet, this whole fabric in order?
#include "common/program.hpp"
#include "core/exhaustion.hpp"
#include "fabcheck/doctor_command.hpp"
#include "fabcheck/info_command.hpp"
#include "fabcheck/local_check.hpp"
#include "fabcheck/mesh_command.hpp"
#include "fabcheck/multicast_command.hpp"
#include "fabcheck/partitions_command.hpp"
#include "fabcheck/report_command.hpp"
#include "fabcheck/subnet_command.hpp"
#include "fabcheck/watch_command.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace tools {
namespace {

int report_failure(Console& console, const cm::Finding& failure) {
  cm::RunResult result = failed_run("fabcheck", failure);
  if (result.verdict == cm::Verdict::Fail) result.verdict = cm::Verdict::Error;
  console.error_lines(cm::findings_text(result.findings, "fabcheck: "));
  if (console.wants_json() && !console.wrote_document()) console.document(cm::to_json_text(result));
  return exit_status_of(result);
}

int run(Subcommand& subcommand, const std::string& name, Console& console) {
  const LastResort last_resort([&](const cm::Finding& failure) { return report_failure(console, failure); });
  try {
    return subcommand.run(console);
  } catch (const UsageError& problem) {
    report_usage_error(console, problem.what(), "fabcheck " + name);
    return exit_status::usage;
  } catch (const std::exception& thrown) {
    return report_failure(console, cm::finding_of(thrown));
  }
}

}  // namespace
}  // namespace tools

int main(int argc, char** argv) {
  using namespace tools;
  const std::unique_ptr<Subcommand> subcommands[] = {
      info_command(),      doctor_command(), mesh_command(),   partitions_command(),
      multicast_command(), watch_command(),  subnet_command(), report_command()};
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  bool json = mentions_json(arguments);
  Command fabcheck{"fabcheck", "Checks an RDMA fabric and names what is wrong.",
                   "  fabcheck doctor                          is this host ready?\n"
                   "  fabcheck mesh --hosts 'node[01-16]'      on every one of those hosts\n"
                   "  fabcheck report run.json --format html\n"};
  for (const auto& subcommand : subcommands) {
    fabcheck.subcommands.push_back(subcommand->describe());
    fabcheck.subcommands.back().add(
        {{"--json", "", "One JSON document on stdout; text moves to stderr", flag(json)}});
  }
  const Parsed parsed = parse(fabcheck, arguments);
  Console console("fabcheck", json);
  if (parsed.outcome == Parsed::Outcome::Error) {
    report_usage_error(console, parsed.text,
                       parsed.subcommand.empty() ? "fabcheck" : "fabcheck " + parsed.subcommand);
    return exit_status::usage;
  }
  if (parsed.outcome != Parsed::Outcome::Run) {
    console.document(parsed.text);
    return leave(console, exit_status::pass, exit_status::could_not_run, 0);
  }
  for (const std::string& warning : parsed.warnings) console.error_line("fabcheck: warning: " + warning);
  std::size_t chosen = 0;
  while (fabcheck.subcommands[chosen].name != parsed.subcommand) ++chosen;
  const int status = run(*subcommands[chosen], parsed.subcommand, console);
  return leave(console, status, exit_status::could_not_run, subcommands[chosen]->caught_signal());
}
