#include "mesh/prober.hpp"

namespace cm {
namespace {

constexpr std::uint64_t most_probes = 1 << 16;
// Each vain look for a neighbour blocks for a second, so a host that is cut off must not try them all.
constexpr std::uint64_t most_unresolved = 2;

}  // namespace

Prober::Prober(EventLoop& loop, Station& station, PeerBook& peers, std::uint32_t position,
               std::uint32_t token)
    : station_(station), peers_(peers), position_(position), token_(token) {
  for (const Carrier carrier : {Carrier::Udp, Carrier::Datagram, Carrier::Multicast}) {
    if (Node* node = station.inbox(carrier)) {
      pumps_.emplace_back(loop, *node, inboxes_.emplace_back(*this, carrier), Polling::Sleep, false, [] {});
    }
  }
}

void Prober::begin_pass(const control::Pass& pass, std::function<void(const Echo&)> on_echo) {
  pass_ = pass.number;
  trial_ = pass.trial;
  on_echo_ = std::move(on_echo);
  counts_.erase(counts_.begin(), counts_.lower_bound({pass_, 0}));
  overflowed_ = false;
  unresolved_ = {};
}

std::uint32_t Prober::largest_size(std::uint32_t peer) {
  const auto mtu = trial_.carrier == Carrier::Udp ? &control::Card::udp_mtu : &control::Card::mtu;
  return std::max(std::min(card_.*mtu, peers_.find(peer)->card.*mtu), probe_size);
}

bool Prober::may_send(std::uint32_t peer) {
  if (!is_allowed(peer)) return false;
  return heard_.has(peer) || unresolved_.has(peer) || unresolved_.size() < most_unresolved;
}

bool Prober::send(std::optional<std::uint32_t> peer, std::uint64_t sequence, std::uint32_t size,
                  bool wants_echo) {
  const auto flows = static_cast<std::uint32_t>(station_.outlets(trial_.carrier).size());
  if (flows == 0) return true;
  const std::uint32_t flow =
      flow_of(sequence, salt_of(trial_.carrier, position_, peer.value_or(0), pass_), flows);
  return transmit(trial_.carrier, flow, peer, trial_.tos, size, [&](TimePoint now) {
    return Header{.kind = Kind::Probe,
                  .flags = wants_echo ? flag::wants_echo : std::uint8_t{},
                  .stream = token_,
                  .sequence = sequence,
                  .extent = ProbeMark{pass_, position_}.extent(),
                  .stamp = stamp_of(now)};
  });
}

bool Prober::transmit(Carrier carrier, std::uint32_t flow, std::optional<std::uint32_t> peer,
                      std::uint8_t tos, std::uint32_t size, const std::function<Header(TimePoint)>& header) {
  Node& node = *station_.outlets(carrier)[flow];
  Channel* channel = node.channel();
  if (channel == nullptr || size > channel->buffer_size()) return true;
  const std::optional<Destination> destination =
      peer ? destination_of(*channel, carrier, *peer, tos) : group_of(node, tos);
  if (!destination) return true;
  const SendBuffers buffers = channel->reserve(1, size);
  if (channel->fault()) {
    node.report_fault(*channel->fault());
    return true;
  }
  if (buffers.count == 0) return false;
  write_messages(buffers.first, buffers.stride, 1, size, header(Clock::now()));
  channel->send(1, size, *destination);
  return true;
}

std::optional<Destination> Prober::destination_of(Channel& channel, Carrier carrier, std::uint32_t peer,
                                                  std::uint8_t tos) {
  if (unresolved_.has(peer) || !may_send(peer)) return std::nullopt;
  try {
    const Peer& known = *peers_.find(peer);
    const Destination destination =
        channel.destination_for(carrier == Carrier::Udp ? known.udp : known.datagram, tos);
    if (carrier != Carrier::Udp) heard_.add(peer);
    return destination;
  } catch (const Failure& failure) {
    unresolved_.add(peer);
    // A peer that does not answer shows as a silent pair. Anything else is this host's own fault.
    const std::string& name = failure.finding().cause;
    if (name != cause::peer_unreachable && name != cause::no_route) station_.add_finding(failure.finding());
    return std::nullopt;
  }
}

std::optional<Destination> Prober::group_of(Node& node, std::uint8_t tos) {
  try {
    return tos == 0 ? 0 : node.channel()->destination_for(node.facts().groups.front(), tos);
  } catch (const Failure& failure) {
    station_.add_finding(failure.finding());
    return std::nullopt;
  }
}

Need Prober::Inbox::take_turn(Channel& channel, TimePoint now) {
  const std::span<const Message> batch = channel.receive();
  if (batch.empty()) return Need::receive_until(never);
  prober_.overflowed_ = prober_.overflowed_ || channel.overflowed();
  for (const Message& message : batch) {
    prober_.take(carrier_, read_packet(message.data, message.size, channel.buffer_size()), message.size, now);
  }
  return Need::another_turn();
}

void Prober::read_inboxes() {
  constexpr int most_batches = 1024;
  Node* node = station_.inbox(trial_.carrier);
  if (node == nullptr || node->channel() == nullptr) return;
  Inbox inbox(*this, trial_.carrier);
  for (int batch = 0; batch < most_batches; ++batch) {
    if (inbox.take_turn(*node->channel(), Clock::now()).kind != Need::Kind::AnotherTurn) break;
  }
  overflowed_ = overflowed_ || node->channel()->overflowed();
}

void Prober::take(Carrier carrier, const Packet& packet, std::uint32_t size, TimePoint now) {
  const Header& header = packet.header;
  const bool intact = packet.condition == Condition::Intact;
  if ((!intact && packet.condition != Condition::DamagedPayload) || header.stream != token_) return;
  const ProbeMark mark = ProbeMark::from_extent(header.extent);
  if ((mark.pass != pass_ && mark.pass != pass_ + 1) || !is_allowed(mark.sender)) return;
  if (header.kind == Kind::Echo && mark.pass == pass_ && on_echo_) {
    const EchoNote note = EchoNote::from_sequence(header.sequence);
    heard_.add(mark.sender);
    on_echo_({mark.sender, note.size, time_since(header.stamp, now) - note.held});
  }
  if (header.kind != Kind::Probe || header.sequence >= most_probes) return;
  auto count = counts_.find({mark.pass, mark.sender});
  if (count == counts_.end())
    count = counts_.emplace(std::pair(mark.pass, mark.sender), empty_count(carrier, mark.sender, mark.pass))
                .first;
  count->second.add(header.sequence, intact);

  if ((header.flags & flag::wants_echo) == 0 || carrier == Carrier::Multicast) return;
  // The echo goes to the roster's address, not to where the probe claims to be from.
  const auto flows = static_cast<std::uint32_t>(station_.outlets(carrier).size());
  transmit(carrier, flow_of(header.sequence, salt_of(carrier, position_, mark.sender, mark.pass), flows),
           mark.sender, 0, probe_size, [&](TimePoint sent) {
             return Header{.kind = Kind::Echo,
                           .stream = token_,
                           .sequence = EchoNote{size, sent - now}.sequence(),
                           .extent = ProbeMark{mark.pass, position_}.extent(),
                           .stamp = header.stamp};
           });
}

std::uint32_t Prober::salt_of(Carrier carrier, std::uint32_t from, std::uint32_t to,
                              std::uint32_t pass) const {
  return from + pass + (carrier == Carrier::Multicast ? 0 : to);
}

PassCount Prober::empty_count(Carrier carrier, std::uint32_t sender, std::uint32_t pass) {
  const Peer* peer = peers_.find(sender);
  const std::uint32_t flows = peer == nullptr || carrier == Carrier::Udp ? 1
                              : carrier == Carrier::Multicast            ? peer->card.multicast_flows
                                                                         : peer->card.flows;
  return {std::max(flows, 1U), salt_of(carrier, sender, position_, pass)};
}

PassCount Prober::count_from(std::uint32_t sender) {
  const auto found = counts_.find({pass_, sender});
  return found != counts_.end() ? found->second : empty_count(trial_.carrier, sender, pass_);
}

std::uint64_t Prober::arrived_from(std::uint32_t sender) const {
  const auto found = counts_.find({pass_, sender});
  return found != counts_.end() ? found->second.arrived() : 0;
}

}  // namespace cm
