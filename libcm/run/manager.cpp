#include "run/manager.hpp"

#include <algorithm>

#include "diagnosis/subnet.hpp"
#include "provider/path_finder.hpp"

namespace cm {
namespace {

constexpr Duration manager_patience = 2s;

PathAnswer ask_for_own_path(const Port& port, Pkey pkey, const Gid& peer) {
  EventLoop loop;
  return PathFinder(loop).await({.source = Address::infiniband(port.gids.front().gid),
                                 .destination = Address::infiniband(peer),
                                 .pkey = pkey.as_full_member(),
                                 .timeout = manager_patience});
}

// A clause that says how the manager failed to answer. Empty if it answered, or could not be asked.
std::string silence_of_manager(const Port& port) {
  try {
    Management management(find_subnet_port(port.device, port.number), manager_patience);
    const Answer<NodeRecord> own = management.node({.lid = port.lid});
    if (own.state != AnswerState::NotSent) return own.state == AnswerState::Silent ? own.problem : "";
  } catch (const Failure&) {
    // Only root may open the umad device, unless its mode was changed. The kernel asks for any user.
  }
  // A full member always has a path to itself, so a refusal comes from a host whose manager has gone.
  const auto full =
      std::ranges::find_if(port.pkeys, [](Pkey pkey) { return pkey.is_valid() && pkey.is_full_member(); });
  const bool must_have_path = full != port.pkeys.end();
  const PathAnswer answer = ask_for_own_path(port, must_have_path ? *full : Pkey{}, port.gids.front().gid);
  if (answer.state == PathAnswer::State::Silent) return "no reply came";
  return answer.state == PathAnswer::State::Refused && must_have_path ? manager_is_absent : "";
}

}  // namespace

std::optional<Finding> find_manager_gone(const Port& port) {
  if (port.transport != Transport::InfiniBand || port.state != PortState::Active || port.gids.empty())
    return std::nullopt;
  // A lossy link or a sweep may cost one answer.
  if (silence_of_manager(port).empty()) return std::nullopt;
  const std::string problem = silence_of_manager(port);
  return problem.empty() ? std::nullopt : std::optional(manager_gone(port.name(), port.manager_lid, problem));
}

bool manager_denies_path(const Port& port, Pkey pkey, const Gid& peer) {
  return !port.gids.empty() && ask_for_own_path(port, pkey, peer).state == PathAnswer::State::Refused;
}

}  // namespace cm
