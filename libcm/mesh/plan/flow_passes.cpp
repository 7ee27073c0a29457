#include "mesh/plan/flow_passes.hpp"

#include "traffic/probe.hpp"

namespace cm {

PairSet pairs_to_follow(const PairSet& candidates, const PairSet& preferred) {
  constexpr std::size_t partners = 4;
  constexpr std::uint32_t most_senders = 5;
  PairSet chosen(candidates.endpoints());
  std::vector<std::uint32_t> senders(candidates.endpoints());
  for (std::uint32_t from = 0; from < candidates.endpoints(); ++from) {
    const std::vector<std::uint32_t> all = candidates.from(from).list();
    IndexSet wanted = preferred.from(from);
    const std::vector<std::uint32_t> first = (wanted &= candidates.from(from)).list();
    for (std::size_t turn = 0; turn < partners; ++turn) {
      // Where most pairs are preferred, that says little, and an even spread is worth more.
      const std::vector<std::uint32_t>& choice =
          turn < std::min(first.size(), partners / 2) && 2 * first.size() < all.size() ? first : all;
      for (std::size_t step = 0; step < choice.size(); ++step) {
        const std::uint32_t to =
            choice[(std::size_t{from} * 37 + turn * choice.size() / partners + step) % choice.size()];
        if (chosen.has(from, to) || senders[to] == most_senders) continue;
        chosen.add(from, to);
        ++senders[to];
        break;
      }
    }
  }
  return chosen;
}

FlowPasses::FlowPasses(const Layout& layout, const PairSet& pairs, const Trial& trial, std::uint32_t& pass)
    : layout_(layout), pairs_(pairs), number_(pass), pass_{.trial = trial} {
  pass_.trial.by_flow = true;
  pairs.for_each([&](std::uint32_t from, std::uint32_t to) {
    first_flows_[{from, to}] = flows_.size();
    for (std::uint32_t qp = 0; qp < qps_of(from); ++qp) flows_.push_back({{from, to}, qp});
  });
}

std::uint32_t FlowPasses::qps_of(std::uint32_t sender) const {
  const control::Contact& contact = layout_.contacts[sender];
  return std::clamp(pass_.trial.carrier == Carrier::Multicast ? contact.multicast_flows : contact.flows, 1U,
                    most_flows);
}

Round FlowPasses::pass_round(bool is_short, std::string progress) {
  const bool to_group = pass_.trial.carrier == Carrier::Multicast;
  const std::uint32_t intake = control::highest_probe_rate(pass_.trial, control::own_level);
  const std::uint32_t load =
      std::max({to_group ? pairs_.endpoints() : pairs_.widest_row(), senders_.widest_row(), 1U});
  const std::uint32_t each_qp_twice = 2 * qps_of(flows_.front().from);
  pass_.number = ++number_;
  pass_.count =
      std::min(std::max(is_short ? 0 : intake / load / 2 * 2, each_qp_twice), control::most_probes_a_pair);
  pass_.rate = std::max(intake * (to_group ? 1 : pairs_.widest_row()) / load, 1U);
  is_collecting_ = false;
  sent_.clear();
  const auto request_for = [this](std::uint32_t host) {
    control::Pass request = pass_;
    for (const std::uint32_t port : layout_.positions[host])
      request.shares.push_back({pairs_.from(port).ranges(), senders_.from(port).ranges()});
    return request;
  };
  return {request_for, false, 2 * round_limit, std::move(progress)};
}

Round FlowPasses::collect_round() {
  is_collecting_ = true;
  return to_all(control::Collect{.grace_ms = 400}, round_limit);
}

bool FlowPasses::take(std::uint32_t host, const control::Message& answer) {
  const std::vector<std::uint32_t>& ports = layout_.positions[host];
  if (const auto* done = std::get_if<control::Done>(&answer); done != nullptr && !is_collecting_) {
    for (const std::uint32_t from : ports)
      pairs_.from(from).for_each([&](std::uint32_t to) { sent_[{from, to}] = pass_.count; });
    for (const control::Shortfall& shortfall : done->shortfalls) {
      if (shortfall.rail >= ports.size() || shortfall.sent > pass_.count) return false;
      IndexSet peers = IndexSet::from_ranges(shortfall.peers, pairs_.endpoints());
      (peers &= pairs_.from(ports[shortfall.rail])).for_each([&](std::uint32_t to) {
        sent_[{ports[shortfall.rail], to}] = shortfall.sent;
      });
    }
    return true;
  }
  const auto* collected = std::get_if<control::Collected>(&answer);
  if (collected == nullptr || !is_collecting_ || collected->results.size() != ports.size()) return false;
  for (std::size_t rail = 0; rail < ports.size(); ++rail) {
    for (const control::FlowCounts& counts : collected->results[rail].flows) add(ports[rail], counts);
  }
  return true;
}

void FlowPasses::add(std::uint32_t to, const control::FlowCounts& counts) {
  const auto sent = sent_.extract({counts.sender, to});
  if (!sent || counts.arrived.size() != qps_of(counts.sender) ||
      counts.damaged.size() != counts.arrived.size())
    return;
  // Senders start from 64, 128 or 255.
  if (counts.hop_limit > 0)
    routers_[sent.key()] = (counts.hop_limit <= 64    ? 64
                            : counts.hop_limit <= 128 ? 128
                                                      : 255) -
                           counts.hop_limit;
  const FlowOrder order = FlowOrder::between(
      counts.sender, pass_.trial.carrier == Carrier::Multicast ? 0 : to, pass_.number, qps_of(counts.sender));
  std::vector<std::uint32_t> sent_by(order.flows);
  for (std::uint32_t sequence = 0; sequence < sent.mapped(); sequence += order.run)
    sent_by[order.flow_of(sequence)] += std::min(order.run, sent.mapped() - sequence);
  const std::size_t first = first_flows_.at(sent.key());
  for (std::uint32_t qp = 0; qp < order.flows; ++qp) {
    FollowedFlow& flow = flows_[first + qp];
    const std::uint32_t arrived = std::min(counts.arrived[qp], sent_by[qp]);
    const std::uint32_t damaged = std::min(counts.damaged[qp], arrived);
    flow.sent += flow.is_chosen() ? sent_by[qp] : 0;
    (flow.is_chosen() ? flow.lost : flow.lost_before) += sent_by[qp] - arrived + damaged;
    flow.damaged += flow.is_chosen() ? damaged : 0;
  }
}

}  // namespace cm
