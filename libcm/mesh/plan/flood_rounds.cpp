#include "mesh/plan/flood_rounds.hpp"

#include <algorithm>

namespace cm {

bool Bout::has_run() const {
  return std::ranges::all_of(
      streams, [](const Stream& stream) { return stream.sent.failure.empty() && stream.sent.size > 0; });
}

Round FloodRounds::open_round() {
  return to_all(control::OpenLoad{pass_ + 1}, round_limit);
}

std::vector<Bout> FloodRounds::pick(std::deque<Bout>& waiting, std::size_t most) const {
  std::vector<Bout> picked;
  IndexSet busy;
  for (Bout& bout : std::exchange(waiting, {})) {
    IndexSet ports;
    ports.add(bout.to);
    for (const Bout::Stream& stream : bout.streams) ports.add(stream.from);
    if (picked.size() == most || ports.count_in(busy) > 0) {
      waiting.push_back(std::move(bout));
    } else if (std::ranges::all_of(ports.list(), [&](std::uint32_t port) {
                 return roll_.is_there(layout_.contacts[port].host);
               })) {
      busy |= ports;
      picked.push_back(std::move(bout));
    }
  }
  return picked;
}

Round FloodRounds::send_round(std::vector<Bout> bouts, const BoutTerms& terms, std::string progress) {
  asked_ = Asked::Send;
  bouts_ = std::move(bouts);
  terms_ = terms;
  ++pass_;
  streams_.clear();
  for (Bout& bout : bouts_) {
    for (Bout::Stream& stream : bout.streams)
      streams_[layout_.contacts[stream.from].host].emplace_back(&bout, &stream);
  }
  const auto request_for = [this](std::uint32_t host) {
    control::SendLoad request{pass_, terms_.tos, terms_.is_incast};
    for (const auto& [bout, stream] : streams_[host]) {
      request.orders.push_back({layout_.contacts[stream->from].place, bout->to,
                                bout->is_connected ? 0 : ports_[bout->to].qpn,
                                static_cast<std::uint64_t>(stream->most_gbps * 1e9), stream->flow});
    }
    return request;
  };
  return {request_for, false, 2 * round_limit, std::move(progress)};
}

std::optional<Round> FloodRounds::count_round() {
  if (asked_ != Asked::Send) return std::nullopt;
  asked_ = Asked::Count;
  streams_.clear();
  for (Bout& bout : bouts_) {
    for (Bout::Stream& stream : bout.streams)
      streams_[layout_.contacts[bout.to].host].emplace_back(&bout, &stream);
  }
  const auto request_for = [this](std::uint32_t host) {
    control::CountLoad request{terms_.counts_loss ? 700U : 40U};
    for (const auto& [bout, stream] : streams_[host])
      request.floods.push_back({layout_.contacts[bout->to].place, stream->from, stream->sent.sent});
    return request;
  };
  return Round{request_for, false, round_limit};
}

bool FloodRounds::take(std::uint32_t host, control::Message& answer) {
  const auto& streams = streams_[host];
  if (const auto* opened = std::get_if<control::LoadOpened>(&answer);
      opened != nullptr && asked_ == Asked::Open) {
    if (opened->ports.size() != layout_.positions[host].size()) return false;
    for (std::size_t at = 0; at < opened->ports.size(); ++at)
      ports_[layout_.positions[host][at]] = opened->ports[at];
    return true;
  }
  if (auto* sent = std::get_if<control::LoadSent>(&answer);
      sent != nullptr && asked_ == Asked::Send && sent->floods.size() == streams.size()) {
    for (std::size_t at = 0; at < streams.size(); ++at)
      streams[at].second->sent = std::move(sent->floods[at]);
    return true;
  }
  const auto* counted = std::get_if<control::LoadCounted>(&answer);
  if (counted == nullptr || asked_ != Asked::Count || counted->floods.size() != streams.size()) return false;
  for (std::size_t at = 0; at < streams.size(); ++at) streams[at].second->counted = counted->floods[at];
  return true;
}

}  // namespace cm
