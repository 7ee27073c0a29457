// What cmkit says when something is wrong: the cause, the suspects, the evidence and the fix.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace cm {

/// The stable names that `Finding::cause` takes. Later releases may add more.
namespace cause {
// The command
inline constexpr char bad_argument[] = "bad_argument";
inline constexpr char parameter_mismatch[] = "parameter_mismatch";
inline constexpr char message_too_large[] = "message_too_large";
inline constexpr char unsupported[] = "unsupported";
inline constexpr char interrupted[] = "interrupted";
inline constexpr char regression[] = "regression";
// This host
inline constexpr char no_device[] = "no_device";
inline constexpr char no_driver[] = "no_driver";
inline constexpr char no_device_node[] = "no_device_node";
inline constexpr char permission_denied[] = "permission_denied";
inline constexpr char memlock_limit[] = "memlock_limit";
inline constexpr char port_down[] = "port_down";
inline constexpr char device_removed[] = "device_removed";
inline constexpr char no_route[] = "no_route";
inline constexpr char no_rdma_on_interface[] = "no_rdma_on_interface";
inline constexpr char reverse_path_filter[] = "reverse_path_filter";
inline constexpr char wrong_interface[] = "wrong_interface";
inline constexpr char source_missing[] = "source_missing";
inline constexpr char bad_gid[] = "bad_gid";
inline constexpr char overlapping_subnets[] = "overlapping_subnets";
inline constexpr char rail_missing[] = "rail_missing";
inline constexpr char duplicate_address[] = "duplicate_address";
inline constexpr char address_in_use[] = "address_in_use";
inline constexpr char resource_limit[] = "resource_limit";
inline constexpr char receiver_overrun[] = "receiver_overrun";
inline constexpr char rate_not_reached[] = "rate_not_reached";
inline constexpr char system_error[] = "system_error";
// The peer
inline constexpr char no_listener[] = "no_listener";
inline constexpr char peer_unreachable[] = "peer_unreachable";
inline constexpr char peer_rejected[] = "peer_rejected";
inline constexpr char peer_lost[] = "peer_lost";
inline constexpr char host_missing[] = "host_missing";
inline constexpr char no_traffic[] = "no_traffic";
inline constexpr char foreign_traffic[] = "foreign_traffic";
inline constexpr char untested[] = "untested";
// The path
inline constexpr char rdma_blocked[] = "rdma_blocked";
inline constexpr char multicast_blocked[] = "multicast_blocked";
inline constexpr char multicast_not_routed[] = "multicast_not_routed";
inline constexpr char multicast_expired[] = "multicast_expired";
inline constexpr char multicast_flooded[] = "multicast_flooded";
inline constexpr char no_querier[] = "no_querier";
inline constexpr char group_limit[] = "group_limit";
inline constexpr char slow_join[] = "slow_join";
inline constexpr char miswired[] = "miswired";
inline constexpr char ttl_too_low[] = "ttl_too_low";
inline constexpr char one_way[] = "one_way";
inline constexpr char traffic_class_blocked[] = "traffic_class_blocked";
inline constexpr char class_rewritten[] = "class_rewritten";
inline constexpr char path_dependent_loss[] = "path_dependent_loss";
inline constexpr char loss[] = "loss";
inline constexpr char duplication[] = "duplication";
inline constexpr char reordering[] = "reordering";
inline constexpr char corruption[] = "corruption";
inline constexpr char outage[] = "outage";
inline constexpr char link_degraded[] = "link_degraded";
inline constexpr char link_errors[] = "link_errors";
inline constexpr char high_latency[] = "high_latency";
inline constexpr char low_bandwidth[] = "low_bandwidth";
inline constexpr char loss_under_load[] = "loss_under_load";
inline constexpr char qos_mismatch[] = "qos_mismatch";
// MTU
inline constexpr char mtu_mismatch[] = "mtu_mismatch";
inline constexpr char path_mtu[] = "path_mtu";
inline constexpr char mtu_below_expected[] = "mtu_below_expected";
// Partitions
inline constexpr char pkey_missing[] = "pkey_missing";
inline constexpr char pkey_mismatch[] = "pkey_mismatch";
inline constexpr char pkey_both_limited[] = "pkey_both_limited";
inline constexpr char pkey_unexpected[] = "pkey_unexpected";
inline constexpr char partition_leak[] = "partition_leak";
// The InfiniBand subnet
inline constexpr char no_subnet_manager[] = "no_subnet_manager";
inline constexpr char subnet_query_failed[] = "subnet_query_failed";
inline constexpr char group_missing[] = "group_missing";
inline constexpr char group_mtu[] = "group_mtu";
inline constexpr char group_rate[] = "group_rate";
inline constexpr char group_sl[] = "group_sl";
inline constexpr char join_refused[] = "join_refused";
}  // namespace cause

/// Only errors fail a run.
enum class Severity { Error, Warning };

/// `Likely` where the evidence fits other causes too.
enum class Confidence { Proven, Likely };

/// One measured fact behind a finding.
struct Evidence {
  using Value = std::variant<bool, std::int64_t, double, std::string>;
  std::string name;
  Value value;
  bool operator==(const Evidence&) const = default;
};

/// A link in one direction. Each end is a hop: the address that answered a trace, or on InfiniBand
/// DESCRIPTION:PORT.
struct Link {
  std::string from;
  std::string to;

  bool operator==(const Link&) const = default;
};

struct Finding {
  std::string cause;
  std::string message;  ///< What was seen, as a sentence.
  std::string fix;      ///< What to try next, as a sentence.
  Severity severity = Severity::Error;
  Confidence confidence = Confidence::Proven;
  std::vector<std::string> hosts = {};  ///< The suspects, named as the user named them.
  std::vector<Evidence> evidence = {};
  std::vector<std::string> endpoints =
      {};                        ///< The suspects' ports, where a check of a fabric can tell which.
  std::vector<Link> links = {};  ///< The suspects between switches. A finding that has any has no hosts.
  bool operator==(const Finding&) const = default;
};

}  // namespace cm
