#include "run/explain.hpp"

#include <algorithm>

#include "provider/providers.hpp"
#include "run/manager.hpp"

namespace cm {
namespace {

SubnetTarget join_of(const NodeConfig& config, const PathFacts& facts) {
  return {.device = facts.port->device,
          .port = facts.port->number,
          .pkey = facts.pkey.value_or(Pkey{}),
          .group = config.groups.front(),
          .ipoib_port_space = config.ipoib_port_space,
          .message_size = config.plan.size};
}

}  // namespace

Findings explain_setup_failure(const Finding& failure, const HostQuestion& question) {
  if (!host_may_explain(failure)) return {failure};
  // The failed attempt has already made the kernel look for the peer.
  HostQuestion quiet = question;
  quiet.neighbour_wait = Duration::zero();
  HostCheck check = examine_host(quiet);
  Findings& findings = check.findings;
  // Without the connection manager the peer is reached over TCP, for which any interface will do.
  if (!question.needs_cm) {
    std::erase_if(findings, [](const Finding& found) { return found.cause == cause::no_rdma_on_interface; });
  }
  Findings explained = explain_with(failure, findings);
  if (check.limited) note_limited_membership(explained.front(), *check.limited);
  return explained;
}

Findings explain_failure(const Finding& failure, const std::string& provider, const NodeConfig& config,
                         const PathFacts& facts) {
  if (failure.cause != cause::join_refused || !facts.port) {
    return explain_setup_failure(failure, question_for(provider, config));
  }
  if (const std::optional<Finding> gone = find_manager_gone(*facts.port))
    return explain_with(failure, {*gone});
  SubnetTarget join = join_of(config, facts);
  if (const auto* group = evidence_of<std::string>(failure, "group")) {
    if (const auto refused = std::ranges::find(config.groups, *group, &Address::text);
        refused != config.groups.end())
      join.group = *refused;
  }
  if (const auto* joined = evidence_of<std::int64_t>(failure, "groups_joined")) join.groups_joined = *joined;
  return explain_with(failure, explain_refusal(join));
}

HostQuestion question_for(const std::string& provider, const NodeConfig& config) {
  const auto if_ip = [](const std::optional<Address>& address) {
    return address && !address->is_any() && address->family() != Address::Family::InfiniBand ? address
                                                                                             : std::nullopt;
  };
  return {.source = if_ip(config.source),
          .peer = if_ip(config.groups.empty() ? config.peer : config.groups.front()),
          .device = config.device,
          .port = config.device_port,
          .needs_rdma = abilities_of(provider).rdma,
          .needs_cm = abilities_of(provider).connection_manager,
          .pkey = config.pkey};
}

std::function<std::optional<std::uint32_t>(const PathFacts&)> GroupMtu::query_for(const NodeConfig& config) {
  constexpr std::uint32_t smallest_mtu = 256;
  if (!config.plan.moves_data() || (config.plan.size <= smallest_mtu && !config.plan.sweep)) return {};
  return [this, config](const PathFacts& facts) {
    const bool joined = !facts.groups.empty();
    if (mtu_ || facts.port->transport != Transport::InfiniBand || config.groups.front().is_any() ||
        std::exchange(joined ? asked_after_join_ : asked_before_join_, true)) {
      return mtu_;
    }
    Findings warnings;
    mtu_ = query_group_mtu(join_of(config, facts), warnings);
    // An administrator that could not be asked once is left alone.
    asked_after_join_ = asked_after_join_ || !warnings.empty();
    for (Finding& warning : warnings) warn_(std::move(warning));
    return mtu_;
  };
}

}  // namespace cm
