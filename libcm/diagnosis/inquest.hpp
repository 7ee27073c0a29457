// The state that the rules of a fabric's diagnosis share. Each rule turns one kind of symptom into findings.
#pragma once

#include "diagnosis/suspects.hpp"

namespace cm {

class Inquest {
 public:
  explicit Inquest(const Survey& surveyed);

  /// Adds a finding for each suspect. Pairs that are `explained` are left out.
  void accuse(const PairSet& affected, const PairSet& tested, Reach reach, const Suspects::Wording& wording);
  /// For a symptom that hits every pair it touches. Leaves out the pairs that met a lossy path by bad luck.
  void accuse_of_blocking(const PairSet& affected, const PairSet& tested, const Suspects::Wording& wording);

  /// For a symptom that the ports at both ends are known not to cause. Its findings say where, and name no
  /// host.
  void accuse_switches(const PairSet& affected, const PairSet& tested, const Suspects::Wording& wording);

  bool is_on_infiniband(const Suspect& suspect) const;
  /// The cause's usual advice, for the transport of the suspect's pairs.
  std::string advice(std::string_view cause, const Suspect& suspect) const;

  /// Plain UDP is a firewall's business, and counts only where the device has no datagrams of its own.
  bool counts(const Trial& trial) const { return trial.carrier != Carrier::Udp || unicast == nullptr; }
  PairSet in_any_trial(Symptom symptom) const;
  /// The pairs over which some datagrams came, so that their quality is known.
  PairSet delivering() const;
  /// All pairs from and to the endpoints that show `symptom` on a good part of the paths that were retested.
  PairSet shadow_of(const PairSet& symptom) const;

  const Survey& survey;
  const std::uint32_t size;
  const TrialResult* const unicast = survey.find({Carrier::Datagram});
  const TrialResult* const udp = survey.find({Carrier::Udp});
  Suspects suspects;
  PairSet explained;  ///< A lower layer accounts for these pairs.
  Findings findings;

 private:
  PairSet retested_;
  std::optional<PairSet> unlucky_;
};

/// As "`ibtracert 3 5`", for a pair on InfiniBand.
std::string trace_command(const Survey& survey, Suspect::Pair pair);

// The rules, in the order of the layers.
void find_duplicate_addresses(Inquest& inquest);
void find_miswiring(Inquest& inquest);
void find_parted_rails(Inquest& inquest);
void find_bad_links(Inquest& inquest);
void find_cuts(Inquest& inquest);
void find_blocked_trials(Inquest& inquest);
void find_group_faults(Inquest& inquest);
void find_slow_paths(Inquest& inquest);
void find_pathless_pairs(Inquest& inquest);
void find_outages(Inquest& inquest);
void find_loss(Inquest& inquest);
void find_disorder(Inquest& inquest);
void find_rewritten_classes(Inquest& inquest);
void find_high_latency(Inquest& inquest);
void find_faults_under_load(Inquest& inquest);
void add_what_traces_show(Inquest& inquest);

}  // namespace cm
