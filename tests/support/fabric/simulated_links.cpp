// What the stand-in members answer when the plan looks for a bad link, or loads the fabric.
#include "support/fabric/simulation.hpp"

namespace cm::simulated {

control::FlowCounts Simulation::deliver_by_flow(std::uint32_t from, std::uint32_t to) {
  const Shape& shape = topology_.shape();
  const FlowOrder order = FlowOrder::between(from, to, pass_.number, options_.flows);
  Stream stream{ports_[from].host, ports_[to].host,
                ports_[from].rail, 0,
                pass_.trial,       pass_.trial.full ? mtu : probe_size};
  const std::size_t routers = shape.routed ? topology_.path_of(stream).size() : 0;
  control::FlowCounts counts{from, 0, std::vector<std::uint32_t>(order.flows),
                             std::vector<std::uint32_t>(order.flows)};
  for (std::uint32_t sequence = 0; sequence < ports_[from].sent; sequence += 2)
    counts.arrived[order.flow_of(sequence)] += 2;
  for (std::uint32_t flow = 0; flow < order.flows; ++flow) {
    stream.flow = shape.sprays ? static_cast<std::uint32_t>(random_() % 1000) : flow;
    counts.arrived[flow] -=
        std::binomial_distribution(counts.arrived[flow], topology_.loss_of(stream, pass_began_))(random_);
    if (counts.arrived[flow] > 0) counts.hop_limit = static_cast<std::uint8_t>(64 - routers);
  }
  return counts;
}

control::FlowsTraced Simulation::trace(std::uint32_t host, const control::TraceFlows& request) {
  const Shape& shape = topology_.shape();
  control::FlowsTraced answer;
  for (const control::TraceOrder& order : request.orders) {
    std::vector<std::string>& hops = answer.paths.emplace_back(control::most_hops);
    for (std::size_t place = 0; order.hops >> place != 0; ++place) {
      const auto flow = static_cast<std::uint32_t>(shape.sprays ? random_() % 1000 : order.flow);
      const std::vector<std::uint32_t> path =
          topology_.path_of({host, ports_[order.peer].host, order.rail, flow});
      if (place >= path.size()) throw std::logic_error("A trace reached the receiver.");
      const bool is_silent = (shape.has_silent_spines && path[place] >= shape.leaves) ||
                             std::bernoulli_distribution(shape.silent_share)(random_);
      if ((order.hops >> place & 1U) != 0 && !is_silent) hops[place] = topology_.address_at(path, place);
    }
  }
  return answer;
}

control::LoadSent Simulation::flood(const control::SendLoad& request) {
  round_length_ = control::flood_time;
  return {std::vector(request.orders.size(), control::FloodSent{.size = mtu, .sent = 1000, .blocked = 900})};
}

control::LoadCounted Simulation::count_floods(std::uint32_t host, const control::CountLoad& terms) const {
  const auto gbps_of = [&](std::uint32_t own, bool sending) {
    return port_gbps_.contains({own, sending}) ? port_gbps_.at({own, sending}) : 100;
  };
  control::LoadCounted answer;
  for (const control::FloodExpected& flood : terms.floods) {
    const std::uint32_t sender = ports_[flood.peer].host;
    const auto sharers =
        static_cast<double>(std::ranges::count(terms.floods, flood.rail, &control::FloodExpected::rail));
    const bool crosses = topology_.shape().leaf_of(sender) != topology_.shape().leaf_of(host);
    const double gbps =
        std::min({gbps_of(sender, true), gbps_of(host, false) / sharers, crosses ? uplink_gbps_ : 100});
    answer.floods.push_back(
        {.received = flood.sent, .bits_per_second = static_cast<std::uint64_t>(gbps * 1e9)});
  }
  return answer;
}

}  // namespace cm::simulated
