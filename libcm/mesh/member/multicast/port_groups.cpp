#include "mesh/member/multicast/port_groups.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "device/quirks.hpp"
#include "inspect/reverse_path.hpp"
#include "run/explain.hpp"

namespace cm {

GroupPort::GroupPort(const GroupSite& site, bool sends, bool receives) : site_(site) {
  std::vector<std::uint32_t> joined;
  std::vector<std::uint32_t> sent;
  for (std::uint32_t group = 0; group < size(); ++group) {
    const std::optional<Address>& source = site.groups()[group].source;
    const bool is_own = source == site.port().site().address;
    if (receives && !(source && is_own)) joined.push_back(group);
    if (sends && (!source || is_own)) sent.push_back(group);
  }
  inboxes_ = open(Role::MulticastReceiver, joined);
  outlets_ = open(Role::MulticastSender, sent);
  for (Node& node : inboxes_->nodes()) pumps_.add(site.loop, node, counter_);
  mtu_ = site.port().facts().port->active_mtu;
  for (GroupNodes* nodes : {inboxes_.get(), outlets_.get()}) {
    for (const Node& node : nodes->nodes()) mtu_ = std::min(mtu_, multicast_mtu_of(node));
  }
}

std::unique_ptr<GroupNodes> GroupPort::open(Role role, const std::vector<std::uint32_t>& wanted) {
  std::unique_ptr<GroupNodes> nodes = site_.open(role, wanted);
  IndexSet refused;
  for (const std::uint32_t group : wanted) refused.add(group);
  refused -= nodes->opened();
  // A port that cannot join need not say the same of sending.
  if (!nodes->refusal() || refused.empty() || first_error(site_.port().findings()) != nullptr) return nodes;
  const auto& [problem, config, facts] = *nodes->refusal();
  Findings findings = explain_failure(problem, site_.options.provider, config, facts);
  Finding& finding = findings.front();
  const bool is_in_host = finding.cause == cause::resource_limit || finding.cause == cause::memlock_limit;
  const std::string names = names_of_groups(site_.groups(), refused);
  if (!nodes->opened().empty()) {
    finding.message = fmt::format("The {} lets this port {} only {} of {}, and not {}. {}",
                                  is_in_host ? "host" : "subnet manager",
                                  role == Role::MulticastSender ? "send to" : "join", nodes->opened().size(),
                                  count_of(wanted.size(), "group"), names, finding.message);
    finding.evidence.push_back({"groups_missing", static_cast<std::int64_t>(refused.size())});
    finding.evidence.push_back({"groups", names});
  }
  // A manager that has run out of multicast LIDs gives no reason.
  if (!nodes->opened().empty() && (is_in_host || finding.cause == cause::join_refused)) {
    finding.cause = cause::group_limit;
    finding.evidence.push_back({"limit_in", is_in_host ? "host" : "switch"});
    if (!is_in_host) finding.confidence = Confidence::Likely;
  }
  for (Finding& each : findings) site_.port().add_finding(std::move(each));
  return nodes;
}

control::PortGroups GroupPort::description() const {
  return {inboxes_->opened().ranges(), outlets_->opened().ranges(), mtu_};
}

void GroupPort::begin(const control::SendGroups& pass, const control::GroupShare& share) {
  pass_ = pass;
  round_trips_.clear();
  if (PortProber* prober = site_.rail.unicast_prober()) {
    (*prober)->begin_pass(pass.number, 0,
                          [this](const Prober::Echo& echo) { round_trips_[echo.peer].add(echo.round_trip); });
  }
  seek(IndexSet::from_ranges(share.sought, size()));
  meant_ = IndexSet::from_ranges(share.sent, size());
  constexpr std::uint32_t longest_run = 32;
  ProbeSeries series{
      .count = pass.count,
      .rate = static_cast<double>(pass.rate),
      .run = std::clamp(pass.rate / control::gentle_intake, 1U, longest_run),
      .echo_stride = pass.timed ? 1U : 0U,
      .start = Clock::now(),
      .most_lag = pass.size > probe_size && site_.options.multicast->rate.per_second > 0 ? 200ms : 2ms};
  const GroupNumbering numbering(size());
  meant_.for_each([&](std::uint32_t group) {
    if (outlets_->opened().has(group))
      series.targets.push_back({group, pass.size, numbering.first_of(group)});
  });
  sender_.emplace(site_.loop, *outlets_, site_.identity(), std::move(series), pass.number);
}

void GroupPort::seek(const IndexSet& groups) {
  found_ = {};
  seeker_.reset();
  if (groups.empty()) return;
  std::vector<Address> addresses;
  groups.for_each([&](std::uint32_t group) { addresses.push_back(site_.groups()[group].group); });
  seeker_.emplace(site_, addresses, [this, groups](auto /*packet*/, const Address& destination) {
    groups.for_each([&](std::uint32_t group) {
      if (site_.groups()[group].group == destination) found_.add(group);
    });
  });
}

control::PortSent GroupPort::end_sending() {
  control::PortSent sent{.microseconds =
                             static_cast<std::uint64_t>((Clock::now() - sender_->series().start) / 1us)};
  IndexSet unsent = meant_;
  for (const ProbeSeries::Target& target : sender_->series().targets) {
    sent.probes += target.sent;
    if (target.sent == pass_.count) unsent.remove(target.peer);
  }
  sent.unsent = unsent.ranges();
  sender_.reset();
  for (Node& node : outlets_->nodes()) {
    if (node.channel() == nullptr || !node.channel()->send_problem()) continue;
    Finding problem = *node.channel()->send_problem();
    problem.message = "Some probes never left this host. " + problem.message;
    site_.port().add_finding(std::move(problem));
  }
  return sent;
}

control::PortCounted GroupPort::count(const std::map<std::uint32_t, IndexSet>& unsent) {
  for (Node& node : inboxes_->nodes()) counter_.drain(node.channel());
  if (seeker_) seeker_->read();
  // On an adapter a capture does not see RoCE, so finding nothing shows nothing.
  control::PortCounted counted{.overflowed = counter_.take_overflow(),
                               .has_sought = seeker_ && seeker_->hindrance().empty() &&
                                             (site_.is_on(Transport::Ip) || !found_.empty()),
                               .found = found_.ranges()};
  seeker_.reset();
  for (const auto& [sender, from] : counter_.end_pass(pass_.number)) {
    control::SenderCount count{.sender = sender, .corrupt = from.corrupt};
    const auto skipped = unsent.find(sender);
    IndexSet heard;
    for (std::uint32_t group = 0; group < from.by_group.size(); ++group) {
      const SequenceWindow& window = from.by_group[group];
      if (window.distinct() == 0 || (skipped != unsent.end() && skipped->second.has(group))) continue;
      heard.add(group);
      count.arrived += std::min<std::uint64_t>(window.distinct(), pass_.count);
      count.duplicated += window.duplicated();
      count.reordered += window.reordered();
    }
    count.heard = heard.ranges();
    counted.senders.push_back(std::move(count));
  }
  for (const auto& [receiver, histogram] : round_trips_)
    counted.round_trips.push_back({receiver, {.rtt_us = round_trips_with_least(histogram)}});
  for (GroupNodes* nodes : {inboxes_.get(), outlets_.get()}) {
    for (const Node& node : nodes->nodes()) {
      if (Findings problems = node.findings();
          !problems.empty() && first_error(site_.port().findings()) == nullptr) {
        problems.front().severity = Severity::Error;
        site_.port().add_finding(std::move(problems.front()));
      }
    }
  }
  return counted;
}

IndexSet GroupPort::filtered_among(const IndexSet& senders) {
  IndexSet filtered;
  // An adapter takes RoCE past the kernel, and so past its filter. Soft-RoCE does not.
  const bool is_soft = site_.is_on(Transport::Roce) && quirks_of(*site_.port().facts().port).is_software;
  if (!site_.is_on(Transport::Ip) && !is_soft) return filtered;
  senders.for_each([&](std::uint32_t sender) {
    const Peer* peer = site_.rail.peers->find(sender);
    const auto drop = peer != nullptr && peer->address
                          ? find_reverse_path_drop(site_.port().site().netdev, *peer->address)
                          : std::nullopt;
    if (!drop) return;
    if (filtered.empty()) site_.port().add_finding(reverse_path_finding(*drop));
    filtered.add(sender);
  });
  return filtered;
}

}  // namespace cm
