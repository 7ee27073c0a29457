#include "run/session.hpp"

#include <fmt/format.h>

#include <set>

#include "core/exhaustion.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "diagnosis/flows.hpp"
#include "provider/providers.hpp"
#include "run/explain.hpp"
#include "run/ignored_options.hpp"
#include "traffic/lag.hpp"
#include "traffic/payload.hpp"

namespace cm {
namespace {

// Deep enough for all that a stock receiver would post, and for a fast timed run as far as 2 MiB allow.
std::uint32_t receive_depth_for(const TestOptions& options, std::uint32_t buffer_size, std::size_t nodes) {
  const std::uint64_t senders =
      is_multicast(options.node.role) ? options.connections * options.traffic.senders : 1;
  const std::uint64_t whole_run =
      std::min<std::uint64_t>(options.traffic.count, 1 << 16) * senders * options.groups;
  const std::uint64_t affordable = (2 << 20) / ((buffer_size == 0 ? 4096 : buffer_size) + 64ULL) / nodes;
  return static_cast<std::uint32_t>(
      std::clamp<std::uint64_t>(2 * whole_run, std::clamp<std::uint64_t>(affordable, 64, 4096), 1 << 16));
}

void require_one_family(const NodeConfig& config) {
  if (!config.source || is_server(config.role)) return;
  const Address& target = is_multicast(config.role) ? config.groups.front() : config.peer;
  const bool both_ip = target.family() != Address::Family::InfiniBand &&
                       config.source->family() != Address::Family::InfiniBand;
  if (!both_ip || target.is_any() || target.family() == config.source->family()) return;
  const bool to_ipv4 = target.family() == Address::Family::Ipv4;
  fail(error(cause::bad_argument,
             fmt::format("{} is {}, but the local address {} is {}.", target.text(),
                         to_ipv4 ? "IPv4" : "IPv6", config.source->text(), to_ipv4 ? "IPv6" : "IPv4"),
             "Give two addresses of one kind."));
}

// As `add_once` does, but in time for thousands of groups that each have a finding.
void drop_repeats(Findings& findings) {
  std::set<std::tuple<std::string, std::string, std::vector<std::string>>> seen;
  Findings kept;
  for (Finding& finding : findings) {
    if (seen.emplace(finding.cause, finding.message, finding.hosts).second)
      kept.push_back(std::move(finding));
  }
  findings = std::move(kept);
}

void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

std::string role_name(Role role) {
  if (is_multicast(role)) return role == Role::MulticastSender ? "sender" : "receiver";
  return is_client(role) ? "client" : "server";
}

}  // namespace

Session::Session(EventLoop& loop, const TestOptions& options, const TestObserver& observer)
    : loop_(loop), options_(options), observer_(observer) {}

Session::~Session() = default;

RunResult Session::conduct(const std::function<void()>& test) {
  const TimePoint began = Clock::now();
  RunResult result{
      .provider = options_.provider, .role = role_name(options_.node.role), .started = utc_now()};
  try {
    process_ = random_word();
    require_one_family(options_.node);
    test();
  } catch (const std::exception& thrown) {
    add_finding(unless_out_of_descriptors(finding_of(thrown)));
  }
  stop_listening();
  Outcome outcome = gather();
  if (!nodes_.empty() && nodes_.front().facts().port)
    result.endpoints = {endpoint_of(nodes_.front().facts())};
  close_nodes(first_error(outcome.findings) == nullptr);
  result.flows = std::move(outcome.flows);
  result.findings = explained(std::move(outcome.findings));
  result.verdict = verdict_of(result.findings);
  result.seconds = to_seconds(Clock::now() - began);
  return result;
}

Provider& Session::provider() {
  if (!provider_) provider_ = make_provider(options_.provider, loop_);
  return *provider_;
}

NodeConfig Session::node_config(std::size_t nodes) const {
  const TrafficPlan& traffic = options_.traffic;
  NodeConfig config = options_.node;
  config.timeout = traffic.timeout;
  config.plan.size = options_.sweep_to_mtu ? header_size : traffic.size;
  config.plan.count = traffic.count;
  config.plan.connections = static_cast<std::uint32_t>(nodes);
  config.plan.timed = traffic.duration.has_value();
  config.plan.sweep = traffic.sweep;
  config.plan.ping_pong = traffic.ping_pong;
  QueueOptions& queues = config.queues;
  queues.sharers = static_cast<std::uint32_t>(nodes);
  queues.buffer_size = options_.sweep_to_mtu ? 0 : std::max(traffic.size, size_with_body);
  queues.receive_depth =
      options_.receive_depth.value_or(receive_depth_for(options_, queues.buffer_size, nodes));
  if (!config.plan.moves_data())
    queues = {.send_depth = 1, .receive_depth = 0, .buffer_size = size_with_body};
  return config;
}

void Session::add_node(NodeConfig config) {
  std::unique_ptr<Backend> backend = provider().create_backend(config);
  add_node(std::move(config), std::move(backend));
}

void Session::add_node(NodeConfig config, std::unique_ptr<Backend> backend) {
  Node& node = nodes_.emplace_back(loop_, std::move(config), std::move(backend));
  node.on_change([this, &node] {
    if (node.has_ended() && failed_ == nullptr) failed_ = &node;
  });
}

void Session::connect(const NodeConfig& config, std::size_t count) {
  if (is_server(config.role)) return accept(config, count);
  provider();
  announce(Stage::Connecting);
  while (nodes_.size() < count) add_node(config);
}

void Session::accept(const NodeConfig& config, std::size_t count) {
  constexpr std::size_t most_held = 1024;
  surplus_.emplace();
  listener_ =
      provider().listen(config, {[this, config, count](Request request) {
                                   if (nodes_.size() < count)
                                     return add_node(config, std::move(request.backend));
                                   if (surplus_ && surplus_->size() < most_held)
                                     surplus_->push_back(std::move(request.backend));
                                 },
                                 [this](Finding finding) { listener_failure_ = std::move(finding); }});
  announce(Stage::Listening);
  while (nodes_.size() < count) {
    const std::size_t known = nodes_.size();
    const Duration limit = known == 0 ? options_.traffic.wait : options_.traffic.timeout;
    const auto has_news = [&] { return nodes_.size() > known || listener_failure_ || failed_ != nullptr; };
    const bool in_time = loop_.run_until(has_news, deadline_after(Clock::now(), limit));
    if (listener_failure_) fail(*listener_failure_);
    if (failed_ != nullptr || loop_.interrupted()) return;
    if (in_time) continue;
    require_spare_descriptors();  // A call that cannot be taken looks like none.
    if (known > 0) {
      fail(error(cause::parameter_mismatch,
                 fmt::format("Only {} of {} connections were asked for.", known, count),
                 "Give both ends the same -c."));
    }
    fail(error(cause::no_traffic, fmt::format("No client called within {:g} s.", to_seconds(limit)),
               "Start the client, or read its output if it ran; raise --wait to wait longer."));
  }
}

void Session::stop_listening() {
  listener_.reset();
}

bool Session::await_ready() {
  std::size_t ready = 0;
  const bool settled = loop_.run_until([&] {
    while (ready < nodes_.size() && nodes_[ready].was_ready()) ++ready;
    return ready == nodes_.size() || failed_ != nullptr;
  });
  surplus_.reset();
  if (failed_ != nullptr && failed_->facts().port && observer_.node) observer_.node(failed_->facts(), false);
  if (!settled || failed_ != nullptr || loop_.interrupted()) return false;
  for (Finding& finding : options_without_effect(options_.provider, options_.node, nodes_.front().facts()))
    add_finding(std::move(finding));
  if (observer_.node) {
    for (const Node& node : nodes_) observer_.node(node.facts(), true);
  }
  return true;
}

TrafficPlan Session::traffic_for(const Node& node, double share) const {
  TrafficPlan traffic = options_.traffic;
  traffic.rate *= share;
  if (!options_.sweep_to_mtu) return traffic;
  const PathFacts& facts = node.facts();
  traffic.size = facts.port->active_mtu;
  for (const std::uint32_t bound :
       {facts.path_mtu, facts.group_mtu.value_or(0), facts.peer ? facts.peer->active_mtu : 0}) {
    if (bound >= header_size) traffic.size = std::min(traffic.size, bound);
  }
  return traffic;
}

bool Session::run_tasks(std::vector<std::unique_ptr<Task>> tasks) {
  tasks_ = std::move(tasks);
  counters_.emplace(*nodes_.front().facts().port);
  std::vector<Assignment> assignments;
  assignments.reserve(tasks_.size());
  for (const auto& task : tasks_) assignments.push_back({&nodes_[assignments.size()], task.get()});
  PumpThreads pumps(loop_, assignments, options_.tuning);
  std::deque<Timer> timers;
  for (std::size_t ticker = 0; ticker < observer_.tickers.size(); ++ticker) {
    tick(ticker, timers.emplace_back(loop_), Clock::now(), 1);
  }
  const bool done = loop_.run_until([&] { return pumps.is_done(); });
  const Findings failures = pumps.stop();
  for (const Finding& failure : failures) add_finding(failure);
  return done && failures.empty() &&
         std::none_of(nodes_.begin(), nodes_.end(), [](const Node& node) { return node.has_ended(); });
}

void Session::tick(std::size_t ticker, Timer& timer, TimePoint began, std::uint64_t number) {
  const Duration period = observer_.tickers[ticker].period;
  timer.start(began + period * number, [this, ticker, &timer, began, period] {
    Totals totals;
    for (std::size_t at = 0; at < tasks_.size(); ++at) {
      const auto held = nodes_[at].lock();
      totals = totals + tasks_[at]->totals();
    }
    const Duration elapsed = Clock::now() - began;
    observer_.tickers[ticker].tick(elapsed, totals);
    tick(ticker, timer, began, elapsed / period + 1);
  });
}

void Session::announce(Stage stage) const {
  if (observer_.stage) observer_.stage(stage);
}

Outcome Session::gather() {
  Outcome outcome;
  Findings findings;
  if (loop_.interrupted()) findings.push_back(was_interrupted());
  if (failed_ != nullptr) findings.push_back(failed_->findings().front());
  for (const Node& node : nodes_) {
    // A node that was still trying when another failed has nothing to add.
    if (failed_ == nullptr || node.is_settled()) append(findings, node.findings());
  }
  append(findings, findings_);
  for (std::size_t at = 0; at < tasks_.size(); ++at) {
    const PathFacts& facts = nodes_[at].facts();
    const std::size_t first = outcome.flows.size();
    tasks_[at]->report({facts.local_name(), is_multicast(options_.node.role) ? "" : facts.peer_name(),
                        facts.port->transport},
                       outcome);
    append(findings, std::exchange(outcome.findings, {}));
    for (Flow& flow : std::span(outcome.flows).subspan(first)) {
      flow.pkey = facts.pkey;
      if (flow.size && flow.messages_per_second)
        flow.bits_per_second = 8.0 * *flow.size * *flow.messages_per_second;
      if (tasks_.size() > 1) flow.qp = at;
    }
  }
  if (!tasks_.empty()) append(findings, judge(outcome.flows));
  merge_lag_warnings(findings);
  drop_repeats(findings);
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& finding) { return finding.severity == Severity::Error; });
  outcome.findings = std::move(findings);
  return outcome;
}

