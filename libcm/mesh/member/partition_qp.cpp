#include "mesh/member/partition_qp.hpp"

#include "mesh/options.hpp"

namespace cm {

PartitionQp::PartitionQp(EventLoop& loop, Provider& provider, const NodeConfig& config,
                         const ProbeIdentity& identity)
    : loop_(loop),
      number_(identity.position),
      node_(loop, config, provider.create_backend(config)),
      prober_(*this, identity) {}

void PartitionQp::listen(std::uint32_t last_pass) {
  prober_.begin_pass(last_pass, 0, {}, 1);
  if (is_sound()) pump_.emplace(loop_, node_, prober_, Polling::Sleep, false, [] {});
}

bool PartitionQp::is_sound() const {
  return node_.state() == State::Ready && node_.recoveries() == 0 && !(pump_ && pump_->failure());
}

std::optional<Finding> PartitionQp::problem() const {
  if (is_sound()) return std::nullopt;
  const Findings findings = node_.findings();
  std::optional<Finding> problem = pump_ ? pump_->failure() : std::nullopt;
  if (!findings.empty()) problem = findings.front();
  if (problem) problem->severity = Severity::Error;
  return problem;
}

void PartitionQp::send(const control::ProbeQps& pass, const control::QpShare& share, Duration length) {
  share_ = share;
  count_ = pass.count;
  prober_.begin_pass(pass.number, 0, {}, 1);
  const Duration gap = length / std::max<std::size_t>(share.to.size() * pass.count, 1);
  // Many limited members may have one peer, and must not all turn to it in the same instant.
  ProbeSeries series{.count = pass.count,
                     .rate = 1 / to_seconds(gap),
                     .run = 1,
                     .start = Clock::now() + gap * (number_ * 37 % 64) / 64};
  for (std::uint32_t target = 0; target < share.to.size(); ++target) series.targets.push_back({target});
  prober_.send(std::move(series));
  if (pump_) pump_->wake();
}

std::vector<std::uint32_t> PartitionQp::finish_sending() {
  prober_.stop_sending();
  std::vector<std::uint32_t> sent;
  for (const ProbeSeries::Target& target : prober_.series().targets) sent.push_back(target.sent);
  return sent;
}

bool PartitionQp::awaits_more() const {
  return is_sound() && std::ranges::any_of(std::span(share_.from).first(share_.awaited), [&](auto sender) {
           return prober_.arrived_from(sender) < count_;
         });
}

control::QpCount PartitionQp::count() {
  Channel* channel = node_.channel();
  control::QpCount count{.overflowed = prober_.drain(channel)};
  for (std::uint32_t batch = 0; channel != nullptr && batch < node_.config().queues.send_depth; ++batch)
    channel->confirm();
  // Silence means nothing if the probes never left.
  count.is_sound =
      is_sound() && channel != nullptr && !channel->fault() && channel->sends().outstanding() == 0;
  for (const std::uint32_t sender : share_.from)
    count.received.push_back(static_cast<std::uint32_t>(prober_.arrived_from(sender)));
  return count;
}

// Probes may come before the request that names their senders.
std::optional<std::uint32_t> PartitionQp::flows_of(std::uint32_t peer) {
  return peer < most_endpoints * control::most_qps_a_port ? std::optional(1U) : std::nullopt;
}

std::optional<ProbePaths::Path> PartitionQp::path_to(std::uint32_t target, std::uint32_t /*flow*/,
                                                     std::uint8_t /*tos*/) {
  Channel* channel = node_.channel();
  if (channel == nullptr || target >= share_.to.size()) return std::nullopt;
  const control::QpAddress& peer = share_.to[target];
  const Gid gid = peer.gid.empty() ? Gid{} : Gid::parse(peer.gid).value_or(Gid{});
  return Path{*channel, channel->destination_for({.gid = gid, .lid = peer.lid, .qpn = peer.qpn}, 0)};
}

}  // namespace cm
