// The two ends of the test that times a join and a leave, as RFC 3918 has them.
#pragma once

#include "mesh/member/multicast/group_sender.hpp"
#include "mesh/member/multicast/listeners.hpp"

namespace cm {

/// Sends to one group until it is destroyed. It is a member meanwhile, since many switches flood a group
/// that has none.
class GroupStream {
 public:
  GroupStream(const GroupSite& site, std::uint32_t group);
  bool is_sending() const { return !senders_.empty(); }

 private:
  void send_from(const GroupSite& site, std::unique_ptr<GroupNodes> nodes, std::uint32_t group);

  std::vector<std::unique_ptr<GroupNodes>> nodes_;
  std::list<GroupSender> senders_;
};

/// Listens to such a stream as no member, joins it, leaves it, and listens again.
class JoinTimer {
 public:
  JoinTimer(const GroupSite& site, std::uint32_t group);

  /// Does what is due, and may run the loop. False once it is over.
  bool advance();
  const JoinTiming& timing() const { return timing_; }

 private:
  enum class Step { Listening, Joined, Left, Over };

  void join();
  void overhear_on_infiniband();
  void leave();
  std::optional<TimePoint> last_overheard() const;
  /// Nothing while it cannot be told yet.
  std::optional<bool> stream_goes_on(Duration quiet, Duration limit) const;
  void begin(Step step);

  const GroupSite site_;
  const std::uint32_t group_;
  const Duration longest_join_;
  JoinTiming timing_;
  Step step_ = Step::Listening;
  TimePoint step_began_ = Clock::now();
  std::optional<TimePoint> last_tapped_;
  std::optional<TapReader> tap_;

  GroupCounter as_member_{site_.token, site_.groups().size(), site_.counting()};
  std::unique_ptr<GroupNodes> member_;
  std::optional<GroupPumps> member_pumps_;
  GroupCounter as_stranger_{site_.token, site_.groups().size(), site_.counting()};
  std::optional<Node> stranger_;
  GroupPumps stranger_pumps_;
};

}  // namespace cm
