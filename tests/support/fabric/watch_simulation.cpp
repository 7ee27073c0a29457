#include "support/fabric/watch_simulation.hpp"

#include <fmt/format.h>

#include <ctime>
#include "traffic/probe.hpp"

namespace cm::simulated {
namespace {

MeshOptions watch_options_for(const Shape& shape, Duration interval) {
  MeshOptions options{.skips_traces = true, .watch = WatchOptions{interval}};
  for (std::uint32_t host = 0; host < shape.hosts(); ++host) {
    Host& listed = options.hosts.emplace_back(Host{.name = fmt::format("h{}", host)});
    if (shape.labelled) listed.labels["leaf"] = std::to_string(shape.leaf_of(host));
  }
  return options;
}

}  // namespace

WatchSimulation::WatchSimulation(const Shape& shape, std::uint64_t seed, Duration interval)
    : topology_(shape, seed),
      random_(seed),
      options_(watch_options_for(shape, interval)),
      ports_(std::size_t{shape.hosts()} * shape.rails) {
  for (std::uint32_t host = 1; host < shape.hosts(); ++host) plan_.welcome(host, start);
}

const WatchSimulation::Pause* WatchSimulation::pause_of(std::uint32_t host) const {
  const auto found = std::ranges::find_if(pauses_, [&](const Pause& pause) {
    return pause.host == host && pause.from <= now_ && now_ < pause.until;
  });
  return found != pauses_.end() ? &*found : nullptr;
}

// The first few wrap within a minute.
std::uint32_t WatchSimulation::stamp_of(std::uint32_t host) const {
  return static_cast<std::uint32_t>(now_ / 1ms) - host * 11'000;
}

void WatchSimulation::as_leader(const std::function<void()>& work) {
  const std::clock_t before = std::clock();
  work();
  leader_cpu_seconds_ += static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
}

std::vector<WatchSimulation::Change> WatchSimulation::run_until(Duration end) {
  std::vector<Change> changes;
  for (; now_ < end; now_ += beat_tick) {
    tick();
    for (std::uint32_t host = 1; host < options_.hosts.size(); ++host) {
      const Pause* pause = pause_of(host);
      const bool is_stalled = pause != nullptr && now_ - pause->from >= 3s;
      plan_.note(host, is_stalled ? HostPresence{HostPresence::Kind::Stalled, start + pause->from}
                                  : HostPresence{HostPresence::Kind::Here, start + now_});
    }
    std::optional<Round> round;
    do {
      as_leader([&] { round = plan_.next(start + now_); });
      if (round) put(*round);
    } while (round);
    for (EventChange& change : events_.take_changes()) changes.push_back({std::move(change), now_});
  }
  return changes;
}

void WatchSimulation::tick() {
  const std::uint32_t rails = topology_.shape().rails;
  for (std::uint32_t from = 0; from < ports_.size(); ++from) {
    if (pause_of(from / rails) != nullptr) continue;
    Port& port = ports_[from];
    if (std::exchange(port.overflowed, false)) port.counter.note_overflow();
    for (const BeatCounter::Beat& beat : std::exchange(port.queue, {})) port.counter.add(beat, start + now_);
    port.counter.note_tick();
    std::size_t beats = 0;
    for (auto& [peer, stream] : port.streams) {
      for (std::uint32_t beat = 0; beat < stream.burst; ++beat, ++beats) {
        const BeatCounter::Beat sent{stream.id, stream.sent++, stamp_of(from / rails)};
        if (peer != 0) send(from, static_cast<std::uint32_t>(peer - 1), {}, sent);
        for (std::uint32_t to = from % rails; peer == 0 && to < ports_.size(); to += rails) {
          if (to != from) send(from, to, {Carrier::Multicast}, sent);
        }
      }
    }
    most_beats_a_tick_ = std::max(most_beats_a_tick_, beats);
  }
}

void WatchSimulation::send(std::uint32_t from, std::uint32_t to, const Trial& trial,
                           const BeatCounter::Beat& beat) {
  constexpr std::size_t queue_depth = 2048;
  const std::uint32_t rails = topology_.shape().rails;
  const Stream stream{from / rails, to / rails,
                      from % rails, static_cast<std::uint32_t>(random_() % options_.flows),
                      trial,        probe_size};
  if (std::bernoulli_distribution(topology_.loss_of(stream, now_))(random_)) return;
  Port& port = ports_[to];
  port.queue.size() < queue_depth ? port.queue.push_back(beat) : void(port.overflowed = true);
}

void WatchSimulation::put(const Round& round) {
  std::string request_text;
  for (std::uint32_t host = 0; host < options_.hosts.size(); ++host) {
    if (!round.asks(host) || pause_of(host) != nullptr) continue;
    if (uses_wire_form_ && (request_text.empty() || !round.same_for_all))
      as_leader([&] { request_text = control::encode(round.request_for(host)); });
    control::Message reply = answer(host, round.request_for(host));
    const std::string reply_text = uses_wire_form_ ? control::encode(reply) : "";
    control_bytes_ += request_text.size() + reply_text.size();
    as_leader([&] {
      if (!plan_.take(host, uses_wire_form_ ? *control::decode(reply_text) : std::move(reply)))
        throw std::logic_error("the plan refused an answer");
    });
  }
}

control::Message WatchSimulation::answer(std::uint32_t host, const control::Message& request) {
  const Shape& shape = topology_.shape();
  if (const auto* orders = std::get_if<control::Mark>(&request)) return mark(host, *orders);
  const auto* terms = std::get_if<control::CountBeats>(&request);
  if (terms == nullptr && !std::holds_alternative<control::Describe>(request)) return control::Done{};
  control::BeatsCounted counted;
  control::Described described;
  for (std::uint32_t rail = 0; rail < shape.rails; ++rail) {
    const std::uint32_t id = host * shape.rails + rail + 1;
    if (terms != nullptr) {
      BeatCounter& counter = ports_[id - 1].counter;
      const auto is_awaited = [&](std::uint64_t stream) {
        return std::ranges::count(terms->awaited, stream) > 0;
      };
      counted.ports.push_back({id, counter.is_excusing(), counter.report(start + now_, is_awaited)});
      continue;
    }
    const std::string address =
        fmt::format("10.{}.{}.{}", rail, shape.leaf_of(host), host % shape.hosts_a_leaf + 1);
    described.opened.contacts.push_back(
        {.carriers = {0b0110}, .address = address, .mtu = 4096, .prefix_length = 16, .id = id});
    described.opened.endpoints.push_back({.device = fmt::format("dev{}", rail),
                                          .transport = "RoCE",
                                          .address = address,
                                          .pkey = Pkey{},
                                          .active_mtu = 4096});
    described.opened_ms_ago.push_back(0);
  }
  return terms != nullptr ? control::Message(counted) : described;
}

control::Marked WatchSimulation::mark(std::uint32_t host, const control::Mark& request) {
  control::Marked marked{stamp_of(host)};
  for (const control::BeatShare& share : request.shares) {
    Port& port = ports_[share.port - 1];
    std::map<std::uint64_t, std::uint32_t> ordered;
    for (const control::BeatOrder& order : share.orders) ordered[order.peer] = order.burst;
    if (share.to_group) ordered[0] = 1;
    for (const auto& [peer, burst] : ordered) {
      Outgoing& stream = port.streams[peer];
      if (stream.id == 0) stream.id = share.port << stream_number_bits | ++port.streams_begun;
      stream.burst = burst;
      if (peer != 0) probed_.emplace(share.port, peer);
    }
    control::PortMark& own = marked.ports.emplace_back(control::PortMark{share.port, true, true});
    for (const auto& [peer, stream] : port.streams)
      own.streams.push_back(
          {.id = stream.id, .peer = peer, .sent = stream.sent, .goes_on = ordered.contains(peer)});
    std::erase_if(port.streams, [&](const auto& entry) { return !ordered.contains(entry.first); });
  }
  return marked;
}

}  // namespace cm::simulated
