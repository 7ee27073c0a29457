#include "mesh/member/port_prober.hpp"

#include <fmt/format.h>

namespace cm {
namespace {

// Each vain search for a neighbour blocks for a second, so a host that is cut off must not try them all.
constexpr std::uint32_t most_vain_searches = 2;
constexpr Duration longest_step = 100ms;

}  // namespace

PortProber::PortProber(EventLoop& loop, LocalPort& port, Carrier carrier, PeerBook& peers,
                       const PathBook* paths, std::uint32_t position, std::uint32_t token)
    : port_(port),
      carrier_(carrier),
      peers_(peers),
      paths_(paths),
      prober_(*this, {token, position, carrier == Carrier::Multicast}),
      pump_(loop, *port.inbox(carrier), prober_, Polling::Sleep, false, [this] {
        prober_.stop_sending();
        if (pump_.failure()) port_.add_finding(*pump_.failure());
      }) {}

void PortProber::begin_pass(const control::Pass& pass, std::function<void(const Prober::Echo&)> on_echo) {
  unreachable_ = {};
  vain_searches_ = 0;
  refused_before_ = refused_sends();
  prober_.begin_pass(pass.number, pass.trial.tos, [this, on_echo = std::move(on_echo)](const auto& echo) {
    found_.add(echo.peer);
    if (carrier_ == Carrier::Udp) peers_.note_udp_echo(echo.peer);
    on_echo(echo);
  });
}

void PortProber::send(ProbeSeries series) {
  last_asked_ = Clock::now();
  prober_.send(std::move(series));
  patience_ = 3 * (prober_.sends_until().value_or(last_asked_) - last_asked_) + 4s;
  pump_.wake();
}

TimePoint PortProber::sending_until(TimePoint now) {
  // Counted in steps, so that a pause of this process does not use it up. A port that is down does.
  patience_ -= std::min(now - std::exchange(last_asked_, now), 2 * longest_step);
  if (patience_ < 0s || port_.inbox(carrier_)->has_ended()) prober_.stop_sending();
  const std::optional<TimePoint> end = prober_.sends_until();
  return end ? std::clamp(*end, now + 1ms, now + longest_step) : never;
}

std::uint32_t PortProber::largest_size(std::uint32_t peer) {
  const auto mtu = carrier_ == Carrier::Udp ? &control::Contact::udp_mtu : &control::Contact::mtu;
  return std::max(std::min(contact_.*mtu, peers_.find(peer)->contact.*mtu), probe_size);
}

std::optional<std::uint32_t> PortProber::flows_of(std::uint32_t peer) {
  const Peer* known = peers_.find(peer);
  if (known == nullptr) return std::nullopt;
  if (carrier_ == Carrier::Udp) return 1;
  return carrier_ == Carrier::Multicast ? known->contact.multicast_flows : known->contact.flows;
}

std::optional<QueueAddress> PortProber::address_of(std::uint32_t peer, std::uint8_t tos) {
  const Peer* known = peers_.find(peer);
  if (known == nullptr) return std::nullopt;
  if (carrier_ == Carrier::Udp) return known->address ? std::optional(known->udp) : std::nullopt;
  QueueAddress address = known->datagram;
  address.sl = port_.priority_of(tos);
  if (paths_ == nullptr) return address;
  // Only an echo comes before the answer, and it can be spared.
  const PathBook::Entry* entry = paths_->find(peer, tos);
  if (entry == nullptr) return std::nullopt;
  address.sl = entry->sl;
  return address;
}

std::optional<ProbePaths::Path> PortProber::path_to(std::uint32_t peer, std::uint32_t flow,
                                                    std::uint8_t tos) {
  Node& node = *port_.outlets(carrier_)[flow];
  if (const Channel* channel = node.channel(); channel != nullptr && channel->fault())
    node.report_fault(*channel->fault());
  Channel* channel = node.channel();
  if (channel == nullptr) return std::nullopt;
  try {
    const std::uint8_t priority = carrier_ == Carrier::Udp ? 0 : port_.priority_of(tos);
    if (priority != 0) service_levels_[{carrier_ == Carrier::Multicast ? 0 : peer, tos}] = priority;
    if (carrier_ == Carrier::Multicast) {
      QueueAddress group = node.facts().groups.front();
      if (priority != 0) group.sl = priority;
      return marked_path(*channel, tos == 0 && priority == 0 ? 0 : channel->destination_for(group, tos), 0,
                         tos);
    }
    const std::optional<QueueAddress> address = address_of(peer, tos);
    if (!address || unreachable_.has(peer) || (!found_.has(peer) && vain_searches_ >= most_vain_searches))
      return std::nullopt;
    const Destination destination = channel->destination_for(*address, tos);
    found_.add(peer);
    return marked_path(*channel, destination, peer, tos);
  } catch (const Failure& failure) {
    // A peer that does not answer shows as a blocked pair. Anything else is this host's own fault.
    const std::string& name = failure.finding().cause;
    if (name == cause::peer_unreachable || name == cause::no_route) {
      unreachable_.add(peer);
      ++vain_searches_;
    } else {
      port_.add_finding(failure.finding());
    }
    return std::nullopt;
  }
}

ProbePaths::Path PortProber::marked_path(Channel& channel, Destination destination, std::uint32_t peer,
                                         std::uint8_t tos) {
  if (const auto marking = channel.marking(destination)) service_levels_[{peer, tos}] = marking->sl;
  return {channel, destination};
}

std::vector<Symptom> PortProber::describe_path(std::uint32_t peer, std::uint8_t tos, Flow& flow) {
  const auto sl = service_levels_.find({carrier_ == Carrier::Multicast ? 0 : peer, tos});
  if (sl != service_levels_.end()) flow.sl = sl->second;
  const PathBook::Entry* entry = paths_ != nullptr ? paths_->find(peer, tos) : nullptr;
  if (entry == nullptr) return {};
  if (!entry->was_found) return {Symptom::Pathless};
  flow.path_rate_gbps = entry->rate_gbps;
  const std::uint32_t ends_mbps = std::min(contact_.rate_mbps, peers_.find(peer)->contact.rate_mbps);
  if (entry->rate_gbps && *entry->rate_gbps * 1000 < ends_mbps) return {Symptom::Slow};
  return {};
}

std::uint64_t PortProber::refused_sends() const {
  std::uint64_t refused = 0;
  for (Node* node : port_.outlets(carrier_))
    refused += node->channel() != nullptr ? node->channel()->sends().failed : 0;
  return refused;
}

void PortProber::note_refused_sends() {
  // A port that went down has said so already.
  if (carrier_ == Carrier::Udp || !has_refused_sends() || first_error(port_.findings()) != nullptr) return;
  for (Node* node : port_.outlets(carrier_)) {
    if (node->channel() == nullptr || !node->channel()->send_problem()) continue;
    Finding problem = *node->channel()->send_problem();
    const bool filtered = problem.cause == cause::permission_denied;
    problem.severity = filtered ? Severity::Error : Severity::Warning;
    if (filtered)
      problem.fix = "Look for a rule that drops them in this host's own firewall (nft list ruleset).";
    problem.message = fmt::format("Some probes never left this host. {}", problem.message);
    return port_.add_finding(std::move(problem));
  }
}

}  // namespace cm
