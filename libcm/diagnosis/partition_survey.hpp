// All that a check of partitions found out, as the diagnosis reads it.
#pragma once

#include "diagnosis/partition_census.hpp"
#include "diagnosis/survey.hpp"

namespace cm {

/// What the two ports' tables say of a pair in one partition.
enum class Expectation : std::uint8_t {
  Talks,
  BothLimited,
  Outsider,  ///< The receiver is no member, so the probes go to a QP of another partition.
  MayTalk,   ///< The tables allow it, but the ports are on two rails, which need not be joined.
};

constexpr bool is_barred(Expectation expectation) {
  return expectation == Expectation::BothLimited || expectation == Expectation::Outsider;
}

struct ProbedPair {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  Expectation expectation = Expectation::Talks;
  std::uint8_t passes = 0;
  std::uint8_t losing_passes = 0;
  std::uint32_t sent = 0;  ///< Leaves out what may have met a full receive queue.
  std::uint32_t received = 0;
};

/// The pairs are between ports of one subnet. In a large partition they are a sample.
struct SurveyedPartition {
  std::vector<std::uint32_t> full;  ///< A port that holds both keys is only here.
  std::vector<std::uint32_t> limited;
  std::vector<ProbedPair> pairs;
  std::uint64_t possible_talking = 0;
  std::uint64_t possible_barred = 0;
};

/// What is known of an endpoint beyond its report.
struct PartitionPort {
  bool is_active = false;  ///< On InfiniBand. Only then does the rest mean anything.
  std::uint64_t guid = 0;
  bool is_manager = false;
  std::uint32_t subnet = 0;
  std::uint32_t rail = 0;               ///< 0 unless some host has several ports in the subnet.
  std::optional<std::uint32_t> tenant;  ///< Stands for its value of the label that is to be isolated.
  bool reached_manager = false;         ///< The subnet administrator answered it, so its link works.
};

struct PartitionSurvey {
  Survey fabric;                                          ///< Its endpoints and host findings.
  std::vector<PartitionPort> ports;                       ///< One for each endpoint.
  std::map<std::uint16_t, SurveyedPartition> partitions;  ///< By `Pkey::partition`.
  std::map<std::uint16_t, PartitionGroups> groups;
  std::string isolated_label;  ///< Empty if none is.
  const PartitionPlan* plan = nullptr;

  bool crosses_tenants(const ProbedPair& pair) const {
    return ports[pair.from].tenant && ports[pair.to].tenant &&
           ports[pair.from].tenant != ports[pair.to].tenant;
  }
};

/// As reports name a partition: by its full member's key, such as "0x8001".
inline std::string partition_name(std::uint16_t partition) {
  return Pkey{partition}.as_full_member().text();
}

/// Silence proves that a pair is apart only if other traffic shows that both of its ends work.
class PositiveControls {
 public:
  explicit PositiveControls(const PartitionSurvey& survey);

  /// Whether the port was seen to send and to receive, in any partition.
  bool cover(std::uint32_t port) const { return sends_.has(port) && receives_.has(port); }
  /// The barred pairs of `partition` that were silent while their ends worked.
  std::vector<ProbedPair> proven_apart(const SurveyedPartition& partition) const;

 private:
  IndexSet sends_;
  IndexSet receives_;
};

/// Traffic that passes though it should not: between tenants, or against the tables.
Findings find_leaks(const PartitionSurvey& survey, const PartitionCensus& census);
/// Traffic that the tables allow, and the fabric drops.
Findings find_dropped_traffic(const PartitionSurvey& survey);

/// All findings, errors first. `is_whole` is false for a run that was stopped, whose gaps need no word.
Findings diagnose_partitions(const PartitionSurvey& survey, bool is_whole);

}  // namespace cm
