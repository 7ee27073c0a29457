#include "diagnosis/switch_map.hpp"

#include <numeric>

#include "core/address.hpp"
#include "diagnosis/settings.hpp"

namespace cm {

SwitchMap::SwitchMap(const Survey& survey)
    : group_of_(survey.endpoints.size()),
      parents_(survey.traces.hops.size()),
      is_port_(parents_.size(), true),
      predecessors_(parents_.size()) {
  for (const auto& [trial, flows] : survey.traces.searches) {
    for (const TracedFlow& flow : flows) flows_.push_back(&flow);
  }
  for (const TracedFlow& flow : survey.traces.loaded) flows_.push_back(&flow);
  std::erase_if(flows_, [](const TracedFlow* flow) { return flow->hops.empty(); });
  std::iota(parents_.begin(), parents_.end(), 0);
  std::iota(group_of_.begin(), group_of_.end(), 0);
  for (const IndexSet& subnet : subnets_of(survey)) {
    const std::vector<std::uint32_t> members = subnet.list();
    for (const std::uint32_t member : members) group_of_[member] = members.front();
  }
  gateways_.resize(group_of_.size());
  for (const TracedFlow* flow : flows_)
    gateways_[group_of_[flow->from]] = std::max(gateways_[group_of_[flow->from]], flow->hops.front());
  find_ports();

  std::map<std::uint64_t, Hop> by_guid;
  for (Hop hop = 1; hop < parents_.size(); ++hop) {
    if (const std::uint64_t guid = survey.traces.hops[hop].switch_guid)
      join(hop, by_guid.try_emplace(guid, hop).first->second);
  }
  for (const TracedFlow* flow : flows_) {
    const bool is_known = survey.traces.hops[flow->hops.back()].switch_guid != 0;
    if (!is_known) join(flow->hops.back(), gateways_[group_of_[flow->to]]);
    for (std::size_t place = 1; place < flow->hops.size(); ++place) {
      const Hop hop = flow->hops[place];
      if (hop == silent_hop || flow->hops[place - 1] == silent_hop || !is_port_[hop]) continue;
      // A port has one cable, so all that comes before it is one switch.
      join(flow->hops[place - 1], predecessors_[hop]);
      predecessors_[hop] = flow->hops[place - 1];
    }
  }
  join_cable_ends(survey.traces.hops);
  note_successors();
  join_dead_ends();
  note_successors();
  note_ways();
}

// A hop that one source reaches by two different hops in a row is a switch's own address, and no port.
void SwitchMap::find_ports() {
  std::map<std::pair<Hop, Hop>, Hop> between;
  std::map<std::uint32_t, std::set<Hop>> last_hops;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::set<Hop>> ways_in;
  for (const TracedFlow* flow : flows_) {
    const std::vector<Hop>& hops = flow->hops;
    for (std::size_t place = 2; place < hops.size(); ++place) {
      if (hops[place - 2] == silent_hop || hops[place - 1] == silent_hop || hops[place] == silent_hop)
        continue;
      if (between.try_emplace({hops[place - 2], hops[place]}, hops[place - 1]).first->second !=
          hops[place - 1])
        is_port_[hops[place]] = false;
      if (place + 1 < hops.size()) continue;
      last_hops[group_of_[flow->to]].insert(hops[place]);
      ways_in[{group_of_[flow->to], group_of_[flow->from]}].insert(hops[place - 1]);
    }
  }
  // With three tiers that may not show. But a leaf that is entered in several ways, and answers from one
  // address, does.
  std::set<std::uint32_t> by_loopback;
  for (const auto& [groups, ways] : ways_in) {
    if (ways.size() > 1 && last_hops[groups.first].size() == 1) by_loopback.insert(groups.first);
  }
  if (2 * by_loopback.size() > last_hops.size()) is_port_.assign(is_port_.size(), false);
}

// The two ends of a routed cable are in one /31, or else the middle of one /30. That counts only where one
// end is known to be on the switch before the other.
void SwitchMap::join_cable_ends(const std::vector<HopFacts>& hops) {
  std::map<Gid, Hop> ports;
  for (Hop hop = 1; hop < hops.size(); ++hop) {
    const std::optional<Address> address = Address::parse(hops[hop].address);
    if (address && predecessors_[hop] != silent_hop) ports[address->gid()] = hop;
  }
  for (const unsigned other_end : {1U, 3U}) {
    bool has_joined = false;
    for (const auto& [address, hop] : ports) {
      Gid mate = address;
      mate.bytes.back() = static_cast<std::uint8_t>(mate.bytes.back() ^ other_end);
      const auto found = ports.find(mate);
      if (found == ports.end() || root_of(found->second) != root_of(predecessors_[hop])) continue;
      const unsigned place = address.bytes.back() % 4U;
      if (other_end == 3 && (place == 0 || place == 3)) continue;
      join(hop, predecessors_[found->second]);
      has_joined = true;
    }
    if (has_joined) return;
  }
}

// Nothing answers after a dead end, so no successor tells which switch it is.
void SwitchMap::join_dead_ends() {
  std::set<Hop> leading_on;
  std::map<Hop, std::set<Hop>> dead_ends;
  std::set<Hop> leaves;
  for (const TracedFlow* flow : flows_) {
    for (std::size_t place = 1; place < flow->hops.size(); ++place) {
      if (flow->hops[place] != silent_hop) leading_on.insert(switch_of(flow->hops[place - 1]));
    }
  }
  for (const TracedFlow* flow : flows_) {
    const std::vector<Hop>& hops = flow->hops;
    if (hops.size() < 3 || hops[0] == silent_hop) continue;
    leaves.insert(switch_of(hops[0]));
    if (hops[1] != silent_hop && flow->sent > 0 && flow->lost == flow->sent &&
        !leading_on.contains(switch_of(hops[1])))
      dead_ends[switch_of(hops[0])].insert(hops[1]);
  }
  const bool one_on_each = dead_ends.size() > 2 && dead_ends.size() == leaves.size();
  for (const auto& [leaf, ends] : dead_ends) {
    if (ends.size() == 1)
      join(*ends.begin(), one_on_each ? *dead_ends.begin()->second.begin() : missing_successor(leaf));
  }
}

void SwitchMap::note_successors() {
  for (Hop hop = 0; hop < parents_.size(); ++hop) parents_[hop] = root_of(hop);
  upward_.clear();
  for (const TracedFlow* flow : flows_) {
    const std::vector<Hop>& hops = flow->hops;
    for (std::size_t place = 1; 2 * place < hops.size(); ++place) {
      if (hops[place - 1] != silent_hop && hops[place] != silent_hop && hops[place + 1] != silent_hop)
        upward_[switch_of(hops[place - 1])].insert(switch_of(hops[place]));
    }
  }
}

Hop SwitchMap::root_of(Hop hop) {
  while (parents_[hop] != hop) hop = parents_[hop] = parents_[parents_[hop]];
  return hop;
}

// The hop that was met first names the switch, and for a leaf that is its gateway address.
void SwitchMap::join(Hop one, Hop other) {
  if (one == silent_hop || other == silent_hop) return;
  const auto [first, second] = std::minmax({root_of(one), root_of(other)});
  if (first == second) return;
  const bool second_is_gateway = std::ranges::count(gateways_, second) > 0;
  parents_[second_is_gateway ? first : second] = second_is_gateway ? second : first;
}

void SwitchMap::note_ways() {
  for (const TracedFlow* flow : flows_) {
    for (std::size_t place = 1; place < flow->hops.size(); ++place) {
      const std::optional<Way> way = flow->hops[place] != silent_hop ? way_into(*flow, place) : std::nullopt;
      if (way) ways_[{way->from_switch, way->to_switch}].insert(*way);
    }
  }
}

Hop SwitchMap::switch_at(const TracedFlow& flow, std::size_t place) const {
  if (flow.hops[place] != silent_hop) return switch_of(flow.hops[place]);
  const Hop before_next = place + 1 < flow.hops.size() ? predecessors_[flow.hops[place + 1]] : silent_hop;
  if (place + 1 < flow.hops.size())
    return before_next == silent_hop && place == 0 ? leaf_of(flow.from) : switch_of(before_next);
  return flow.lost < flow.sent ? leaf_of(flow.to) : silent_hop;
}

std::optional<SwitchMap::Way> SwitchMap::way_into(const TracedFlow& flow, std::size_t place) const {
  const Hop hop = flow.hops[place];
  const Hop from = switch_at(flow, place - 1);
  if (hop == silent_hop) {
    const auto known = ways_.find({from, switch_at(flow, place)});
    return known != ways_.end() && known->second.size() == 1 ? std::optional(*known->second.begin())
                                                             : std::nullopt;
  }
  if (from == silent_hop) return std::nullopt;
  return Way{from, switch_of(hop), is_port_[hop] ? hop : silent_hop};
}

bool SwitchMap::knows_path_of(const TracedFlow& flow) const {
  for (std::size_t place = 1; place < flow.hops.size(); ++place) {
    if (!way_into(flow, place)) return false;
  }
  return true;
}

Hop SwitchMap::missing_successor(Hop from) const {
  const auto own = upward_.find(from);
  if (own == upward_.end()) return silent_hop;
  std::set<Hop> missing;
  for (const auto& [other, successors] : upward_) {
    if (std::ranges::none_of(successors, [&](Hop successor) { return own->second.contains(successor); }))
      continue;
    std::ranges::set_difference(successors, own->second, std::inserter(missing, missing.end()));
  }
  return missing.size() == 1 ? *missing.begin() : silent_hop;
}

}  // namespace cm
