#include "mesh/options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/expected_mtu.hpp"
#include "core/text.hpp"
#include "diagnosis/group_survey.hpp"
#include "provider/providers.hpp"

namespace cm {

namespace {

std::string multicast_role_of(const Host& host) {
  const auto found = host.labels.find(multicast_label);
  return found != host.labels.end() ? lower_case(found->second) : "both";
}

void require(bool holds, std::string message, std::string fix) {
  if (!holds) fail(error(cause::bad_argument, std::move(message), std::move(fix)));
}

void check_multicast_options(const MeshOptions& options) {
  require(abilities_of(options.provider).multicast,
          fmt::format("The {} provider has no multicast.", options.provider),
          "Use `--provider cma` or `--provider ip`.");
  for (const Host& host : options.hosts) {
    require(sends_multicast(host) || receives_multicast(host),
            fmt::format("{} has {}={}, which is not sender, receiver or both.", host.name, multicast_label,
                        multicast_role_of(host)),
            "Correct the host file.");
  }
  const auto senders = static_cast<std::size_t>(std::ranges::count_if(options.hosts, sends_multicast));
  require(senders > 0 && std::ranges::any_of(options.hosts, receives_multicast),
          fmt::format("No host is a {}.", senders == 0 ? "sender" : "receiver"),
          fmt::format("A host without a {}= label is both.", multicast_label));
  const std::size_t groups = options.multicast->groups.size();
  require(senders * groups <= most_group_streams,
          fmt::format("{} senders to {} groups make {} streams, and the limit is {}.", senders, groups,
                      senders * groups, most_group_streams),
          fmt::format("Label most hosts {}=receiver, or use fewer groups.", multicast_label));
}

}  // namespace

std::optional<Check> check_named(const std::string& name) {
  static const std::map<std::string, Check> checks{{"ud", Check::Ud},
                                                   {"rc", Check::Rc},
                                                   {"multicast", Check::Multicast},
                                                   {"mtu", Check::Mtu},
                                                   {"pkey", Check::Pkey}};
  const auto found = checks.find(lower_case(name));
  return found != checks.end() ? std::optional(found->second) : std::nullopt;
}

bool sends_multicast(const Host& host) {
  return multicast_role_of(host) == "sender" || multicast_role_of(host) == "both";
}

bool receives_multicast(const Host& host) {
  return multicast_role_of(host) == "receiver" || multicast_role_of(host) == "both";
}

bool MeshOptions::wants(Check check) const {
  if (check == Check::Mtu && expected_mtu) return true;
  if (check == Check::Rc && watch) return false;
  if (!only.empty()) return only.contains(check);
  const ProviderAbilities abilities = abilities_of(provider);
  return (check != Check::Rc || abilities.connections) && (check != Check::Multicast || abilities.multicast);
}

Address group_for(const MeshOptions& options, const std::optional<Address>& source) {
  return options.group.value_or(
      *Address::parse(source && source->family() == Address::Family::Ipv6 ? "ff15::7176" : "239.255.71.76"));
}

std::uint32_t position_of(std::span<const Host> hosts, const std::string& name, std::string_view option) {
  const auto found = std::find_if(hosts.begin(), hosts.end(),
                                  [&](const Host& host) { return same_host_name(host.name, name); });
  if (found != hosts.end()) return static_cast<std::uint32_t>(found - hosts.begin());
  fail(error(cause::bad_argument, fmt::format("{} {} is not in the host list.", option, name),
             "Spell it as the list does."));
}

void check_mesh_options(const MeshOptions& options) {
  require(options.hosts.size() > 1, "A mesh needs at least two hosts.",
          "List more (a file is given as @FILE), or check one with `fabcheck doctor`.");
  require(!options.group || options.group->is_multicast(),
          fmt::format("{} is not a multicast address.", options.group.value_or(Address()).text()),
          "Give a group such as 239.1.1.1.");
  require(abilities_of(options.provider).rdma ||
              (options.pkey.is_default() && !options.only.contains(Check::Pkey)),
          "The ip provider has no pkeys.", "Leave out the pkey, or use another provider.");
  require(options.load || !(options.expected_rate_gbps || options.lossless),
          "--expect-rate and --lossless judge what happens under load.",
          "Add --load, which fills the links.");
  require(!options.load || options.pairing.mode != Pairing::Mode::All || options.hosts.size() <= 256,
          "--load with --pairs all takes at most 256 hosts.",
          "Leave out --pairs all: a few pairs of each port are enough to name a slow one.");
  require(options.title.size() <= 256, "A title has at most 256 bytes.", "Choose a shorter one.");
  require(options.run_id.size() <= 256 && options.run_id == printable(options.run_id),
          "A run id is printable text of at most 256 bytes.", "Choose a shorter or plainer one.");
  if (abilities_of(options.provider).rdma) check_expected_rdma_mtu(options.expected_mtu);
  if (options.partitions && !options.partitions->isolated_label.empty()) {
    const std::string& label = options.partitions->isolated_label;
    std::set<std::string> values;
    for (const Host& host : options.hosts) {
      if (const auto found = host.labels.find(label); found != host.labels.end())
        values.insert(found->second);
    }
    require(values.size() > 1,
            fmt::format("--isolate {0}: {1} {0}= label, so there is nothing to keep apart.", label,
                        values.empty() ? "no host has a" : "no two hosts differ in the"),
            fmt::format("Give the hosts such labels in a host file, as in `node1 {}=blue`.", label));
  }
  if (options.multicast) check_multicast_options(options);
  if (!options.leader.empty()) position_of(options.hosts, options.leader, "--leader");
}

}  // namespace cm
