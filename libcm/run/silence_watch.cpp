#include "run/silence_watch.hpp"

#include "diagnosis/group_silence.hpp"
#include "run/group_run.hpp"

namespace cm {
namespace {

bool tells_of_silence(const Finding& finding) {
  return finding.cause == cause::no_traffic && evidence_of<std::int64_t>(finding, "silent_groups") != nullptr;
}

void gather_filter(SilenceEvidence& evidence, std::span<const ListedGroup> silent) {
  constexpr std::size_t most_sources = 256;
  std::set<Gid> sources;
  for (const ListedGroup& member : silent) {
    if (member.source && sources.size() < most_sources) sources.insert(member.source->gid());
  }
  for (const TappedPacket& seen : evidence.sightings.value_or(std::set<TappedPacket>())) {
    if (sources.size() < 2 * most_sources) sources.insert(seen.source);
  }
  evidence.rp_filter =
      silent.front().group.family() == Address::Family::Ipv4 ? reverse_path_mode(evidence.netdev) : 0;
  for (const Gid& source : sources) {
    if (const auto drop = find_reverse_path_drop(evidence.netdev, Address::from_gid(source)))
      evidence.filtered.push_back(*drop);
  }
}

}  // namespace

SilenceWatch::SilenceWatch(EventLoop& loop, std::span<const ListedGroup> groups)
    : timer_(loop), filter_drops_before_(count_reverse_path_drops()) {
  std::vector<Address> addresses;
  addresses.reserve(groups.size());
  for (const ListedGroup& member : groups) addresses.push_back(member.group);
  if (addresses.front().family() != Address::Family::InfiniBand) tap_ = GroupTap::open(addresses);
  if (!tap_) return;
  tap_watch_.emplace(loop, tap_->descriptor());
  await_sample(0);
}

// Once traffic has flowed for a second, the tap has seen what it will, and only costs time.
void SilenceWatch::await_sample(unsigned taken) {
  constexpr unsigned most_samples = 10;
  if (taken == most_samples) return tap_->mute();
  tap_watch_->when_readable([this, taken] {
    timer_.start(Clock::now() + 100ms, [this, taken] {
      tap_->collect();
      await_sample(taken + 1);
    });
  });
}

void SilenceWatch::note_silent(const Node& node, std::span<const std::size_t> positions) {
  constexpr std::uint16_t roce_port = 4791;
  tap_watch_.reset();
  timer_.cancel();
  const Transport transport = node.facts().port->transport;
  if (positions.empty() || !node.facts().source || transport == Transport::InfiniBand) return;
  if (tap_) tap_->collect();
  Interface& interface = interfaces_[node.facts().source->gid()];
  interface.address = *node.facts().source;
  interface.is_udp = transport == Transport::Ip;
  const NodeConfig& config = node.config();
  for (const std::size_t at : positions) {
    const std::uint16_t port = interface.is_udp ? config.port_of_group(at) : roce_port;
    if (config.sources_of(at).empty()) interface.silent.push_back({config.groups[at], port});
    for (const Address& source : config.sources_of(at))
      interface.silent.push_back({config.groups[at], port, source});
  }
}

void SilenceWatch::explain(Findings& findings) {
  if (interfaces_.empty() || std::ranges::none_of(findings, tells_of_silence)) return;
  Findings found;
  std::string advice;
  bool explain_all = true;
  try {
    for (const auto& [gid, interface] : interfaces_) {
      const HostEvidence host = gather_host({.source = interface.address, .needs_rdma = false});
      const LocalAddress* local = host.find_address(interface.address);
      if (local == nullptr) return;
      SilenceEvidence evidence{.netdev = local->netdev,
                               .is_udp = interface.is_udp,
                               .addresses = host.addresses,
                               .router = find_router_on(local->netdev, interface.address.family())};
      if (tap_) evidence.sightings = tap_->sightings();
      if (filter_drops_before_)
        evidence.filter_drops =
            count_reverse_path_drops().value_or(*filter_drops_before_) - *filter_drops_before_;
      gather_filter(evidence, interface.silent);
      SilenceCauses causes = explain_silence(interface.silent, evidence);
      std::ranges::move(causes.findings, std::back_inserter(found));
      advice += causes.advice;
      explain_all = explain_all && causes.explain_all;
    }
  } catch (const Failure&) {
    return;  // The findings that there are still hold.
  }
  if (explain_all) {
    found.front().evidence.push_back({"failure", std::ranges::find_if(findings, tells_of_silence)->message});
    std::erase_if(findings, tells_of_silence);
  }
  for (Finding& finding : findings) {
    if (tells_of_silence(finding)) finding.fix.insert(0, advice);
  }
  put_first(findings, std::move(found));
}

}  // namespace cm
