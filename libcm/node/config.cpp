#include "node/config.hpp"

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
