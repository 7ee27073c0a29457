#include "mesh/plan/watch/beat_schedule.hpp"

namespace cm {
namespace {

constexpr std::uint32_t usual_peers = 8;
constexpr std::size_t most_kept = 4;
constexpr std::size_t senders_to_the_group = 4;
constexpr std::uint32_t keen_factor = 8;

using Ring = std::vector<std::uint32_t>;
using Peers = std::vector<std::set<std::uint32_t>>;

void pair_at(const Ring& ring, std::size_t distance, Peers& peers) {
  for (std::size_t at = 0; at < ring.size(); ++at) {
    const std::uint32_t other = ring[(at + distance) % ring.size()];
    peers[ring[at]].insert(other);
    peers[other].insert(ring[at]);
  }
}

// The neighbours likely share a leaf, and the far ones do not. Hosts that are out of reach keep theirs.
void pair_rail(const Ring& all, const Ring& working, std::uint64_t turn, Peers& peers) {
  if (all.size() <= usual_peers + 1) {
    for (std::size_t distance = 1; distance <= all.size() / 2; ++distance) pair_at(all, distance, peers);
    return;
  }
  pair_at(all, 1, peers);
  pair_at(all, all.size() * 3 / 8, peers);
  const std::size_t distances = working.size() / 2;
  for (std::size_t half = 0; half < 2 && distances > 0; ++half)
    pair_at(working, 1 + (turn + half * (distances + 1) / 2) % distances, peers);
}

void choose_group_senders(const WatchedFabric& fabric, const Ring& working, const BeatFocus& focus,
                          std::uint64_t turn, std::vector<control::BeatShare>& shares) {
  std::set<std::uint32_t> senders;
  for (const std::uint64_t id : focus.group_senders) {
    const std::optional<std::uint32_t> position = fabric.position_of(id);
    if (position && senders.size() < senders_to_the_group / 2 &&
        std::ranges::binary_search(working, *position))
      senders.insert(*position);
  }
  for (std::size_t step = 0; step < senders_to_the_group && !working.empty(); ++step)
    senders.insert(working[(turn + step * working.size() / senders_to_the_group) % working.size()]);
  for (const std::uint32_t sender : senders) shares[sender].to_group = true;
}

}  // namespace

std::vector<control::BeatShare> beat_shares(const WatchedFabric& fabric, const BeatFocus& focus,
                                            std::uint64_t turn) {
  const Layout& layout = fabric.layout;
  std::map<std::uint32_t, std::pair<Ring, Ring>> rails;
  for (std::uint32_t port = 0; port < fabric.size(); ++port) {
    if (layout.contacts[port].id == 0) continue;
    auto& [all, working] = rails[layout.endpoints[port].rail];
    all.push_back(port);
    if (fabric.is_working(port)) working.push_back(port);
  }
  std::vector<control::BeatShare> shares(fabric.size());
  Peers peers(fabric.size());
  for (const auto& [rail, rings] : rails) {
    pair_rail(rings.first, rings.second, turn, peers);
    choose_group_senders(fabric, rings.second, focus, turn, shares);
  }
  for (std::uint32_t port = 0; port < fabric.size(); ++port) {
    control::BeatShare& share = shares[port];
    share.port = layout.contacts[port].id;
    if (const auto kept = focus.kept.find(share.port); kept != focus.kept.end()) {
      for (const std::uint64_t id : kept->second) {
        const std::optional<std::uint32_t> peer = fabric.position_of(id);
        if (peer && peers[port].size() < usual_peers + most_kept) peers[port].insert(*peer);
      }
    }
    std::erase_if(peers[port], [&](std::uint32_t peer) { return !layout.planned.has(port, peer); });
    const auto count = static_cast<std::uint32_t>(peers[port].size());
    for (const std::uint32_t peer : peers[port]) {
      const std::uint64_t id = layout.contacts[peer].id;
      const bool is_keen = focus.keen.contains(share.port) || focus.keen.contains(id);
      share.orders.push_back({id, std::max(usual_peers / count, 1U) * (is_keen ? keen_factor : 1)});
    }
  }
  return shares;
}

}  // namespace cm
