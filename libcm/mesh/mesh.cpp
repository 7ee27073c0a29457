#include "mesh/mesh.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <cm/version.hpp>
#include "core/exhaustion.hpp"
#include "mesh/control/meeting.hpp"
#include "mesh/leader.hpp"
#include "mesh/member/member_part.hpp"
#include "provider/providers.hpp"
#include "run/explain.hpp"

namespace cm {
namespace {

// Returns the leader's verdict.
Verdict follow(EventLoop& loop, const Directory& directory, Connection& leader, MemberPart& member) {
  while (loop.run_until([&] { return leader.has_news(); }) && !loop.interrupted()) {
    const std::optional<control::Message> request = leader.take();
    if (const auto* conclusion = request ? std::get_if<control::Conclusion>(&*request) : nullptr)
      return conclusion->verdict;
    std::optional<control::Message> answer = request ? member.answer(*request) : std::nullopt;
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
  const std::vector<Address> leader = directory.control_addresses(directory.leader());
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

// Two limited members cannot even meet, if their control runs over that partition.
void explain_absences(Findings& findings, Directory& directory) {
  if (std::ranges::count(findings, cause::host_missing, &Finding::cause) == 0) return;
  const std::vector<Address> own = directory.control_addresses(directory.self());
  const std::optional<LimitedMember> limited =
      own.empty() ? std::nullopt : find_limited_membership(own.front());
  for (Finding& finding : findings) {
    if (limited && finding.cause == cause::host_missing) note_limited_membership(finding, *limited);
  }
}

}  // namespace

bool is_member(const MeshOptions& options) {
  try {
    const Directory directory(options);
    return directory.self() != directory.leader();
  } catch (const Failure&) {
    return false;
  }
}

MeshOutcome run_mesh(EventLoop& loop, const MeshOptions& options, const MeshProgress& progress) {
  check_mesh_options(options);
  const TimePoint began = Clock::now();
  const std::string started = utc_now();
  Directory directory(options);
  MeshOutcome outcome{.part = MeshOutcome::Part::Leader, .leader = directory[directory.leader()].name};
  if (directory.self() == directory.leader()) {
    outcome.run = lead(loop, options, directory, progress);
    outcome.run.role = "leader";
  } else {
    Admission admission;
    std::unique_ptr<MemberPart> member;
    try {
      outcome.part = MeshOutcome::Part::Member;
      admission = call_leader(loop, options, directory);
      member = make_member_part(loop, options, directory, admission.token,
                                [&] { return admission.leader->has_news(); });
      outcome.run.verdict = follow(loop, directory, *admission.leader, *member);
    } catch (const std::exception& thrown) {
      outcome.part = MeshOutcome::Part::Alone;
      if (member) outcome.run = member->own_result();
      outcome.run.findings = explained(finding_of(thrown), options, directory);
    }
    outcome.run.role = "member";
  }
  if (abilities_of(options.provider).rdma) explain_absences(outcome.run.findings, directory);
  outcome.run.tool = "fabcheck";
  outcome.run.provider = options.provider;
  outcome.run.title = options.title;
  outcome.run.command = options.command;
  outcome.run.version =
      fmt::format("{}.{}.{}", CMKIT_VERSION_MAJOR, CMKIT_VERSION_MINOR, CMKIT_VERSION_PATCH);
  outcome.run.started = started;
  outcome.run.seconds = to_seconds(Clock::now() - began);
  return outcome;
}

}  // namespace cm
