#include "fabcheck/mesh_command.hpp"

#include <fmt/format.h>

#include "fabcheck/fabric_command.hpp"
#include "fabcheck/probe_options.hpp"

namespace tools {
namespace {

class MeshCommand : public FabricCommand {
 public:
  Command describe() override {
    Command command{
        "mesh",
        "Checks every pair of a list of hosts, and names what is wrong. Run the same command on each; the "
        "first reports.",
        "  fabcheck mesh --hosts 'gpu[001-064]'\n"
        "  fabcheck mesh --hosts @hosts.txt --only mtu --expect-mtu 4096\n"
        "  fabcheck mesh --hosts @hosts.txt --tos 104 --load --expect-rate 350 --lossless\n"
        "  srun fabcheck mesh --rails all --tos 104 --duration 600 --json > run.json\n",
        {
            {"--pairs", "WHICH", "rail (default), all, or sample:N partners each",
             [this](const std::string& which) { read_pairing(which); }},
            {"--duration", "SECONDS", "Go on probing for this long", seconds(options().duration, 0.001)},
            {"--load", "", "Fill the links, to measure each port's bandwidth and try incast",
             flag(options().load)},
            {"--expect-rate", "GBPS", "With --load: fail where a port carries less",
             [this](const std::string& gbps) {
               options().expected_rate_gbps = read_real(gbps, 1e-6, 100000);
             }},
            {"--lossless", "", "With --load: fail if incast drops datagrams, as it does on InfiniBand",
             flag(options().lossless)},
        }};
    const std::vector<Option> shared = probe_options(options(), "ud,rc,multicast,mtu,pkey");
    command.options.insert(command.options.begin(), shared.begin(), shared.end());
    return with_fabric_options(std::move(command));
  }

 private:
  void read_pairing(const std::string& which) {
    using Mode = cm::Pairing::Mode;
    constexpr std::string_view sample = "sample:";
    if (which.starts_with(sample)) {
      options().pairing = {Mode::Sample, static_cast<std::uint32_t>(read_number(which.substr(sample.size()),
                                                                                1, cm::most_endpoints))};
    } else if (which == "rail" || which == "all") {
      options().pairing = {which == "all" ? Mode::All : Mode::Rail};
    } else {
      throw UsageError(fmt::format("\"{}\" is not rail, all or sample:N.", which));
    }
  }

  void finish_options() override {}
};

}  // namespace

std::unique_ptr<Subcommand> mesh_command() {
  return std::make_unique<MeshCommand>();
}

}  // namespace tools
