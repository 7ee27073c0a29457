#include "support/fabric/simulation.hpp"

#include <fmt/format.h>

#include "mesh/plan/result.hpp"

namespace cm::simulated {
namespace {

constexpr std::uint32_t multicast_flows = 4;
constexpr Duration shortest_round = 20ms;
constexpr control::Carriers all_carriers{0b1111};

}  // namespace

Simulation::Simulation(const Shape& shape, std::uint64_t seed) : topology_(shape, seed), random_(seed) {
  for (std::uint32_t host = 0; host < shape.hosts(); ++host) {
    Host& listed = options_.hosts.emplace_back(Host{.name = fmt::format("h{}", host)});
    if (shape.labelled) listed.labels["leaf"] = std::to_string(shape.leaf_of(host));
  }
  for (std::uint32_t rail = 0; rail < shape.rails; ++rail) {
    for (std::uint32_t host = 0; host < shape.hosts(); ++host) ports_.push_back({host, rail});
  }
}

RunResult Simulation::run(Duration stop_at) {
  MeshPlan plan(options_, 0, std::vector<bool>(options_.hosts.size(), true));
  while (const std::optional<Round> round = plan.next(TimePoint(now_))) {
    if (now_ >= stop_at) return plan.result({.stop = was_interrupted()});
    put(plan, *round);
  }
  return plan.result({});
}

void Simulation::put(MeshPlan& plan, const Round& round) {
  round_length_ = shortest_round;
  const auto is_asked = [&](std::uint32_t host) { return !round.asks || round.asks(host); };
  const control::Message own_request = is_asked(0) ? round.request_for(0) : control::Message();
  flood_rounds_ += std::holds_alternative<control::SendLoad>(own_request) ? 1 : 0;
  const bool is_pass = std::holds_alternative<control::Pass>(own_request);
  if (is_pass) {
    pass_began_ = now_;
    pass_length_ = shortest_round;
    befall(plan);
  }
  for (std::uint32_t host = 0; host < options_.hosts.size(); ++host) {
    if (plan.is_there(host) && is_asked(host)) plan.take(host, answer(host, round.request_for(host)));
  }
  if (std::holds_alternative<control::Summarize>(own_request)) unsummarized_.clear();
  if (is_pass && pass_.soak) soaking_ += pass_length_;
  now_ += std::max(round_length_, is_pass ? pass_length_ : 0s);
}

void Simulation::befall(MeshPlan& plan) {
  paused_.clear();
  std::erase_if(mishaps_, [&](const Mishap& mishap) {
    if (mishap.time > now_) return false;
    if (mishap.kind == Mishap::Kind::Loss) {
      plan.lose(mishap.host, "fell silent");
      for (std::uint32_t rail = 0; rail < topology_.shape().rails; ++rail)
        port_of(mishap.host, rail).sent = 0;
    } else {
      paused_.insert(mishap.host);
      round_length_ = std::max(round_length_, mishap.length);
    }
    return true;
  });
}

control::Message Simulation::answer(std::uint32_t host, const control::Message& request) {
  if (std::holds_alternative<control::Open>(request)) return open(host);
  if (const auto* pass = std::get_if<control::Pass>(&request)) return send(host, *pass);
  if (const auto* terms = std::get_if<control::Collect>(&request)) return collect(host, *terms);
  if (const auto* terms = std::get_if<control::Summarize>(&request)) return summarize(host, *terms);
  if (std::holds_alternative<control::CollectBeacons>(request)) return control::Beacons{};
  if (const auto* orders = std::get_if<control::TraceFlows>(&request)) return trace(host, *orders);
  if (std::holds_alternative<control::HopNames>(request)) return control::HopNames{};
  if (std::holds_alternative<control::OpenLoad>(request))
    return control::LoadOpened{std::vector(topology_.shape().rails, control::LoadPort{true, 1})};
  if (const auto* orders = std::get_if<control::SendLoad>(&request)) return flood(*orders);
  if (const auto* terms = std::get_if<control::CountLoad>(&request)) return count_floods(host, *terms);
  return control::Done{};
}

control::Opened Simulation::open(std::uint32_t host) const {
  const Shape& shape = topology_.shape();
  control::Opened opened;
  for (std::uint32_t rail = 0; rail < shape.rails; ++rail) {
    const std::string address =
        fmt::format("10.{}.{}.{}", rail, shape.leaf_of(host), host % shape.hosts_a_leaf + 1);
    opened.contacts.push_back({.carriers = all_carriers,
                               .address = address,
                               .mtu = mtu,
                               .flows = options_.flows,
                               .multicast_flows = multicast_flows,
                               .level = control::own_level,
                               .prefix_length = shape.routed ? 24U : 16U,
                               .multicast_mtu = mtu});
    opened.endpoints.push_back({.device = fmt::format("dev{}", rail),
                                .transport = "RoCE",
                                .address = address,
                                .pkey = Pkey{},
                                .active_mtu = mtu});
  }
  return opened;
}

control::Done Simulation::send(std::uint32_t host, const control::Pass& pass) {
  pass_ = pass;
  if (!pass.trial.by_flow) unsummarized_.insert(pass.trial);
  control::Done done;
  for (std::uint32_t rail = 0; rail < pass.shares.size(); ++rail) {
    Port& port = port_of(host, rail);
    port.to = IndexSet::from_ranges(pass.shares[rail].to, endpoints()).list();
    port.from = IndexSet::from_ranges(pass.shares[rail].from, endpoints()).list();
    port.overflowed = paused_.contains(host);
    port.sent = port.overflowed ? pass.count / 2 : pass.count;
    if (port.sent < pass.count && pass.trial.counts_probes())
      done.shortfalls.push_back({rail, pass.shares[rail].to, port.sent});
    const std::size_t targets = pass.trial.carrier == Carrier::Multicast ? 1 : port.to.size();
    pass_length_ =
        std::max(pass_length_, from_seconds(static_cast<double>(targets * pass.count) / pass.rate));
  }
  return done;
}

bool Simulation::arrives(const Stream& stream, Duration time) {
  const double loss = topology_.loss_of(stream, time);
  return loss == 0 || std::uniform_real_distribution()(random_) >= loss;
}

ProbeCount Simulation::deliver(std::uint32_t from, std::uint32_t to) {
  const Trial& trial = pass_.trial;
  const bool multicast = trial.carrier == Carrier::Multicast;
  const std::uint32_t flows = multicast                       ? multicast_flows
                              : trial.carrier == Carrier::Udp ? 1
                                                              : options_.flows;
  ProbeCount count(FlowOrder::between(from, multicast ? 0 : to, pass_.number, flows));
  Stream stream{
      ports_[from].host, ports_[to].host, ports_[from].rail, 0, trial, trial.full ? mtu : probe_size};
  const std::uint32_t fitting = ports_[to].overflowed ? pass_.count / 2 : pass_.count;
  for (std::uint32_t sequence = 0; sequence < std::min(ports_[from].sent, fitting); ++sequence) {
    stream.flow = count.order().flow_of(sequence);
    if (arrives(stream, pass_began_ + pass_length_ * sequence / pass_.count)) count.add(sequence, true);
  }
  return count;
}

// A connection keeps to one path and retries there. A search for the MTU goes on to the next QP.
bool Simulation::attempt(std::uint32_t from, std::uint32_t to) {
  const bool connection = pass_.trial.carrier == Carrier::Connection;
  const bool is_first = !ports_[from].attempts[pass_.trial].contains(to);
  Stream there{ports_[from].host, ports_[to].host, ports_[from].rail,
               pass_.number,      pass_.trial,     connection ? probe_size : mtu};
  Stream back{there.to_host, there.from_host, there.rail, pass_.number, pass_.trial, probe_size};
  for (int tries = !connection && is_first ? 2 : 7; tries > 0; --tries) {
    if (arrives(there, pass_began_) && arrives(back, pass_began_)) return true;
    if (!connection) back.flow = there.flow = (there.flow + 1) % options_.flows;
  }
  return false;
}

control::Collected Simulation::collect(std::uint32_t host, const control::Collect& terms) {
  control::Collected collected;
  for (std::uint32_t rail = 0; rail < topology_.shape().rails; ++rail) {
    Port& port = port_of(host, rail);
    const auto position = static_cast<std::uint32_t>(&port - ports_.data());
    control::PassResult& result = collected.results.emplace_back();
    if (pass_.trial.by_flow) {
      for (const std::uint32_t from : port.from) result.flows.push_back(deliver_by_flow(from, position));
    } else if (pass_.trial.counts_probes()) {
      const auto ending =
          TrialTask::Ending::of(terms, rail, endpoints(), to_seconds(pass_began_), to_seconds(now_));
      result =
          port.received[pass_.trial].end_pass(port.from, pass_, ending, port.overflowed,
                                              [&](std::uint32_t from) { return deliver(from, position); });
    } else {
      IndexSet failed;
      for (const std::uint32_t to : port.to) {
        const bool succeeded = attempt(position, to);
        port.attempts[pass_.trial][to] = succeeded;
        if (!succeeded) failed.add(to);
      }
      result.doubtful.receivers = failed.ranges();
      if (!pass_.trial.sizes) result.silent = result.doubtful;
    }
    result.carriers = all_carriers;
    if (!result.doubtful.senders.empty()) round_length_ = terms.grace_ms * 1ms;
  }
  return collected;
}

control::Summary Simulation::summarize(std::uint32_t host, const control::Summarize& terms) {
  control::Summary summary;
  for (std::uint32_t rail = 0; rail < topology_.shape().rails; ++rail) {
    Port& port = port_of(host, rail);
    for (const Trial& trial : unsummarized_) {
      ReportWriter writer(terms, static_cast<std::uint32_t>(&port - ports_.data()), endpoints());
      port.received[trial].summarize(writer);
      for (const auto& [peer, succeeded] : port.attempts[trial]) {
        Detail detail{{.path_mtu = succeeded && trial.sizes ? std::optional(mtu) : std::nullopt}};
        writer.add(
            ReportWriter::Side::Outgoing, peer,
            succeeded ? std::vector<Symptom>() : std::vector{trial.sizes ? Symptom::Short : Symptom::Blocked},
            [&] { return detail; });
      }
      control::TrialReport& report = summary.reports.emplace_back(std::move(writer).finish());
      report.rail = rail;
      report.trial = trial;
    }
  }
  return summary;
}

}  // namespace cm::simulated
