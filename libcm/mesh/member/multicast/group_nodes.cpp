#include "mesh/member/multicast/group_nodes.hpp"

namespace cm {

std::uint32_t nodes_for_groups(std::size_t groups) {
  // A node that fails takes all its groups along, and each has a receive queue of its own.
  constexpr std::size_t groups_a_node = 256;
  constexpr std::size_t most_nodes = 16;
  return static_cast<std::uint32_t>(std::clamp<std::size_t>(groups / groups_a_node, 1, most_nodes));
}

GroupNodes::GroupNodes(EventLoop& loop, Provider& provider, const NodeConfig& config,
                       std::span<const ListedGroup> all, std::span<const std::uint32_t> wanted)
    : loop_(loop), provider_(provider), config_(config), all_(all) {
  const std::size_t parts = nodes_for_groups(wanted.size());
  for (std::size_t part = 0; part < parts; ++part) {
    const std::size_t first = part * wanted.size() / parts;
    open(wanted.subspan(first, (part + 1) * wanted.size() / parts - first));
  }
}

// Groups that fail together are tried again in halves, which finds just how many the host takes.
void GroupNodes::open(std::span<const std::uint32_t> groups) {
  if (groups.empty() || Clock::now() > search_deadline_ || loop_.interrupted()) return;
  std::vector<ListedGroup> listed;
  listed.reserve(groups.size());
  for (const std::uint32_t group : groups) listed.push_back(all_[group]);
  NodeConfig config = config_;
  config.set_groups(listed);
  Node& node = nodes_.emplace_back(loop_, config, provider_.create_backend(config));
  loop_.run_until([&] { return node.is_settled(); });
  if (node.was_ready()) {
    std::map<std::pair<Gid, std::uint16_t>, Destination> destinations;
    for (Destination at = 0; at < config.groups.size(); ++at)
      destinations[{config.groups[at].gid(), config.port_of_group(at)}] = at;
    for (const std::uint32_t group : groups) {
      opened_.add(group);
      places_[group] = {&node,
                        destinations.at({all_[group].group.gid(), all_[group].port.value_or(config.port)})};
    }
    return;
  }
  const Findings problems = node.findings();
  if (!problems.empty() && (!refusal_ || refusal_->config.groups.size() > config.groups.size()))
    refusal_ = {problems.front(), config, node.facts()};
  nodes_.pop_back();
  search_deadline_ = std::min(search_deadline_, Clock::now() + 4 * config.timeout);
  if (groups.size() > 1) {
    open(groups.first(groups.size() / 2));
    open(groups.subspan(groups.size() / 2));
  } else if (refusal_ && refusal_->problem.cause == cause::resource_limit) {
    search_deadline_ = {};  // The host is full.
  }
}

}  // namespace cm
