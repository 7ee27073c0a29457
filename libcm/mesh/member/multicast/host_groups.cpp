#include "mesh/member/multicast/host_groups.hpp"

#include "core/exhaustion.hpp"

namespace cm {
namespace {

// What the host refuses is a finding of the port, and must not end its part in the run.
void or_note_failure(LocalPort& port, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& thrown) {
    port.add_finding(unless_out_of_descriptors(finding_of(thrown)));
  }
}

}  // namespace

HostGroups::HostGroups(EventLoop& loop, Providers& providers, const MeshOptions& options, const Host& host,
                       MemberRails& rails, std::uint32_t token, std::function<bool()> abandoned)
    : loop_(loop),
      options_(*options.multicast),
      sends_(sends_multicast(host)),
      receives_(receives_multicast(host)),
      abandoned_(std::move(abandoned)) {
  for (MemberRail& rail : rails) {
    Rail& own = rails_.emplace_back(GroupSite{loop, providers, options, rail, token});
    if (receives_ && rail.unicast_prober() != nullptr) own.queries.emplace(own.site);
  }
}

std::optional<control::Message> HostGroups::answer(const control::Message& request) {
  using namespace control;
  if (const auto* terms = std::get_if<StreamGroups>(&request);
      terms != nullptr && can_take(terms->orders) && (sends_ || terms->orders.empty()))
    return stream(*terms);
  if (const auto* terms = std::get_if<TimeJoins>(&request); terms != nullptr && can_take(terms->orders))
    return time_joins(*terms);
  if (const auto* terms = std::get_if<OpenGroups>(&request)) return open(*terms);
  if (const auto* pass = std::get_if<SendGroups>(&request); pass != nullptr && allows(*pass))
    return send(*pass);
  if (const auto* terms = std::get_if<CountGroups>(&request);
      terms != nullptr && terms->expected.size() == rails_.size())
    return count(*terms);
  if (const auto* terms = std::get_if<SilentSenders>(&request);
      terms != nullptr && terms->by_rail.size() == rails_.size())
    return explain(*terms);
  return std::nullopt;
}

bool HostGroups::can_take(std::span<const control::RailGroup> orders) const {
  return orders.size() <= rails_.size() && std::ranges::all_of(orders, [&](const control::RailGroup& order) {
           return order.rail < rails_.size() && order.group < options_.groups.size() &&
                  rails_[order.rail].site.rail.unicast_prober() != nullptr;
         });
}

control::Done HostGroups::stream(const control::StreamGroups& request) {
  control::Done done;
  for (Rail& rail : rails_) rail.stream.reset();
  for (const control::RailGroup& order : request.orders) {
    Rail& rail = rails_[order.rail];
    or_note_failure(rail.site.port(), [&] { rail.stream.emplace(rail.site, order.group); });
    if (!rail.stream || !rail.stream->is_sending()) done.shortfalls.push_back({order.rail});
  }
  return done;
}

control::JoinsTimed HostGroups::time_joins(const control::TimeJoins& request) {
  std::list<JoinTimer> timers;
  for (const control::RailGroup& order : request.orders)
    timers.emplace_back(rails_[order.rail].site, order.group);
  for (bool goes_on = true; goes_on && !abandoned_() && loop_.run_for(20ms);) {
    goes_on = false;
    auto order = request.orders.begin();
    for (JoinTimer& timer : timers)
      or_note_failure(rails_[order++->rail].site.port(), [&] { goes_on = timer.advance() || goes_on; });
  }
  control::JoinsTimed timed;
  std::ranges::transform(timers, std::back_inserter(timed.timings), &JoinTimer::timing);
  return timed;
}

std::optional<control::Message> HostGroups::open(const control::OpenGroups& request) {
  control::GroupsOpened opened;
  for (const std::uint32_t at : request.rails) {
    if (!can_take(std::array{control::RailGroup{at}}) || rails_[at].port) return std::nullopt;
    Rail& rail = rails_[at];
    or_note_failure(rail.site.port(), [&] { rail.port.emplace(rail.site, sends_, receives_); });
    opened.ports.push_back(rail.port ? rail.port->description() : control::PortGroups());
  }
  return opened;
}

// A leader cannot make a host send faster than its own options say.
bool HostGroups::allows(const control::SendGroups& pass) const {
  return pass.shares.size() == rails_.size() && pass.size >= probe_size && pass.rate > 0 &&
         pass.rate <=
             std::max<double>(control::gentle_intake, options_.rate.messages_per_second(pass.size) + 1) &&
         pass.count <= GroupNumbering(options_.groups.size()).most_probes();
}

control::GroupsSent HostGroups::send(const control::SendGroups& pass) {
  std::vector<GroupPort*> sending(rails_.size());
  for (std::size_t at = 0; at < rails_.size(); ++at) {
    sending[at] = rails_[at].port ? &*rails_[at].port : nullptr;
    if (sending[at] != nullptr) sending[at]->begin(pass, pass.shares[at]);
  }
  control::GroupsSent sent{std::vector<control::PortSent>(rails_.size())};
  // Each port's time is taken when it ends.
  const auto are_all_done = [&] {
    for (std::size_t at = 0; at < sending.size(); ++at) {
      if (sending[at] != nullptr && (!sending[at]->is_sending() || abandoned_()))
        sent.ports[at] = std::exchange(sending[at], nullptr)->end_sending();
    }
    return std::ranges::count(sending, nullptr) == std::ssize(sending);
  };
  loop_.run_until(are_all_done);
  return sent;
}

control::GroupsCounted HostGroups::count(const control::CountGroups& request) {
  // Even when all has arrived, duplicates and echoes may follow. On a busy host a probe may be far later.
  constexpr Duration least_wait = 60ms;
  constexpr Duration longest_wait = 600ms;
  const auto is_complete = [&] {
    for (std::size_t at = 0; at < rails_.size(); ++at) {
      if (rails_[at].port && rails_[at].port->arrived() < request.expected[at]) return false;
    }
    return true;
  };
  loop_.run_for(least_wait);
  loop_.run_until(is_complete, Clock::now() + longest_wait);
  std::map<std::uint32_t, IndexSet> unsent;
  for (const control::UnsentGroups& entry : request.unsent)
    unsent[entry.sender] =
        IndexSet::from_ranges(entry.groups, static_cast<std::uint32_t>(options_.groups.size()));
  control::GroupsCounted counted;
  for (Rail& rail : rails_) {
    control::PortCounted& port =
        counted.ports.emplace_back(rail.port ? rail.port->count(unsent) : control::PortCounted());
    if (rail.queries) port.querier = rail.queries->facts();
  }
  return counted;
}

control::SilentSenders HostGroups::explain(const control::SilentSenders& request) {
  control::SilentSenders explained{std::vector<Ranges>(rails_.size())};
  for (std::size_t at = 0; at < rails_.size(); ++at) {
    if (!rails_[at].port) continue;
    explained.by_rail[at] =
        rails_[at].port->filtered_among(IndexSet::from_ranges(request.by_rail[at], most_endpoints)).ranges();
  }
  return explained;
}

}  // namespace cm
