#include "mesh/member/local_port.hpp"

#include <fmt/format.h>

#include "core/exhaustion.hpp"
#include "core/text.hpp"
#include "device/machine_limits.hpp"
#include "device/quirks.hpp"
#include "provider/path_finder.hpp"
#include "run/explain.hpp"
#include "traffic/probe.hpp"

namespace cm {
namespace {

constexpr std::uint32_t most_multicast_flows = 4;
constexpr std::uint64_t memory_for_whole_datagrams = 64 << 20;

// The host check knows only of RDMA devices and of addresses.
void require_address(const Site& site, const ProviderAbilities& abilities) {
  if (site.address || site.by_lid) return;
  if (!site.netdev.empty()) {
    fail(error(cause::no_rdma_on_interface, fmt::format("The interface {} has no IP address.", site.netdev),
               "Give it one."));
  }
  if (!abilities.rdma && !site.device.empty()) {
    fail(error(cause::no_device,
               fmt::format("There is no interface {}, and no RDMA device of that name with an address.",
                           site.device),
               "`ip address` lists the interfaces."));
  }
}

}  // namespace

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

Provider& Providers::operator[](const std::string& name) {
  std::unique_ptr<Provider>& provider = made_[name];
  if (!provider) provider = make_provider(name, loop_);
  return *provider;
}

LocalPort::LocalPort(EventLoop& loop, Providers& providers, const MeshOptions& options, const HostRails& host,
                     Site site)
    : loop_(loop),
      providers_(providers),
      options_(options),
      host_(host.evidence),
      site_(std::move(site)),
      sharers_(static_cast<std::uint32_t>(host.sites.size())) {
  try {
    require_address(site_, abilities_);
    const bool is_known =
        abilities_.rdma && (!site_.address || host.evidence.find_address(*site_.address) != nullptr);
    findings_ = examine_host(question_for(options.provider, config_for(Role::DatagramPort)),
                             is_known ? &host.evidence : nullptr)
                    .findings;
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
          .keeps_to_interface = site_.has_own_wire,
          .plan = {.size = probe_size},
          .timeout = options_.timeout};
}

std::uint64_t LocalPort::lockable() const {
  return !abilities_.rdma ? UINT64_MAX : lockable_bytes().value_or(UINT64_MAX) / sharers_;
}

// With its share of the port's other queues. An adapter's smallest QP locks six pages.
std::uint64_t LocalPort::memory_for_a_flow() const {
  return site_.rdma_port && quirks_of(*site_.rdma_port).pins_queues ? 128 << 10 : 32 << 10;
}

LocalPort::Blueprint LocalPort::blueprint() const {
  const std::uint64_t memory = lockable();
  const auto flows =
      static_cast<std::uint32_t>(std::clamp<std::uint64_t>(memory / memory_for_a_flow(), 1, options_.flows));

  NodeConfig inbox = config_for(Role::DatagramPort);
  inbox.queues = {.send_depth = 1,
                  .receive_depth = 2048,
                  .buffer_size = memory >= memory_for_whole_datagrams ? 0 : 2 * probe_size,
                  .sharers = 4 * sharers_};
  NodeConfig outlet = inbox;
  outlet.queues = {
      .send_depth = 16, .receive_depth = 0, .sharers = 8 * flows * sharers_, .for_latency = true};
  return {inbox, outlet, flows};
}

void LocalPort::open_nodes() {
  if (!site_.address && (!abilities_.rdma || site_.device.empty())) {
    fail(error(cause::no_rdma_on_interface, "No port that the list names has an IP address.",
               "Give the port's interface an address; `fabcheck info` names it."));
  }
  const auto [inbox, outlet, flows] = blueprint();
  open(Carrier::Datagram, options_.provider, inbox, outlet, flows);
  if (abilities_.rdma && site_.address) {
    const auto plain = [&](const NodeConfig& config) {
      return NodeConfig{.role = config.role,
                        .source = site_.address,
                        .keeps_to_interface = site_.has_own_wire,
                        .plan = config.plan,
                        .queues = config.queues};
    };
    open(Carrier::Udp, udp_provider, plain(inbox), plain(outlet), 1);
  }
}

void LocalPort::join_group() {
  if (!std::exchange(waits_to_join_, false)) return;
  has_joined_ = true;
  before_join_ = {nodes_.size(), findings_.size()};
  auto [inbox, outlet, flows] = blueprint();
  inbox.role = Role::MulticastReceiver;
  outlet.role = Role::MulticastSender;
  inbox.queues.receive_depth = 4096;
  // Of a full-size probe, only the start is kept and checked.
  inbox.queues.buffer_size = probe_size;
  for (NodeConfig* config : {&inbox, &outlet}) {
    config->groups = {group_for(options_, site_.address)};
    config->port = options_.port;
  }
  try {
    open(Carrier::Multicast, options_.provider, inbox, outlet, std::min(flows, most_multicast_flows));
  } catch (const std::exception& thrown) {
    add_finding(unless_out_of_descriptors(finding_of(thrown)));
    broken_ = true;
  }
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
  if (has_joined_) {
    take_stock_of(Carrier::Multicast);
    if (const Node* member = inbox(Carrier::Multicast)) multicast_mtu_ = multicast_mtu_of(*member);
    lasting_findings_ = findings_.size();
    return;
  }
  if (const Node* port = inbox(Carrier::Datagram)) facts_ = port->facts();
  take_stock_of(Carrier::Datagram);
  take_stock_of(Carrier::Udp);
  waits_to_join_ = !broken_ && options_.wants(Check::Multicast);
  if (facts_.port) link_.emplace(*facts_.port, site_.netdev, host_);
  if (facts_.port && abilities_.rdma) {
    if (!quirks_of(*facts_.port).overruns.empty() && !options_.watch) drops_.emplace(*facts_.port);
    if (!broken_ && facts_.port->transport == Transport::Roce && site_.address) find_priorities();
  }
  lasting_findings_ = findings_.size();
}

bool LocalPort::has_lost(Carrier carrier) const {
  if (inbox(carrier) == nullptr)
    return carrier == Carrier::Multicast ? first_error(findings_) != nullptr : broken_;
  return broken_ || inbox(carrier)->has_ended() || std::ranges::any_of(outlets(carrier), &Node::has_ended);
}

void LocalPort::leave_group() {
  if (!std::exchange(has_joined_, false)) return;
  by_carrier_[static_cast<std::size_t>(Carrier::Multicast)] = {};
  while (nodes_.size() > before_join_.first) nodes_.pop_back();
  findings_.resize(before_join_.second);
  lasting_findings_ = findings_.size();
  waits_to_join_ = true;
}

std::uint64_t LocalPort::end_interval() {
  findings_.resize(lasting_findings_);
  LinkWatch::Stretch stretch = link_ ? link_->end_stretch() : LinkWatch::Stretch();
  interval_errors_ = std::move(stretch.errors);
  return stretch.link_downs;
}

// It hangs on the interface and not on the peer, so the route to the port itself tells.
void LocalPort::find_priorities() {
  PathFinder finder(loop_);
  std::set<std::uint8_t> classes = options_.classes;
  classes.insert(0);
  for (const std::uint8_t tos : classes) {
    const PathAnswer answer =
        finder.await({.source = *site_.address, .destination = *site_.address, .tos = tos});
    if (answer.was_found()) priorities_[tos] = answer.path.sl;
    if (answer.was_found() || tos == 0) continue;
    add_finding(warning(
        cause::untested,
        fmt::format("The classes go on VLAN priority 0, since their own is not known: {}.", answer.problem),
        "That matters only where switches trust the VLAN priority. `fabcheck doctor` checks the connection "
        "manager, which tells it."));
  }
}

void LocalPort::take_stock_of(Carrier carrier) {
  Nodes& nodes = by_carrier_[static_cast<std::size_t>(carrier)];
  if (nodes.inbox == nullptr) return;
  const std::size_t wanted = nodes.outlets.size();
  const Node* first_outlet = wanted > 0 ? nodes.outlets.front() : nodes.inbox;
  std::erase_if(nodes.outlets, [](const Node* node) { return !node->was_ready(); });
  if (!nodes.inbox->was_ready() || nodes.outlets.empty()) {
    note_failure(carrier, nodes.inbox->was_ready() ? *first_outlet : *nodes.inbox);
    nodes = {};
  } else if (carrier == Carrier::Datagram && nodes.outlets.size() < options_.flows) {
    const std::uint64_t needed_kib = memory_for_a_flow() * options_.flows * sharers_ / 1024;
    const bool on_infiniband = facts_.port->transport == Transport::InfiniBand;
    add_finding(
        warning(wanted < options_.flows ? cause::memlock_limit : cause::resource_limit,
                fmt::format("There is room for only {} of {} QPs{}.", nodes.outlets.size(), options_.flows,
                            on_infiniband ? "" : ", so a bad member of an ECMP group may be missed"),
                wanted < options_.flows
                    ? fmt::format("For all of them on {}, let the process lock {} KiB: `ulimit -l {}`.",
                                  count_of(sharers_, "port"), needed_kib, needed_kib)
                    : "Raise the limits on locked memory and open files."));
  }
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
  return !broken_ &&
         (port == nullptr || (port->state() == State::Ready && (port->recoveries() == 0 || options_.watch)));
}

control::Carriers LocalPort::carriers() const {
  control::Carriers carriers;
  for (const Carrier carrier : {Carrier::Udp, Carrier::Datagram, Carrier::Multicast}) {
    if (is_sound() && inbox(carrier) != nullptr && !inbox(carrier)->has_ended()) carriers.add(carrier);
  }
  return carriers;
}

// The speed of a port that did not open may be the reason.
LinkSpeed LocalPort::speed() const {
  return link_ ? link_->speed() : abilities_.rdma ? site_.rdma_port.value_or(Port()).link : LinkSpeed();
}

control::Contact LocalPort::contact() const {
  control::Contact contact{.carriers = carriers(),
                           .address = site_.address ? site_.address->text() : "",
                           .qpn = facts_.local.qpn,
                           .mtu = facts_.port ? facts_.port->active_mtu : 0,
                           .flows = static_cast<std::uint32_t>(outlets(Carrier::Datagram).size()),
                           .multicast_flows = static_cast<std::uint32_t>(outlets(Carrier::Multicast).size())};
  contact.level = control::own_level;
  contact.prefix_length = site_.prefix_length;
  contact.multicast_mtu = multicast_mtu_;
  contact.needs_no_ipoib = site_.by_lid;
  contact.rate_mbps = static_cast<std::uint32_t>(speed().rate_gbps.value_or(0) * 1000);
  contact.waits_to_join = waits_to_join_;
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
  if (!facts_.port && site_.rdma_port) endpoint = spare_port_of(*site_.rdma_port, {}).endpoint;
  if (endpoint.device.empty() && !abilities_.rdma) endpoint.device = site_.netdev;
  endpoint.link = speed();
  if (link_) link_->describe(endpoint);
  endpoint.far_end = site_.far_end;
  endpoint.netdev = site_.netdev;
  if (site_.address) endpoint.address = site_.address->text();
  const std::vector<Node*>& senders = outlets(Carrier::Datagram);
  endpoint.inline_size = senders.empty() ? std::nullopt : senders.front()->facts().inline_size;
  return endpoint;
}

// One port that fails during the run takes all its nodes along, in various words. The first has the best.
std::optional<Finding> LocalPort::failure_in_run() const {
  for (const Carrier carrier : {Carrier::Datagram, Carrier::Multicast}) {
    if (inbox(carrier) == nullptr) continue;
    std::vector<Node*> nodes = outlets(carrier);
    nodes.insert(nodes.begin(), inbox(carrier));
    for (const Node* node : nodes) {
      Findings problems = node->findings();
      if (problems.empty() || (options_.watch && node->state() == State::Ready)) continue;
      problems.front().severity = Severity::Error;
      return problems.front();
    }
  }
  return std::nullopt;
}

Findings LocalPort::findings() const {
  Findings findings = findings_;
  const std::optional<Finding> failure = failure_in_run();
  if (failure) findings.push_back(*failure);
  if (const std::uint64_t drops = drops_ ? overruns_in(drops_->rise_so_far()).value_or(0) : 0; drops > 0) {
    findings.push_back(warning(cause::receiver_overrun,
                               fmt::format("{} dropped {} for lack of a posted receive.", facts_.port->name(),
                                           count_of(drops, "packet")),
                               "They may be another program's.")
                           .with("adapter_drops", drops)
                           .likely());
  }
  // A link that was seen to go down needs no counter to say so.
  if (!link_ || (failure && failure->cause == cause::port_down)) return findings;
  if (auto errors = options_.watch ? interval_errors_ : link_->errors())
    findings.push_back(std::move(*errors));
  return findings;
}

}  // namespace cm
