#include "node/config.hpp"

#include <algorithm>
#include <map>

namespace cm {

std::string QueueAddress::host_text() const {
  return gid.is_zero() ? "LID " + std::to_string(lid) : Address::from_gid(gid).text();
}

std::string PathFacts::local_name() const {
  if (source && !source->is_any()) return source->text();
  if (gid && port->transport == Transport::Roce) return Address::from_gid(gid->gid).text();
  return port ? port->name() : "";
}

std::string PathFacts::peer_name() const {
  if (peer_address) return peer_address->text();
  return remote.gid.is_zero() && remote.lid == 0 ? unnamed_peer : remote.host_text();
}

void NodeConfig::set_groups(std::span<const ListedGroup> listed) {
  groups.clear();
  group_sources.clear();
  group_ports.clear();
  std::map<std::pair<Gid, std::uint16_t>, std::size_t> positions;
  for (const ListedGroup& entry : listed) {
    const auto [found, is_new] =
        positions.try_emplace({entry.group.gid(), entry.port.value_or(port)}, groups.size());
    if (is_new) {
      groups.push_back(entry.group);
      group_ports.push_back(entry.port.value_or(port));
      group_sources.emplace_back();
    }
    std::vector<Address>& sources = group_sources[found->second];
    if (!entry.source) {
      sources.clear();
    } else if ((is_new || !sources.empty()) && std::ranges::count(sources, *entry.source) == 0) {
      sources.push_back(*entry.source);
    }
  }
}

std::span<const Address> NodeConfig::sources_of(std::size_t group) const {
  return group_sources.empty() ? std::span<const Address>() : group_sources[group];
}

Hello make_hello(const NodeConfig& config, const PathFacts& facts) {
  Hello hello{.plan = config.plan, .pkey = facts.pkey};
  if (!facts.port) return hello;
  hello.active_mtu = facts.port->active_mtu;
  if (is_client(config.role)) hello.path = facts.subnet_path;
  // A server that is called in the wrong partition names the one that it was told to use.
  const auto& table = facts.port->pkeys;
  const auto slot = config.pkey.partition ? find_partition(table, *config.pkey.partition) : config.pkey.index;
  if (slot && *slot < table.size()) hello.pkey = table[*slot];
  return hello;
}

}  // namespace cm
