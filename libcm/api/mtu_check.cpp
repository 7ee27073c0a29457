#include <cm/mtu_check.hpp>

#include <asio/error.hpp>
#include <asio/post.hpp>
#include <thread>

#include "api/arguments.hpp"
#include "api/operation.hpp"
#include "core/text.hpp"
#include "mesh/mesh.hpp"
#include "provider/providers.hpp"
#include "run/host_file.hpp"
#include "traffic/probe.hpp"

namespace cm {
namespace {

MeshOptions mesh_options_of(const MtuOptions& options) {
  require_option(options.port > 0, "port", "from 1 to 65535");

  require_option(options.expected_mtu.value_or(1) > 0 && options.expected_mtu.value_or(1) <= 65535,
                 "expected_mtu", "from 1 to 65535");
  MeshOptions mesh;
  mesh.hosts = read_hosts(options.hosts);
  mesh.self = options.self;
  mesh.port = options.port;
  mesh.run_id = options.run_id;
  mesh.provider = provider_name(options.provider);
  mesh.only = {Check::Mtu};
  mesh.pkey = checked_partition(options.partition);
  mesh.expected_mtu = options.expected_mtu;
  if (options.wait) mesh.wait = checked_duration(*options.wait, 0ms, "wait");
  mesh.timeout = checked_duration(options.timeout, 1ms, "timeout");
  return mesh;
}

std::error_code check_mtu(EventLoop& loop, const MtuOptions& options, MtuResult& result) {
  Verdict verdict = Verdict::Error;
  try {
    MeshOutcome outcome = run_mesh(loop, mesh_options_of(options), [](const std::string&) {});
    verdict = outcome.run.verdict;
    result = {.passed = verdict == Verdict::Pass,
              .is_leader = outcome.part == MeshOutcome::Part::Leader,
              .leader = outcome.leader,
              .findings = std::move(outcome.run.findings)};
    for (const Flow& flow : outcome.run.flows) {
      // The flow of full-size probes repeats the figure.
      if (flow.path_mtu && flow.size == probe_size)
        result.paths.push_back({flow.from, flow.to, *flow.path_mtu});
    }
  } catch (const std::exception& thrown) {
    result.findings = {finding_of(thrown)};
  }
  if (verdict == Verdict::Pass || verdict == Verdict::Fail) return {};
  if (loop.interrupted()) return asio::error::operation_aborted;
  if (verdict == Verdict::Unsupported) return make_error_code(std::errc::operation_not_supported);
  return error_code_of(result.findings);
}

class MtuCheck : public Operation<MtuResult> {
 public:
  using Operation::Operation;
  ~MtuCheck() { loop->interrupt(); }

  const std::shared_ptr<EventLoop> loop = std::make_shared<EventLoop>();
  std::jthread worker;
};

}  // namespace

void detail::start_mtu_check(const asio::any_io_executor& executor, const MtuOptions& options,
                             std::unique_ptr<Completion<MtuResult>> completion) {
  const auto check = std::make_shared<MtuCheck>(executor, std::move(completion));
  check->on_cancel(asio::cancellation_type::terminal | asio::cancellation_type::partial,
                   [loop = check->loop] { loop->interrupt(); });
  MtuCheck::begin(check);
  // The worker must never own the check, which joins it.
  const auto report = [executor, pending = std::weak_ptr(check)](std::error_code error, MtuResult result) {
    asio::post(executor, [pending, error, result = std::move(result)]() mutable {
      if (const auto alive = pending.lock()) alive->finish(error, std::move(result));
    });
  };
  try {
    check->worker = std::jthread([loop = check->loop, options, report] {
      MtuResult result;
      const std::error_code error = check_mtu(*loop, options, result);
      report(error, std::move(result));
    });
  } catch (const std::system_error& thrown) {
    report(thrown.code(), {.findings = {finding_of(thrown)}});
  }
}

}  // namespace cm
