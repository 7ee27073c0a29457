// What a host of a watch keeps for one version of the host list, whether it leads or follows.
#pragma once

#include "mesh/control/terms.hpp"
#include "mesh/member/watch/watch_member.hpp"
#include "mesh/plan/watch/watched_fabric.hpp"
#include "watch/watch.hpp"

namespace cm {

struct WatchPost {
  WatchPost(EventLoop& event_loop, const WatchSetup& given) : loop(event_loop), setup(given) {}

  const MeshOptions& options() const { return setup.options; }
  /// The list's order, but for --leader, which goes first.
  std::uint32_t host_of_rank(std::uint32_t rank) const {
    return rank == 0 ? directory.leader() : rank <= directory.leader() ? rank - 1 : rank;
  }
  std::uint32_t own_rank() const {
    const std::uint32_t self = directory.self();
    return self == directory.leader() ? 0 : self < directory.leader() ? self + 1 : self;
  }
  /// Says it once, until something else has been said of that `subject`.
  void notice(const std::string& subject, const std::string& line) {
    if (std::exchange(said[subject], line) != line) setup.on_notice(line);
  }

  EventLoop& loop;
  const WatchSetup& setup;
  Directory directory{setup.options};
  MeetingTerms terms{setup.options, directory};
  std::function<bool()> is_abandoned;  ///< Set while it answers a leader.
  WatchMember member{loop, setup.options, directory, terms.shared_token(),
                     [this] { return is_abandoned && is_abandoned(); }};
  std::map<std::string, std::string> said;
};

/// What a connection shows of the host at its other end. Once that is out of reach, only its own word or a
/// new call changes that: the connection may be reset when the path comes back.
inline HostPresence::Kind presence_of(const Connection& connection, HostPresence::Kind was) {
  using enum HostPresence::Kind;
  if (!connection.is_broken() && connection.silence() < 3s) return Here;
  if (was == Unreachable || connection.is_unanswered()) return Unreachable;
  return connection.is_broken() ? Gone : Stalled;
}

}  // namespace cm
