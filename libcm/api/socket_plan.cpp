#include "api/socket_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "api/arguments.hpp"
#include "core/text.hpp"
#include "provider/providers.hpp"
#include "run/ignored_options.hpp"

namespace cm {
namespace {

constexpr std::uint32_t largest_udp_payload = 65535;
constexpr std::uint32_t usual_rc_message = 4096;
constexpr std::uint16_t udaddy_port = 7174;
constexpr std::uint16_t pingpong_port = 18515;

void check_tunables(const Tunables& tunables, Role role) {
  require_range(tunables.message_size, 1, is_connected(role) ? 1 << 30 : largest_udp_payload, "message_size");
  require_range(tunables.send_depth, 1, 65536, "send_depth");
  require_range(tunables.batch, 1, 1024, "batch");
  require_range(tunables.inline_size, 0, 4096, "inline_size");
  require_range(tunables.service_level, 0, 15, "service_level");
  require_range(tunables.hop_limit, 1, 255, "hop_limit");
  require_range(tunables.device_port, 1, 255, "device_port");
}

template <class Options>
SocketPlan common_plan(const Options& options, Role role, bool receives) {
  const Tunables& tunables = options.tunables;
  check_tunables(tunables, role);
  require_range(options.queue_depth, 1, 65536, "queue_depth");
  SocketPlan plan{.provider = provider_name(options.provider),
                  .wait_limit = checked_duration(options.wait_limit, 0ms, "wait_limit")};
  const bool rdma = abilities_of(plan.provider).rdma;
  // The kernel puts fragments together, so a UDP datagram can be larger than the MTU.
  const std::uint32_t datagram = !rdma && receives ? largest_udp_payload : 0;
  const std::uint32_t size = tunables.message_size.value_or(is_connected(role) ? usual_rc_message : datagram);
  plan.node = {.role = role,
               .source = checked_address(options.source, "source"),
               .device = tunables.device,
               .device_port = tunables.device_port,
               .gid_index = tunables.gid_index,
               .pkey = checked_partition(options.partition, tunables.pkey_index),
               .plan = {.size = size, .count = 0, .connections = 0},
               .path = {tunables.tos, tunables.service_level, tunables.hop_limit},
               .queues = {.send_depth = tunables.send_depth,
                          .receive_depth = receives ? options.queue_depth : 0,
                          .batch = tunables.batch,
                          .buffer_size = size,
                          .inline_size = tunables.inline_size,
                          .for_latency = !is_multicast(role),
                          .keeps_each_message = true,
                          .times_arrivals = !rdma},
               .timeout = checked_duration(options.timeout, 1ms, "timeout")};
  const char* const no_device = "the ip provider uses no RDMA device";
  if (!rdma && tunables.inline_size) plan.warnings.push_back(ignored_option("inline_size", no_device));
  if (!rdma && tunables.gid_index) plan.warnings.push_back(ignored_option("gid_index", no_device));
  return plan;
}

std::vector<Address> groups_of(const JoinOptions& options) {
  std::vector<Address> groups;
  std::set<Gid> seen;
  const auto add = [&](const std::string& text, std::string_view option) {
    const std::optional<Address> group = Address::parse(text);
    require_option(group && group->is_multicast(), option, "a multicast address such as 239.1.1.1");
    groups.push_back(*group);
    require_option(group->family() == groups.front().family(), option, "of the first group's family");
    require_option(seen.insert(group->gid()).second, option, "a new group");
  };
  require_option(options.groups.size() < most_listed_groups, "groups",
                 fmt::format("a list of fewer than {}", most_listed_groups));
  if (!options.group.empty() || options.groups.empty()) add(options.group, "group");
  for (std::size_t at = 0; at < options.groups.size(); ++at)
    add(options.groups[at], fmt::format("groups[{}]", at));
  return groups;
}

void add_senders(const std::vector<std::string>& senders, SocketPlan& plan) {
  NodeConfig& node = plan.node;
  require_option(senders.size() * node.groups.size() <= most_listed_groups, "senders",
                 fmt::format("a list that makes at most {} pairs with the groups", most_listed_groups));
  if (!senders.empty() && plan.sends && abilities_of(plan.provider).rdma) {
    fail(error(cause::unsupported, "Over RDMA, a group with `senders` can only receive.",
               "Send through a second group object, in the mode SendOnly."));
  }
  std::vector<ListedGroup> listed;
  for (const Address& group : node.groups) {
    if (senders.empty()) listed.push_back({group});
    for (const std::string& text : senders) {
      const std::optional<Address> sender = Address::parse(text);
      require_option(sender.has_value(), "senders", "a list of numeric addresses");
      require_source_for(group, *sender);
      listed.push_back({.group = group, .source = sender});
    }
  }
  node.set_groups(listed);
  if (const std::optional<Finding> warning = source_missing_warning(listed))
    plan.warnings.push_back(*warning);
}

}  // namespace

SocketPlan plan_of(const JoinOptions& options) {
  const bool sends = options.mode != JoinMode::Receive;
  std::vector<Address> groups = groups_of(options);
  SocketPlan plan = common_plan(options, sends ? Role::MulticastSender : Role::MulticastReceiver,
                                options.mode != JoinMode::SendOnly);
  NodeConfig& node = plan.node;
  require_option(!node.source || node.source->family() == groups.front().family(), "source",
                 "a numeric address of the group's family");
  require_range(options.port, 1, 65535, "port");
  plan.sends = sends;
  node.port = options.port;
  node.groups = std::move(groups);
  node.send_only = options.mode == JoinMode::SendOnly;
  if (plan.receives()) add_senders(options.senders, plan);
  if (!plan.receives() && !options.senders.empty())
    plan.warnings.push_back(ignored_option("senders", "this group only sends"));
  if (sends) return plan;
  node.queues.send_depth = 1;
  const Tunables& tunables = options.tunables;
  for (const auto& [given, option] : {std::pair(tunables.tos.has_value(), "tos"),
                                      {tunables.service_level.has_value(), "service_level"},
                                      {tunables.hop_limit.has_value(), "hop_limit"},
                                      {tunables.inline_size.has_value(), "inline_size"}}) {
    if (given) plan.warnings.push_back(ignored_option(option, "this group only receives"));
  }
  return plan;
}

SocketPlan plan_of(const PeerOptions& options, Role role) {
  SocketPlan plan = common_plan(options, role, true);
  plan.node.port = options.port.value_or(is_connected(role) ? pingpong_port : udaddy_port);
  if (is_server(role)) {
    require_option(options.host.empty(), "host", "for a listener, whose own address is `source`");
    return plan;
  }
  require_option(!options.host.empty(), "host", "the name or address of a server");
  require_range(plan.node.port, 1, 65535, "port");
  if (options.patience != 0ms) plan.node.patience = checked_duration(options.patience, 0ms, "patience");
  return plan;
}

Address choose_peer(const std::string& host, std::span<const Address> addresses, const NodeConfig& config) {
  if (addresses.empty()) {
    fail(error(cause::bad_argument, fmt::format("Cannot resolve \"{}\".", printable(host)),
               "Check the spelling, or give a numeric address."));
  }
  const auto found = std::ranges::find_if(addresses, [&](const Address& address) {
    return !config.source || address.family() == config.source->family();
  });
  require_option(found != addresses.end(), "source", "of the family of the host's address");
  require_option(!found->is_multicast() && !found->is_any(), "host", "the name or address of a server");
  return *found;
}

}  // namespace cm