Findings Session::judge(std::vector<Flow>& flows) const {
  const PathFacts& facts = nodes_.front().facts();
  const auto lost_here = [&](const Flow& flow) {
    return flow.kind != FlowKind::Rc && flow.to == facts.local_name() && flow.lost > 0U;
  };
  const std::optional<std::uint64_t> drops =
      std::ranges::any_of(flows, lost_here) ? overruns_in(counters_->rise()) : std::nullopt;
  if (drops) assign_adapter_drops(flows, facts.local_name(), *drops);
  Findings findings = judge_flows(flows, options_.max_loss, facts.port->transport);
  for (Finding& finding : findings) {
    if (drops && (finding.cause == cause::loss || finding.cause == cause::receiver_overrun))
      finding.evidence.push_back({"adapter_drops", static_cast<std::int64_t>(*drops)});
  }
  return findings;
}

Findings Session::explained(Findings findings) const {
  if (first_error(findings) == nullptr) return findings;
  const NodeConfig& config = failed_ != nullptr ? failed_->config() : options_.node;
  Findings better = explain_failure(findings.front(), options_.provider, config,
                                    failed_ != nullptr ? failed_->facts() : PathFacts{});
  std::ranges::move(std::span(findings).subspan(1), std::back_inserter(better));
  drop_repeats(better);
  return better;
}

void Session::close_nodes(bool in_order) {
  for (Node& node : nodes_) {
    node.on_change(nullptr);
    in_order ? node.close() : node.cancel();
  }
  for (const Node& node : nodes_) loop_.run_until([&] { return node.has_ended(); });
}

}  // namespace cm
