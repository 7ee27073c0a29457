#include "mesh/plan/partition_check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "diagnosis/rails.hpp"
#include "mesh/plan/partition_pairs.hpp"

namespace cm {
namespace {

// Only a receiver that misses some probe waits this long.
constexpr std::uint32_t partition_grace_ms = 1000;

std::optional<GroupRecord> record_of(const control::GroupFacts& facts) {
  const std::optional<Gid> mgid = Gid::parse(facts.mgid);
  if (!mgid) return std::nullopt;
  return GroupRecord{
      .mgid = *mgid,
      .pkey = {facts.pkey},
      .qkey = facts.qkey,
      .mtu = facts.mtu,
      .rate_gbps = facts.rate_mbps != 0 ? std::optional(facts.rate_mbps / 1000.0) : std::nullopt,
      .service_level = facts.service_level};
}

}  // namespace

PartitionCheck::PartitionCheck(const MeshOptions& options, std::uint32_t leader, std::vector<bool> present)
    : LeaderPlan(options, leader, std::move(present)), tables_(options.hosts.size()) {
  survey_.isolated_label = options.partitions->isolated_label;
  survey_.plan = options.partitions->plan ? &*options.partitions->plan : nullptr;
}

std::optional<Round> PartitionCheck::next_round(TimePoint /*now*/) {
  switch (stage_) {
    case Stage::Start:
      stage_ = Stage::ListTables;
      return to_all(control::ListTables{}, round_limit + 4 * options().timeout, "reading the pkey tables");
    case Stage::ListTables: take_stock(); return wave_round();
    case Stage::OpenQps: return pass_round();
    case Stage::ProbeQps:
      stage_ = Stage::CountProbes;
      return to_all(control::CountProbes{partition_grace_ms}, round_limit);
    case Stage::CountProbes: wave_->end_pass(); return pass_round();
    case Stage::AskManager:
    case Stage::Over: break;
  }
  stage_ = Stage::Over;
  return std::nullopt;
}

void PartitionCheck::take_stock() {
  std::vector<control::Opened> opened;
  opened.reserve(tables_.size());
  for (control::Tables& tables : tables_) opened.push_back(std::move(tables.opened));
  layout_ = lay_out(options(), opened);
  places_.resize(layout_.contacts.size());
  for (std::size_t host = 0; host < tables_.size(); ++host) {
    for (std::size_t rail = 0; rail < layout_.positions[host].size(); ++rail)
      places_[layout_.positions[host][rail]] = tables_[host].places[rail];
  }
  survey_.fabric.endpoints = layout_.endpoints;
  survey_.fabric.hosts = layout_.hosts;
  survey_.fabric.expected_rails = options().expected_rails;
  survey_.ports = place_ports(layout_, places_, survey_.isolated_label);
  pair_partitions(survey_, options().partitions->peers);
  next_partition_ = survey_.partitions.begin();
}

std::optional<Round> PartitionCheck::wave_round() {
  if (next_partition_ == survey_.partitions.end()) return manager_round();
  wave_.emplace(survey_, layout_, places_, next_partition_);
  stage_ = Stage::OpenQps;
  return Round{[this](std::uint32_t host) { return wave_->open_request(host, passes_); }, false,
               round_limit + 4 * options().timeout};
}

std::optional<Round> PartitionCheck::pass_round() {
  if (!wave_->begin_pass(passes_ + 1)) return wave_round();
  ++passes_;
  const bool is_retest = std::exchange(stage_, Stage::ProbeQps) == Stage::CountProbes;
  return Round{[this](std::uint32_t host) { return wave_->probe_request(host); }, false,
               round_limit + 4 * wave_->pass_length(),
               fmt::format("{} of {}: {} pairs{}", std::distance(survey_.partitions.begin(), next_partition_),
                           count_of(survey_.partitions.size(), "partition"), wave_->pairs_in_pass(),
                           is_retest ? " again" : "")};
}

// The administrator shows a partition's groups only to its members.
void PartitionCheck::assign_group_questions() {
  for (const auto& [number, partition] : survey_.partitions) {
    // The line that closes a leak must repeat the partition's SL.
    const bool leaks = std::ranges::any_of(partition.pairs, [&](const ProbedPair& pair) {
      return pair.received > 0 && survey_.crosses_tenants(pair);
    });
    if (!leaks && (survey_.plan == nullptr || survey_.plan->find(Pkey{number}) == nullptr)) continue;
    std::set<std::uint32_t> subnets;
    for (const auto* members : {&partition.full, &partition.limited}) {
      for (const std::uint32_t port : *members) {
        if (is_there(layout_.contacts[port].host) && subnets.insert(survey_.ports[port].subnet).second)
          questions_[port].insert(number);
      }
    }
  }
}

std::optional<Round> PartitionCheck::manager_round() {
  stage_ = Stage::AskManager;
  questions_.resize(survey_.ports.size());
  assign_group_questions();
  // A port that may talk to no listed peer can still show that its link works: the manager answers it.
  const PositiveControls controls(survey_);
  IndexSet has_peers;
  for (const auto& [number, partition] : survey_.partitions) {
    for (const ProbedPair& pair : partition.pairs) {
      if (pair.expectation == Expectation::Talks) has_peers.add(pair.from);
    }
  }
  for (std::uint32_t port = 0; port < survey_.ports.size(); ++port) {
    if (survey_.ports[port].is_active && !has_peers.has(port) && !controls.cover(port))
      questions_[port].insert(default_partition.partition());
  }
  if (std::ranges::all_of(questions_, [](const auto& asked) { return asked.empty(); })) return std::nullopt;
  const auto request_for = [this](std::uint32_t host) {
    control::AskManager request;
    for (const std::uint32_t port : layout_.positions[host])
      request.partitions.emplace_back(questions_[port].begin(), questions_[port].end());
    return request;
  };
  return Round{request_for, false, round_limit + 4 * options().timeout, "asking the subnet manager"};
}

template <class Answer>
bool PartitionCheck::take_answer(std::uint32_t host, Answer& answer) {
  if (!wave_->take(host, answer)) return false;
  if constexpr (requires { answer.findings; }) roll().note_findings(host, std::move(answer.findings));
  return true;
}

bool PartitionCheck::take_answer(std::uint32_t host, control::Tables& answer) {
  control::Opened& opened = answer.opened;
  if (opened.contacts.size() != opened.endpoints.size() || opened.contacts.size() != answer.places.size() ||
      opened.contacts.size() > most_rails || opened.spare.size() > control::most_extras)
    return false;
  for (std::size_t rail = 0; rail < opened.contacts.size(); ++rail) {
    const control::Contact& contact = opened.contacts[rail];
    const std::vector<Pkey>& pkeys = opened.endpoints[rail].pkeys;
    if (pkeys.size() > 2 * std::size_t{default_partition.partition()} ||
        !std::ranges::all_of(pkeys, &Pkey::is_valid) ||
        (contact.carriers.bits != 0 && !control::is_port_address(contact.lid, contact.gid)))
      return false;
  }
  roll().note_findings(host, std::move(opened.findings));
  tables_[host] = std::move(answer);
  return true;
}

bool PartitionCheck::take_answer(std::uint32_t host, control::ManagerAnswers& answer) {
  for (const control::ManagerAnswer& one : answer.answers) {
    if (one.rail >= layout_.positions[host].size()) return false;
    const std::uint32_t port = layout_.positions[host][one.rail];
    if (questions_[port].erase(one.partition) == 0) return false;
    survey_.ports[port].reached_manager |= one.problem.empty() || !one.groups.empty();
    // Each subnet has groups of its own, under the same names. All are compared with the plan.
    PartitionGroups& known = survey_.groups[one.partition];
    known.partition = {one.partition};
    if (!one.problem.empty()) known.problem = one.problem;
    for (const control::GroupFacts& facts : one.groups) {
      const std::optional<GroupRecord> record = record_of(facts);
      if (!record) return false;
      const auto settings = [](const GroupRecord& group) {
        return std::tie(group.mgid, group.qkey, group.mtu, group.rate_gbps, group.service_level);
      };
      if (std::ranges::find(known.groups, settings(*record), settings) == known.groups.end())
        known.groups.push_back(*record);
    }
  }
  return true;
}

bool PartitionCheck::take_message(std::uint32_t host, control::Message& answer) {
  const auto take_as = [&]<class Answer>(std::type_identity<Answer>) {
    Answer* content = std::get_if<Answer>(&answer);
    return content != nullptr && take_answer(host, *content);
  };
  return stage_ == Stage::ListTables    ? take_as(std::type_identity<control::Tables>{})
         : stage_ == Stage::OpenQps     ? take_as(std::type_identity<control::QpsOpened>{})
         : stage_ == Stage::ProbeQps    ? take_as(std::type_identity<control::QpsProbed>{})
         : stage_ == Stage::CountProbes ? take_as(std::type_identity<control::QpsCounted>{})
                                        : take_as(std::type_identity<control::ManagerAnswers>{});
}

RunResult PartitionCheck::result(const RunCircumstances& circumstances) {
  const std::optional<Finding>& stop = circumstances.stop;
  Findings& host_findings = survey_.fabric.host_findings = circumstances.absences;
  std::ranges::move(roll().findings(), std::back_inserter(host_findings));
  RunResult run{.findings = diagnose_partitions(survey_, !stop)};
  add_partition_results(survey_, run);
  run.left_out = ports_left_out(survey_.fabric);
  if (stop) {
    run.findings.insert(run.findings.begin(), *stop);
    return run;
  }
  // One host without InfiniBand is a fault of the fabric. Only a fabric with none cannot be checked.
  const bool has_infiniband = std::ranges::any_of(run.endpoints, [](const Endpoint& endpoint) {
    return endpoint.transport == name_of(Transport::InfiniBand);
  });
  const auto unsupported = std::ranges::find(run.findings, cause::unsupported, &Finding::cause);
  if (!has_infiniband && unsupported != run.findings.end()) {
    std::rotate(run.findings.begin(), unsupported, unsupported + 1);
    run.verdict = Verdict::Unsupported;
  } else {
    run.verdict = first_error(run.findings) == nullptr ? Verdict::Pass : Verdict::Fail;
  }
  return run;
}

}  // namespace cm
