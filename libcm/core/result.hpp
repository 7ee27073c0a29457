// What a run measured and found. An empty optional or string was not measured, and reports leave it out.
#pragma once

#include <map>
#include <optional>

#include "core/failure.hpp"
#include "core/link_speed.hpp"
#include "core/pkey.hpp"

namespace cm {

enum class Verdict { Pass, Fail, Unsupported, Error };
enum class FlowKind { Multicast, Ud, Rc };

/// "pass", "fail", "unsupported" or "error".
std::string_view name_of(Verdict verdict);
/// "multicast", "ud" or "rc".
std::string_view name_of(FlowKind kind);

/// Round trips in microseconds.
struct RoundTrips {
  double p50 = 0;
  double p99 = 0;
  double max = 0;
  std::optional<double> p90;
  std::optional<double> p99_9;
  std::optional<double> p99_99;
  std::optional<std::uint64_t> samples;
  std::optional<double>
      min;  ///< Only in a mesh. A busy host raises the others, and a slow path this one too.
};

/// A stretch in which nothing got through.
struct Outage {
  double start_seconds = 0;  ///< Since the flow's first message.
  double length_seconds = 0;
  std::optional<std::uint64_t> lost;
};

/// What kept a rate under load from being higher. The two ends stand for their hosts' processors.
enum class Limit { Path, Sender, Receiver };
/// "path", "sender" or "receiver".
std::string_view name_of(Limit limit);

/// What a listener saw of someone else's packets from one source.
struct FeedFigures {
  std::uint64_t packets = 0;   ///< All of them, the duplicates and the malformed too.
  std::uint64_t bytes = 0;     ///< Of UDP or UD payload.
  double first_packet_ms = 0;  ///< Since the join.
  double longest_gap_ms = 0;
  std::uint32_t largest_burst = 0;  ///< The most packets in any millisecond.
  std::uint32_t largest_packet = 0;
  std::optional<std::uint64_t> malformed;  ///< These two need sequence numbers.
  std::optional<std::uint32_t> restarts;
  std::optional<std::uint8_t> ttl;  ///< What was left of it.
};

/// The A and B copies of a feed, over the numbers that either carried.
struct FeedPair {
  std::string a;
  std::string b;
  std::uint64_t sent = 0;
  std::uint64_t lost_a = 0;
  std::uint64_t lost_b = 0;
  std::uint64_t lost_both = 0;
};

/// Traffic of one kind from one endpoint to another.
struct Flow {
  FlowKind kind = FlowKind::Ud;
  std::string from;
  std::string to;
  std::string group;
  std::optional<Pkey> pkey;
  std::optional<std::uint32_t> tos;
  std::optional<std::uint32_t> sl;           ///< The service level, on InfiniBand.
  std::optional<std::uint32_t> flow_labels;  ///< How many it was spread over. They count from 1.
  std::optional<std::uint32_t> qp;           ///< Which of the tool's QPs, when it has several.
  std::optional<std::uint32_t> size;
  std::optional<std::uint64_t> sent;
  std::optional<std::uint64_t> received;  ///< Distinct messages, the unverified included.
  std::optional<std::uint64_t> lost;
  std::optional<std::uint64_t> duplicated;
  std::optional<std::uint64_t> reordered;
  std::optional<std::uint64_t> corrupt;
  std::optional<std::uint64_t> unverified;
  std::optional<std::uint64_t> lost_in_receiver;  ///< The part of `lost` that met a full receive queue.
  std::optional<std::uint64_t> sent_before_join;  ///< Not part of `lost`.
  std::optional<std::uint64_t> retransmissions;
  std::optional<double> seconds;
  std::optional<double> messages_per_second;
  std::optional<double> join_ms;
  std::optional<RoundTrips> rtt_us;
  std::optional<std::uint32_t> path_mtu;
  std::vector<Outage> outages;
  std::optional<double> path_rate_gbps;  ///< That of the path's slowest link, by the subnet manager.
  bool is_flood =
      false;  ///< A timed run with no pace, which finds the limit of the slower end. It is not reported.
  std::optional<std::uint32_t> arrived_tos;  ///< If that was not of the class that it was sent in.
  std::optional<double> gbps;                ///< Payload delivered under load.
  std::optional<Limit> limited_by;
  std::optional<double> bits_per_second;  ///< Of payload, in mckey and udaddy.
  std::optional<double> join_delay_ms;    ///< To the first datagram of a sender that was already sending.
  std::optional<std::uint64_t>
      sent_while_joining;           ///< The part of `sent_before_join` that left in that time.
  std::uint64_t lost_at_start = 0;  ///< The part of `lost` before the first that arrived. It is not reported.
  std::optional<std::uint16_t> group_port;  ///< The UDP port of a feed.
  std::optional<FeedFigures> feed;
};

/// Several ports' datagrams to one, together more than it can take.
struct Incast {
  std::string to;
  std::vector<std::string> from;
  std::uint32_t tos = 0;
  double offered_gbps = 0;
  double gbps = 0;
  double fairness = 0;  ///< The slowest sender's rate, as a share of the fastest's.
  std::uint64_t sent = 0;
  std::uint64_t lost = 0;
  std::uint64_t lost_in_receiver = 0;  ///< The part of `lost` that may have met a full receive queue.
  std::optional<RoundTrips> rtt_us;    ///< Of the sender whose probes took longest.
  Limit limited_by = Limit::Path;
};

/// The far end of a port's cable, in the switch's own words.
struct SwitchPort {
  std::string name;
  std::string port;
};

/// How an Ethernet port is set up to avoid drops. What its driver does not tell is empty.
struct FlowControl {
  std::string pause;  ///< "rx tx", "rx", "tx" or "off".
  std::string pfc;    ///< The priorities that have it, as "3,4", or "off".
  std::string trust;  ///< What picks a packet's priority: "dscp" or "pcp".
};

using Counters = std::map<std::string, std::uint64_t>;

/// One port of one host.
struct Endpoint {
  std::string name;
  std::string host;
  std::string device;
  std::optional<std::uint32_t> port;
  std::string transport;
  std::string address;
  std::string gid;
  std::optional<std::uint32_t> gid_index;
  std::optional<std::uint32_t> lid;
  std::optional<Pkey> pkey;
  std::vector<Pkey> pkeys;  ///< The filled slots of the port's table.
  std::optional<std::uint32_t> active_mtu;
  std::optional<std::uint32_t> inline_size;
  std::map<std::string, std::string> labels;
  LinkSpeed link;
  SwitchPort far_end;
  std::string netdev;  ///< In a mesh, the interface that has its address.
  std::string guid;
  std::string firmware;

