#include "fabcheck/partitions_command.hpp"

#include <filesystem>

#include "common/options.hpp"
#include "core/partitions_conf.hpp"
#include "core/text.hpp"
#include "fabcheck/fabric_command.hpp"
#include "mesh/mesh.hpp"
#include "provider/providers.hpp"
#include "run/whole_file.hpp"

namespace tools {
namespace {

class PartitionsCommand : public FabricCommand {
 public:
  Command describe() override {
    cm::PartitionOptions& partitions = options().partitions.emplace();
    options().provider = cm::verbs_provider;
    return with_fabric_options(
        {"partitions",
         "Shows the InfiniBand partitions of a list of hosts, and proves them with traffic. Run the same "
         "command on each; the first reports.",
         "  fabcheck partitions --hosts 'gpu[001-064]'\n"
         "  fabcheck partitions --hosts @hosts.txt --plan /etc/opensm/partitions.conf\n"
         "  fabcheck partitions --hosts @hosts.txt --isolate tenant --rails all\n",
         {{"--plan", "FILE",
           "Fail where the fabric differs from this partitions.conf; only the leader needs it",
           nonempty(plan_path_)},
          {"--plan-text", "TEXT", "The lines of that file, for a leader that lacks it", nonempty(plan_text_)},
          {"--isolate", "LABEL", "Fail where hosts that differ in this label can reach each other",
           nonempty(partitions.isolated_label)},
          {"--peers", "N", "In a partition of more than 32 ports, the peers that each one picks (4)",
           number(partitions.peers, 1, cm::most_endpoints)},
          {"-P,--provider", "NAME", "scm (default): plain verbs, which need no IPoIB",
           [this](const std::string& name) { read_provider(name); }}}});
  }

 private:
  // An unset variable in a script must not turn a check off.
  static Reader nonempty(std::string& target) {
    return [&target](const std::string& value) {
      if (value.empty()) throw UsageError("The value is empty.");
      target = value;
    };
  }

  void read_provider(const std::string& name) {
    provider(options().provider)(name);
    if (!cm::abilities_of(options().provider).connection_manager) return;
    options().provider = cm::verbs_provider;
    throw UsageWarning("Partitions are probed with scm, since cma needs an IPoIB interface in each.");
  }

  void finish_options() override {
    cm::PartitionOptions& partitions = *options().partitions;
    partitions.isolated_label = cm::lower_case(partitions.isolated_label);
    if (partitions.isolated_label.ends_with('=')) partitions.isolated_label.pop_back();
    if (!plan_text_.empty()) {
      partitions.plan =
          cm::parse_partitions_conf(plan_text_, plan_path_.empty() ? "--plan-text" : plan_path_);
    } else if (!plan_path_.empty() && needs_plan_file()) {
      partitions.plan =
          cm::parse_partitions_conf(cm::read_whole_file(plan_path_, cm::most_plan_mebibytes), plan_path_);
    }
  }

  // A member that has the file reads it too, and so does not wait for a leader that has refused it.
  bool needs_plan_file() {
    std::error_code ignored;
    return only_checks_options() || std::filesystem::exists(plan_path_, ignored) || !cm::is_member(options());
  }

  std::string plan_path_;
  std::string plan_text_;
};

}  // namespace

std::unique_ptr<Subcommand> partitions_command() {
  return std::make_unique<PartitionsCommand>();
}

}  // namespace tools
