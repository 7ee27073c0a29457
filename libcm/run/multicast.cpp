#include "run/explain.hpp"
#include "run/session.hpp"
#include "traffic/receiver.hpp"
#include "traffic/sender.hpp"

#include <fmt/format.h>
#include "provider/providers.hpp"

namespace cm {
namespace {

using Groups = std::vector<Address>;

void require_groups(const TestOptions& options) {
  const Address& first = options.node.groups.front();
  if (first.is_any() && options.groups == 1) return;  // The subnet manager chooses one.
  for (const Address& group : {first, first.plus(options.groups - 1)}) {
    if (group.is_multicast()) continue;
    fail(error(cause::bad_argument, fmt::format("{} is not a multicast address.", group.text()),
               group == first
                   ? "Give a group from 224.0.0.0 to 239.255.255.255, such as 239.1.1.1, or one in ff00::/8."
                   : "Start from a lower group, or use fewer --groups."));
  }
}

// The groups of each node. Threads divide the groups if there are enough; else each gets a QP in all of them.
std::vector<Groups> deal_groups(const TestOptions& options, std::uint32_t groups_per_node) {
  const std::uint32_t threads = options.tuning.threads;
  const std::uint32_t sets = groups_per_node == 1 ? options.groups : options.groups >= threads ? threads : 1;
  const std::uint32_t copies = std::max(options.connections, (threads + sets - 1) / sets);
  constexpr std::uint64_t most_nodes = 1 << 16;
  if (std::uint64_t{sets} * copies > most_nodes) {
    fail(error(cause::resource_limit, fmt::format("That takes more than {} QPs or sockets.", most_nodes),
               "Use a smaller -c or --groups."));
  }
  std::vector<Groups> dealt(sets);
  for (std::uint32_t group = 0; group < options.groups; ++group) {
    dealt[std::uint64_t{group} * sets / options.groups].push_back(options.node.groups.front().plus(group));
  }
  dealt.reserve(std::size_t{sets} * copies);
  for (std::size_t at = 0; dealt.size() < std::size_t{sets} * copies; ++at) dealt.push_back(dealt[at]);
  return dealt;
}

std::string group_name(const Node& node, std::size_t position) {
  const Address& asked = node.config().groups[position];
  return asked.is_any() ? node.facts().groups[position].gid.text() : asked.text();
}

std::unique_ptr<Task> sender_on(const Node& node, TrafficPlan traffic) {
  Sending sending{.plan = traffic, .tos = node.config().path.tos};
  for (std::size_t at = 0; at < node.config().groups.size(); ++at)
    sending.groups.push_back(group_name(node, at));
  return std::make_unique<Sender>(std::move(sending));
}

std::unique_ptr<Task> receiver_on(const Node& node, Listening listening) {
  // No stock sender speaks UDP, so there only our own short messages lack a header.
  const bool all_marked = node.facts().port->transport == Transport::Ip && listening.plan.size >= header_size;
  listening.unmarked = all_marked || listening.plan.sweep ? Unmarked::None : Unmarked::OfTheSize;
  for (std::size_t at = 0; at < node.config().groups.size(); ++at) {
    listening.groups.emplace_back(node.facts().groups[at].gid, group_name(node, at));
  }
  listening.joined = node.ready_since();
  listening.join_time = node.join_time();
  return std::make_unique<Receiver>(std::move(listening));
}

}  // namespace

RunResult run_multicast(EventLoop& loop, const TestOptions& options, const TestObserver& observer) {
  Session session(loop, options, observer);
  GroupMtu group_mtu([&](Finding warning) { session.add_finding(std::move(warning)); });
  return session.conduct([&] {
    require_groups(options);
    const bool sends = options.node.role == Role::MulticastSender;
    const std::vector<Groups> dealt =
        deal_groups(options, abilities_of(options.provider).rdma ? session.provider().groups_per_node() : 1);
    NodeConfig config = session.node_config(dealt.size());
    if (sends && options.traffic.receivers == 0) config.queues.receive_depth = 0;
    if (!sends) config.queues.send_depth = std::min(config.queues.send_depth, 32U);
    config.queues.for_latency = options.traffic.rate > 0;
    session.announce(Stage::Joining);
    std::size_t streams = 0;
    for (const Groups& groups : dealt) {
      config.groups = groups;
      if (streams == 0) config.query_group_mtu = group_mtu.query_for(config);
      session.add_node(config);
      streams += groups.size();
    }
    if (!session.await_ready() || !config.plan.moves_data()) return;
    // Switches learn of a join some time after it is done.
    if (sends && options.traffic.receivers == 0 && !loop.run_for(options.settle)) return;

    session.announce(sends ? Stage::Sending : Stage::Receiving);
    std::vector<std::unique_ptr<Task>> tasks;
    Listening listening{.tos = options.node.path.tos};
    for (const Node& node : session.nodes()) {
      listening.plan = session.traffic_for(
          node, static_cast<double>(node.config().groups.size()) / static_cast<double>(streams));
      listening.identity = session.identity_of(tasks.size());
      tasks.push_back(sends ? sender_on(node, listening.plan) : receiver_on(node, listening));
    }
    session.run_tasks(std::move(tasks));
  });
}

}  // namespace cm
