#include "fabcheck/multicast_command.hpp"

#include <fmt/format.h>

#include "common/options.hpp"
#include "core/text.hpp"
#include "device/interfaces.hpp"
#include "fabcheck/fabric_command.hpp"
#include "provider/providers.hpp"
#include "run/group_file.hpp"
#include "traffic/probe.hpp"

namespace tools {
namespace {

class MulticastCommand : public FabricCommand {
 public:
  Command describe() override {
    cm::MulticastOptions& multicast = options().multicast.emplace();
    // Unicast only carries the echoes, and tells a cut from a fault of multicast.
    options().only = {cm::Check::Ud};
    options().flows = 1;
    Command command{
        "multicast",
        "Checks that a network is ready for multicast feeds: delivery, join and leave, limits, pruning and "
        "the "
        "querier. Run the same command on each host; the first reports.",
        "  fabcheck multicast -P ip --hosts 'md[01-16]' --groups 500\n"
        "  fabcheck multicast -P ip --hosts @hosts.txt --group-list feeds.txt --rate 200Mbit --expect-join "
        "100\n"
        "  fabcheck multicast --hosts @hosts.txt --duration auto\n",
        {{"--group", "ADDRESS", "The first group (239.255.71.76)", text(first_)},
         {"--groups", "N", "How many consecutive groups (1)", number(count_, 1, cm::most_listed_groups)},
         {"--group-list", "FILE", "Groups, ranges, ports and sources, one a line; test traffic goes to them",
          [this](const std::string& path) { list_path_ = path; }},
         {"--group-list-text", "TEXT", "The lines of that file, for hosts that lack it",
          [this](const std::string& lines) { list_text_ = lines; }},
         {"--rate", "RATE", "Also send this much from each sender: datagrams a second, or as 100Mbit",
          [&multicast](const std::string& rate) { multicast.rate = read_rate(rate); }},
         {"--size", "BYTES", "Of full-size datagrams (the largest that all ports take)",
          number(multicast.size, cm::probe_size, 65507)},
         {"--expect-join", "MS", "Fail where the first datagram comes later after a join",
          [&multicast](const std::string& time) {
            multicast.expected_join = cm::from_seconds(read_real(time, 0.001, 60000) / 1000);
          }},
         {"--duration", "SECONDS|auto", "Go on sending for this long; auto outlasts the querier's timers",
          [this](const std::string& time) { read_duration(time); }},
         {"--max-loss", "PERCENT", "Loss on a pair that still passes (0)", real(options().max_loss, 0, 100)},
         {"-P,--provider", "NAME", "cma (default) or ip", provider(options().provider)}}};
    command.add(pkey_options(options().pkey));
    return with_fabric_options(std::move(command));
  }

 private:
  static cm::Rate read_rate(const std::string& text) {
    try {
      const cm::Rate rate = cm::parse_rate(text);
      if (rate.per_second == 0) throw UsageError("A rate of 0 would test nothing.");
      return rate;
    } catch (const cm::Failure& failure) {
      throw UsageError(fmt::format("{} {}", failure.what(), failure.finding().fix));
    }
  }

  void read_duration(const std::string& time) {
    options().multicast->outlasts_timers = cm::lower_case(time) == "auto";
    if (!options().multicast->outlasts_timers) seconds(options().duration, 0.001)(time);
  }

  std::vector<cm::ListedGroup> consecutive_groups() {
    const cm::Host& host = options().hosts.front();
    const cm::Address first =
        !first_.empty() ? cm::resolve_name(first_).front()
                        : cm::group_for(options(), host.rails.empty() ? cm::Address::parse(host.name)
                                                                      : host.rails[0].address);
    std::vector<cm::ListedGroup> groups;
    groups.reserve(count_.value_or(1));
    for (std::uint32_t step = 0; step < count_.value_or(1); ++step) {
      if (!groups.emplace_back(cm::ListedGroup{first.plus(step)}).group.is_multicast())
        throw UsageError(fmt::format("{} is not a multicast address.", groups.back().group.text()));
    }
    return groups;
  }

  void finish_options() override {
    if ((list_path_ || list_text_) && (count_ || !first_.empty()))
      throw UsageError("Give a --group-list, or else --group and --groups.");
    std::vector<cm::ListedGroup>& groups = options().multicast->groups;
    groups = list_text_   ? cm::parse_group_list(*list_text_, list_path_.value_or("--group-list-text"))
             : list_path_ ? cm::read_group_list(*list_path_)
                          : consecutive_groups();
    const bool has_ports =
        std::ranges::any_of(groups, [](const cm::ListedGroup& group) { return group.port.has_value(); });
    if (has_ports && cm::abilities_of(options().provider).rdma)
      throw UsageError(
          "The group list gives UDP ports, which RDMA does not have. Add `--provider ip`, or leave them "
          "out.");
  }

  std::string first_;
  std::optional<std::uint32_t> count_;
  std::optional<std::string> list_path_;
  std::optional<std::string> list_text_;
};

}  // namespace

std::unique_ptr<Subcommand> multicast_command() {
  return std::make_unique<MulticastCommand>();
}

}  // namespace tools
