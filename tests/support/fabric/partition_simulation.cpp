#include "support/fabric/partition_simulation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "traffic/probe.hpp"

namespace cm::simulated {
namespace {

constexpr std::uint32_t first_qpn = 2;

}  // namespace

PartitionSimulation::PartitionSimulation(const Shape& shape, std::uint64_t seed)
    : topology_(shape, seed), random_(seed), tables_(shape.hosts(), {Pkey{}}), qps_(shape.hosts()) {
  options_.partitions.emplace();
  for (std::uint32_t host = 0; host < shape.hosts(); ++host) {
    Host& listed = options_.hosts.emplace_back(Host{.name = fmt::format("h{}", host)});
    if (shape.labelled) listed.labels["leaf"] = std::to_string(shape.leaf_of(host));
  }
}

void PartitionSimulation::add_partitions(std::uint32_t partitions, double share_of_hosts) {
  for (std::uint32_t number = 1; number <= partitions; ++number) {
    const Pkey limited{static_cast<std::uint16_t>(number)};
    for (std::vector<Pkey>& table : tables_) {
      if (!std::bernoulli_distribution(share_of_hosts)(random_)) continue;
      table.push_back(random_() % 2 == 0 ? limited : limited.as_full_member());
    }
  }
}

RunResult PartitionSimulation::run() {
  PartitionCheck plan(options_, 0, std::vector<bool>(options_.hosts.size(), true));
  while (const std::optional<Round> round = plan.next(TimePoint(now_))) {
    for (std::uint32_t host = 0; host < options_.hosts.size(); ++host)
      plan.take(host, answer(host, round->request_for(host)));
  }
  return plan.result({});
}

control::Message PartitionSimulation::answer(std::uint32_t host, const control::Message& request) {
  if (const auto* wanted = std::get_if<control::OpenQps>(&request)) return open(host, *wanted);
  if (const auto* pass = std::get_if<control::ProbeQps>(&request)) return probe(host, *pass);
  if (std::holds_alternative<control::CountProbes>(request)) return count(host);
  if (const auto* questions = std::get_if<control::AskManager>(&request))
    return ask_manager(host, *questions);
  return list_tables(host);
}

control::Tables PartitionSimulation::list_tables(std::uint32_t host) const {
  control::Tables tables;
  for (std::uint32_t rail = 0; rail < topology_.shape().rails; ++rail) {
    control::Contact contact{.gid = fmt::format("fe80::{:x}:{:x}", rail, host + 1),
                             .lid = static_cast<std::uint16_t>(host + 1),
                             .level = control::own_level};
    contact.carriers.add(Carrier::Datagram);
    tables.opened.contacts.push_back(contact);
    tables.opened.endpoints.push_back(
        {.device = fmt::format("dev{}", rail), .transport = "InfiniBand", .pkeys = tables_[host]});
    tables.places.push_back({.manager_lid = 1});
  }
  return tables;
}

control::QpsOpened PartitionSimulation::open(std::uint32_t host, const control::OpenQps& request) {
  control::QpsOpened opened;
  qps_[host].clear();
  for (const control::QpOrder& order : request.qps) {
    opened.qpns.push_back(first_qpn + static_cast<std::uint32_t>(qps_[host].size()));
    qps_[host].push_back({host, order});
  }
  return opened;
}

bool PartitionSimulation::keys_allow(const Qp& from, const Qp& to) const {
  const std::uint16_t partition = from.order.partition;
  if (stale_.contains({from.host, partition}) || stale_.contains({to.host, partition})) return false;
  const auto is_full = [&](const Qp& qp) {
    return std::ranges::count(tables_[qp.host], Pkey{partition}.as_full_member()) > 0;
  };
  return lax_.contains(to.host) || (to.order.partition == partition && (is_full(from) || is_full(to)));
}

// InfiniBand routes by the destination alone, so a pair has one path.
double PartitionSimulation::loss_between(std::uint32_t from, std::uint32_t to, std::uint32_t rail) const {
  return topology_.loss_of({.from_host = from, .to_host = to, .rail = rail, .size = probe_size}, now_);
}

control::QpsProbed PartitionSimulation::probe(std::uint32_t host, const control::ProbeQps& pass) {
  if (host == 0) now_ += pass.length_ms * 1ms;
  control::QpsProbed probed;
  for (std::size_t at = 0; at < pass.shares.size(); ++at) {
    Qp& qp = qps_[host][at];
    qp.from = pass.shares[at].from;
    for (const control::QpAddress& address : pass.shares[at].to) {
      Qp& peer = qps_[address.lid - 1].at(address.qpn - first_qpn);
      probes_sent_ += pass.count;
      if (peer.order.rail != qp.order.rail || !keys_allow(qp, peer)) continue;
      const double loss = loss_between(host, peer.host, qp.order.rail);
      peer.received[qp.order.number] =
          std::binomial_distribution<std::uint32_t>(pass.count, 1 - loss)(random_);
    }
    probed.sent.emplace_back(pass.shares[at].to.size(), pass.count);
  }
  return probed;
}

control::QpsCounted PartitionSimulation::count(std::uint32_t host) {
  control::QpsCounted counted;
  for (Qp& qp : qps_[host]) {
    control::QpCount& count = counted.counts.emplace_back(control::QpCount{.is_sound = true});
    for (const std::uint32_t sender : qp.from) count.received.push_back(qp.received[sender]);
    qp.received.clear();
  }
  return counted;
}

control::ManagerAnswers PartitionSimulation::ask_manager(std::uint32_t host,
                                                         const control::AskManager& request) const {
  control::ManagerAnswers answers;
  for (std::uint32_t rail = 0; rail < request.partitions.size(); ++rail) {
    const bool is_cut = host != 0 && (loss_between(host, 0, rail) == 1 || loss_between(0, host, rail) == 1);
    for (const std::uint16_t partition : request.partitions[rail])
      answers.answers.push_back({rail, partition, is_cut ? "no reply came" : ""});
  }
  return answers;
}

}  // namespace cm::simulated
