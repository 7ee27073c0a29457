#include "mesh/member/local_port.hpp"

#include <fmt/core.h>

#include "core/exhaustion.hpp"
#include "core/text.hpp"
#include "device/machine_limits.hpp"
#include "run/explain.hpp"
#include "traffic/probe.hpp"

namespace cm {
namespace {

constexpr std::uint32_t most_multicast_flows = 4;
constexpr std::uint64_t memory_for_a_flow = 32 << 10;
constexpr std::uint64_t memory_for_whole_datagrams = 64 << 20;

// On InfiniBand a group has an MTU of its own, which only the subnet manager knows.
std::uint32_t multicast_mtu_of(const Node& member) {
  constexpr std::uint32_t usual_group_mtu = 2048;
  const Port& port = *member.facts().port;
  if (port.transport != Transport::InfiniBand) return port.active_mtu;
  NodeConfig config = member.config();
  config.plan.size = port.active_mtu;
  GroupMtu group_mtu([](const Finding&) {});
  const auto query = group_mtu.query_for(config);
  return std::min(port.active_mtu, (query ? query(member.facts()) : std::nullopt).value_or(usual_group_mtu));
}

}  // namespace

Provider& Providers::operator[](const std::string& name) {
  std::unique_ptr<Provider>& provider = made_[name];
  if (!provider) provider = make_provider(name, loop_);
  return *provider;
}

LocalPort::LocalPort(EventLoop& loop, Providers& providers, const MeshOptions& options, Site site,
                     std::uint32_t sharers)
    : loop_(loop), providers_(providers), options_(options), site_(std::move(site)), sharers_(sharers) {
  try {
    if (const auto own = site_.address ? find_interface(*site_.address) : std::nullopt)
      prefix_length_ = own->prefix_length;
    findings_ = examine_host(question_for(options.provider, config_for(Role::DatagramPort))).findings;
    if (first_error(findings_) == nullptr) open_nodes();
  } catch (const std::exception& thrown) {
    add_finding(unless_out_of_descriptors(finding_of(thrown)));
  }
  broken_ = first_error(findings_) != nullptr;
}

NodeConfig LocalPort::config_for(Role role) const {
  const bool by_device = !site_.address || abilities_.opens_ports_by_name();
  return {.role = role,
          .source = site_.by_lid ? std::nullopt : site_.address,
          .device = by_device ? site_.device : "",
          .device_port = by_device ? site_.port : std::nullopt,
          .pkey = options_.pkey,
          .plan = {.size = probe_size},
          .timeout = options_.timeout};
}

void LocalPort::open_nodes() {
  if (!site_.address && (!abilities_.rdma || site_.device.empty())) {
    fail(error(cause::no_rdma_on_interface, "No port that the list names has an IP address.",
               "Give the port's interface an address; `fabcheck info` names it."));
  }
  const std::uint64_t memory =
      !abilities_.rdma ? UINT64_MAX : lockable_bytes().value_or(UINT64_MAX) / sharers_;
  const auto flows =
      static_cast<std::uint32_t>(std::clamp<std::uint64_t>(memory / memory_for_a_flow, 1, options_.flows));

  NodeConfig inbox = config_for(Role::DatagramPort);
  inbox.queues = {.send_depth = 1,
                  .receive_depth = 2048,
                  .buffer_size = memory >= memory_for_whole_datagrams ? 0 : 2 * probe_size,
                  .sharers = 4 * sharers_};
  NodeConfig outlet = inbox;
  outlet.queues = {
      .send_depth = 16, .receive_depth = 0, .sharers = 8 * flows * sharers_, .for_latency = true};
  open(Carrier::Datagram, options_.provider, inbox, outlet, flows);
  if (abilities_.rdma && site_.address) {
    const auto plain = [&](const NodeConfig& config) {
      return NodeConfig{
          .role = config.role, .source = site_.address, .plan = config.plan, .queues = config.queues};
    };
    open(Carrier::Udp, udp_provider, plain(inbox), plain(outlet), 1);
  }
  if (!options_.wants(Check::Multicast)) return;
  inbox.role = Role::MulticastReceiver;
  outlet.role = Role::MulticastSender;
  inbox.queues.receive_depth = 4096;
  // Of a full-size probe, only the start is kept and checked.
  inbox.queues.buffer_size = probe_size;
  for (NodeConfig* config : {&inbox, &outlet}) {
    config->groups = {group_for(options_, site_.address)};
    config->port = options_.port;
  }
  open(Carrier::Multicast, options_.provider, inbox, outlet, std::min(flows, most_multicast_flows));
}

void LocalPort::open(Carrier carrier, const std::string& provider, const NodeConfig& inbox, NodeConfig outlet,
                     std::uint32_t outlets) {
  Nodes& nodes = by_carrier_[static_cast<std::size_t>(carrier)];
  const auto add = [&](const NodeConfig& config) {
    return &nodes_.emplace_back(loop_, config, providers_[provider].create_backend(config));
  };
  try {
    nodes.inbox = add(inbox);
    for (std::uint32_t flow = 1; flow <= outlets; ++flow) {
      outlet.path.flow_label = flow;
      nodes.outlets.push_back(add(outlet));
    }
  } catch (const Failure& failure) {
    if (failure.finding().cause != cause::unsupported) throw;
    Finding finding = failure.finding();
    finding.severity = Severity::Warning;
    add_finding(std::move(finding));
  }
}

bool LocalPort::is_settled() const {
  return std::all_of(nodes_.begin(), nodes_.end(), [](const Node& node) { return node.is_settled(); });
}

void LocalPort::take_stock() {
  if (const Node* port = inbox(Carrier::Datagram)) facts_ = port->facts();
  for (const Carrier carrier : {Carrier::Datagram, Carrier::Multicast, Carrier::Udp}) {
    Nodes& nodes = by_carrier_[static_cast<std::size_t>(carrier)];
    if (nodes.inbox == nullptr) continue;
    const std::size_t wanted = nodes.outlets.size();
    const Node* first_outlet = nodes.outlets.front();
    std::erase_if(nodes.outlets, [](const Node* node) { return !node->was_ready(); });
    if (!nodes.inbox->was_ready() || nodes.outlets.empty()) {
      note_failure(carrier, nodes.inbox->was_ready() ? *first_outlet : *nodes.inbox);
      nodes = {};
    } else if (carrier == Carrier::Datagram && nodes.outlets.size() < options_.flows) {
      add_finding(warning(
          wanted < options_.flows ? cause::memlock_limit : cause::resource_limit,
          fmt::format("There is room for only {} of {} QPs, so a bad member of an ECMP group may be missed.",
                      nodes.outlets.size(), options_.flows),
          "Raise the limits on locked memory and open files."));
    }
  }
  if (const Node* member = inbox(Carrier::Multicast)) multicast_mtu_ = multicast_mtu_of(*member);
}

void LocalPort::note_failure(Carrier carrier, const Node& node) {
  const Findings problems = node.findings();
  // Without plain UDP the other checks still work, and a broken port need only be named once.
  if (carrier == Carrier::Udp || broken_ || problems.empty()) return;
  Finding problem = problems.front();
  if (problem.cause == cause::unsupported) {
    problem.severity = Severity::Warning;
    const bool asked_for =
        carrier == Carrier::Multicast || options_.wants(Check::Ud) || options_.wants(Check::Pkey);
    if (asked_for) add_finding(std::move(problem));
    return;
  }
  for (Finding& finding : explain_failure(problem, options_.provider, node.config(), node.facts()))
    add_finding(std::move(finding));
  broken_ = carrier == Carrier::Datagram;
}

bool LocalPort::is_sound() const {
  const Node* port = inbox(Carrier::Datagram);
  return !broken_ && (port == nullptr || (port->state() == State::Ready && port->recoveries() == 0));
}

control::Carriers LocalPort::carriers() const {
  control::Carriers carriers;
  for (const Carrier carrier : {Carrier::Udp, Carrier::Datagram, Carrier::Multicast}) {
    if (is_sound() && inbox(carrier) != nullptr && !inbox(carrier)->has_ended()) carriers.add(carrier);
  }
  return carriers;
}

control::Contact LocalPort::contact() const {
  control::Contact contact{.carriers = carriers(),
                           .address = site_.address ? site_.address->text() : "",
                           .qpn = facts_.local.qpn,
                           .mtu = facts_.port ? facts_.port->active_mtu : 0,
                           .flows = static_cast<std::uint32_t>(outlets(Carrier::Datagram).size()),
                           .multicast_flows = static_cast<std::uint32_t>(outlets(Carrier::Multicast).size())};
  contact.level = control::own_level;
  contact.prefix_length = prefix_length_;
  contact.multicast_mtu = multicast_mtu_;
  contact.needs_no_ipoib = site_.by_lid;
  if (facts_.gid && facts_.port->transport == Transport::InfiniBand) {
    contact.gid = facts_.gid->gid.text();
    contact.lid = facts_.port->lid;
  }
  if (const Node* udp = inbox(Carrier::Udp)) {
    contact.udp_port = static_cast<std::uint16_t>(udp->facts().local.qpn);
    contact.udp_mtu = udp->facts().port->active_mtu;
  }
  return contact;
}

Endpoint LocalPort::endpoint() const {
  Endpoint endpoint =
      facts_.port ? endpoint_of(facts_) : Endpoint{.device = site_.device, .port = site_.port};
  if (site_.address) endpoint.address = site_.address->text();
  const std::vector<Node*>& senders = outlets(Carrier::Datagram);
  endpoint.inline_size = senders.empty() ? std::nullopt : senders.front()->facts().inline_size;
  return endpoint;
}

Findings LocalPort::findings() const {
  Findings findings = findings_;
  // One port that fails during the run takes all its nodes along, in various words. The first has the best.
  for (const Carrier carrier : {Carrier::Datagram, Carrier::Multicast}) {
    if (inbox(carrier) == nullptr) continue;
    std::vector<Node*> nodes = outlets(carrier);
    nodes.insert(nodes.begin(), inbox(carrier));
    for (const Node* node : nodes) {
      const Findings problems = node->findings();
      if (problems.empty()) continue;
      findings.push_back(problems.front());
      findings.back().severity = Severity::Error;
      return findings;
    }
  }
  return findings;
}

}  // namespace cm
