#include "mesh/member/watch/beat_port.hpp"

#include "core/mtu.hpp"
#include "core/random.hpp"

namespace cm {
namespace {

// A new leader does not know the ports of a host that is cut off. The beats to them go on, to time the cut.
constexpr Duration longest_unordered = 10min;
constexpr std::uint32_t ticks_between_echoes = 16;
constexpr std::uint32_t most_echoes_a_tick = 16;
// The kernel looks for a neighbour for a second, and meanwhile nothing else is sent.
constexpr Duration pause_between_searches = 20s;

std::uint64_t new_port_id() {
  return (std::uint64_t{random_word()} << 32 | random_word()) >> stream_number_bits | 1;
}

// In no order, so that a few dead paths never take a run of beats and pass for a cut.
std::size_t flow_of_beat(std::uint64_t sequence, std::size_t flows) {
  std::uint64_t mixed = (sequence + 1) * 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
  return (mixed >> 32) % flows;
}

}  // namespace

BeatPort::BeatPort(MemberRail& rail, const MeshOptions& options, std::uint32_t token)
    : rail_(rail), options_(options), token_(token), id_(new_port_id()) {}

void BeatPort::listen() {
  for (auto& [carrier, prober] : rail_.probers) prober->pass_beats_to(*this);
  // Their positions were those of the old roster.
  std::erase_if(streams_, [](const auto& entry) { return entry.first.first != 0 && !entry.second.address; });
}

PortProber* BeatPort::prober() const {
  const auto found = rail_.probers.find(unicast_);
  return found != rail_.probers.end() ? &found->second : nullptr;
}

// Class 0 times the cuts. The rest only has to show that it gets through.
std::uint32_t BeatPort::ticks_between(const Trial& trial) const {
  if (trial.carrier == Carrier::Multicast) return 2;
  if (trial.full) return 16;
  return trial.tos == 0 ? 1 : std::min(4 * static_cast<std::uint32_t>(options_.classes.size()), 16U);
}

void BeatPort::tick() {
  ++ticks_;
  echoes_in_tick_ = 0;
  counter_.note_tick();
  for (auto& [key, stream] : streams_) {
    const Trial& trial = key.second;
    if ((ticks_ + stream.id) % ticks_between(trial) != 0) continue;
    if (key.first != 0 && !stream.address && prober() != nullptr)
      stream.address = prober()->address_of(stream.position, trial.tos);
    if (key.first != 0 && !stream.address) continue;
    for (std::uint32_t beat = 0; beat < stream.burst; ++beat) {
      const bool wants_echo =
          beat == 0 && trial == Trial{} && (ticks_ + stream.id) % ticks_between_echoes == 0;
      const TimePoint now = Clock::now();
      if (wants_echo) stream.awaited_echo = {stream.sent, now};
      const Header header{.kind = Kind::Beat,
                          .flags = wants_echo ? flag::wants_echo : std::uint8_t{},
                          .stream = token_,
                          .sequence = stream.sent,
                          .extent = stream.id,
                          .stamp = beat_stamp_of(now)};
      // A beat that a dead port cannot send is as lost as one that the switch drops.
      if (send(trial, stream, header)) ++stream.sent;
    }
  }
}

bool BeatPort::send(const Trial& trial, Outgoing& stream, const Header& header) {
  const std::vector<Node*>& outlets =
      rail_.port->outlets(trial.carrier == Carrier::Multicast ? trial.carrier : unicast_);
  if (outlets.empty()) return true;
  Node& node = *outlets[flow_of_beat(header.sequence, outlets.size())];
  if (const Channel* channel = node.channel(); channel != nullptr && channel->fault())
    node.report_fault(*channel->fault());
  const std::optional<Destination> destination =
      node.channel() != nullptr ? destination_of(node, trial, stream) : std::nullopt;
  if (!destination) return true;
  const std::uint32_t size = std::min(stream.size, node.channel()->buffer_size());
  const SendBuffers buffers = node.channel()->reserve(1, size);
  if (buffers.count == 0) return false;
  write_messages(buffers.first, buffers.stride, 1, size, header);
  node.channel()->send(1, size, *destination);
  return true;
}

std::optional<Destination> BeatPort::destination_of(Node& node, const Trial& trial, Outgoing& stream) {
  if (trial.carrier == Carrier::Multicast) return 0;
  if (Clock::now() < stream.next_search) return std::nullopt;
  try {
    return node.channel()->destination_for(*stream.address, trial.tos);
  } catch (const Failure&) {
    for (auto& [key, other] : streams_) {
      if (other.address && other.address->gid == stream.address->gid)
        other.next_search = Clock::now() + pause_between_searches;
    }
    return std::nullopt;
  }
}

void BeatPort::take_beat(const Header& header, bool intact, const Origin& origin, TimePoint now) {
  if (header.kind == Kind::BeatEcho) return take_echo(header, now);
  if (port_of_stream(header.extent) == id_) return;
  counter_.add({header.extent, header.sequence, header.stamp, origin.tos, intact}, now);
  if ((header.flags & flag::wants_echo) == 0 || ++echoes_in_tick_ > most_echoes_a_tick) return;
  // It goes to the peer's known address, not to where the beat claims to be from.
  const auto back = streams_.find({port_of_stream(header.extent), {}});
  if (back == streams_.end() || !back->second.address) return;
  send({}, back->second,
       {.kind = Kind::BeatEcho,
        .stream = token_,
        .sequence = header.sequence,
        .extent = header.extent,
        .stamp = static_cast<std::uint32_t>(std::min<Duration>(Clock::now() - now, 1s) / 1ns)});
}

void BeatPort::take_echo(const Header& header, TimePoint now) {
  for (auto& [key, stream] : streams_) {
    if (stream.id != header.extent || stream.awaited_echo.first != header.sequence) continue;
    const Duration round_trip =
        now - std::exchange(stream.awaited_echo, {UINT64_MAX, {}}).second - header.stamp * 1ns;
    if (round_trip <= 0s || round_trip > 1min) return;
    stream.round_trips.add(round_trip);
    round_trips_sum_ += round_trip;
    ++round_trips_[std::ranges::count_if(control::round_trip_bounds_us,
                                         [&](std::uint32_t bound) { return round_trip > bound * 1us; })];
  }
}

void BeatPort::order(const Key& key, std::uint32_t position, std::uint32_t burst) {
  const auto [entry, is_new] = streams_.try_emplace(key);
  Outgoing& stream = entry->second;
  stream.burst = burst;
  stream.last_ordered = Clock::now();
  if (!is_new) return;
  const auto is_taken = [&](std::uint64_t id) {
    return std::ranges::any_of(streams_, [&](const auto& other) { return other.second.id == id; });
  };
  std::uint64_t id = 0;
  while (id == 0 || is_taken(id)) id = id_ << stream_number_bits | ++streams_begun_;
  stream.id = id;
  if (key.first == 0) return;
  stream.position = position;
  stream.host = rail_.peers->find(position)->contact.host;
  // Loopback allows 64 KiB, of which a socket holds only a few.
  if (key.second.full) stream.size = std::min(prober()->largest_size(position), largest_rdma_mtu);
  if (!rail_.paths) return;
  IndexSet peer;
  peer.add(position);
  rail_.paths->ask(peer, key.second.tos);
}

control::PortMark BeatPort::mark(const control::BeatShare* share, const BeatRoster& roster) {
  const TimePoint now = Clock::now();
  if (share != nullptr && share->to_group && rail_.port->inbox(Carrier::Multicast) != nullptr)
    order({0, {Carrier::Multicast}}, 0, 1);
  for (const control::BeatOrder& wanted :
       share != nullptr ? share->orders : std::span<const control::BeatOrder>()) {
    const auto peer = roster.positions.find(wanted.peer);
    if (peer == roster.positions.end() || prober() == nullptr || !prober()->is_allowed(peer->second))
      continue;
    order({wanted.peer, {}}, peer->second, wanted.burst);
    if (options_.wants(Check::Mtu)) order({wanted.peer, {.full = true}}, peer->second, 1);
    for (const std::uint8_t tos : options_.classes) {
      if (tos != 0) order({wanted.peer, {.tos = tos}}, peer->second, 1);
    }
  }
  control::PortMark mark{.id = id_,
                         .round_trips = round_trips_,
                         .round_trips_ns = static_cast<std::uint64_t>(round_trips_sum_ / 1ns)};
  std::size_t unordered = 0;
  for (auto entry = streams_.begin(); entry != streams_.end();) {
    auto& [key, stream] = *entry;
    const bool goes_on =
        stream.last_ordered >= now ||
        (key.second == Trial{} && !roster.hosts.contains(stream.host) &&
         now - stream.last_ordered < longest_unordered && ++unordered <= control::most_beat_peers);
    control::SentStream& sent = mark.streams.emplace_back(control::SentStream{
        stream.id, key.first, key.second.tos, key.second.full, stream.sent,
        static_cast<std::uint32_t>(std::min<std::int64_t>((now - stream.began) / 1ms, UINT32_MAX)), goes_on});
    constexpr std::uint64_t fewest_round_trips = 6;
    if (stream.round_trips.samples() >= fewest_round_trips) {
      const auto in_ns = [&](double share) {
        return static_cast<std::uint32_t>(std::min<Duration>(stream.round_trips.percentile(share), 4s) / 1ns);
      };
      std::tie(sent.least_rtt_ns, sent.median_rtt_ns) = std::pair(in_ns(0), in_ns(0.5));
      stream.round_trips = {};
    }
    entry = goes_on ? std::next(entry) : streams_.erase(entry);
  }
  return mark;
}

control::PortBeats BeatPort::count(const std::vector<std::uint64_t>& awaited, const BeatRoster& roster) {
  for (auto& [carrier, prober] : rail_.probers) {
    if (prober.drain()) note_overflow();
  }
  const auto is_awaited = [&](std::uint64_t stream) {
    const std::uint64_t peer = port_of_stream(stream);
    return std::ranges::count(awaited, stream) > 0 ||
           (!roster.positions.contains(peer) && streams_.contains({peer, {}}));
  };
  return {id_, counter_.is_excusing(), counter_.report(Clock::now(), is_awaited)};
}

}  // namespace cm
