// One port's part in the passes over all groups.
#pragma once

#include "mesh/member/multicast/group_sender.hpp"
#include "mesh/member/multicast/listeners.hpp"
#include "traffic/histogram.hpp"

namespace cm {

class GroupPort {
 public:
  /// Joins and opens what it can, and makes the rest a finding of the port.
  GroupPort(const GroupSite& site, bool sends, bool receives);

  control::PortGroups description() const;
  void begin(const control::SendGroups& pass, const control::GroupShare& share);
  bool is_sending() const { return sender_ && !sender_->is_done(); }
  control::PortSent end_sending();
  std::uint64_t arrived() const { return counter_.arrived_in(pass_.number); }
  control::PortCounted count(const std::map<std::uint32_t, IndexSet>& unsent);
  /// Those of `senders` that this host's own kernel shuts out, which becomes a finding of the port.
  IndexSet filtered_among(const IndexSet& senders);

 private:
  std::unique_ptr<GroupNodes> open(Role role, const std::vector<std::uint32_t>& wanted);
  void seek(const IndexSet& groups);
  std::uint32_t size() const { return static_cast<std::uint32_t>(site_.groups().size()); }

  const GroupSite site_;
  std::unique_ptr<GroupNodes> outlets_;
  std::unique_ptr<GroupNodes> inboxes_;
  std::uint32_t mtu_ = 0;
  GroupCounter counter_{site_.token, size(), site_.counting()};
  GroupPumps pumps_;

  control::SendGroups pass_;
  IndexSet meant_;  ///< To be sent in this pass.
  std::optional<GroupSender> sender_;
  std::map<std::uint32_t, Histogram> round_trips_;
  IndexSet found_;
  std::optional<TapReader> seeker_;
};

}  // namespace cm
