#include "fabcheck/mesh_command.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/text.hpp"
#include "device/interfaces.hpp"
#include "device/machine_limits.hpp"
#include "fabcheck/local_check.hpp"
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

bool is_launched() {
  return std::ranges::any_of(std::array{"SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"},
                             [](const char* name) { return !environment(name).empty(); });
}

class MeshCommand : public Subcommand {
 public:
  Command describe() override {
    Command command{
        "mesh",
        "Checks every pair of a list of hosts, and names what is wrong. Run the same command on each; the "
        "first reports.",
        "  fabcheck mesh --hosts 'gpu[001-064]'\n"
        "  fabcheck mesh --hosts @hosts.txt --only mtu --expect-mtu 4096\n"
        "  srun fabcheck mesh --rails all --tos 104 --duration 600 --json > run.json\n",
        {{"--hosts", "LIST|@FILE", "The hosts (inside a Slurm job: the job's)", text(hosts_)},
         {"--only", "CHECKS", "Some of ud,rc,multicast,mtu,pkey",
          [this](const std::string& list) { read_checks(list); }},
         {"--expect-mtu", "BYTES", "Fail where a port's MTU is smaller",
          number(options_.expected_mtu, 1, 65535)},
         {"--expect-speed", "GBPS", "Fail where a link, or an InfiniBand path, is slower",
          [this](const std::string& gbps) { options_.expected_gbps = read_real(gbps, 0.1, 100000); }},
         {"--strict", "", "Fail where a link is slower than most, or counts errors", flag(options_.strict)},
         {"-P,--provider", "NAME", "cma (default), scm or ip", provider(options_.provider)},
         {"--group", "ADDRESS", "The multicast group (239.255.71.76)", text(group_)},
         {"--tos", "N,N...", "Traffic classes to test beside 0",
          [this](const std::string& list) { read_classes(list); }},
         {"--flows", "N", "QPs that each endpoint sends from, to find a bad ECMP member (16)",
          number(options_.flows, 1, cm::most_flows)},
         {"--rails", "RAILS", "For hosts without rails=: all, or DEVICE[:PORT],...", text(rails_)},
         {"--pairs", "WHICH", "rail (default), all, or sample:N partners each",
          [this](const std::string& which) { read_pairing(which); }},
         {"--duration", "SECONDS", "Go on probing for this long", seconds(options_.duration, 0.001)},
         {"--max-loss", "PERCENT", "Loss on a pair that still passes (0)", real(options_.max_loss, 0, 100)},
         {"--wait", "SECONDS", "For the hosts to arrive (60, then 15 after the latest; 0 is no limit)",
          seconds(options_.wait)},
         {"--timeout", "SECONDS", "For each set-up step; a host that is silent for twice this is lost (5)",
          seconds(options_.timeout, 0.001)},
         {"--self", "NAME", "Which listed host this is (by its name or addresses)", text(options_.self)},
         {"--leader", "NAME", "The host that leads and reports (the first)", text(options_.leader)},
         {"--port", "N", "The leader's TCP port (7176)", number(options_.port, 1, 65535)},
         {"--run-id", "TEXT", "Keeps two runs apart (the Slurm job and step)", text(options_.run_id)},
         {"--hosts-text", "TEXT", "The lines of a host file, for hosts that lack the file",
          text(hosts_text_)},
         {"--list-hosts", "", "Only check the options, and print the hosts' names", flag(lists_hosts_)}}};
    command.add(pkey_options(options_.pkey));
    if (const std::string job = environment("SLURM_JOB_ID"); !job.empty())
      options_.run_id = job + "." + environment("SLURM_STEP_ID");
    return command;
  }

  int run(Console& console) override {
    finish_options();
    if (lists_hosts_) {
      for (const cm::Host& host : options_.hosts) console.document(cm::printable(host.name) + '\n');
      return exit_status::pass;
    }
    cm::allow_many_descriptors();
    cm::EventLoop loop;
    loop.catch_signals();
    const cm::MeshOutcome outcome =
        cm::run_mesh(loop, options_, [&](const std::string& line) { console.progress(line); });
    signal_ = loop.caught_signal();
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

  int caught_signal() const override { return signal_; }

 private:
  void read_checks(const std::string& list) {
    static const std::map<std::string, cm::Check> checks{{"ud", cm::Check::Ud},
                                                         {"rc", cm::Check::Rc},
                                                         {"multicast", cm::Check::Multicast},
                                                         {"mtu", cm::Check::Mtu},
                                                         {"pkey", cm::Check::Pkey}};
    for (const std::string& name : split_list(list)) {
      const auto check = checks.find(cm::lower_case(name));
      if (check == checks.end())
        throw UsageError(fmt::format("\"{}\" is not one of ud, rc, multicast, mtu and pkey.", name));
      options_.only.insert(check->second);
    }
  }

  void read_classes(const std::string& list) {
    for (const std::string& tos : split_list(list))
      options_.classes.insert(static_cast<std::uint8_t>(read_number(tos, 0, 255)));
  }

  void read_pairing(const std::string& which) {
    using Mode = cm::Pairing::Mode;
    constexpr std::string_view sample = "sample:";
    if (which.starts_with(sample)) {
      options_.pairing = {Mode::Sample, static_cast<std::uint32_t>(
                                            read_number(which.substr(sample.size()), 1, cm::most_endpoints))};
    } else if (which == "rail" || which == "all") {
      options_.pairing = {which == "all" ? Mode::All : Mode::Rail};
    } else {
      throw UsageError(fmt::format("\"{}\" is not rail, all or sample:N.", which));
    }
  }

  void finish_options() {
    if (!hosts_.empty() && !hosts_text_.empty()) throw UsageError("Give one of --hosts and --hosts-text.");
    if (hosts_.empty()) hosts_ = environment("SLURM_STEP_NODELIST");
    if (hosts_.empty()) hosts_ = environment("SLURM_JOB_NODELIST");
    if (hosts_.empty() && hosts_text_.empty()) throw UsageError("--hosts is required outside a Slurm job.");
    options_.hosts =
        hosts_text_.empty() ? cm::read_hosts(hosts_) : cm::parse_host_file(hosts_text_, "--hosts-text");
    const std::vector<cm::Rail> rails = rails_.empty() ? std::vector<cm::Rail>() : cm::parse_rails(rails_);
    for (cm::Host& host : options_.hosts) {
      if (host.rails.empty()) host.rails = rails;
    }
    if (!group_.empty()) options_.group = cm::resolve_name(group_).front();
    cm::check_mesh_options(options_);
  }

  cm::MeshOptions options_;
  std::string hosts_;
  std::string hosts_text_;
  std::string rails_;
  std::string group_;
  bool lists_hosts_ = false;
  int signal_ = 0;
};

}  // namespace

std::unique_ptr<Subcommand> mesh_command() {
  return std::make_unique<MeshCommand>();
}

}  // namespace tools
