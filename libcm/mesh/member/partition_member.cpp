#include "mesh/member/partition_member.hpp"

#include <fmt/format.h>

#include <cmath>
#include <future>

#include "core/exhaustion.hpp"
#include "device/inventory.hpp"
#include "inspect/partition_groups.hpp"
#include "mesh/member/partition_ports.hpp"

namespace cm {
namespace {

// Probes that should not arrive get this long after the last that should.
constexpr Duration wait_for_leaks = 200ms;
constexpr Duration longest_wait_for_probes = 10s;

bool can_be_probed(const Port& port) {
  return port.transport == Transport::InfiniBand && port.state == PortState::Active && !port.gids.empty();
}

// The table of a port that is not active is left out: no subnet manager vouches for it.
Endpoint endpoint_with_table(const Port& port) {
  if (port.max_mtu == 0) return {.device = port.device};
  PathFacts facts{.port = std::make_shared<const Port>(port)};
  if (can_be_probed(port)) facts.gid = port.gids.front();
  Endpoint endpoint = endpoint_of(facts);
  if (!can_be_probed(port)) endpoint.pkeys.clear();
  return endpoint;
}

control::ManagerAnswer answer_of(std::uint32_t rail, const PartitionGroups& found) {
  control::ManagerAnswer answer{rail, found.partition.partition(), found.problem};
  for (const GroupRecord& group : found.groups) {
    answer.groups.push_back({group.mgid.text(), group.pkey.value, group.qkey, group.mtu,
                             static_cast<std::uint32_t>(std::lround(group.rate_gbps.value_or(0) * 1000)),
                             group.service_level});
  }
  return answer;
}

}  // namespace

PartitionMember::PartitionMember(EventLoop& loop, const MeshOptions& options, Directory& directory,
                                 std::uint32_t token, std::function<bool()> abandoned)
    : loop_(loop),
      options_(options),
      directory_(directory),
      token_(token),
      abandoned_(std::move(abandoned)) {}

std::optional<control::Message> PartitionMember::answer(const control::Message& request) {
  using namespace control;
  if (std::holds_alternative<ListTables>(request) && !std::exchange(has_listed_, true)) return list_tables();
  if (const auto* wanted = std::get_if<OpenQps>(&request)) return open(*wanted);
  if (const auto* pass = std::get_if<ProbeQps>(&request); pass != nullptr && allows(*pass))
    return probe(*pass);
  if (const auto* terms = std::get_if<CountProbes>(&request)) return count(*terms);
  if (const auto* questions = std::get_if<AskManager>(&request)) return ask_manager(*questions);
  return std::nullopt;
}

control::Tables PartitionMember::list_tables() {
  std::vector<SparePort> spare;
  try {
    PartitionPorts found = find_partition_ports(options_, directory_);
    ports_ = std::move(found.ports);
    findings_ = std::move(found.findings);
    spare = std::move(found.spare);
  } catch (const std::exception& thrown) {
    findings_.push_back(unless_out_of_descriptors(finding_of(thrown)));
  }
  control::Tables tables{{.findings = findings_, .spare = std::move(spare)}};
  for (const Port& port : ports_) {
    const Endpoint& endpoint = tables.opened.endpoints.emplace_back(endpoint_with_table(port));
    control::Contact& contact = tables.opened.contacts.emplace_back(
        control::Contact{.gid = endpoint.gid, .lid = port.lid, .level = control::own_level});
    if (can_be_probed(port)) contact.carriers.add(Carrier::Datagram);
    tables.places.push_back({port.manager_lid, port.needs_global_header});
  }
  return tables;
}

std::optional<control::Message> PartitionMember::open(const control::OpenQps& request) {
  const auto is_possible = [&](const control::QpOrder& order) {
    return order.rail < ports_.size() && can_be_probed(ports_[order.rail]) &&
           find_partition(ports_[order.rail].pkeys, Pkey{order.partition});
  };
  if (request.qps.size() > ports_.size() * control::most_qps_a_port ||
      !std::ranges::all_of(request.qps, is_possible))
    return std::nullopt;
  qps_.clear();
  orders_ = request.qps;
  for (const control::QpOrder& order : orders_) {
    const NodeConfig config{.role = Role::DatagramPort,
                            .device = ports_[order.rail].device,
                            .device_port = ports_[order.rail].number,
                            .pkey = {.partition = Pkey{order.partition}},
                            .plan = {.size = probe_size},
                            .queues = {.send_depth = 32,
                                       .receive_depth = 512,
                                       .buffer_size = probe_size,
                                       .sharers = static_cast<std::uint32_t>(orders_.size())},
                            .timeout = options_.timeout};
    // One at a time, so that many QPs hold up neither each other's deadlines nor the heartbeats.
    PartitionQp& qp =
        qps_.emplace_back(loop_, providers_[verbs_provider], config, ProbeIdentity{token_, order.number});
    loop_.run_until([&] { return qp.node().is_settled(); });
    qp.listen(request.last_pass);
  }
  note_problems();
  control::QpsOpened opened{.findings = findings_};
  for (const PartitionQp& qp : qps_) opened.qpns.push_back(qp.is_sound() ? qp.node().facts().local.qpn : 0);
  return opened;
}

// No list says which LID a host has, but a LID leads only into the subnet.
bool PartitionMember::allows(const control::ProbeQps& pass) const {
  const auto is_allowed = [](const control::QpAddress& peer) {
    return control::is_user_qpn(peer.qpn) &&
           (peer.gid.empty() ? control::is_port_lid(peer.lid) : control::is_port_address(peer.lid, peer.gid));
  };
  return pass.shares.size() == qps_.size() && pass.count > 0 && pass.count <= control::most_probes_a_pair &&
         pass.length_ms > 0 && std::ranges::all_of(pass.shares, [&](const control::QpShare& share) {
           return share.awaited <= share.from.size() && share.to.size() <= most_endpoints &&
                  std::ranges::all_of(share.to, is_allowed);
         });
}

control::QpsProbed PartitionMember::probe(const control::ProbeQps& pass) {
  std::vector<double> probes_of_rail(ports_.size());
  Duration length = pass.length_ms * 1ms;
  for (std::size_t at = 0; at < qps_.size(); ++at) {
    double& probes = probes_of_rail[orders_[at].rail];
    probes += static_cast<double>(pass.shares[at].to.size() * pass.count);
    length = std::max(length, from_seconds(probes / control::partition_probe_rate));
  }
  for (std::size_t at = 0; at < qps_.size(); ++at) qps_[at].send(pass, pass.shares[at], length);
  loop_.run_until([&] { return abandoned_() || std::ranges::none_of(qps_, &PartitionQp::is_sending); },
                  Clock::now() + 3 * length + 4s);
  control::QpsProbed probed;
  for (PartitionQp& qp : qps_) probed.sent.push_back(qp.finish_sending());
  return probed;
}

control::QpsCounted PartitionMember::count(const control::CountProbes& terms) {
  loop_.run_until([&] { return std::ranges::none_of(qps_, &PartitionQp::awaits_more); },
                  Clock::now() + std::min<Duration>(terms.grace_ms * 1ms, longest_wait_for_probes));
  loop_.run_for(wait_for_leaks);
  note_problems();
  control::QpsCounted counted{.findings = findings_};
  for (std::size_t at = 0; at < qps_.size(); ++at)
    counted.counts.emplace_back(qps_[at].count()).is_sound &= !changed_rails_.contains(orders_[at].rail);
  return counted;
}

// What the leader expects of a port holds only while the port is as it was.
void PartitionMember::look_for_changes() {
  for (std::uint32_t rail = 0; rail < ports_.size(); ++rail) {
    const Port& before = ports_[rail];
    if (!can_be_probed(before) || changed_rails_.contains(rail)) continue;
    try {
      const Port now = query_port(open_device(before.device).get(), before.number);
      if (now.state != PortState::Active) fail(inactive_port(now.name(), now.transport, now.state));
      if (now.lid == before.lid && now.pkeys == before.pkeys) continue;
      fail(error(cause::untested,
                 fmt::format("The {} of {} changed during the run, so from then on its pairs are untested.",
                             now.lid != before.lid ? "LID" : "pkey table", now.name()),
                 "Run it again once the subnet manager has finished its sweep."));
    } catch (const Failure& failure) {
      changed_rails_.insert(rail);
      findings_.push_back(failure.finding());
    }
  }
}

void PartitionMember::note_problems() {
  look_for_changes();
  for (std::size_t at = 0; at < qps_.size(); ++at) {
    const std::optional<Finding> problem = qps_[at].problem();
    if (problem && !changed_rails_.contains(orders_[at].rail))
      add_once(findings_, unless_out_of_descriptors(*problem));
  }
}

// The queries block, and each port may wait for its own manager. So they run beside the heartbeats.
std::optional<control::Message> PartitionMember::ask_manager(const control::AskManager& request) {
  if (request.partitions.size() != ports_.size()) return std::nullopt;
  std::map<std::uint32_t, std::future<std::vector<PartitionGroups>>> queries;
  for (std::uint32_t rail = 0; rail < ports_.size(); ++rail) {
    const Port& port = ports_[rail];
    std::vector<Pkey> partitions;
    for (const std::uint16_t partition : request.partitions[rail]) partitions.push_back({partition});
    if (partitions.size() > port.pkeys.size() + 1) return std::nullopt;
    if (partitions.empty()) continue;
    queries[rail] = std::async(std::launch::async, [this, &port, partitions = std::move(partitions)] {
      return gather_partition_groups(port.device, port.number, partitions, options_.timeout);
    });
  }
  control::ManagerAnswers answers;
  for (auto& [rail, query] : queries) {
    while (query.wait_for(0s) != std::future_status::ready && loop_.run_for(5ms)) {
    }
    for (const PartitionGroups& found : query.get()) answers.answers.push_back(answer_of(rail, found));
  }
  return answers;
}

RunResult PartitionMember::own_result() {
  RunResult run;
  for (const Port& port : ports_) {
    Endpoint& endpoint = run.endpoints.emplace_back(endpoint_with_table(port));
    endpoint.host = directory_[directory_.self()].name;
    endpoint.name =
        ports_.size() == 1 ? endpoint.host : fmt::format("{}/{}:{}", endpoint.host, port.device, port.number);
  }
  return run;
}

}  // namespace cm
