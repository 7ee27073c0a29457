#include "mesh/plan/wave.hpp"

#include <algorithm>

namespace cm {
namespace {

constexpr std::uint32_t most_passes_a_wave = 3;
constexpr std::uint32_t fewest_probes_a_pass = 4;
constexpr std::uint32_t shortest_pass_ms = 100;

// Where ports have few peers, each gets more probes. A pair in doubt gets more still.
std::uint32_t probes_for(std::uint32_t busiest_port, bool is_first_pass) {
  return is_first_pass ? std::clamp(512 / busiest_port, fewest_probes_a_pass, 16U)
                       : std::clamp(8192 / busiest_port, fewest_probes_a_pass, 64U);
}

}  // namespace

Wave::Wave(PartitionSurvey& survey, const Layout& layout, std::span<const control::SubnetPlace> places,
           Partitions& next)
    : survey_(survey),
      layout_(layout),
      places_(places),
      qps_of_port_(survey.ports.size()),
      qps_of_host_(layout.positions.size()) {
  // One QP is kept spare, for probes from partitions that the port is not in.
  const auto is_full = [&](std::uint32_t port) {
    return qps_of_port_[port].size() + 1 >= control::most_qps_a_port;
  };
  for (; next != survey.partitions.end(); ++next) {
    auto& [number, partition] = *next;
    if (std::ranges::any_of(partition.full, is_full) || std::ranges::any_of(partition.limited, is_full))
      break;
    for (ProbedPair& pair : partition.pairs) {
      const std::uint32_t from = qp_for(pair.from, number);
      const bool is_member = pair.expectation != Expectation::Outsider;
      paths_.push_back({&pair, from, qp_for(pair.to, is_member ? number : listening_partition(pair.to))});
    }
  }
}

std::uint16_t Wave::listening_partition(std::uint32_t outsider) const {
  return survey_.fabric.endpoints[outsider].endpoint.pkeys.front().partition();
}

std::uint32_t Wave::qp_for(std::uint32_t port, std::uint16_t partition) {
  const auto [entry, added] = qps_of_port_[port].try_emplace(partition, qps_.size());
  if (added) {
    qps_.push_back({port, partition});
    qps_of_host_[layout_.contacts[port].host].push_back(entry->second);
  }
  return entry->second;
}

control::OpenQps Wave::open_request(std::uint32_t host, std::uint32_t last_pass) const {
  control::OpenQps request{last_pass};
  for (const std::uint32_t number : qps_of_host_[host])
    request.qps.push_back({layout_.contacts[qps_[number].port].place, qps_[number].partition, number});
  return request;
}

bool Wave::take(std::uint32_t host, const control::QpsOpened& answer) {
  if (answer.qpns.size() != qps_of_host_[host].size()) return false;
  for (std::size_t at = 0; at < answer.qpns.size(); ++at) {
    if (answer.qpns[at] != 0 && !control::is_user_qpn(answer.qpns[at])) return false;
    qps_[qps_of_host_[host][at]].qpn = answer.qpns[at];
  }
  return true;
}

// Loss in one pass may be chance, and in two it is not. A pair that is silent gets every pass.
bool Wave::is_in_doubt(const Path& path) const {
  const ProbedPair& pair = *path.pair;
  if (qps_[path.from].qpn == 0 || qps_[path.to].qpn == 0) return false;
  if (pair.sent == 0) return true;
  if (is_barred(pair.expectation)) return false;
  return pair.received == 0 || (pair.expectation == Expectation::Talks && pair.losing_passes == 1);
}

bool Wave::begin_pass(std::uint32_t number) {
  if (passes_ == most_passes_a_wave) return false;
  for (Qp& qp : qps_) qp = {qp.port, qp.partition, qp.qpn};
  std::vector<std::uint32_t> sending(survey_.ports.size());
  std::vector<std::uint32_t> receiving(survey_.ports.size());
  std::uint32_t busiest = 0;
  active_ = 0;
  for (const bool barred : {false, true}) {
    for (std::uint32_t at = 0; at < paths_.size(); ++at) {
      Path& path = paths_[at];
      if (is_barred(path.pair->expectation) != barred) continue;
      path.sent = path.received = 0;
      if (!is_in_doubt(path)) continue;
      qps_[path.from].outgoing.push_back(at);
      qps_[path.to].incoming.push_back(at);
      busiest = std::max({busiest, ++sending[path.pair->from], ++receiving[path.pair->to]});
      ++active_;
    }
  }
  if (active_ == 0) return false;
  // Every QP spreads its probes over the whole pass, so no port gets them faster than it may send.
  const std::uint32_t count = probes_for(busiest, passes_++ == 0);
  const std::uint64_t length_ms = 1000ULL * count * busiest / control::partition_probe_rate;
  pass_ = {number, count, std::max(static_cast<std::uint32_t>(length_ms), shortest_pass_ms)};
  return true;
}

control::ProbeQps Wave::probe_request(std::uint32_t host) const {
  control::ProbeQps request = pass_;
  for (const std::uint32_t number : qps_of_host_[host]) {
    const Qp& qp = qps_[number];
    control::QpShare& share = request.shares.emplace_back();
    for (const std::uint32_t path : qp.outgoing) {
      const Qp& peer = qps_[paths_[path].to];
      const control::Contact& contact = layout_.contacts[peer.port];
      const bool by_gid = places_[qp.port].needs_global_header || places_[peer.port].needs_global_header;
      share.to.push_back({contact.lid, peer.qpn, by_gid ? contact.gid : ""});
    }
    for (const std::uint32_t path : qp.incoming) {
      share.from.push_back(paths_[path].from);
      if (!is_barred(paths_[path].pair->expectation)) ++share.awaited;
    }
  }
  return request;
}

bool Wave::take(std::uint32_t host, const control::QpsProbed& answer) {
  if (answer.sent.size() != qps_of_host_[host].size()) return false;
  for (std::size_t at = 0; at < answer.sent.size(); ++at) {
    const Qp& qp = qps_[qps_of_host_[host][at]];
    if (answer.sent[at].size() != qp.outgoing.size()) return false;
    for (std::size_t peer = 0; peer < qp.outgoing.size(); ++peer)
      paths_[qp.outgoing[peer]].sent = std::min(answer.sent[at][peer], pass_.count);
  }
  return true;
}

bool Wave::take(std::uint32_t host, const control::QpsCounted& answer) {
  if (answer.counts.size() != qps_of_host_[host].size()) return false;
  for (std::size_t at = 0; at < answer.counts.size(); ++at) {
    Qp& qp = qps_[qps_of_host_[host][at]];
    const control::QpCount& count = answer.counts[at];
    if (count.received.size() != qp.incoming.size()) return false;
    qp.counted = count.is_sound;
    qp.overflowed = count.overflowed;
    for (std::size_t peer = 0; peer < qp.incoming.size(); ++peer)
      paths_[qp.incoming[peer]].received = count.received[peer];
  }
  return true;
}

void Wave::end_pass() {
  for (const Path& path : paths_) {
    if (path.sent == 0 || !qps_[path.from].counted || !qps_[path.to].counted) continue;
    const std::uint32_t received = std::min(path.received, path.sent);
    const std::uint32_t sent = qps_[path.to].overflowed ? received : path.sent;
    ++path.pair->passes;
    path.pair->sent += sent;
    path.pair->received += received;
    if (received < sent) ++path.pair->losing_passes;
  }
  for (Qp& qp : qps_) {
    if (!qp.counted) qp.qpn = 0;
  }
}

}  // namespace cm
