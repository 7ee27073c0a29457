// A host's own part in `fabcheck multicast`, once its ports are open and the roster has come.
#pragma once

#include "mesh/member/multicast/join_timer.hpp"
#include "mesh/member/multicast/port_groups.hpp"

namespace cm {

class HostGroups {
 public:
  HostGroups(EventLoop& loop, Providers& providers, const MeshOptions& options, const Host& host,
             MemberRails& rails, std::uint32_t token, std::function<bool()> abandoned);

  /// Nothing for a request that is not about groups, or is beyond this host's own options.
  std::optional<control::Message> answer(const control::Message& request);

 private:
  struct Rail {
    GroupSite site;
    std::optional<QueryListener> queries;
    std::optional<GroupStream> stream;
    std::optional<GroupPort> port;
  };

  bool can_take(std::span<const control::RailGroup> orders) const;
  control::Done stream(const control::StreamGroups& request);
  control::JoinsTimed time_joins(const control::TimeJoins& request);
  std::optional<control::Message> open(const control::OpenGroups& request);
  bool allows(const control::SendGroups& pass) const;
  control::GroupsSent send(const control::SendGroups& pass);
  control::GroupsCounted count(const control::CountGroups& request);
  control::SilentSenders explain(const control::SilentSenders& request);

  EventLoop& loop_;
  const MulticastOptions& options_;
  const bool sends_;
  const bool receives_;
  const std::function<bool()> abandoned_;
  std::deque<Rail> rails_;
};

}  // namespace cm
