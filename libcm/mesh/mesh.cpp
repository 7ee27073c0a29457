#include "mesh/mesh.hpp"

#include <fmt/core.h>

#include "core/expected_mtu.hpp"
#include "core/text.hpp"
#include "mesh/conductor.hpp"
#include "mesh/result.hpp"
#include "provider/providers.hpp"
#include "run/explain.hpp"

namespace cm {
namespace {

RunResult stopped_by(Findings findings) {
  return {.verdict = Verdict::Error, .findings = std::move(findings)};
}

RunResult lead(EventLoop& loop, const MeshOptions& options, Directory& directory,
               const MeshProgress& progress) {
  Assembly assembly(loop, options, directory, gather_members(loop, options, directory, progress));
  Conductor conductor(assembly, options, progress);
  Survey survey{.compares_mtus = options.wants(Check::Mtu),
                .rails_are_apart = options.pairing.mode != Pairing::Mode::All,
                .expected_mtu = options.expected_mtu};
  RunResult run;
  try {
    conductor.run(survey);
    run = result_of(survey, conductor.planned(), options);
  } catch (const Failure& failure) {
    run = stopped_by({failure.finding()});
    run.findings.insert(run.findings.end(), assembly.findings().begin(), assembly.findings().end());
  }
  assembly.conclude(run.verdict);
  return run;
}

// Returns the leader's verdict.
Verdict follow(EventLoop& loop, const MeshOptions& options, Directory& directory) {
  const Admission admission = call_leader(loop, options, directory);
  Connection& leader = *admission.leader;
  Agent agent(loop, options, directory, admission.token, [&] { return leader.has_news(); });
  while (loop.run_until([&] { return leader.has_news(); }) && !loop.interrupted()) {
    const std::optional<control::Message> request = leader.take();
    if (const auto* conclusion = request ? std::get_if<control::Conclusion>(&*request) : nullptr)
      return conclusion->verdict;
    std::optional<control::Message> answer = request ? agent.answer(*request) : std::nullopt;
    if (!answer) {
      const std::string& name = directory[directory.leader()].name;
      fail(error(cause::peer_lost,
                 fmt::format("The leader, {}, {} during the run.", name,
                             request ? "asked for what this host's options do not allow" : leader.problem()),
                 "Read the leader's output, and see that every host runs the same command.")
               .on({name}));
    }
    if (!loop.interrupted()) leader.send(std::move(*answer));
  }
  fail(was_interrupted());
}

// A host that cannot reach the leader may well be at fault itself, and nobody else can say why.
Findings explained(const Finding& failure, const MeshOptions& options, Directory& directory) {
  Findings findings{failure};
  const std::vector<Address>& leader = directory.control_addresses(directory.leader());
  if (failure.cause != cause::host_missing || leader.empty()) return findings;
  const HostQuestion question{.source = directory.control_source(leader.front()),
                              .peer = leader.front(),
                              .needs_rdma = false,
                              .neighbour_wait = 0s};
  for (Finding& finding : examine_host(question).findings) {
    finding.hosts = {options.hosts[directory.self()].name};
    if (finding.cause != cause::peer_unreachable) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

bool MeshOptions::wants(Check check) const {
  if (check == Check::Mtu && expected_mtu) return true;
  if (!only.empty()) return only.contains(check);
  return (check != Check::Rc || provider != "ip") && (check != Check::Multicast || provider != "scm");
}

Address group_for(const MeshOptions& options, const std::optional<Address>& source) {
  return options.group.value_or(
      *Address::parse(source && source->family() == Address::Family::Ipv6 ? "ff15::7176" : "239.255.71.76"));
}

void check_mesh_options(const MeshOptions& options) {
  const auto require = [](bool holds, std::string message, std::string fix) {
    if (!holds) fail(error(cause::bad_argument, std::move(message), std::move(fix)));
  };
  require(options.hosts.size() > 1, "A mesh needs at least two hosts.",
          "List more (a file is given as @FILE), or check one with `fabcheck doctor`.");
  require(!options.group || options.group->is_multicast(),
          fmt::format("{} is not a multicast address.", options.group.value_or(Address()).text()),
          "Give a group such as 239.1.1.1.");
  require(options.provider != "ip" || (options.pkey.is_default() && !options.only.contains(Check::Pkey)),
          "The ip provider has no pkeys.", "Leave out the pkey, or use another provider.");
  require(options.run_id.size() <= 256 && options.run_id == printable(options.run_id),
          "A run id is printable text of at most 256 bytes.", "Choose a shorter or plainer one.");
  if (abilities_of(options.provider).rdma) check_expected_rdma_mtu(options.expected_mtu);
  if (!options.leader.empty()) position_of(options.hosts, options.leader, "--leader");
}

MeshOutcome run_mesh(EventLoop& loop, const MeshOptions& options, const MeshProgress& progress) {
  check_mesh_options(options);
  const TimePoint began = Clock::now();
  const std::string started = utc_now();
  Directory directory(options);
  MeshOutcome outcome{.part = MeshOutcome::Part::Leader, .leader = directory[directory.leader()].name};
  if (directory.self() == directory.leader()) {
    outcome.run = lead(loop, options, directory, progress);
  } else {
    try {
      outcome.part = MeshOutcome::Part::Member;
      outcome.run.verdict = follow(loop, options, directory);
    } catch (const Failure& failure) {
      outcome.part = MeshOutcome::Part::Alone;
      outcome.run = stopped_by(explained(failure.finding(), options, directory));
    }
  }
  outcome.run.tool = "fabcheck";
  outcome.run.provider = options.provider;
  outcome.run.started = started;
  outcome.run.seconds = to_seconds(Clock::now() - began);
  return outcome;
}

}  // namespace cm
