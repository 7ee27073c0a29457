// Why a node failed, where the failed call does not say.
#pragma once

#include "node/config.hpp"
#include "run/doctor.hpp"
#include "run/subnet.hpp"

namespace cm {

/// What to report for `failure`, the error first. Where the host check shows its real cause, that takes its
/// place and keeps the failed call as evidence; a failure that is already precise comes back as it is.
/// Does not wait for a peer, and never throws.
Findings explain_setup_failure(const Finding& failure, const HostQuestion& question);

/// The same for a node, and for a refused join the subnet manager is asked. `facts` may be empty.
Findings explain_failure(const Finding& failure, const std::string& provider, const NodeConfig& config,
                         const PathFacts& facts);

/// What a node with this configuration needs of its host.
HostQuestion question_for(const std::string& provider, const NodeConfig& config);

/// Asks the subnet manager for a group's MTU: once before the join and, if the group was not there, once
/// after.
class GroupMtu {
 public:
  explicit GroupMtu(std::function<void(Finding)> warn) : warn_(std::move(warn)) {}
  /// For `NodeConfig::query_group_mtu`. This object must outlive the nodes.
  std::function<std::optional<std::uint32_t>(const PathFacts&)> query_for(const NodeConfig& config);

 private:
  std::function<void(Finding)> warn_;
  std::optional<std::uint32_t> mtu_;
  bool asked_before_join_ = false;
  bool asked_after_join_ = false;
};

}  // namespace cm
