// From the losses of traced flows to the links that best explain them. Clean flows clear a link, so this goes
// by likelihood and not by votes.
#pragma once

#include "diagnosis/switch_map.hpp"

namespace cm {

struct BadLink {
  /// More than one if they carry just the same flows, or all lead into `whole_switch`.
  std::vector<SwitchMap::Way> ways;
  Hop whole_switch = silent_hop;
  bool is_ambiguous = false;
  /// The traces end before it, so its far end is known only by elimination, or by the hosts behind it.
  bool is_beyond_traces = false;
  std::vector<const TracedFlow*> flows;
  std::uint64_t sent = 0;
  std::uint64_t lost = 0;
  std::size_t convicting = 0;  ///< Its flows that lost.
  std::size_t clearing = 0;    ///< Flows that lost nothing on the other links of those flows' paths.
  bool is_certain = false;     ///< More probes would add nothing.

  double loss() const { return static_cast<double>(lost) / static_cast<double>(sent); }
};

struct LinkVerdict {
  std::vector<BadLink> links;
  IndexSet ports;           ///< Of hosts, whose own loss explains some flows'.
  std::set<Hop> dead_ends;  ///< Flows die after these switches, on a link that cannot be named.
  bool has_unnamed_fault = false;
  // Of the flows that nothing explains:
  std::uint64_t sent = 0;
  std::uint64_t lost = 0;
};

LinkVerdict infer_links(const Survey& survey, const SwitchMap& map, std::span<const TracedFlow> flows);

}  // namespace cm
