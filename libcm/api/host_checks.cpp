// The inventory and the doctor.
#include <cm/checks.hpp>

#include "api/arguments.hpp"
#include "api/threaded_check.hpp"
#include "core/expected_mtu.hpp"
#include "core/host_list.hpp"
#include "device/interfaces.hpp"
#include "provider/providers.hpp"
#include "report/doctor.hpp"
#include "report/info.hpp"
#include "run/doctor.hpp"

namespace cm {
namespace {

RunResult run_of_this_host(Findings findings, const std::string& provider = "") {
  for (Finding& finding : findings) finding.hosts = {host_name()};
  const Verdict verdict = verdict_of(findings);
  return {.tool = "fabcheck", .provider = provider, .verdict = verdict, .findings = std::move(findings)};
}

PortDescription description_of(const PortInfo& info) {
  const Port& port = info.port;
  PortDescription description{.device = port.device,
                              .number = port.number,
                              .transport = std::string(name_of(port.transport)),
                              .active = port.state == PortState::Active,
                              .mtu = port.active_mtu,
                              .rate_gbps = port.link.rate_gbps,
                              .interfaces = info.netdevs,
                              .addresses = info.addresses,
                              .providers = info.providers,
                              .ud = port.abilities.ud,
                              .rc = port.abilities.rc,
                              .multicast = port.abilities.multicast};
  for (const Pkey pkey : port.pkeys) {
    if (pkey.is_valid()) description.pkeys.push_back(pkey.value);
  }
  return description;
}

InventoryResult look_at_host(const InventoryOptions& options) {
  require_range(options.device_port, 1, 255, "device_port");
  const Inventory inventory = take_inventory(options.device, options.device_port);
  const RunResult run = run_of_this_host(inventory.findings);
  InventoryResult result{.findings = run.findings, .json = inventory_json(inventory, run)};
  for (const PortInfo& info : inventory.ports) result.ports.push_back(description_of(info));
  return result;
}

HostQuestion question_of(const HostOptions& options, const ProviderAbilities& abilities) {
  require_range(options.device_port, 1, 255, "device_port");
  require_range(options.expected_mtu, 1, 65535, "expected_mtu");
  require_range(options.expected_rails, 1, most_rails, "expected_rails");
  if (abilities.rdma) {
    check_expected_rdma_mtu(options.expected_mtu);
  } else {
    require_option(!options.source.empty() || !options.peer.empty(), "source",
                   "set, nor is `peer`, and the ip provider has no device to check");
    require_option(
        options.device.empty() && !options.device_port && !options.partition && !options.expected_rails,
        "provider", "one that has devices, partitions and rails");
  }
  HostQuestion question{.source = checked_address(options.source, "source"),
                        .device = options.device,
                        .port = options.device_port,
                        .needs_rdma = abilities.rdma,
                        .needs_cm = abilities.connection_manager,
                        .pkey = checked_partition(options.partition),
                        .expected_mtu = options.expected_mtu,
                        .expected_rails = options.expected_rails,
                        .neighbour_wait = checked_duration(options.timeout, 1ms, "timeout"),
                        .reads_history = true};
  if (!options.peer.empty()) question.peer = resolve_peer(options.peer, question.source);
  return question;
}

HostResult look_at_host(const HostOptions& options) {
  const std::string provider = provider_name(options.provider);
  const HostCheck check = examine_host(question_of(options, abilities_of(provider)));
  const RunResult run = run_of_this_host(check.findings, provider);
  return {run.verdict == Verdict::Pass, run.findings, links_text(check), doctor_json(check, run)};
}

template <class Result, class Options>
void start_host_check(const asio::any_io_executor& executor, const Options& options,
                      detail::Owed<Result> completion) {
  ThreadedCheck<Result>::start(
      executor, std::move(completion), [options](EventLoop&, Result& result) -> std::error_code {
        try {
          result = look_at_host(options);
        } catch (const std::exception& thrown) {
          result.findings = {finding_of(thrown)};
          return error_code_of(result.findings);
        }
        return verdict_of(result.findings) == Verdict::Error ? error_code_of(result.findings)
                                                             : std::error_code();
      });
}

}  // namespace

void detail::start_check(const asio::any_io_executor& executor, const InventoryOptions& options,
                         Owed<InventoryResult> completion) {
  start_host_check(executor, options, std::move(completion));
}

void detail::start_check(const asio::any_io_executor& executor, const HostOptions& options,
                         Owed<HostResult> completion) {
  start_host_check(executor, options, std::move(completion));
}

}  // namespace cm
