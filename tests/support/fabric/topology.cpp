#include "support/fabric/topology.hpp"
#include <fmt/format.h>
#include <algorithm>

namespace cm::simulated {
namespace {

std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
  return hash ^ hash >> 32;
}

}  // namespace

std::uint64_t Topology::hash_of(const Stream& stream) const {
  // A multicast packet goes up once, whoever receives it. Each switch hashes in its own way.
  const bool multicast = stream.trial.carrier == Carrier::Multicast;
  std::uint64_t hash = seed_;
  for (const std::uint64_t field : {stream.from_host, multicast ? 0 : stream.to_host + 1, stream.flow,
                                    static_cast<std::uint32_t>(stream.trial.carrier)})
    hash = mixed(hash, field);
  return hash;
}

std::vector<std::uint32_t> Topology::path_of(const Stream& stream) const {
  const std::uint32_t from = shape_.leaf_of(stream.from_host);
  const std::uint32_t to = shape_.leaf_of(stream.to_host);
  if (from == to) return {from};
  const std::uint64_t hash = hash_of(stream);
  const auto plane = static_cast<std::uint32_t>(hash % shape_.spines);
  const std::uint32_t pod_size = shape_.leaves_a_pod > 0 ? shape_.leaves_a_pod : shape_.leaves;
  const auto spine_over = [&](std::uint32_t leaf) {
    return shape_.leaves + leaf / pod_size * shape_.spines + plane;
  };
  if (spine_over(from) == spine_over(to)) return {from, spine_over(from), to};
  const auto core =
      static_cast<std::uint32_t>(shape_.leaves + shape_.leaves / pod_size * shape_.spines +
                                 plane * shape_.cores_a_spine + mixed(hash, 3) % shape_.cores_a_spine);
  return {from, spine_over(from), core, spine_over(to), to};
}

std::string Topology::address_at(const std::vector<std::uint32_t>& path, std::size_t place) const {
  return fmt::format("fd00:{:x}::{:x}", path[place] + 1,
                     place == 0 || shape_.answers_from_loopback ? 0xffff : path[place - 1] + 1);
}

std::uint32_t Topology::switch_with(const std::string& address) {
  return static_cast<std::uint32_t>(std::stoul(address.substr(5), nullptr, 16)) - 1;
}

bool Topology::crosses(const Stream& stream, const Fault& fault) const {
  const bool up = fault.direction != Fault::Direction::ToHosts;
  const bool down = fault.direction != Fault::Direction::FromHosts;
  const std::uint32_t from_leaf = shape_.leaf_of(stream.from_host);
  const std::uint32_t to_leaf = shape_.leaf_of(stream.to_host);
  if (fault.place == Fault::Place::Port)
    return (up && stream.from_host == fault.host) || (down && stream.to_host == fault.host);
  if (fault.place == Fault::Place::Leaf) return from_leaf == fault.leaf || to_leaf == fault.leaf;

  if (fault.place == Fault::Place::Link) {
    const std::vector<std::uint32_t> path = path_of(stream);
    return std::ranges::adjacent_find(path, [&](std::uint32_t from, std::uint32_t to) {
             return Crossing{from, to} == fault.link;
           }) != path.end();
  }
  const std::uint64_t hash = hash_of(stream);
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
