#include "mesh/member/multicast/join_timer.hpp"

namespace cm {
namespace {

// So a delay is known to 5 ms.
constexpr double stream_rate = 200;
constexpr std::uint32_t longest_stream_seconds = 150;
// The last run's leave may not have taken effect yet: that takes 2 s by default, and 3 s on some switches.
constexpr Duration longest_flooding = 3500ms;
constexpr Duration quiet_before_join = 400ms;
constexpr Duration quiet_after_leave = 1s;

}  // namespace

GroupStream::GroupStream(const GroupSite& site, std::uint32_t group) {
  const std::array wanted{group};
  nodes_.push_back(site.open(Role::MulticastReceiver, wanted));
  send_from(site, site.open(Role::MulticastSender, wanted), group);
  if (!is_sending() || !site.is_on(Transport::Roce)) return;
  // An adapter keeps RoCE from the kernel, and so from a capture. A switch prunes plain UDP alike.
  const NodeConfig plain{.role = Role::MulticastSender,
                         .source = site.port().site().address,
                         .port = site.options.port,
                         .plan = {.size = probe_size}};
  send_from(
      site,
      std::make_unique<GroupNodes>(site.loop, site.providers[udp_provider], plain, site.groups(), wanted),
      group);
}

void GroupStream::send_from(const GroupSite& site, std::unique_ptr<GroupNodes> nodes, std::uint32_t group) {
  if (!nodes->opened().has(group)) return;
  const GroupNumbering numbering(site.groups().size());
  senders_.emplace_back(
      site.loop, *nodes_.emplace_back(std::move(nodes)), site.identity(),
      ProbeSeries{.targets = {{group, probe_size, numbering.first_of(group)}},
                  .count = std::min(longest_stream_seconds * static_cast<std::uint32_t>(stream_rate),
                                    numbering.most_probes()),
                  .rate = stream_rate,
                  .run = 1,
                  .start = Clock::now()},
      0);
}

JoinTimer::JoinTimer(const GroupSite& site, std::uint32_t group)
    : site_(site),
      group_(group),
      longest_join_(std::max(site.options.timeout, site.options.multicast->expected_join.value_or(0s) + 1s)) {
  if (site.is_on(Transport::InfiniBand)) return;
  const Address address = site.groups()[group].group;
  tap_.emplace(site, std::array{address}, [this, address](auto /*packet*/, const Address& destination) {
    if (destination == address) last_tapped_ = Clock::now();
  });
  timing_.hindrance = tap_->hindrance();
  if (timing_.hindrance.empty() && has_joined(site.port().site().netdev, address))
    timing_.hindrance = "another program of the host has joined the group";
}

void JoinTimer::begin(Step step) {
  step_ = step;
  step_began_ = Clock::now();
}

std::optional<TimePoint> JoinTimer::last_overheard() const {
  return tap_ ? last_tapped_ : as_stranger_.last_arrival();
}

std::optional<bool> JoinTimer::stream_goes_on(Duration quiet, Duration limit) const {
  const TimePoint last = std::max(last_overheard().value_or(step_began_), step_began_);
  if (Clock::now() - last >= quiet) return false;
  return last - step_began_ >= limit ? std::optional(true) : std::nullopt;
}

bool JoinTimer::advance() {
  // If this process stood still, the stream did not.
  if (tap_) tap_->read();
  if (stranger_) as_stranger_.drain(stranger_->channel());
  if (step_ == Step::Listening) {
    const bool can_tell = tap_ && timing_.hindrance.empty();
    const std::optional<bool> goes_on =
        can_tell ? stream_goes_on(quiet_before_join, longest_flooding) : false;
    timing_.was_flooded = goes_on.value_or(false);
    if (goes_on) join();
  } else if (step_ == Step::Joined) {
    // The switch must have settled before the leave.
    constexpr Duration membership = 300ms;
    const std::optional<TimePoint> first = as_member_.first_arrival();
    if (Clock::now() > (first ? *first + membership : step_began_ + longest_join_)) leave();
  } else if (step_ == Step::Left) {
    const std::optional<bool> goes_on = stream_goes_on(quiet_after_leave, 2 * site_.options.timeout);
    timing_.kept_coming = goes_on.value_or(false);
    timing_.leave_us = std::max(*last_overheard() - step_began_, Duration::zero()) / 1us;
    if (goes_on) begin(Step::Over);
  }
  return step_ != Step::Over;
}

void JoinTimer::join() {
  member_ = site_.open(Role::MulticastReceiver, std::array{group_});
  timing_.has_joined = member_->opened().has(group_);
  begin(timing_.has_joined ? Step::Joined : Step::Over);
  if (!timing_.has_joined) return;
  Node& node = member_->nodes().front();
  step_began_ = node.ready_since() - node.join_time();
  member_pumps_.emplace().add(site_.loop, node, as_member_);
}

// A QP that is attached to the group, without a join, shows what the switches still forward.
void JoinTimer::overhear_on_infiniband() {
  const NodeConfig config = site_.config_for(Role::DatagramPort, 1);
  Node& node = stranger_.emplace(site_.loop, config, site_.port().provider().create_backend(config));
  site_.loop.run_until([&] { return node.is_settled(); });
  if (node.channel() == nullptr || !node.channel()->overhear(member_->nodes().front().facts().groups.front()))
    return;
  stranger_pumps_.add(site_.loop, node, as_stranger_);
  site_.loop.run_until([&] { return last_overheard().has_value(); }, Clock::now() + 1s);
}

void JoinTimer::leave() {
  timing_.was_delivered = as_member_.first_arrival().has_value();
  timing_.join_us = (as_member_.first_arrival().value_or(Clock::now()) - step_began_) / 1us;
  if (timing_.was_delivered && !tap_) overhear_on_infiniband();
  // Silence after the leave proves nothing, unless the stream was seen before it.
  if (timing_.was_delivered && timing_.hindrance.empty() && last_overheard() < step_began_)
    timing_.hindrance = "the port's multicast could not be overheard";
  member_pumps_.reset();
  begin(timing_.has_leave_delay() ? Step::Left : Step::Over);
  member_.reset();
}

}  // namespace cm
