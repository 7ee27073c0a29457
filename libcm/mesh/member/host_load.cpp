#include "mesh/member/host_load.hpp"

#include <algorithm>

#include "device/machine_limits.hpp"
#include "device/quirks.hpp"
#include "mesh/member/spare_processor.hpp"

namespace cm {
namespace {

constexpr std::uint32_t probes_under_load = 64;
constexpr Duration longest_drain = 10s;

}  // namespace

control::LoadOpened HostLoad::open(const control::OpenLoad& terms) {
  control::LoadOpened opened;
  for (MemberRail& rail : rails_)
    opened.ports.push_back(ports_.emplace_back(loop_, rail, token_, terms.first_pass).describe());
  return opened;
}

bool HostLoad::allows(const control::SendLoad& request) const {
  std::set<std::uint32_t> rails;
  return (request.tos == 0 || options_.classes.contains(request.tos)) &&
         std::ranges::all_of(request.orders, [&](const control::LoadOrder& order) {
           return order.rail < ports_.size() && rails.insert(order.rail).second;
         });
}

std::optional<control::Message> HostLoad::send(const control::SendLoad& request) {
  if (!allows(request)) return std::nullopt;
  find_paths(request);
  pass_ = request.pass;
  pass_began_ = Clock::now();
  idle_before_ = idle_seconds();
  for (const control::LoadOrder& order : request.orders)
    ports_[order.rail].start_sending(order, request.pass, request.tos);
  start_probes(request);
  loop_.run_until([&] { return abandoned_() || std::ranges::none_of(ports_, &PortLoad::is_sending); },
                  Clock::now() + 2 * options_.timeout + 2 * control::flood_time);

  control::LoadSent answer;
  for (const control::LoadOrder& order : request.orders) {
    control::FloodSent& sent = answer.floods.emplace_back(ports_[order.rail].stop_sending());
    sent.lacked_processor = lacks_processor(order.rail);
    sent.probes.rtt_us = round_trips_with_least((*round_trips_)[order.rail]);
  }
  return answer;
}

void HostLoad::find_paths(const control::SendLoad& request) {
  for (const control::LoadOrder& order : request.orders) {
    MemberRail& rail = rails_[order.rail];
    if (rail.paths && order.peer < rail.peers->size())
      rail.paths->ask(IndexSet::from_ranges({order.peer, order.peer + 1}, order.peer + 1), request.tos);
  }
  loop_.run_until([&] {
    return abandoned_() || std::ranges::none_of(rails_, [](const MemberRail& rail) {
             return rail.paths && rail.paths->is_busy();
           });
  });
}

// Every port begins the pass, since the receivers must echo.
void HostLoad::start_probes(const control::SendLoad& request) {
  round_trips_ = std::make_shared<std::vector<Histogram>>(rails_.size());
  for (std::size_t at = 0; at < rails_.size(); ++at) {
    if (PortProber* prober = rails_[at].unicast_prober()) {
      prober->begin_pass(
          {.number = request.pass, .trial = {.tos = request.tos}},
          [trips = round_trips_, at](const Prober::Echo& echo) { (*trips)[at].add(echo.round_trip); });
    }
  }
  for (const control::LoadOrder& order : request.orders) {
    PortProber* prober = rails_[order.rail].unicast_prober();
    if (prober == nullptr || !request.with_probes) continue;
    prober->send({.targets = {{order.peer}},
                  .count = probes_under_load,
                  .rate = probes_under_load / to_seconds(control::flood_time - 2 * flood_warm_up),
                  .run = 1,
                  .echo_stride = 1,
                  .start = Clock::now() + flood_warm_up});
  }
}

std::optional<control::Message> HostLoad::count(const control::CountLoad& terms) {
  if (terms.floods.size() > most_flood_senders * ports_.size() ||
      std::ranges::any_of(terms.floods,
                          [&](const control::FloodExpected& flood) { return flood.rail >= ports_.size(); }))
    return std::nullopt;
  control::LoadCounted answer;
  for (const control::FloodExpected& flood : terms.floods)
    answer.floods.push_back({.lacked_processor = lacks_processor(flood.rail)});
  await_floods(terms);
  for (std::size_t at = 0; at < terms.floods.size(); ++at) {
    control::FloodCounted counted = ports_[terms.floods[at].rail].count_from(terms.floods[at].peer);
    counted.lacked_processor = answer.floods[at].lacked_processor;
    answer.floods[at] = counted;
  }
  for (PortLoad& port : ports_) port.expect(pass_ + 1);
  return answer;
}

// A lossless fabric may hold much back. Quiet is counted in steps, so that a pause of this process is none.
void HostLoad::await_floods(const control::CountLoad& terms) {
  constexpr Duration step = 10ms;
  const TimePoint deadline = Clock::now() + longest_drain;
  std::uint64_t missing_before = 0;
  for (Duration quiet{}; quiet < terms.patience_ms * 1ms && Clock::now() < deadline && !abandoned_();
       quiet += step) {
    std::uint64_t missing = 0;
    for (const control::FloodExpected& flood : terms.floods)
      missing += flood.sent - std::min(flood.sent, ports_[flood.rail].count_from(flood.peer).received);
    if (missing == 0 || !loop_.run_for(step)) return;
    if (std::exchange(missing_before, missing) != missing) quiet = {};
  }
}

bool HostLoad::lacks_processor(std::size_t rail) const {
  const std::optional<Port>& port = rails_[rail].port->site().rdma_port;
  const std::optional<double> idle = idle_seconds();
  return rails_[rail].port->abilities().rdma && port && quirks_of(*port).is_software && idle &&
         idle_before_ &&
         !had_processor_to_spare(*idle - *idle_before_, to_seconds(Clock::now() - pass_began_));
}

}  // namespace cm
