// What the three small tests share: bringing nodes up, running a task on each, and the verdict.
#pragma once

#include "device/counters.hpp"
#include "run/test.hpp"

namespace cm {

class Session {
 public:
  /// All three must outlive it.
  Session(EventLoop& loop, const TestOptions& options, const TestObserver& observer);
  ~Session();

  /// Runs `test`, which may throw; then closes the nodes and judges the run.
  RunResult conduct(const std::function<void()>& test);

  Provider& provider();
  /// The options' node, with the plan and the queues for a run of `nodes` nodes.
  NodeConfig node_config(std::size_t nodes) const;
  void add_node(NodeConfig config);
  /// Adds a node for each of `count` connections, as the client or as the server.
  void connect(const NodeConfig& config, std::size_t count);
  /// A server goes on listening after `connect`, to answer a request that is repeated.
  void stop_listening();
  /// False if a node failed, or the run was interrupted.
  bool await_ready();
  std::deque<Node>& nodes() { return nodes_; }

  /// The options' traffic for a ready node that carries `share` of the rate.
  TrafficPlan traffic_for(const Node& node, double share) const;
  /// Tells this process's QPs from all others that answer a sender.
  std::uint64_t identity_of(std::size_t node) const { return std::uint64_t{process_} << 32 | node; }
  /// One task for each node, in order. True if all ran to their end.
  bool run_tasks(std::vector<std::unique_ptr<Task>> tasks);

  void announce(Stage stage) const;
  void add_finding(Finding finding) { add_once(findings_, std::move(finding)); }

  /// How the port's counters have risen since `run_tasks` began.
  Counters counter_rise() const { return counters_ ? counters_->rise() : Counters(); }

 private:
  void add_node(NodeConfig config, std::unique_ptr<Backend> backend);
  void accept(const NodeConfig& config, std::size_t count);
  void tick(std::size_t ticker, Timer& timer, TimePoint began, std::uint64_t number);
  Outcome gather();
  Findings judge(std::vector<Flow>& flows) const;
  Findings explained(Findings findings) const;
  void close_nodes(bool in_order);

  EventLoop& loop_;
  const TestOptions& options_;
  const TestObserver& observer_;
  std::uint32_t process_ = 0;
  std::unique_ptr<Provider> provider_;
  std::unique_ptr<Listener> listener_;
  std::optional<Finding> listener_failure_;
  // Requests beyond the count are refused only after the others are answered, since an answer tells the
  // client how the two ends differ and a refusal does not.
  std::optional<std::vector<std::unique_ptr<Backend>>> surplus_;
  std::deque<Node> nodes_;
  std::vector<std::unique_ptr<Task>> tasks_;
  Node* failed_ = nullptr;
  Findings findings_;
  std::optional<CounterWatch> counters_;
};

}  // namespace cm
