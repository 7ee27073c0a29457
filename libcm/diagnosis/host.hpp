// From evidence about a host to the first broken link of the chain that its traffic depends on.
#pragma once

#include "probe/host.hpp"

namespace cm {

/// The links, in the order in which they depend on each other.
enum class HostLink {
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

enum class LinkStatus { NotChecked, Ok, Warning, Failed };

/// "module", "device node", "GID" and so on.
std::string_view name_of(HostLink link);

struct LinkCheck {
  HostLink link = HostLink::Module;
  LinkStatus status = LinkStatus::NotChecked;
  std::string detail;  ///< What was seen, in a few words.
};

/// A doubt about an InfiniBand port that only its subnet manager can settle.
struct SubnetDoubt {
  std::string device;
  std::uint8_t port = 1;
  Pkey pkey;
  std::optional<Gid> peer;
};

struct HostCheck {
  HostCheck();

  void note(HostLink link, LinkStatus status, std::string detail);
  void pass(HostLink link, std::string detail) { note(link, LinkStatus::Ok, std::move(detail)); }
  /// Marks the link by the finding's severity.
  void report(HostLink link, std::string detail, Finding finding);
  LinkStatus status(HostLink link) const { return links[static_cast<std::size_t>(link)].status; }

  std::vector<LinkCheck> links;  ///< Every link, in order.
  Findings findings;             ///< They name no host: all are about this one.
  std::optional<SubnetDoubt> doubt;
};

/// The address that the question fixes: its source, or the best one on its device. Null leaves the choice
/// to the route.
const LocalAddress* chosen_source(const HostQuestion& question, const HostEvidence& evidence);

/// A broken link is named once. What follows from it is not checked; what is independent of it is.
HostCheck diagnose_host(const HostQuestion& question, const HostEvidence& evidence);

/// False for a failure that already names its cause, such as a bad argument or a missing partition.
bool host_may_explain(const Finding& failure);

/// The one of `host_findings` that caused `failure`, in its place; else `failure`. Then the warnings that
/// bear on it.
Findings explain_with(const Finding& failure, const Findings& host_findings);

}  // namespace cm
