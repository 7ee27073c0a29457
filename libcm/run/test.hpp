// The three small tests, each run from set-up to verdict on the caller's loop. None throws.
#pragma once

#include "traffic/feed_listener.hpp"
#include "traffic/ping_pong.hpp"
#include "traffic/plan.hpp"
#include "traffic/pump_threads.hpp"

namespace cm {

struct TestOptions {
  std::string provider = "cma";
  /// The role, addresses and queues. A test fills in the rest from `traffic`.
  NodeConfig node;
  TrafficPlan traffic;
  bool sweep_to_mtu = false;  ///< In place of `traffic.size`.
  std::uint32_t connections = 1;
  std::uint32_t groups = 1;  ///< Consecutive, from the node's first.
  std::optional<std::uint32_t> receive_depth;
  Duration settle = 3s;
  double max_loss = 0;  ///< Percent.
  Tuning tuning;
  std::vector<ListedGroup> listed;  ///< In place of `groups`. The node's first is still the first of them.
  std::vector<Address> sources;     ///< For each group that has none of its own.
};

struct FeedOptions {
  FeedPlan plan;
  /// The B copy of each group, in their order, or empty. One with no port has that of its A copy.
  std::vector<ListedGroup> b_copies;
  std::optional<Address> b_interface;  ///< By default, that of the A copies.
};

enum class Stage { Listening, Connecting, Joining, Sending, Receiving, Replying };

/// Called on the loop's thread. Any may be empty.
struct TestObserver {
  struct Ticker {
    Duration period;
    std::function<void(Duration elapsed, const Totals&)> tick;
  };

  std::function<void(Stage)> stage;
  /// For each node, once all are ready; or for the one that failed, if it got as far as a port.
  std::function<void(const PathFacts&, bool ready)> node;
  std::vector<Ticker> tickers;
};

/// mckey.
RunResult run_multicast(EventLoop& loop, const TestOptions& options, const TestObserver& observer);

/// mckey --feed.
RunResult run_feed(EventLoop& loop, const TestOptions& options, const FeedOptions& feed,
                   const TestObserver& observer);

/// udaddy.
RunResult run_datagram(EventLoop& loop, const TestOptions& options, const TestObserver& observer);

struct PingPongResult {
  RunResult run;
  std::optional<Duration> elapsed;  ///< Only when every round trip was made.
  CompletionGaps completion_gaps;
  std::optional<std::uint32_t> damaged_page;
};

/// rc_pingpong.
PingPongResult run_ping_pong(EventLoop& loop, const TestOptions& options, const TestObserver& observer);

}  // namespace cm