  // Only in a mesh:
  std::optional<std::uint32_t> rail;  ///< From 1.
  std::string mac;
  std::string fec;
  FlowControl flow_control;
  Counters counters;  ///< Those of errors and congestion that rose during the run, and by how much.
  std::optional<double> send_gbps;  ///< The best that it reached under load.
  std::optional<double> receive_gbps;

  // Only of a receiver in a check of multicast:
  std::optional<std::uint32_t> groups_carried;
  std::optional<double> join_delay_ms;   ///< To the first datagram.
  std::optional<double> leave_delay_ms;  ///< To the last.
  std::string querier;                   ///< The address that membership queries came from.
  std::string querier_version;           ///< As "IGMPv3".
  std::optional<double> query_interval_seconds;
};

/// As rails= has it: "mlx5_0", or "mlx4_0:2" for a port after the first.
std::string port_name_of(const Endpoint& endpoint);

/// Flows that a mesh planned, that it could test, and that its report lists.
struct Coverage {
  std::uint64_t planned = 0;
  std::uint64_t tested = 0;
  std::uint64_t listed = 0;
};

/// Ordered pairs of ports: all that there are, those that were sent probes, and those that did as they
/// should.
struct PairProof {
  std::uint64_t possible = 0;
  std::uint64_t probed = 0;
  std::uint64_t proven = 0;
};

struct PartitionResult {
  Pkey pkey;                      ///< A full member's.
  std::vector<std::string> full;  ///< Names of endpoints.
  std::vector<std::string> limited;
  PairProof talking;
  PairProof apart;
};

/// What a run asked of the fabric in one respect, and what it got.
struct CheckLine {
  enum class Result { Pass, Fail, NotTested, Warning };

  std::string name;
  std::string criterion;
  std::string figure;  ///< Or why it was not tested.
  Result result = Result::NotTested;
};

/// "pass", "fail", "not tested" or "warning".
std::string_view name_of(CheckLine::Result result);

/// The switches and links that a mesh's traces met.
struct TracedFabric {
  struct Switch {
    std::string name;
    std::uint32_t tier = 0;  ///< Leaves are 0.
  };
  struct Way {
    std::uint32_t from = 0;  ///< Places in `switches`.
    std::uint32_t to = 0;
    std::uint64_t probes = 0;  ///< That are known to have crossed it.
    std::string fault;         ///< The cause of the finding that names it.
  };

  std::vector<Switch> switches;
  std::vector<Way> links;  ///< Each direction is one.
};

struct RunResult {
  std::string tool;
  std::string provider;
  std::string role;
  Verdict verdict = Verdict::Error;
  std::optional<int> return_status;  ///< mckey and udaddy only.
  std::string started;               ///< UTC, as 2030-01-31T12:00:00Z.
  std::optional<double> seconds;
  std::vector<Endpoint> endpoints;
  std::optional<Coverage> coverage;
  std::vector<Flow> flows;
  Findings findings;
  std::vector<Endpoint> left_out;  ///< The active ports of a mesh's hosts that it was not to test.
  // Only in a check of partitions:
  std::vector<PartitionResult> partitions;
  std::string isolated_label;
  std::string plan;  ///< The path of the partitions.conf.

  // Only in a check of a fabric:
  std::string title;
  std::string command;
  std::string version;
  std::vector<CheckLine> checklist;
  std::vector<Incast> incasts;
  std::optional<TracedFabric> traced;

  std::vector<FeedPair> feed_pairs;  ///< Only from mckey.
};

/// For `RunResult::started`.
std::string utc_now();

/// The finding of a run that a signal or its caller stopped.
Finding was_interrupted();

/// `Pass` with no error; else the first error decides. `Error` means that the check itself could not be made.
Verdict verdict_of(std::span<const Finding> findings);

}  // namespace cm
