#include <fmt/format.h>

#include "core/text.hpp"
#include "device/interfaces.hpp"
#include "diagnosis/group_silence.hpp"
#include "provider/providers.hpp"
#include "run/explain.hpp"
#include "run/group_run.hpp"
#include "run/session.hpp"
#include "run/silence_watch.hpp"
#include "traffic/receiver.hpp"
#include "traffic/sender.hpp"

namespace cm {
namespace {

bool is_missing_receiver(const Finding& finding) {
  return finding.cause == cause::host_missing && finding.severity == Severity::Error;
}

class MulticastTest {
 public:
  MulticastTest(EventLoop& loop, const TestOptions& options, const TestObserver& observer)
      : loop_(loop), options_(options), session_(loop, options, observer) {}

  RunResult run() {
    RunResult result = session_.conduct([this] { conduct(); });
    if (watch_) watch_->explain(result.findings);
    if (!senders_.empty()) explain_missing_receivers(result.findings);
    result.verdict = verdict_of(result.findings);
    return result;
  }

 private:
  void conduct() {
    listed_ = groups_of(options_);
    rdma_ = abilities_of(options_.provider).rdma;
    if (!sends_) {
      if (std::optional<Finding> bare = source_missing_warning(listed_))
        session_.add_finding(std::move(*bare));
      if (options_.traffic.size > 0 && options_.traffic.count > 0) watch_.emplace(loop_, listed_);
    }
    std::vector<NodeConfig> configs = deal_groups();
    const GroupNames names(configs);
    const bool moves_data = configs.front().plan.moves_data();
    configs.front().query_group_mtu = group_mtu_.query_for(configs.front());
    const auto query_group_mtu = configs.front().query_group_mtu;
    session_.announce(Stage::Joining);
    std::size_t streams = 0;
    for (NodeConfig& config : configs) {
      streams += config.groups.size();
      config.query_group_mtu = query_group_mtu;
      session_.add_node(std::move(config));
    }
    if (!session_.await_ready() || !moves_data) return;
    if (sends_) warn_of_other_sources();
    // Switches learn of a join some time after it is done.
    if (sends_ && options_.traffic.receivers == 0 && !loop_.run_for(options_.settle)) return;

    session_.announce(sends_ ? Stage::Sending : Stage::Receiving);
    std::vector<std::unique_ptr<Task>> tasks;
    Listening listening{.tos = options_.node.path.tos};
    for (const Node& node : session_.nodes()) {
      listening.plan = session_.traffic_for(
          node, static_cast<double>(node.config().groups.size()) / static_cast<double>(streams));
      listening.identity = session_.identity_of(tasks.size());
      tasks.push_back(sends_ ? sender_on(node, listening.plan, names) : receiver_on(node, listening, names));
    }
    session_.run_tasks(std::move(tasks));
    for (std::size_t at = 0; at < receivers_.size(); ++at)
      watch_->note_silent(session_.nodes()[at], receivers_[at]->silent_groups());
  }

  // Threads divide the groups if there are enough; else each gets a QP in all of them. Under ip, a few groups
  // each have a node, and so a source port and round trips of their own.
  std::vector<NodeConfig> deal_groups() {
    constexpr std::size_t few_groups = 16;
    constexpr std::size_t most_nodes = 1 << 16;
    const NodeConfig all = with_groups(options_.node, listed_, rdma_);
    const std::size_t groups = all.groups.size();
    const std::size_t threads = options_.tuning.threads;
    const std::size_t sets = !rdma_ && groups <= std::max(few_groups, threads) ? groups
                             : groups >= threads                               ? threads
                                                                               : 1;
    const std::size_t copies = std::max<std::size_t>(options_.connections, (threads + sets - 1) / sets);
    if ((rdma_ ? sets : groups) * copies > most_nodes) {
      fail(error(cause::resource_limit, fmt::format("That takes more than {} QPs or sockets.", most_nodes),
                 "Use a smaller -c or --groups."));
    }
    NodeConfig config = with_groups(session_.node_config(sets * copies), listed_, rdma_);
    if (sends_ && options_.traffic.receivers == 0) config.queues.receive_depth = 0;
    if (!sends_) config.queues.send_depth = std::min(config.queues.send_depth, 32U);
    // The depth is that of each socket, which a node divides it among.
    if (!sends_ && !rdma_ && options_.receive_depth)
      config.queues.receive_depth = static_cast<std::uint32_t>(
          std::min<std::size_t>(*options_.receive_depth * (groups / sets), UINT32_MAX));
    config.queues.for_latency = options_.traffic.rate > 0;
    config.send_only_on_roce = sends_;
    std::vector<NodeConfig> dealt = split_groups(config, sets);
    dealt.reserve(sets * copies);
    for (std::size_t at = 0; dealt.size() < sets * copies; ++at) dealt.push_back(dealt[at]);
    return dealt;
  }

