// What an InfiniBand subnet says about a port, a partition, a group and a peer. It only reads.
#pragma once

#include <cm/finding.hpp>

#include "inspect/management.hpp"

namespace cm {

struct SubnetQuestion {
  std::string device;  ///< Empty for any.
  std::optional<std::uint8_t> port;
  std::optional<Pkey> partition;
  std::optional<Address> group;          ///< An IP group, or an MGID.
  std::optional<bool> ipoib_port_space;  ///< Nothing tries each MGID that `group` may stand for.
  std::optional<SubnetPeer> peer;
  std::optional<std::uint32_t> expected_mtu;
  std::uint32_t message_size = 0;
  /// Lists the groups, and checks the partition's broadcast group even beside a peer.
  bool survey = false;
  bool explains_join = false;  ///< Asks for the broadcast group too, from which a join takes its settings.
  Duration timeout = 5s;       ///< For each query.
};

struct GroupEvidence {
  Gid mgid;
  Answer<GroupRecord> answer;
};

/// What was not needed, or could not be asked after an earlier failure, is empty.
struct SubnetEvidence {
  SubnetPort port;
  std::optional<Finding> cannot_ask;  ///< Why the umad device did not open.
  std::optional<bool> manager_answers;
  std::string manager_problem;  ///< A clause, if it does not.
  std::optional<Answer<LinkRecord>> link;
  std::optional<Answer<GroupRecord>> groups;
  std::optional<GroupEvidence> group;
  /// The partition's, if no group is named or an IP group is missing: a new one takes after it.
  std::optional<GroupEvidence> broadcast;
  std::optional<Answer<PathRecord>> path;
  std::optional<Answer<NodeRecord>> peer_node;  ///< This and the next two only when there is no path.
  std::optional<Answer<Pkey>> peer_pkeys;
  std::optional<std::uint64_t> peer_guid;
};

/// The partition that the question is about: the one named, the one in its MGID, or that of slot 0.
Pkey partition_of(const SubnetQuestion& question, const SubnetPort& port);

/// Asks no more than the question needs, and nothing more once the manager has been silent.
/// Throws if there is no such InfiniBand port.
SubnetEvidence gather_subnet(const SubnetQuestion& question);

}  // namespace cm
