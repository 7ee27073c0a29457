// The fabric as the traces met it, for the report's picture.
#include "diagnosis/switch_map.hpp"

namespace cm {
namespace {

class FabricSketch {
 public:
  explicit FabricSketch(const Survey& survey) : hops_(survey.traces.hops), map_(survey) {}

  /// Switches are drawn in the order in which they are added.
  void add_leaf_of(const TracedFlow& flow) {
    if (flow.hops.size() > 1 && flow.hops.front() != silent_hop)
      place_of(map_.switch_of(flow.hops.front()), 0);
  }

  void add(const TracedFlow& flow) {
    const std::size_t size = flow.hops.size();
    for (std::size_t place = 1; place < size; ++place) {
      const std::optional<SwitchMap::Way> way = map_.way_into(flow, place);
      if (!way) continue;
      const std::uint32_t from = place_of(way->from_switch, std::min(place - 1, size - place));
      const std::uint32_t to = place_of(way->to_switch, std::min(place, size - 1 - place));
      const auto [entry, is_new] = links_.try_emplace(*way, fabric_.links.size());
      if (is_new) fabric_.links.push_back({from, to});
      fabric_.links[entry->second].probes += flow.sent - flow.lost;
    }
  }

  void mark(const Link& link, const std::string& cause) {
    const auto hop_at = [&](std::string HopFacts::*end, const std::string& address) {
      return static_cast<Hop>((std::ranges::find(hops_, address, end) - hops_.begin()) % hops_.size());
    };
    const Hop port = hop_at(&HopFacts::address, link.to);
    const auto by_port = std::ranges::find_if(
        links_, [&](const auto& entry) { return entry.first.port == port && port != silent_hop; });
    const SwitchMap::Way way{map_.switch_of(hop_at(&HopFacts::address, link.from)), map_.switch_of(port)};
    if (by_port != links_.end() &&
        (hops_[port].far_end == link.from || by_port->first.from_switch == way.from_switch)) {
      fabric_.links[by_port->second].fault = cause;
    } else if (places_.contains(way.from_switch) && places_.contains(way.to_switch)) {
      const auto [entry, is_new] = links_.try_emplace(way, fabric_.links.size());
      if (is_new) fabric_.links.push_back({places_[way.from_switch], places_[way.to_switch]});
      fabric_.links[entry->second].fault = cause;
    }
  }

  TracedFabric finish() && { return std::move(fabric_); }

 private:
  std::uint32_t place_of(Hop hop, std::size_t tier) {
    const auto [entry, is_new] = places_.try_emplace(hop, fabric_.switches.size());
    if (is_new)
      fabric_.switches.push_back(
          {hops_[hop].name.empty() ? hops_[hop].address : hops_[hop].name, static_cast<std::uint32_t>(tier)});
    return entry->second;
  }

  const std::vector<HopFacts>& hops_;
  const SwitchMap map_;
  TracedFabric fabric_;
  std::map<Hop, std::uint32_t> places_;
  std::map<SwitchMap::Way, std::size_t> links_;
};

}  // namespace

std::optional<TracedFabric> traced_fabric(const Survey& survey, const Findings& findings) {
  if (survey.traces.is_sprayed || survey.traces.hops.size() == 1) return std::nullopt;
  FabricSketch sketch(survey);
  for (const auto& [trial, flows] : survey.traces.searches) {
    for (const TracedFlow& flow : flows) sketch.add_leaf_of(flow);
    for (const TracedFlow& flow : flows) sketch.add(flow);
  }
  for (const TracedFlow& flow : survey.traces.loaded) sketch.add(flow);
  for (const Finding& finding : findings) {
    for (const Link& link : finding.links) sketch.mark(link, finding.cause);
  }
  TracedFabric fabric = std::move(sketch).finish();
  return fabric.links.empty() ? std::nullopt : std::optional(std::move(fabric));
}

}  // namespace cm
