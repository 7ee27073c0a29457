#include "run/group_run.hpp"

#include <fmt/format.h>

namespace cm {
namespace {

std::vector<ListedGroup> consecutive_groups(const Address& first, std::uint32_t count) {
  const bool manager_chooses = first.is_any() && count == 1;
  for (const Address& group : {first, first.plus(count - 1)}) {
    if (manager_chooses || group.is_multicast()) continue;
    fail(error(cause::bad_argument, fmt::format("{} is not a multicast address.", group.text()),
               group == first
                   ? "Give a group from 224.0.0.0 to 239.255.255.255, such as 239.1.1.1, or one in ff00::/8."
                   : "Start from a lower group, or use fewer --groups."));
  }
  std::vector<ListedGroup> groups;
  groups.reserve(count);
  for (std::uint32_t step = 0; step < count; ++step) groups.push_back({first.plus(step)});
  return groups;
}

}  // namespace

std::vector<ListedGroup> groups_of(const TestOptions& options) {
  std::vector<ListedGroup> groups = options.listed.empty()
                                        ? consecutive_groups(options.node.groups.front(), options.groups)
                                        : options.listed;
  if (options.sources.empty()) return groups;
  if (groups.size() * options.sources.size() > most_listed_groups) {
    fail(error(cause::resource_limit,
               fmt::format("That is more than {} pairs of a group and a source.", most_listed_groups),
               "Use fewer groups, or give each its own source in a group list."));
  }
  std::vector<ListedGroup> with_sources;
  for (const ListedGroup& entry : groups) {
    for (const Address& source : entry.source ? std::span(&*entry.source, 1) : std::span(options.sources)) {
      require_source_for(entry.group, source);
      with_sources.push_back({entry.group, entry.port, source});
    }
  }
  return with_sources;
}

NodeConfig with_groups(NodeConfig config, std::vector<ListedGroup> groups, bool rdma) {
  for (ListedGroup& entry : groups) {
    if (rdma) entry.port.reset();
  }
  config.set_groups(groups);
  return config;
}

std::vector<NodeConfig> split_groups(const NodeConfig& whole, std::size_t sets) {
  NodeConfig bare = whole;
  bare.set_groups({});
  std::vector<NodeConfig> parts(sets, bare);
  for (std::size_t at = 0; at < whole.groups.size(); ++at) {
    NodeConfig& part = parts[at * sets / whole.groups.size()];
    part.groups.push_back(whole.groups[at]);
    part.group_ports.push_back(whole.group_ports[at]);
    part.group_sources.push_back(whole.group_sources[at]);
  }
  return parts;
}

GroupNames::GroupNames(std::span<const NodeConfig> configs) {
  std::map<Gid, std::uint16_t> ports;
  for (const NodeConfig& config : configs) {
    for (std::size_t at = 0; at < config.groups.size(); ++at) {
      const auto first = ports.emplace(config.groups[at].gid(), config.port_of_group(at)).first;
      if (first->second != config.port_of_group(at)) ambiguous_.insert(first->first);
    }
  }
}

std::string GroupNames::operator()(const Node& node, std::size_t position) const {
  const Address& asked = node.config().groups[position];
  if (asked.is_any()) return node.facts().groups[position].gid.text();
  return ambiguous_.contains(asked.gid()) ? with_port(asked, node.config().port_of_group(position))
                                          : asked.text();
}

void put_first(Findings& findings, Findings causes) {
  findings.insert(findings.begin(), std::make_move_iterator(causes.begin()),
                  std::make_move_iterator(causes.end()));
  std::ranges::stable_partition(findings,
                                [](const Finding& finding) { return finding.severity == Severity::Error; });
}

}  // namespace cm
