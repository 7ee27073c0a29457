#include "mesh/member/port_load.hpp"

#include <fmt/format.h>

#include "core/cause.hpp"
#include "core/exhaustion.hpp"

namespace cm {
namespace {

// With less, the queues would be so short that they set the rate, and not the link.
constexpr std::uint64_t memory_for_load = 32 << 20;
// Each of its three large queues gets so small a part of the port's memory.
constexpr std::uint32_t load_sharers = 6;
// A jumbo frame. Loopback allows 64 KiB, of which a socket holds only a few.
constexpr std::uint32_t largest_flood_datagram = 9216;

}  // namespace

PortLoad::PortLoad(EventLoop& loop, MemberRail& rail, std::uint32_t token, std::uint32_t first_pass)
    : loop_(loop), rail_(rail), token_(token), pass_(first_pass) {
  if (!port_.is_sound()) return;
  if (port_.lockable() < memory_for_load) {
    port_.add_finding(
        error(cause::memlock_limit,
              fmt::format("--load must lock {} MiB for each port, and this host has {} under test.",
                          memory_for_load >> 20, port_.sharers()),
              advice_for(cause::memlock_limit)));
    return;
  }
  if (rail_.unicast_prober() != nullptr) {
    inbox_ =
        open_node({.send_depth = 1, .receive_depth = 8192, .sharers = load_sharers * port_.sharers()}, 0);
    if (!inbox_) return;
    datagrams_.emplace(loop_, *inbox_, token_, /*gives_credit=*/false);
    expect(pass_);
  }
  if (rail_.connector)
    rail_.connector->pass_on_floods(
        [this](std::unique_ptr<Backend> backend) { take_call(std::move(backend)); });
  is_ready_ = true;
}

PortLoad::~PortLoad() {
  if (rail_.connector) rail_.connector->pass_on_floods({});
}

control::LoadPort PortLoad::describe() {
  return {is_ready_, inbox_ ? inbox_->facts().local.qpn : 0};
}

std::unique_ptr<Node> PortLoad::open_node(const QueueOptions& queues, std::uint32_t flow_label) {
  NodeConfig config = port_.config_for(Role::DatagramPort);
  config.queues = queues;
  config.path.flow_label = flow_label;
  try {
    auto node = std::make_unique<Node>(loop_, config, port_.provider().create_backend(config));
    loop_.run_until([&] { return node->is_settled(); });
    if (node->was_ready()) return node;
    for (Finding& finding : node->findings()) port_.add_finding(std::move(finding));
  } catch (const std::exception& thrown) {
    port_.add_finding(finding_of(thrown));
  }
  return nullptr;
}

Node* PortLoad::outlet(std::uint32_t flow) {
  if (!inbox_ || flow >= control::most_load_flows) return nullptr;
  const auto [entry, is_new] = outlets_.try_emplace(flow);
  if (is_new)
    entry->second = open_node({.send_depth = 256,
                               .receive_depth = 0,
                               .sharers = load_sharers * control::most_load_flows * port_.sharers()},
                              flow + 1);
  return entry->second.get();
}

// The sender too keeps each message, or a credit could be overwritten while it is read.
NodeConfig PortLoad::for_flood(NodeConfig config) const {
  const bool sends = is_client(config.role);
  config.plan = {.size = control::connected_flood_size, .count = 1, .token = token_};
  config.queues = {.send_depth = sends ? 32U : 4U,
                   .receive_depth = sends ? 32U : 256U,
                   .batch = 8,
                   .buffer_size = control::connected_flood_size,
                   .sharers = load_sharers * port_.sharers(),
                   .keeps_each_message = true};
  return config;
}

void PortLoad::take_call(std::unique_ptr<Backend> backend) {
  if (called_) return;
  called_ =
      std::make_unique<Node>(loop_, for_flood(port_.config_for(Role::ConnectedServer)), std::move(backend));
  connection_.emplace(loop_, *called_, token_, /*gives_credit=*/true);
  const auto held = called_->lock();
  connection_->task.expect(pass_, control::flood_time);
}

// Returns the node to send on. Throws if there is no way to the peer.
Node& PortLoad::aim(const control::LoadOrder& order, std::uint8_t tos, Flood& flood) {
  const auto require = [](bool holds) {
    if (!holds) fail(error(cause::untested, "This port cannot send to that peer.", ""));
  };
  require(is_ready_);
  if (flood.needs_credit) {
    const std::optional<NodeConfig> usual =
        rail_.connector ? rail_.connector->config_to(order.peer, tos) : std::nullopt;
    require(usual.has_value());
    const NodeConfig config = for_flood(*usual);
    caller_ = std::make_unique<Node>(loop_, config, port_.provider().create_backend(config));
    flood.size = control::connected_flood_size;
    return *caller_;
  }
  Node* node = outlet(order.flow);
  require(node != nullptr && node->channel() != nullptr);
  std::optional<QueueAddress> address = rail_.unicast_prober()->address_of(order.peer, tos);
  require(address.has_value());
  address->qpn = order.qpn;
  flood.destination = node->channel()->destination_for(*address, tos);
  flood.size = std::min(rail_.unicast_prober()->largest_size(order.peer), largest_flood_datagram);
  return *node;
}

void PortLoad::start_sending(const control::LoadOrder& order, std::uint32_t pass, std::uint8_t tos) {
  Flood flood{.token = token_,
              .mark = {pass, rail_.position},
              .length = control::flood_time,
              .needs_credit = order.qpn == 0};
  sent_ = {};
  try {
    Node& node = aim(order, tos, flood);
    if (order.bits_per_second > 0)
      flood.rate = std::max(static_cast<double>(order.bits_per_second) / (8.0 * flood.size), 1.0);
    sent_.size = flood.size;
    outflow_.emplace(loop_, node, flood);
  } catch (const std::exception& thrown) {
    sent_.failure = finding_of(thrown).message;
  }
}

control::FloodSent PortLoad::stop_sending() {
  if (!outflow_) return sent_;
  Findings problems = outflow_->thread.stop();
  const FloodSender& sender = outflow_->task;
  const auto thousandths = [](double share) { return static_cast<std::uint16_t>(share * 1000); };
  sent_.sent = sender.totals().sent;
  sent_.blocked = thousandths(sender.delays().blocked);
  sent_.starved = thousandths(sender.delays().starved);
  sent_.stalled = thousandths(sender.delays().stalled);
  if (problems.empty()) problems = outflow_->node.findings();
  if (!sender.ran_to_its_end())
    sent_.failure = problems.empty() ? "It was cut short." : problems.front().message;
  outflow_.reset();
  caller_.reset();
  return sent_;
}

control::FloodCounted PortLoad::count_from(std::uint32_t peer) {
  std::optional<Running<FloodCounter>>& counter = connection_ ? connection_ : datagrams_;
  if (!counter) return {};
  const auto held = counter->node.lock();
  const FloodCounter::Count count = counter->task.count_from(peer);
  return {count.received, count.corrupt, static_cast<std::uint64_t>(count.bits_per_second),
          counter->task.overflowed()};
}

void PortLoad::expect(std::uint32_t pass) {
  pass_ = pass;
  connection_.reset();
  called_.reset();
  if (!datagrams_) return;
  const auto held = inbox_->lock();
  datagrams_->task.expect(pass, control::flood_time);
}

}  // namespace cm
