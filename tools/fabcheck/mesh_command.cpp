#include "fabcheck/mesh_command.hpp"

#include <fmt/format.h>

#include "common/options.hpp"
#include "core/text.hpp"
#include "device/interfaces.hpp"
#include "fabcheck/fabric_command.hpp"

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
            {"--only", "CHECKS", "Some of ud,rc,multicast,mtu,pkey",
             [this](const std::string& list) { read_checks(list); }},
            {"--expect-mtu", "BYTES", "Fail where a port's MTU is smaller",
             number(options().expected_mtu, 1, 65535), /*required=*/false, /*keeps_prefixes=*/true},
            {"--expect-speed", "GBPS", "Fail where a link, or an InfiniBand path, is slower",
             [this](const std::string& gbps) { options().expected_gbps = read_real(gbps, 0.1, 100000); }},
            {"--strict", "", "Fail where a link is slower than most, or counts errors",
             flag(options().strict)},
            {"-P,--provider", "NAME", "cma (default), scm or ip", provider(options().provider)},
            {"--group", "ADDRESS", "The multicast group (239.255.71.76)", text(group_)},
            {"--tos", "N,N...", "Traffic classes to test beside 0",
             [this](const std::string& list) { read_classes(list); }},
            {"--flows", "N", "QPs that each endpoint sends from, to find a bad ECMP member (16)",
             number(options().flows, 1, cm::most_flows)},
            {"--pairs", "WHICH", "rail (default), all, or sample:N partners each",
             [this](const std::string& which) { read_pairing(which); }},
            {"--duration", "SECONDS", "Go on probing for this long", seconds(options().duration, 0.001)},
            {"--max-loss", "PERCENT", "Loss on a pair that still passes (0)",
             real(options().max_loss, 0, 100)},
            {"--expect-rtt", "MICROSECONDS", "Fail where even the shortest round trip takes longer",
             [this](const std::string& time) { options().expected_rtt_us = read_real(time, 0.1, 1e7); }},
            {"--no-trace", "", "Trace no paths and read no switch's tables, and so name no link",
             flag(options().skips_traces)},
            {"--load", "", "Fill the links, to measure each port's bandwidth and try incast",
             flag(options().load)},
            {"--expect-rate", "GBPS", "With --load: fail where a port carries less",
             [this](const std::string& gbps) {
               options().expected_rate_gbps = read_real(gbps, 1e-6, 100000);
             }},
            {"--lossless", "", "With --load: fail if incast drops datagrams, as it does on InfiniBand",
             flag(options().lossless)},
        }};
    command.add(pkey_options(options().pkey));
    return with_fabric_options(std::move(command));
  }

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
      options().only.insert(check->second);
    }
  }

  void read_classes(const std::string& list) {
    for (const std::string& tos : split_list(list))
      options().classes.insert(static_cast<std::uint8_t>(read_number(tos, 0, 255)));
  }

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

  void finish_options() override {
    if (!group_.empty()) options().group = cm::resolve_name(group_).front();
  }

  std::string group_;
};

}  // namespace

std::unique_ptr<Subcommand> mesh_command() {
  return std::make_unique<MeshCommand>();
}

}  // namespace tools
