// From evidence about a host to the first broken item of the chain that its traffic depends on.
#pragma once

#include "diagnosis/node_faults.hpp"
#include "inspect/host.hpp"

namespace cm {

/// The items, in the order in which they depend on each other.
enum class HostItem {
  Module,
  Provider,
  DeviceNode,
  Permission,
  Memlock,
  PortState,
  Address,
  Route,
  Netdev,
  Gid,
  Partition,
  Mtu,
  Neighbour,
};

enum class ItemStatus { NotChecked, Ok, Warning, Failed };

/// "module", "device node", "GID" and so on.
std::string_view name_of(HostItem item);

struct ItemCheck {
  HostItem item = HostItem::Module;
  ItemStatus status = ItemStatus::NotChecked;
  std::string detail;  ///< What was seen, in a few words.
};

/// A doubt about an InfiniBand port that only its subnet manager can settle.
struct SubnetDoubt {
  std::string device;
  std::uint8_t port = 1;
  Pkey pkey;
  std::optional<Gid> peer;
  std::string dead_netdev;  ///< The IPoIB interface whose lack of carrier raised it, if one did.
  Severity severity = Severity::Error;
};

struct HostCheck {
  HostCheck();

  void note(HostItem item, ItemStatus status, std::string detail);
  void pass(HostItem item, std::string detail) { note(item, ItemStatus::Ok, std::move(detail)); }
  /// Marks the item by the finding's severity.
  void report(HostItem item, std::string detail, Finding finding);
  ItemStatus status(HostItem item) const { return items[static_cast<std::size_t>(item)].status; }

  std::vector<ItemCheck> items;  ///< Every item, in order.
  Findings findings;             ///< They name no host: all are about this one.
  std::vector<SubnetDoubt> doubts;
  std::optional<LimitedMember> limited;
};

/// The address that the question fixes: its source, or the best one in its partition or on its device. Null
/// leaves the choice to the route.
const LocalAddress* chosen_source(const HostQuestion& question, const HostEvidence& evidence);

/// A broken item is named once. What follows from it is not checked; what is independent of it is.
HostCheck diagnose_host(const HostQuestion& question, const HostEvidence& evidence);

/// False for a failure that already names its cause, such as a bad argument or a missing partition.
bool host_may_explain(const Finding& failure);

/// The one of `host_findings` that caused `failure`, in its place; else `failure`. Then the warnings that
/// bear on it.
Findings explain_with(const Finding& failure, const Findings& host_findings);

}  // namespace cm
