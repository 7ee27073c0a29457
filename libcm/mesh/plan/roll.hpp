// Which hosts are still in the run, and what is wrong with each of them.
#pragma once

#include "mesh/control/messages.hpp"
#include "mesh/options.hpp"

namespace cm {

class Roll {
 public:
  /// `present` is by host.
  Roll(const MeshOptions& options, std::uint32_t leader, std::vector<bool> present);

  bool is_there(std::uint32_t host) const { return present_[host]; }
  /// `problem` is as "fell silent".
  void lose(std::uint32_t host, const std::string& problem, std::uint32_t round);
  /// The leader's own process stood still for this long.
  void note_own_pause(Duration length, std::uint32_t round) { pause_ = {length, round}; }
  /// A host speaks only for itself, and its latest word replaces the earlier.
  void note_findings(std::uint32_t host, Findings findings);
  /// False for a host whose ports show that it was given other options, which a first release does not say.
  bool admits(std::uint32_t host, const control::Opened& opened);

  Findings findings() const;

 private:
  struct Loss {
    std::uint32_t host;
    std::string problem;
    std::uint32_t round;
  };
  std::optional<Finding> suspicion_of_leader() const;

  const MeshOptions& options_;
  const std::uint32_t leader_;
  std::vector<bool> present_;
  std::vector<Findings> own_findings_;
  std::vector<Loss> losses_;
  std::optional<std::pair<Duration, std::uint32_t>> pause_;
};

}  // namespace cm