  std::unique_ptr<Task> sender_on(const Node& node, const TrafficPlan& traffic, const GroupNames& names) {
    const std::size_t groups = node.config().groups.size();
    Sending sending{
        .plan = traffic, .tos = node.config().path.tos, .reports_each_group = !rdma_ && groups > 1};
    for (std::size_t at = 0; at < groups; ++at) sending.groups.push_back(names(node, at));
    auto sender = std::make_unique<Sender>(std::move(sending));
    senders_.push_back(sender.get());
    return sender;
  }

  std::unique_ptr<Task> receiver_on(const Node& node, Listening listening, const GroupNames& names) {
    // No stock sender speaks UDP. There, others' datagrams count only if they last for a whole --duration.
    const bool all_marked = !rdma_ && listening.plan.size >= header_size && !listening.plan.duration;
    listening.unmarked = all_marked || listening.plan.sweep ? Unmarked::None : Unmarked::OfTheSize;
    const NodeConfig& config = node.config();
    for (std::size_t at = 0; at < config.groups.size(); ++at) {
      listening.groups.emplace_back(node.facts().groups[at].gid, names(node, at));
      listening.terms.push_back({rdma_ ? std::uint16_t{0} : config.port_of_group(at),
                                 static_cast<std::uint32_t>(config.sources_of(at).size())});
    }
    listening.joined = node.ready_since();
    listening.join_time = node.join_time();
    auto receiver = std::make_unique<Receiver>(std::move(listening));
    receivers_.push_back(receiver.get());
    return receiver;
  }

  void warn_of_other_sources() {
    std::vector<Address> not_ours;
    for (const Node& node : session_.nodes()) {
      for (std::size_t at = 0; at < node.config().groups.size(); ++at) {
        const std::span<const Address> sources = node.config().sources_of(at);
        if (!sources.empty() && std::ranges::count(sources, node.facts().source.value_or(Address())) == 0)
          not_ours.push_back(node.config().groups[at]);
      }
    }
    if (not_ours.empty()) return;
    session_.add_finding(
        warning(cause::parameter_mismatch,
                fmt::format("The list names another source than {} for {}, so receivers with that list will "
                            "not hear this sender there.",
                            session_.nodes().front().facts().local_name(), ranges_of(not_ours)),
                "Give each sender a list of its own groups, or choose its address with -b."));
  }

  void explain_missing_receivers(Findings& findings) {
    const bool misses = std::ranges::any_of(findings, is_missing_receiver);
    Findings causes;
    if (misses) {
      std::map<std::string, std::set<Gid>> answered;
      for (std::size_t at = 0; at < senders_.size(); ++at) {
        for (const auto& [host, streams] : senders_[at]->receivers().streams_by_host()) {
          for (const std::size_t stream : streams)
            answered[host].insert(session_.nodes()[at].config().groups[stream].gid());
        }
      }
      causes = find_partial_receivers(with_groups({}, listed_, true).groups, answered);
      if (!causes.empty() && answered.size() >= options_.traffic.receivers)
        return replace_missing(findings, std::move(causes));
    }
    const std::optional<std::uint8_t> hop_limit = options_.node.path.hop_limit;
    const bool may_matter =
        hop_limit && (misses ? *hop_limit < 64 : *hop_limit == 1 && options_.traffic.receivers == 0);
    if (const std::optional<Address> router = may_matter ? router_on_link() : std::nullopt)
      causes.push_back(hop_limit_stops_multicast(*hop_limit, *router, misses));
    put_first(findings, std::move(causes));
  }

  static void replace_missing(Findings& findings, Findings causes) {
    std::erase_if(findings, is_missing_receiver);
    put_first(findings, std::move(causes));
  }

  std::optional<Address> router_on_link() {
    const PathFacts& facts = session_.nodes().front().facts();
    if (!facts.source || facts.port->transport == Transport::InfiniBand) return std::nullopt;
    try {
      const std::optional<InterfaceAddress> interface = find_interface(*facts.source);
      return interface ? find_router_on(interface->netdev, facts.source->family()) : std::nullopt;
    } catch (const Failure&) {
      return std::nullopt;
    }
  }

  EventLoop& loop_;
  const TestOptions& options_;
  const bool sends_ = options_.node.role == Role::MulticastSender;
  bool rdma_ = false;
  std::vector<ListedGroup> listed_;
  GroupMtu group_mtu_{[this](Finding warning) { session_.add_finding(std::move(warning)); }};
  Session session_;
  std::optional<SilenceWatch> watch_;
  // The session owns these, one for each of its nodes.
  std::vector<const Sender*> senders_;
  std::vector<const Receiver*> receivers_;
};

}  // namespace

RunResult run_multicast(EventLoop& loop, const TestOptions& options, const TestObserver& observer) {
  return MulticastTest(loop, options, observer).run();
}

}  // namespace cm
