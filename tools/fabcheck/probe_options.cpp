#include "fabcheck/probe_options.hpp"

#include <fmt/format.h>

#include "common/options.hpp"
#include "core/text.hpp"
#include "device/interfaces.hpp"

namespace tools {
namespace {

void read_checks(const std::string& list, cm::MeshOptions& options) {
  for (const std::string& name : split_list(list)) {
    const std::optional<cm::Check> check = cm::check_named(name);
    if (!check) throw UsageError(fmt::format("\"{}\" is not one of {}.", name, cm::check_names));
    options.only.insert(*check);
  }
}

void read_classes(const std::string& list, cm::MeshOptions& options) {
  for (const std::string& tos : split_list(list))
    options.classes.insert(static_cast<std::uint8_t>(read_number(tos, 0, 255)));
}

}  // namespace

std::vector<Option> probe_options(cm::MeshOptions& options, const std::string& checks) {
  std::vector<Option> all{
      {"--only", "CHECKS", "Some of " + checks, [&](const std::string& list) { read_checks(list, options); }},
      {"--expect-mtu", "BYTES", "Fail where a port's MTU is smaller", number(options.expected_mtu, 1, 65535),
       /*required=*/false, /*keeps_prefixes=*/true},
      {"--expect-speed", "GBPS", "Fail where a link, or an InfiniBand path, is slower",
       [&](const std::string& gbps) { options.expected_gbps = read_real(gbps, 0.1, 100000); }},
      {"--strict", "", "Fail where a link is slower than most, or counts errors", flag(options.strict)},
      {"-P,--provider", "NAME", "cma (default), scm or ip", provider(options.provider)},
      {"--group", "ADDRESS", "The multicast group (239.255.71.76)",
       [&](const std::string& group) {
         if (!group.empty()) options.group = cm::resolve_name(group).front();
       }},
      {"--tos", "N,N...", "Traffic classes to test beside 0",
       [&](const std::string& list) { read_classes(list, options); }},
      {"--flows", "N", "QPs that each endpoint sends from, to find a bad ECMP member (16)",
       number(options.flows, 1, cm::most_flows)},
      {"--max-loss", "PERCENT", "Loss on a pair that still passes (0)", real(options.max_loss, 0, 100)},
      {"--expect-rtt", "MICROSECONDS", "Fail where even the shortest round trip takes longer",
       [&](const std::string& time) { options.expected_rtt_us = read_real(time, 0.1, 1e7); }},
      {"--no-trace", "", "Trace no paths and read no switch's tables, and so name no link",
       flag(options.skips_traces)}};
  std::ranges::move(pkey_options(options.pkey), std::back_inserter(all));
  return all;
}

}  // namespace tools
