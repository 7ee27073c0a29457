#include "support/fabric/topology.hpp"

namespace cm::simulated {
namespace {

std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
  return hash ^ hash >> 32;
}

}  // namespace

bool Topology::crosses(const Stream& stream, const Fault& fault) const {
  const bool up = fault.direction != Fault::Direction::ToHosts;
  const bool down = fault.direction != Fault::Direction::FromHosts;
  const std::uint32_t from_leaf = shape_.leaf_of(stream.from_host);
  const std::uint32_t to_leaf = shape_.leaf_of(stream.to_host);
  if (fault.place == Fault::Place::Port)
    return (up && stream.from_host == fault.host) || (down && stream.to_host == fault.host);
  if (fault.place == Fault::Place::Leaf) return from_leaf == fault.leaf || to_leaf == fault.leaf;

  // A multicast packet goes up once, whoever receives it. Each switch hashes in its own way.
  const bool multicast = stream.trial.carrier == Carrier::Multicast;
  std::uint64_t hash = seed_;
  for (const std::uint64_t field : {stream.from_host, multicast ? 0 : stream.to_host + 1, stream.flow,
                                    static_cast<std::uint32_t>(stream.trial.carrier)})
    hash = mixed(hash, field);
  if (from_leaf == to_leaf || hash % shape_.spines != fault.spine) return false;
  return fault.place == Fault::Place::Spine ||
         (up && from_leaf == fault.leaf && mixed(hash, 1) % shape_.lag_members == fault.member) ||
         (down && to_leaf == fault.leaf && mixed(hash, 2) % shape_.lag_members == fault.member);
}

double Topology::loss_of(const Stream& stream, Duration time) const {
  if (shape_.routed && stream.trial.carrier == Carrier::Multicast &&
      shape_.leaf_of(stream.from_host) != shape_.leaf_of(stream.to_host))
    return 1;
  double passing = 1;
  for (const Fault& fault : faults_) {
    const bool selected = fault.rail == stream.rail && time >= fault.from && time < fault.until &&
                          fault.carrier.value_or(stream.trial.carrier) == stream.trial.carrier &&
                          fault.tos.value_or(stream.trial.tos) == stream.trial.tos &&
                          stream.size > fault.longer_than;
    if (selected && crosses(stream, fault)) passing *= 1 - fault.loss;
  }
  return 1 - passing;
}

}  // namespace cm::simulated
