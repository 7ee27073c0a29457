// From a survey of partitions to what a report says of them.
#include <algorithm>

#include "diagnosis/settings.hpp"
#include "mesh/plan/partition_check.hpp"
#include "traffic/probe.hpp"

namespace cm {
namespace {

constexpr std::size_t most_partition_flows_listed = 10'000;

PartitionResult result_of(const PartitionSurvey& survey, std::uint16_t number,
                          const SurveyedPartition& partition, const PositiveControls& controls) {
  PartitionResult result{
      .pkey = Pkey{number}.as_full_member(),
      .full = names_of(survey.fabric, partition.full),
      .limited = names_of(survey.fabric, partition.limited),
      .talking = {.possible = partition.possible_talking},
      .apart = {.possible = partition.possible_barred, .proven = controls.proven_apart(partition).size()}};
  for (const ProbedPair& pair : partition.pairs) {
    if (pair.sent == 0 || pair.expectation == Expectation::MayTalk) continue;
    ++(is_barred(pair.expectation) ? result.apart : result.talking).probed;
    if (pair.expectation == Expectation::Talks && pair.received > 0) ++result.talking.proven;
  }
  return result;
}

void list_partition_flows(const PartitionSurvey& survey, bool failing, std::vector<Flow>& flows) {
  for (const auto& [number, partition] : survey.partitions) {
    for (const ProbedPair& pair : partition.pairs) {
      if (pair.expectation != Expectation::Talks || pair.sent == 0 || (pair.received < pair.sent) != failing)
        continue;
      if (flows.size() == most_partition_flows_listed) return;
      flows.push_back({.from = survey.fabric.endpoints[pair.from].endpoint.name,
                       .to = survey.fabric.endpoints[pair.to].endpoint.name,
                       .pkey = Pkey{number}.as_full_member(),
                       .size = probe_size,
                       .sent = pair.sent,
                       .received = pair.received,
                       .lost = pair.sent - pair.received});
    }
  }
}

}  // namespace

void add_partition_results(const PartitionSurvey& survey, RunResult& run) {
  for (const SurveyedEndpoint& surveyed : survey.fabric.endpoints) {
    if (surveyed.present) run.endpoints.push_back(surveyed.endpoint);
  }
  run.isolated_label = survey.isolated_label;
  if (survey.plan != nullptr) run.plan = survey.plan->path;
  Coverage& coverage = run.coverage.emplace();
  const PositiveControls controls(survey);
  for (const auto& [number, partition] : survey.partitions) {
    coverage.planned += std::ranges::count(partition.pairs, Expectation::Talks, &ProbedPair::expectation);
    coverage.tested +=
        run.partitions.emplace_back(result_of(survey, number, partition, controls)).talking.probed;
  }
  for (const bool failing : {true, false}) list_partition_flows(survey, failing, run.flows);
  coverage.listed = run.flows.size();
}

}  // namespace cm
