#include <fmt/format.h>

#include "core/text.hpp"
#include "device/counters.hpp"
#include "run/session.hpp"

namespace cm {
namespace {

Finding hidden_loss(const Counters& rise, std::uint64_t retransmissions, const Port& port) {
  Draft finding =
      warning(cause::loss,
              fmt::format("{} made {} during the run: RC hides loss by sending again.", port.name(),
                          count_of(retransmissions, "retransmission")),
              "The counters cover every QP of the port. If no other was busy, `fabcheck mesh` shows "
              "where packets are lost or delayed.")
          .likely();
  for (const auto& [name, count] : rise) {
    if (count > 0) finding.evidence.push_back({name, static_cast<std::int64_t>(count)});
  }
  return finding;
}

}  // namespace

PingPongResult run_ping_pong(EventLoop& loop, const TestOptions& options, const TestObserver& observer) {
  PingPongResult result;
  std::optional<std::uint64_t> retransmissions;
  Session session(loop, options, observer);
  result.run = session.conduct([&] {
    NodeConfig config = session.node_config(1);
    config.queues =
        queues_for_ping_pong(options.node.queues, options.traffic.size, config.queues.receive_depth);
    config.plan.tells_damage = true;
    session.connect(config, 1);
    session.stop_listening();
    if (!session.await_ready()) return;

    const Node& node = session.nodes().front();
    const std::optional<Hello> peer = node.facts().peer;
    const bool check = config.plan.check || (peer && peer->plan.check);
    std::vector<std::unique_ptr<Task>> tasks;
    tasks.push_back(
        std::make_unique<PingPong>(PingPongPlan{.is_client = is_client(config.role),
                                                .size = options.traffic.size,
                                                .count = options.traffic.count,
                                                .own_pattern = check && peer,
                                                .check = check,
                                                .timestamps = config.queues.features.timestamps,
                                                .timeout = options.traffic.timeout,
                                                .tells_damage = check && peer && peer->plan.tells_damage,
                                                .transport = node.facts().port->transport},
                                   [&node] { return node.peer_closed(); }));
    const auto& ping_pong = static_cast<const PingPong&>(*tasks.front());
    const Port port = *node.facts().port;
    if (session.run_tasks(std::move(tasks))) result.elapsed = ping_pong.elapsed();
    const Counters rise = session.counter_rise();
    retransmissions = retransmissions_in(rise);
    if (retransmissions > 0U) session.add_finding(hidden_loss(rise, *retransmissions, port));
    result.completion_gaps = ping_pong.completion_gaps();
    result.damaged_page = ping_pong.damaged_page();
  });
  if (result.run.flows.empty()) return result;
  // RC does not show the class that the peer's messages arrive with.
  Flow& outbound = result.run.flows.front();
  mark_flow(outbound, options.node.path.tos, session.nodes().front().facts().marking);
  outbound.retransmissions = retransmissions;
  return result;
}

}  // namespace cm
