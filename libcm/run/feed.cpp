#include <fmt/format.h>

#include "core/text.hpp"
#include "provider/providers.hpp"
#include "run/group_run.hpp"
#include "run/session.hpp"
#include "run/silence_watch.hpp"
#include "traffic/feed_copies.hpp"

namespace cm {
namespace {

class FeedRun {
 public:
  FeedRun(EventLoop& loop, const TestOptions& options, const FeedOptions& feed, const TestObserver& observer)
      : loop_(loop), options_(options), feed_(feed), session_(loop, options, observer) {}

  RunResult run() {
    RunResult result = session_.conduct([this] { conduct(); });
    if (watch_) watch_->explain(result.findings);
    result.verdict = verdict_of(result.findings);
    result.feed_pairs = std::move(pairs_);
    return result;
  }

 private:
  void conduct() {
    rdma_ = abilities_of(options_.provider).rdma;
    std::vector<ListedGroup> listed = groups_of(options_);
    std::vector<NodeConfig> configs = deal_groups(listed);
    listed.insert(listed.end(), feed_.b_copies.begin(), feed_.b_copies.end());
    if (std::optional<Finding> bare = source_missing_warning(listed)) session_.add_finding(std::move(*bare));
    watch_.emplace(loop_, listed);
    const GroupNames names(configs);
    session_.announce(Stage::Joining);
    for (NodeConfig& config : configs) session_.add_node(std::move(config));
    if (!session_.await_ready()) return;

    session_.announce(Stage::Receiving);
    std::vector<std::unique_ptr<Task>> tasks;
    for (const Node& node : session_.nodes()) tasks.push_back(listener_on(node, names));
    session_.run_tasks(std::move(tasks));
    for (std::size_t at = 0; at < listeners_.size(); ++at)
      watch_->note_silent(session_.nodes()[at], listeners_[at]->silent_groups());
    if (!feed_.b_copies.empty()) compare();
  }

  // The nodes of the B copies follow those of the A copies, and are as many.
  std::vector<NodeConfig> deal_groups(const std::vector<ListedGroup>& listed) const {
    NodeConfig a = with_groups(session_.node_config(1), listed, rdma_);
    const std::size_t sets = std::min<std::size_t>(options_.tuning.threads, a.groups.size());
    a.queues.sharers = static_cast<std::uint32_t>(feed_.b_copies.empty() ? sets : 2 * sets);
    a.queues.send_depth = 1;
    a.queues.times_arrivals = true;
    // Nobody can ask a feed to slow down. Under ip this comes to 32 MiB for a group, and 512 MiB for all.
    const std::size_t sockets = rdma_ ? 1 : a.groups.size() / sets;
    a.queues.buffer_size = rdma_ ? 0 : UINT16_MAX;
    a.queues.receive_depth = static_cast<std::uint32_t>(
        options_.receive_depth ? std::min<std::size_t>(*options_.receive_depth * sockets, UINT32_MAX)
        : rdma_                ? 4096
                               : std::min<std::size_t>(512 * sockets, 8192));
    std::vector<NodeConfig> configs = split_groups(a, sets);
    if (!feed_.b_copies.empty())
      std::ranges::move(split_groups(b_config(a), sets), std::back_inserter(configs));
    return configs;
  }

  NodeConfig b_config(const NodeConfig& a) const {
    NodeConfig b = with_groups(a, feed_.b_copies, rdma_);
    const auto refuse = [](std::string message) {
      fail(error(cause::bad_argument, std::move(message),
                 "Give --b-feed one other group, port or source for each A copy, in their order."));
    };
    if (b.groups.size() != a.groups.size())
      refuse(fmt::format("There are {} for A, and {} for B.", count_of(a.groups.size(), "group"),
                         b.groups.size()));
    if (feed_.b_interface) b.source = feed_.b_interface;
    if (b.groups.front().family() != a.groups.front().family() ||
        (b.source && b.source->family() != b.groups.front().family()))
      refuse("The A and B copies and their interfaces must be all IPv4 or all IPv6.");
    if (std::ranges::none_of(feed_.b_copies, [](const ListedGroup& copy) { return copy.port.has_value(); }))
      b.group_ports = a.group_ports;
    for (std::size_t at = 0; at < a.groups.size(); ++at) {
      const bool sources_differ = !a.sources_of(at).empty() && !b.sources_of(at).empty() &&
                                  a.group_sources[at] != b.group_sources[at];
      if (a.source == b.source && a.groups[at] == b.groups[at] && a.group_ports[at] == b.group_ports[at] &&
          !sources_differ)
        refuse(fmt::format("{} would be its own B copy.", a.groups[at].text()));
    }
    return b;
  }

