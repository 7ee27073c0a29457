#include "mesh/plan/load_result.hpp"

#include <algorithm>

#include "diagnosis/settings.hpp"

namespace cm {
namespace {

// The path was the limit only if it was offered more than it took: it held the sender back, or dropped the
// rest.
Limit limit_of(const Bout::Stream& stream, bool is_connected) {
  constexpr std::uint16_t a_tenth = 100;
  if (stream.counted.overflowed || stream.sent.starved > a_tenth) return Limit::Receiver;
  const bool dropped = !is_connected && 20 * stream.lost() > stream.sent.sent;
  if (stream.counted.lacked_processor) return Limit::Receiver;
  if (stream.sent.lacked_processor) return Limit::Sender;
  return dropped || stream.sent.blocked > a_tenth ? Limit::Path : Limit::Sender;
}

}  // namespace

Throughput throughput_of(const Bout& bout, std::uint8_t tos) {
  const Bout::Stream& stream = bout.streams.front();
  const Limit limit = limit_of(stream, bout.is_connected);
  Flow flow{.kind = bout.is_connected ? FlowKind::Rc : FlowKind::Ud,
            .tos = tos,
            .size = stream.sent.size,
            .received = stream.counted.received,
            .corrupt = stream.counted.corrupt,
            .gbps = stream.gbps(),
            .limited_by = limit};
  const double running = std::max(1 - stream.sent.stalled / 1000.0, 0.01);
  return {stream.from, bout.to, std::move(flow), stream.gbps(), stream.gbps() / running, limit};
}

SurveyedIncast incast_of(const Bout& bout, std::uint8_t tos, double port_gbps) {
  SurveyedIncast incast{.figures = {.tos = tos}, .to = bout.to};
  Incast& figures = incast.figures;
  bool held_back = false;
  for (const Bout::Stream& stream : bout.streams) {
    incast.from.push_back(stream.from);
    figures.offered_gbps +=
        8e-9 * static_cast<double>(stream.sent.sent) * stream.sent.size / to_seconds(control::flood_time);
    figures.gbps += stream.gbps();
    figures.sent += stream.sent.sent;
    figures.lost += stream.lost();
    if (stream.counted.overflowed) figures.lost_in_receiver += stream.lost();
    if (!stream.counted.overflowed && stream.lost() > 0) incast.losing.push_back(stream.from);
    const std::optional<RoundTrips>& trips = stream.sent.probes.rtt_us;
    if (trips && (!figures.rtt_us || trips->p50 > figures.rtt_us->p50)) figures.rtt_us = trips;
    held_back = held_back || limit_of(stream, false) == Limit::Path;
  }
  const auto [slowest, fastest] = std::ranges::minmax(bout.streams, {}, &Bout::Stream::gbps);
  figures.fairness = fastest.gbps() > 0 ? slowest.gbps() / fastest.gbps() : 0;
  figures.limited_by =
      bout.streams.front().counted.overflowed ? Limit::Receiver
      : held_back || figures.offered_gbps > 1.1 * figures.gbps || figures.gbps > 0.9 * port_gbps
          ? Limit::Path
          : Limit::Sender;
  return incast;
}

void list_load(const Survey& survey, RunResult& run) {
  std::map<std::pair<std::uint32_t, std::uint32_t>, const Throughput*> best;
  std::map<std::string_view, Endpoint*> by_name;
  for (Endpoint& endpoint : run.endpoints) by_name[endpoint.name] = &endpoint;
  const auto name_at = [&](std::uint32_t port) -> const std::string& {
    return survey.endpoints[port].endpoint.name;
  };
  for (const Throughput& flood : survey.load->rates) {
    const Throughput*& known = best[{flood.from, flood.to}];
    if (known == nullptr || flood.gbps > known->gbps) known = &flood;
    for (std::optional<double>* rate :
         {&by_name.at(name_at(flood.from))->send_gbps, &by_name.at(name_at(flood.to))->receive_gbps})
      *rate = std::max(rate->value_or(0), flood.gbps);
  }
  for (const auto& [pair, flood] : best) {
    Flow& flow = run.flows.emplace_back(flood->flow);
    flow.from = name_at(flood->from);
    flow.to = name_at(flood->to);
  }
  run.coverage->planned += best.size();
  run.coverage->tested += best.size();
  for (const SurveyedIncast& surveyed : survey.load->incasts) {
    Incast& incast = run.incasts.emplace_back(surveyed.figures);
    incast.to = name_at(surveyed.to);
    incast.from = names_of(survey, surveyed.from);
  }
}

}  // namespace cm
