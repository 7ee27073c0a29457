#include "mesh/plan/answers.hpp"

namespace cm {

void add_pairs(PairSet& pairs, std::uint32_t endpoint, const control::Peers& peers) {
  IndexSet::from_ranges(peers.senders, pairs.endpoints()).for_each([&](std::uint32_t from) {
    pairs.add(from, endpoint);
  });
  pairs.from(endpoint) |= IndexSet::from_ranges(peers.receivers, pairs.endpoints());
}

void add_report(TrialResult& result, std::uint32_t endpoint, const control::TrialReport& report) {
  for (std::size_t symptom = 0; symptom < std::min(report.symptoms.size(), symptom_count); ++symptom)
    add_pairs(result.symptoms[symptom], endpoint, report.symptoms[symptom]);
  // The receiver knows a pair's counts, and the sender its round trips and its path. Either may come first.
  for (const bool incoming : {true, false}) {
    for (auto [peer, detail] : incoming ? report.incoming : report.outgoing) {
      if (peer >= result.tested.endpoints()) continue;
      const auto [entry, added] = result.details.try_emplace(
          incoming ? std::pair(peer, endpoint) : std::pair(endpoint, peer), detail);
      if (added) continue;
      if (incoming) std::swap(entry->second, detail);
      entry->second.flow.rtt_us = detail.flow.rtt_us;
      entry->second.flow.path_mtu = detail.flow.path_mtu;
      entry->second.flow.path_rate_gbps = detail.flow.path_rate_gbps;
      entry->second.flow.sl = detail.flow.sl;
    }
  }
}

}  // namespace cm
