#include "run/ignored_options.hpp"
#include "run/session.hpp"
#include "traffic/exchange.hpp"

namespace cm {
namespace {

void require_our_peer(const TrafficPlan& traffic, const PathFacts& facts) {
  if (facts.peer || !(traffic.duration || traffic.sweep || traffic.ping_pong)) return;
  fail(error(cause::unsupported,
             "--duration, --sweep and --ping-pong need cmkit at both ends, and the peer is stock udaddy.",
             "Run cmkit's udaddy there, or leave the option out."));
}

// Only its first datagram shows that the client got every answer; until then it may repeat a request.
void listen_until_heard(Session& session, const Presence& client, Timer& watch) {
  if (client.was_heard()) return session.stop_listening();
  watch.start(Clock::now() + 20ms, [&] { listen_until_heard(session, client, watch); });
}

}  // namespace

RunResult run_datagram(EventLoop& loop, const TestOptions& options, const TestObserver& observer) {
  Session session(loop, options, observer);
  return session.conduct([&] {
    const bool client = is_client(options.node.role);
    const std::size_t count = std::max(options.connections, options.tuning.threads);
    NodeConfig config = session.node_config(count);
    config.queues.for_latency = options.traffic.ping_pong || options.traffic.rate > 0 || !client;
    session.connect(config, count);
    if (!session.await_ready() || !config.plan.moves_data()) return;

    // The first QP to get there speaks for all.
    Chore announce_turn(loop, [&session, client, said = false]() mutable {
      if (!std::exchange(said, true)) session.announce(client ? Stage::Receiving : Stage::Replying);
    });
    std::vector<std::unique_ptr<Task>> tasks;
    Listening inbound{.joined = Clock::now(), .tos = options.node.path.tos};
    for (const Node& node : session.nodes()) {
      const std::optional<Hello>& peer = node.facts().peer;
      require_our_peer(options.traffic, node.facts());
      inbound.plan = session.traffic_for(node, 1.0 / static_cast<double>(count));
      if (!client && peer) inbound.plan.ping_pong = peer->plan.ping_pong;
      if (!client && inbound.plan.ping_pong && inbound.plan.rate > 0)
        session.add_finding(
            ignored_option("--rate", "the client has --ping-pong, so each reply leaves at once"));
      inbound.identity = session.identity_of(tasks.size());
      tasks.push_back(std::make_unique<Exchange>(client ? Exchange::Side::Client : Exchange::Side::Server,
                                                 inbound, peer && inbound.plan.size >= header_size,
                                                 [&] { announce_turn.post(); }));
    }
    Timer watch(loop);
    if (!client) listen_until_heard(session, *inbound.presence, watch);
    session.announce(client ? Stage::Sending : Stage::Receiving);
    session.run_tasks(std::move(tasks));
  });
}

}  // namespace cm