  std::unique_ptr<Task> listener_on(const Node& node, const GroupNames& names) {
    const NodeConfig& config = node.config();
    std::vector<FeedGroup> groups;
    groups.reserve(config.groups.size());
    for (std::size_t at = 0; at < config.groups.size(); ++at) {
      groups.push_back({node.facts().groups[at].gid, rdma_ ? std::uint16_t{0} : config.port_of_group(at),
                        config.groups[at], names(node, at), config.group_sources[at]});
    }
    FeedPlan plan = feed_.plan;
    plan.tolerates_loss = options_.max_loss > 0;
    plan.is_compared = !feed_.b_copies.empty();
    auto listener =
        std::make_unique<FeedListener>(plan, std::move(groups), node.ready_since() - node.join_time());
    listeners_.push_back(listener.get());
    return listener;
  }

  void compare() {
    std::vector<Address> unlike;
    std::vector<Address> partial;
    std::vector<Address> lossy;
    const std::size_t sets = listeners_.size() / 2;
    for (std::size_t set = 0; set < sets; ++set) {
      const FeedListener& a = *listeners_[set];
      const FeedListener& b = *listeners_[sets + set];
      for (std::size_t at = 0; at < a.group_count(); ++at) {
        const CopyComparison copies =
            compare_copies(a.numbers_of(at), b.numbers_of(at), feed_.plan.format.mask());
        if (!copies.is_whole) partial.push_back(a.group(at).address);
        if (!copies.match) {
          unlike.push_back(a.group(at).address);
          continue;
        }
        if (copies.pair.lost_both > 0) lossy.push_back(a.group(at).address);
        FeedPair& pair = pairs_.emplace_back(copies.pair);
        pair.a = a.group(at).name;
        pair.b = b.group(at).name;
      }
    }
    if (!unlike.empty()) {
      session_.add_finding(
          error(cause::parameter_mismatch,
                fmt::format("The B copy of {} has none of its sequence numbers.", ranges_of(unlike)),
                "Check that the two are copies of one feed, and are listed in the same order."));
    }
    if (!partial.empty()) {
      session_.add_finding(warning(
          cause::untested,
          fmt::format(
              "{} had too many gaps or restarts to compare them all, so both copies may have lost more.",
              ranges_of(partial)),
          "Use a shorter --duration."));
    }
    if (!lossy.empty()) session_.add_finding(lost_by_both(lossy));
  }

  Finding lost_by_both(const std::vector<Address>& lossy) const {
    const auto percent = [](const FeedPair& pair) {
      return pair.lost_both == 0 ? 0
                                 : 100 * static_cast<double>(pair.lost_both) / static_cast<double>(pair.sent);
    };
    const FeedPair& worst = *std::ranges::max_element(pairs_, {}, percent);
    return (percent(worst) > options_.max_loss ? error : warning)(
               cause::loss,
               fmt::format(
                   "{} of {} reached this host on neither {} nor its B copy {}{}.", worst.lost_both,
                   count_of(worst.sent, "packet"), worst.a, worst.b,
                   lossy.size() > 1 ? fmt::format(" (the worst of {} such feeds)", lossy.size()) : ""),
               "Look at what the two paths share: the sender, this host, and any switch that carries both.")
        .with("lost_both", worst.lost_both)
        .with("groups", ranges_of(lossy, 16));
  }

  EventLoop& loop_;
  const TestOptions& options_;
  const FeedOptions& feed_;
  bool rdma_ = false;
  Session session_;
  std::optional<SilenceWatch> watch_;
  std::vector<const FeedListener*> listeners_;  ///< The session owns these, one for each of its nodes.
  std::vector<FeedPair> pairs_;
};

}  // namespace

RunResult run_feed(EventLoop& loop, const TestOptions& options, const FeedOptions& feed,
                   const TestObserver& observer) {
  return FeedRun(loop, options, feed, observer).run();
}

}  // namespace cm
