#include "mesh/plan/joins.hpp"

namespace cm {

std::deque<JoinWave> join_waves(const std::vector<control::Opened>& opened) {
  // Rails may be subnets of their own, each with its own weakest port. A fabric has few kinds of port.
  constexpr std::size_t most_waves = 8;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<std::pair<std::uint32_t, std::uint32_t>>>
      by_strength;
  for (std::uint32_t host = 0; host < opened.size(); ++host) {
    for (std::uint32_t rail = 0; rail < opened[host].contacts.size(); ++rail) {
      const control::Contact& contact = opened[host].contacts[rail];
      if (contact.waits_to_join) by_strength[{contact.rate_mbps, contact.mtu}].emplace_back(host, rail);
    }
  }
  std::deque<JoinWave> waves;
  for (const auto& [strength, ports] : by_strength) {
    if (waves.size() < most_waves) waves.emplace_back();
    for (const auto& [host, rail] : ports) waves.back()[host].rails.push_back(rail);
  }
  return waves;
}

}  // namespace cm
