// The checks that several hosts make together: the mesh, the partitions and the MTU.
#include <cm/checks.hpp>
#include <cm/mtu_check.hpp>

#include "api/arguments.hpp"
#include "api/threaded_check.hpp"
#include "core/partitions_conf.hpp"
#include "core/text.hpp"
#include "mesh/mesh.hpp"
#include "provider/providers.hpp"
#include "report/json.hpp"
#include "report/run_report.hpp"
#include "run/host_file.hpp"
#include "run/whole_file.hpp"
#include "traffic/probe.hpp"

namespace cm {
namespace {

MeshOptions mesh_options_of(const MeetingOptions& meeting) {
  require_range(meeting.port, 1, 65535, "port");
  MeshOptions mesh;
  mesh.hosts = read_hosts(meeting.hosts);
  give_default_rails(mesh.hosts, meeting.rails);
  mesh.self = meeting.self;
  mesh.leader = meeting.leader;
  mesh.port = meeting.port;
  mesh.run_id = meeting.run_id;
  if (meeting.wait) mesh.wait = checked_duration(*meeting.wait, 0ms, "wait");
  mesh.timeout = checked_duration(meeting.timeout, 1ms, "timeout");
  return mesh;
}

MeshOptions mesh_options_of(const MeshCheckOptions& options) {
  require_range(options.flows, 1, most_flows, "flows");
  require_range(options.max_loss_percent, 0, 100, "max_loss_percent");
  require_range(options.expected_mtu, 1, 65535, "expected_mtu");
  require_range(options.expected_speed_gbps, 0.1, 100000, "expected_speed_gbps");
  require_range(options.expected_rtt_us, 0.1, 1e7, "expected_rtt_us");
  require_range(options.expected_rate_gbps, 1e-6, 100000, "expected_rate_gbps");
  MeshOptions mesh = mesh_options_of(options.meeting);
  mesh.provider = provider_name(options.provider);
  for (const std::string& name : options.only) {
    const std::optional<Check> check = check_named(name);
    if (check) mesh.only.insert(*check);
    require_option(check.has_value(), "only", std::string("some of ") + check_names);
  }
  mesh.pkey = checked_partition(options.partition);
  mesh.group = checked_address(options.group, "group");
  mesh.classes.insert(options.tos.begin(), options.tos.end());
  mesh.flows = options.flows;
  if (options.duration) mesh.duration = checked_duration(*options.duration, 1ms, "duration");
  mesh.max_loss = options.max_loss_percent;
  mesh.expected_mtu = options.expected_mtu;
  mesh.expected_gbps = options.expected_speed_gbps;
  mesh.expected_rtt_us = options.expected_rtt_us;
  mesh.strict = options.strict;
  mesh.load = options.load;
  mesh.expected_rate_gbps = options.expected_rate_gbps;
  mesh.lossless = options.lossless;
  return mesh;
}

MeshOptions mesh_options_of(const PartitionCheckOptions& options) {
  require_range(options.peers, 1, most_endpoints, "peers");
  MeshOptions mesh = mesh_options_of(options.meeting);
  mesh.provider = verbs_provider;
  mesh.partitions = {.isolated_label = lower_case(options.isolate), .peers = options.peers};
  if (!options.plan.empty() && !is_member(mesh))
    mesh.partitions->plan =
        parse_partitions_conf(read_whole_file(options.plan, most_plan_mebibytes), options.plan);
  return mesh;
}

MeshOptions mesh_options_of(const MtuOptions& options) {
  return mesh_options_of(MeshCheckOptions{.meeting = {.hosts = options.hosts,
                                                      .self = options.self,
                                                      .port = options.port,
                                                      .run_id = options.run_id,
                                                      .wait = options.wait,
                                                      .timeout = options.timeout},
                                          .provider = options.provider,
                                          .only = {"mtu"},
                                          .partition = options.partition,
                                          .expected_mtu = options.expected_mtu});
}

void add_details(const RunResult& run, FabricResult& result) {
  if (!result.is_leader) return;
  result.text = run_text(run);
  result.json = to_json_text(run);
}

void add_details(const RunResult& run, MtuResult& result) {
  for (const Flow& flow : run.flows) {
    // The flow of full-size probes repeats the figure.
    if (flow.path_mtu && flow.size == probe_size)
      result.paths.push_back({flow.from, flow.to, *flow.path_mtu});
  }
}

template <class Result, class Options>
std::error_code check_fabric(EventLoop& loop, const Options& options, Result& result) {
  Verdict verdict = Verdict::Error;
  try {
    const MeshOutcome outcome = run_mesh(loop, mesh_options_of(options), [](const std::string&) {});
    result = {.passed = outcome.run.verdict == Verdict::Pass,
              .is_leader = outcome.part == MeshOutcome::Part::Leader,
              .leader = outcome.leader,
              .findings = outcome.run.findings};
    add_details(outcome.run, result);
    verdict = outcome.run.verdict;
  } catch (const std::exception& thrown) {
    result = {.findings = {finding_of(thrown)}};
  }
  if (verdict == Verdict::Pass || verdict == Verdict::Fail) return {};
  if (verdict == Verdict::Unsupported) return make_error_code(std::errc::operation_not_supported);
  return error_code_of(result.findings);
}

template <class Result, class Options>
void start_fabric_check(const asio::any_io_executor& executor, const Options& options,
                        detail::Owed<Result> completion) {
  ThreadedCheck<Result>::start(executor, std::move(completion), [options](EventLoop& loop, Result& result) {
    return check_fabric(loop, options, result);
  });
}

}  // namespace

void detail::start_mtu_check(const asio::any_io_executor& executor, const MtuOptions& options,
                             Owed<MtuResult> completion) {
  start_fabric_check(executor, options, std::move(completion));
}

void detail::start_check(const asio::any_io_executor& executor, const MeshCheckOptions& options,
                         Owed<FabricResult> completion) {
  start_fabric_check(executor, options, std::move(completion));
}

void detail::start_check(const asio::any_io_executor& executor, const PartitionCheckOptions& options,
                         Owed<FabricResult> completion) {
  start_fabric_check(executor, options, std::move(completion));
}

}  // namespace cm
