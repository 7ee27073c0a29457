#include "fabcheck/fabric_command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include <cstring>
#include <fstream>
#include "core/text.hpp"
#include "device/machine_limits.hpp"
#include "mesh/mesh.hpp"
#include "report/json.hpp"
#include "report/run_report.hpp"
#include "report/text.hpp"
#include "run/host_file.hpp"

namespace tools {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// As a shell would take it. A host file that was handed over as text is cut short: the report lists the
// hosts.
std::string own_command() {
  constexpr std::size_t longest_word = 200;
  std::ifstream words("/proc/self/cmdline");
  std::string command;
  for (std::string word; std::getline(words, word, '\0');) {
    if (command.empty()) word = "fabcheck";
    if (word.size() > longest_word) word = word.substr(0, longest_word) + "...";
    const auto is_plain = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || std::strchr("@%+=:,./-_", letter) != nullptr;
    };
    if (word.empty() || !std::ranges::all_of(word, is_plain)) {
      for (std::size_t at = word.find('\''); at != std::string::npos; at = word.find('\'', at + 4))
        word.replace(at, 1, "'\\''");
      word = fmt::format("'{}'", word);
    }
    command += (command.empty() ? "" : " ") + word;
  }
  return command;
}

bool is_launched() {
  return std::ranges::any_of(std::array{"SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"},
                             [](const char* name) { return !environment(name).empty(); });
}

}  // namespace

Command FabricCommand::with_fabric_options(Command command) {
  command.options.insert(
      command.options.begin(),
      {"--hosts", "LIST|@FILE", "The hosts (inside a Slurm job: the job's)", text(hosts_)});
  command.add(
      {{"--rails", "RAILS", "For hosts without rails=: all, or DEVICE[:PORT] or INTERFACE,...", text(rails_)},
       {"--expect-rails", "N", "Fail where a host has fewer rails; it makes --rails all the default",
        number(options_.expected_rails, 1, cm::most_rails)},
       {"--wait", "SECONDS", "For the hosts to arrive (60, then 15 after the latest; 0 is no limit)",
        seconds(options_.wait)},
       {"--timeout", "SECONDS", "For each set-up step; a host that is silent for twice this is lost (5)",
        seconds(options_.timeout, 0.001), /*required=*/false, /*keeps_prefixes=*/true},
       {"--self", "NAME", "Which listed host this is (by its name or addresses)", text(options_.self),
        /*required=*/false, /*keeps_prefixes=*/true},
       {"--leader", "NAME", "The host that leads and reports (the first)", text(options_.leader)},
       {"--port", "N", "The leader's TCP port (7176)", number(options_.port, 1, 65535)},
       {"--run-id", "TEXT", "Keeps two runs apart (the Slurm job and step)", text(options_.run_id)},
       {"--title", "TEXT", "A heading for the report", text(options_.title)},
       {"--hosts-text", "TEXT", "The lines of a host file, for hosts that lack the file", text(hosts_text_)},
       {"--list-hosts", "", "Only check the options, and print the hosts' names", flag(lists_hosts_)}});
  if (const std::string job = environment("SLURM_JOB_ID"); !job.empty())
    options_.run_id = job + "." + environment("SLURM_STEP_ID");
  return command;
}

std::vector<cm::Host> FabricCommand::read_hosts() {
  if (!hosts_.empty() && !hosts_text_.empty()) throw UsageError("Give one of --hosts and --hosts-text.");
  if (hosts_.empty()) hosts_ = environment("SLURM_STEP_NODELIST");
  if (hosts_.empty()) hosts_ = environment("SLURM_JOB_NODELIST");
  if (hosts_.empty() && hosts_text_.empty()) throw UsageError("--hosts is required outside a Slurm job.");
  std::vector<cm::Host> hosts =
      hosts_text_.empty() ? cm::read_hosts(hosts_) : cm::parse_host_file(hosts_text_, "--hosts-text");
  if (rails_.empty() && options_.expected_rails) rails_ = "all";
  cm::give_default_rails(hosts, rails_);
  return hosts;
}

int FabricCommand::run(Console& console) {
  options_.hosts = read_hosts();
  finish_options();
  cm::check_mesh_options(options_);
  if (lists_hosts_) {
    for (const cm::Host& host : options_.hosts) console.document(cm::printable(host.name) + '\n');
    return exit_status::pass;
  }
  options_.command = own_command();
  if (options_.load && !cm::is_member(options_))
    console.error_line("fabcheck: --load will fill the links, and slow down all other traffic on them.");
  cm::allow_many_descriptors();
  cm::EventLoop loop;
  loop.catch_signals();
  const int status = conduct(loop, console);
  signal_ = loop.caught_signal();
  return status;
}

int FabricCommand::conduct(cm::EventLoop& loop, Console& console) {
  const cm::MeshOutcome outcome =
      cm::run_mesh(loop, options_, [&](const std::string& line) { console.progress(line); });
  const cm::RunResult& result = outcome.run;
  using Part = cm::MeshOutcome::Part;
  if (outcome.part == Part::Member) {
    console.error_line(
        fmt::format("fabcheck: result {}; {} has the report", name_of(result.verdict), outcome.leader));
  } else {
    outcome.part == Part::Leader ? console.lines(cm::run_text(result))
                                 : console.error_lines(cm::findings_text(result.findings, "fabcheck: "));
    // A launcher joins the stdouts of all hosts, and the leader that refused this one prints the document.
    const bool refused =
        outcome.part == Part::Alone && result.findings.front().cause == cm::cause::parameter_mismatch;
    if (console.wants_json() && !(refused && is_launched())) console.document(cm::to_json_text(result));
  }
  return exit_status::of(result.verdict);
}

}  // namespace tools
