// Which hops are one switch, and so which links a path crosses, from the traces alone.
#pragma once

#include <set>

#include "diagnosis/survey.hpp"

namespace cm {

class SwitchMap {
 public:
  /// A link in one direction. A switch is known by one of its hops.
  struct Way {
    Hop from_switch = silent_hop;
    Hop to_switch = silent_hop;
    Hop port = silent_hop;  ///< The hop that stands for it, where hops answer from their inbound ports.

    auto operator<=>(const Way&) const = default;
  };

  /// From all the survey's traces.
  explicit SwitchMap(const Survey& survey);

  Hop switch_of(Hop hop) const { return parents_[hop]; }
  /// The switch that an endpoint's traffic enters first; `silent_hop` if that never answered.
  Hop leaf_of(std::uint32_t endpoint) const { return switch_of(gateways_[group_of_[endpoint]]); }
  /// The same for endpoints of one subnet.
  std::uint32_t group_of(std::uint32_t endpoint) const { return group_of_[endpoint]; }
  /// The link into the hop at `place`, which is 1 or more. Nothing if silent hops hide it.
  std::optional<Way> way_into(const TracedFlow& flow, std::size_t place) const;
  /// Whether all its links are known, from its own trace or from what others have shown of its silent hops.
  bool knows_path_of(const TracedFlow& flow) const;
  /// The one switch that others like `from` lead to, and that no trace from it has reached; else
  /// `silent_hop`.
  Hop missing_successor(Hop from) const;

 private:
  void find_ports();
  void join_cable_ends(const std::vector<HopFacts>& hops);
  void join_dead_ends();
  void note_ways();
  Hop switch_at(const TracedFlow& flow, std::size_t place) const;
  void note_successors();
  Hop root_of(Hop hop);
  void join(Hop one, Hop other);

  std::vector<const TracedFlow*> flows_;
  std::vector<std::uint32_t> group_of_;
  std::vector<Hop> gateways_;  ///< By group.
  std::vector<Hop> parents_;
  std::vector<bool> is_port_;
  std::vector<Hop> predecessors_;                      ///< For a port, some hop before it.
  std::map<std::pair<Hop, Hop>, std::set<Way>> ways_;  ///< By the switches that they join.
  std::map<Hop, std::set<Hop>> upward_;  ///< By switch, those that paths go up to from it, and on from.
};

}  // namespace cm
