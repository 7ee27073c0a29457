#include "mesh/plan/answers.hpp"

namespace cm {

bool take_opened(Roll& roll, std::uint32_t host, control::Opened& answer,
                 std::vector<control::Opened>& opened) {
  if (answer.contacts.size() != answer.endpoints.size() || answer.contacts.size() > most_rails ||
      std::max(answer.spare.size(), answer.addresses.size()) > control::most_extras)
    return false;
  if (!roll.admits(host, answer)) return true;
  roll.note_findings(host, std::move(answer.findings));
  opened[host] = std::move(answer);
  return true;
}

bool take_port_news(Roll& roll, std::uint32_t host, control::Summary& answer, Layout& layout) {
  constexpr std::size_t most_counters = 64;
  for (const control::CounterRise& counter : answer.counters) {
    if (counter.rail >= layout.positions[host].size()) return false;
    Counters& counters = layout.endpoints[layout.positions[host][counter.rail]].endpoint.counters;
    if (counters.size() < most_counters) counters[counter.name.substr(0, 64)] = counter.rise;
  }
  roll.note_findings(host, std::move(answer.findings));
  return true;
}

IndexSet able_in(const Layout& layout, const Roll& roll, Carrier carrier) {
  IndexSet endpoints;
  for (std::uint32_t index = 0; index < layout.contacts.size(); ++index) {
    const control::Contact& contact = layout.contacts[index];
    if (contact.carriers.has(carrier) && roll.is_there(contact.host)) endpoints.add(index);
  }
  return endpoints;
}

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
