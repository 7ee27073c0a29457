// All that a member keeps for one of its ports.
#pragma once

#include <deque>

#include "mesh/member/connector.hpp"
#include "mesh/member/port_prober.hpp"
#include "mesh/member/trial_task.hpp"

namespace cm {

/// In the order that they depend on each other.
struct MemberRail {
  std::shared_ptr<const HostRails> host;  ///< As it was when the port was opened.
  std::optional<LocalPort> port;
  PeerBook* peers = nullptr;
  std::optional<Connector> connector;
  std::optional<PathBook> paths;
  std::map<Carrier, PortProber> probers;
  std::map<Trial, std::unique_ptr<TrialTask>> tasks;
  TrialTask* current = nullptr;
  TrialTask::Ending ending;
  std::uint32_t position = 0;

  /// Closes all that depends on the roster.
  void detach() {
    current = nullptr;
    tasks.clear();
    probers.clear();
    paths.reset();
    peers = nullptr;
  }

  /// Null if the port has no datagrams.
  PortProber* unicast_prober() {
    const auto found = probers.find(Carrier::Datagram);
    return found != probers.end() ? &found->second : nullptr;
  }
};

using MemberRails = std::deque<MemberRail>;

}  // namespace cm
