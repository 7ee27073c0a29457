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
};

/// A stretch in which nothing got through.
struct Outage {
  double start_seconds = 0;  ///< Since the flow's first message.
  double length_seconds = 0;
  std::optional<std::uint64_t> lost;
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
};

/// The far end of a port's cable, in the switch's own words.
struct SwitchPort {
  std::string name;
  std::string port;
};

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
};

/// For `RunResult::started`.
std::string utc_now();

/// The finding of a run that a signal or its caller stopped.
Finding was_interrupted();

/// `Pass` with no error; else the first error decides. `Error` means that the check itself could not be made.
Verdict verdict_of(std::span<const Finding> findings);

}  // namespace cm
