// A host's own part in a mesh: it does what the leader asks, within bounds of its own. The leader has one
// too.
#pragma once

#include "mesh/connector.hpp"
#include "mesh/examiner.hpp"
#include "mesh/prober.hpp"

namespace cm {

/// Bounds on one pass, whatever the leader says.
inline constexpr std::uint32_t most_probes_a_pair = 4096;
inline constexpr std::uint32_t highest_probe_rate = 2000;

class Agent {
 public:
  /// `abandoned` says that nobody waits for the answer any more.
  Agent(EventLoop& loop, const MeshOptions& options, Directory& directory, std::uint32_t token,
        std::function<bool()> abandoned);

  /// Runs the loop until it has the answer. Nothing for a message that is no request, or is out of turn.
  std::optional<control::Message> answer(const control::Message& request);

 private:
  // In the order that they depend on each other.
  struct Rail {
    std::optional<Station> station;
    std::optional<Connector> connector;
    std::optional<Prober> prober;
    std::map<Trial, std::unique_ptr<Examiner>> examiners;
    Examiner* current = nullptr;
    std::uint32_t position = 0;
  };

  control::Opened open();
  bool take_roster(const control::Roster& roster);
  bool run_pass(const control::Pass& pass);
  control::Collected collect(const control::Collect& terms);
  control::Summary summarize(const control::Summarize& terms);
  Examiner& examiner_for(Rail& rail, const Trial& trial);
  control::Carriers carriers_of(const Rail& rail) const;
  Findings findings() const;

  EventLoop& loop_;
  const MeshOptions& options_;
  Directory& directory_;
  const std::uint32_t token_;
  std::function<bool()> abandoned_;
  Providers providers_{loop_};
  std::optional<PeerBook> peers_;
  std::deque<Rail> rails_;
  Findings findings_;
  bool opened_ = false;
};

}  // namespace cm
