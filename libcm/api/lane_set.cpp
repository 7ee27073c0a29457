#include "api/lane_set.hpp"

#include <algorithm>

#include "api/arguments.hpp"
#include "provider/providers.hpp"
#include "run/ignored_options.hpp"

namespace cm {
namespace {

std::uint32_t largest_message(const Lane& lane) {
  const PathFacts& facts = lane.node().facts();
  std::uint32_t size = lane.kept_channel().buffer_size();
  const auto bound_by = [&](std::uint32_t bound) { size = bound == 0 ? size : std::min(size, bound); };
  if (facts.peer && !facts.peer->plan.is_test()) bound_by(facts.peer->plan.size);
  if (lane.is_connection()) {
    bound_by(facts.port->limits.message_size);
    return size;
  }
  for (const std::uint32_t mtu : {facts.port->active_mtu, facts.path_mtu, facts.group_mtu.value_or(0),
                                  facts.peer ? facts.peer->active_mtu : 0})
    bound_by(mtu);
  return size;
}

}  // namespace

Recipient detail::PlaceOf::sender(const QueueAddress& address, std::size_t lane) {
  return Recipient({Place::Kind::Queue, address.sl, address.lid, address.qpn, lane, address.gid.bytes});
}

QueueAddress detail::PlaceOf::queue(const Place& place) {
  return {.gid = {place.gid}, .lid = place.lid, .qpn = place.queue, .sl = place.service_level};
}

void LaneSet::begin(SocketPlan plan) {
  close();
  plan_ = std::move(plan);
  phase_ = Phase::Opening;
  for (const Finding& warning : plan_.warnings) warn(warning);
}

void LaneSet::join() {
  provider_ = owner_.share_provider(plan_.provider);
  NodeConfig config = plan_.node;
  if (plan_.sends) {
    // A datagram above the group's MTU would vanish without a word. A sweep asks for it whatever its size.
    NodeConfig sweep = config;
    sweep.plan = {.sweep = true};
    group_mtu_.emplace([this](Finding warning) { warn(std::move(warning)); });
    config.query_group_mtu = group_mtu_->query_for(sweep);
  }
  add_lane(config);
  // A UDP socket that sends is no member of its groups.
  if (abilities_of(plan_.provider).rdma || !plan_.sends || !plan_.receives()) return;
  config.role = Role::MulticastReceiver;
  add_lane(std::move(config));
}

void LaneSet::connect(const Address& peer) {
  plan_.node.peer = peer;
  provider_ = owner_.share_provider(plan_.provider);
  add_lane(plan_.node);
}

void LaneSet::accept(std::shared_ptr<SharedProvider> provider, std::unique_ptr<Backend> request) {
  provider_ = std::move(provider);
  lanes_.emplace_back(owner_.loop(), plan_.node, std::move(request), observer_);
}

void LaneSet::add_lane(NodeConfig config) {
  std::unique_ptr<Backend> backend = provider_->provider->create_backend(config);
  lanes_.emplace_back(owner_.loop(), std::move(config), std::move(backend), observer_);
}

void LaneSet::review() {
  if (phase_ == Phase::Failed || lanes_.empty()) return;
  for (const Lane& lane : lanes_) {
    const Node& node = lane.node();
    for (Finding& finding : node.findings()) {
      if (finding.severity == Severity::Warning) warn(std::move(finding));
    }
    // Until a node gives up, its error is only what it is recovering from.
    if (node.has_ended()) return give_up(node.findings().front(), node.facts());
  }
  const auto was_ready = [](const Lane& lane) { return lane.node().was_ready(); };
  if (phase_ == Phase::Opening && std::ranges::all_of(lanes_, was_ready)) become_open();
}

void LaneSet::become_open() {
  phase_ = Phase::Open;
  buffers_ = std::make_shared<char>();
  const Node& first = lanes_.front().node();
  for (Finding& warning : options_without_effect(plan_.provider, first.config(), first.facts()))
    warn(std::move(warning));
  mtu_ = largest_message(lanes_.front());
  const std::vector<QueueAddress>& groups = first.facts().groups;
  for (std::size_t at = 0; at < groups.size(); ++at) groups_.try_emplace(groups[at].gid, at);
}

void LaneSet::give_up(const Finding& failure, const PathFacts& facts) {
  // Options that were refused left no plan.
  failure_ = plan_.provider.empty() ? Findings{failure}
                                    : explain_failure(failure, plan_.provider, plan_.node, facts);
  for (Finding& warning : take_warnings()) failure_.push_back(std::move(warning));
  phase_ = Phase::Failed;
}

void LaneSet::release() {
  buffers_.reset();
  lanes_.clear();
  provider_.reset();
}

void LaneSet::close() {
  release();
  phase_ = Phase::Closed;
  plan_ = {};
  groups_.clear();
  failure_.clear();
  warnings_.clear();
  told_.clear();
}

std::error_code LaneSet::refusal() const {
  if (phase_ == Phase::Failed) return error_code_of(failure_);
  return phase_ == Phase::Closed ? make_error_code(std::errc::not_connected) : std::error_code();
}

void LaneSet::warn(Finding warning) {
  warning.severity = Severity::Warning;
  if (std::ranges::find(told_, warning) != told_.end()) return;
  told_.push_back(warning);
  warnings_.push_back(std::move(warning));
}

OpenResult LaneSet::describe() {
  const PathFacts& facts = lanes_.front().node().facts();
  return {take_warnings(), facts.port->device, mtu_, is_multicast(plan_.node.role) ? "" : facts.peer_name(),
          facts.inline_size.value_or(0)};
}

std::optional<std::size_t> LaneSet::position_of(const Gid& group) const {
  const auto found = groups_.find(group);
  return found == groups_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace cm
