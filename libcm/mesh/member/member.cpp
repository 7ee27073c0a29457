#include "mesh/member/member.hpp"

#include <fmt/format.h>

#include "core/exhaustion.hpp"
#include "core/text.hpp"
#include "mesh/member/tracer.hpp"
#include "mesh/plan/layout.hpp"
#include "mesh/plan/result.hpp"

namespace cm {
namespace {

// Even when all has arrived: duplicates and echoes may follow.
constexpr Duration least_grace = 40ms;
constexpr Duration longest_grace = 10s;
constexpr Duration longest_lookup = 40s;

}  // namespace

Member::Member(EventLoop& loop, const MeshOptions& options, Directory& directory, std::uint32_t token,
               std::function<bool()> abandoned)
    : loop_(loop),
      options_(options),
      directory_(directory),
      token_(token),
      abandoned_(std::move(abandoned)) {}

std::optional<control::Message> Member::answer(const control::Message& request) {
  using namespace control;
  if (const auto* terms = std::get_if<Open>(&request); terms != nullptr && !opened_)
    return opened_.emplace(open(*terms));
  if (const auto* order = std::get_if<JoinGroup>(&request); order != nullptr && opened_ && !roster_) {
    join_group(order->rails);
    return opened_.emplace(describe_ports());
  }
  if (const auto* roster = std::get_if<Roster>(&request); roster != nullptr && take_roster(*roster))
    return Done{};
  if (!roster_) return std::nullopt;
  if (const auto* pass = std::get_if<Pass>(&request)) return run_pass(*pass);
  if (const auto* terms = std::get_if<Collect>(&request)) return collect(*terms);
  if (const auto* terms = std::get_if<Summarize>(&request)) return summarize(*terms);
  if (groups_) return groups_->answer(request);
  if (const auto* terms = std::get_if<OpenLoad>(&request); terms != nullptr && options_.load && !load_)
    return load_.emplace(loop_, options_, rails_, token_, abandoned_).open(*terms);
  if (const auto* orders = std::get_if<SendLoad>(&request); orders != nullptr && load_)
    return load_->send(*orders);
  if (const auto* terms = std::get_if<CountLoad>(&request); terms != nullptr && load_)
    return load_->count(*terms);
  return answer_about_paths(request);
}

std::optional<control::Message> Member::answer_about_paths(const control::Message& request) {
  using namespace control;
  if (options_.skips_traces) return answer_about_beacons(request);
  if (const auto* orders = std::get_if<TraceFlows>(&request);
      orders != nullptr && (orders->tos == 0 || options_.classes.contains(orders->tos)))
    return trace_flows(loop_, rails_, load_ ? &*load_ : nullptr, *orders);
  if (const auto* hops = std::get_if<HopNames>(&request);
      hops != nullptr && hops->names.size() <= most_hops_named)
    return name_hops(loop_, *hops);
  if (const auto* terms = std::get_if<ReadRoutes>(&request);
      terms != nullptr && terms->rail < rails_.size() && rails_[terms->rail].paths)
    return route_readers_[terms->rail].read(loop_, *rails_[terms->rail].port, *roster_, *terms);
  return answer_about_beacons(request);
}

std::optional<control::Message> Member::answer_about_beacons(const control::Message& request) {
  using namespace control;
  if (std::holds_alternative<ListenForBeacons>(request)) {
    std::vector<BeaconRound::OwnPort> ports;
    ports.reserve(rails_.size());
    for (Rail& rail : rails_) ports.push_back({*rail.port, *rail.peers, rail.position});
    beacons_.emplace(loop_, std::move(ports), host_->spare, options_.port, token_);
    return Done{};
  }
  if (!beacons_) return std::nullopt;
  if (const auto* orders = std::get_if<SendBeacons>(&request); orders != nullptr && beacons_->send(*orders))
    return Done{};
  if (!std::holds_alternative<CollectBeacons>(request)) return std::nullopt;
  Beacons found = beacons_->collect();
  beacons_.reset();
  return found;
}

std::vector<std::size_t> Member::reopen(std::span<const std::size_t> lost) {
  std::vector<std::size_t> opened;
  const std::size_t known = rails_.size();
  try {
    host_ = std::make_shared<HostRails>(find_rails(options_, directory_));
    findings_ = host_->findings;
    for (std::size_t place = 0; place < host_->sites.size(); ++place) {
      const Site& site = host_->sites[place];
      // Only under `--rails all` do the sites themselves come and go.
      const auto is_its_rail = [&](std::size_t at) {
        const Site& old = rails_[at].port->site();
        return !std::ranges::any_of(directory_[directory_.self()].rails, &cm::Rail::is_all) ? at == place
               : old.address && site.address
                   ? old.address == site.address
                   : std::tie(old.device, old.port) == std::tie(site.device, site.port);
      };
      std::size_t at = 0;
      while (at < known && !is_its_rail(at)) ++at;
      if (at < known ? std::ranges::count(lost, at) == 0 : rails_.size() == most_rails) continue;
      Rail& rail = at < known ? rails_[at] : rails_.emplace_back();
      rail.detach();
      route_readers_.erase(static_cast<std::uint32_t>(at));
      rail.port.emplace(loop_, providers_, options_, *host_, site);
      rail.host = host_;
      opened.push_back(at < known ? at : rails_.size() - 1);
    }
  } catch (const std::exception& thrown) {
    findings_ = {unless_out_of_descriptors(finding_of(thrown))};
  }
  return opened;
}

control::Opened Member::open(const control::Open& terms) {
  reopen({});
  std::vector<std::uint32_t> joining;
  for (std::uint32_t at = 0; at < rails_.size(); ++at) {
    Rail& rail = rails_[at];
    loop_.run_until([&] { return rail.port->is_settled(); });
    rail.port->take_stock();
    if (options_.wants(Check::Rc) || (options_.load && rail.port->abilities().connections))
      rail.connector.emplace(loop_, *rail.port, token_);
    if (!terms.orders_joins || rail.port->contact().gid.empty()) joining.push_back(at);
  }
  join_group(joining);
  return describe_ports();
}

void Member::join_group(std::span<const std::uint32_t> rails) {
  std::vector<LocalPort*> joining;
  for (const std::uint32_t at : rails) {
    if (at >= rails_.size() || !rails_[at].port->waits_to_join()) continue;
    joining.emplace_back(&*rails_[at].port)->join_group();
  }
  for (LocalPort* port : joining) {
    loop_.run_until([&] { return port->is_settled(); });
    port->take_stock();
  }
}

control::Opened Member::describe_ports() {
  control::Opened opened{.spare = host_->spare};
  for (const LocalAddress& local : host_->evidence.addresses) {
    if (!local.is_link_local() && !local.address.is_loopback() &&
        opened.addresses.size() < control::most_extras)
      opened.addresses.push_back(local.address.text());
  }
  for (const Rail& rail : rails_) {
    control::Contact& contact = opened.contacts.emplace_back(rail.port->contact());
    contact.carriers = carriers_of(rail);
    contact.rc_port = rail.connector ? rail.connector->listening_port() : 0;
    opened.endpoints.push_back(rail.port->endpoint());
  }
  try {
    require_spare_descriptors();  // The probers take theirs only when the roster has come.
  } catch (const Failure& failure) {
    if (first_error(findings()) == nullptr) findings_.push_back(failure.finding());
  }
  opened.findings = findings();
  return opened;
}

bool Member::take_roster(const control::Roster& roster) {
  if (!opened_ || roster_ || roster.contacts.size() > most_endpoints) return false;
  std::vector<std::uint32_t> positions;
  for (std::uint32_t position = 0; position < roster.contacts.size(); ++position) {
    if (roster.contacts[position].host == directory_.self()) positions.push_back(position);
  }
  if (positions.size() < rails_.size()) return false;
  // A first release gives no places, and keeps the host's order.
  std::ranges::stable_sort(positions, {},
                           [&](std::uint32_t position) { return roster.contacts[position].place; });
  replace_roster(roster, std::vector<std::optional<std::uint32_t>>(positions.begin(), positions.end()));
  if (options_.multicast)
    groups_.emplace(loop_, providers_, options_, directory_[directory_.self()], rails_, token_, abandoned_);
  return true;
}

void Member::replace_roster(control::Roster roster, std::span<const std::optional<std::uint32_t>> positions) {
  began_ = Clock::now();
  began_on_wall_ = std::chrono::system_clock::now();
  for (const control::Contact& contact : roster.contacts) {
    if (contact.host >= directory_.size() || contact.carriers.bits == 0) continue;
    directory_.look_up(contact.host, Address::parse(contact.address));
    if (contact.needs_no_ipoib) directory_.look_up(contact.host);
  }
  directory_.await_lookups(loop_, longest_lookup);
  for (Rail& rail : rails_) rail.detach();
  route_readers_.clear();
  peers_.clear();
  roster_ = std::move(roster);
  for (std::size_t at = 0; at < rails_.size(); ++at) {
    if (!positions[at]) continue;
    rails_[at].position = *positions[at];
    attach(rails_[at]);
  }
}

void Member::attach(Rail& rail) {
  rail.detach();
  const bool over_infiniband = !rail.port->contact().gid.empty();
  rail.peers =
      &peers_.try_emplace(over_infiniband, directory_, roster_->contacts, over_infiniband).first->second;
  if (over_infiniband && (rail.port->is_sound() || options_.watch))
    rail.paths.emplace(loop_, *rail.port, *rail.peers, options_.timeout);
  for (const Carrier carrier : {Carrier::Udp, Carrier::Datagram, Carrier::Multicast}) {
    const PathBook* paths = carrier == Carrier::Datagram && rail.paths ? &*rail.paths : nullptr;
    if (rail.port->inbox(carrier) != nullptr)
      rail.probers.try_emplace(carrier, loop_, *rail.port, carrier, *rail.peers, paths, rail.position,
                               token_);
  }
  if (rail.connector) rail.connector->take_calls_from(*rail.peers);
}

std::optional<control::Message> Member::run_pass(const control::Pass& pass) {
  const bool allowed = pass.shares.size() == rails_.size() && pass.count <= control::most_probes_a_pair &&
                       pass.count % 2 == 0 && pass.rate > 0 &&
                       pass.rate <= control::highest_rate(control::own_level) &&
                       (pass.trial.tos == 0 || options_.classes.contains(pass.trial.tos));
  if (!allowed) return std::nullopt;
  unsummarized_.insert(pass.trial);
  for (Rail& rail : rails_) {
    // The next pass may be on another carrier, and its first probes may come before its request.
    for (auto& [carrier, prober] : rail.probers) {
      prober->begin_pass(pass.number, 0, {});
      if (!pass.soak) prober->pulse_to({}, Clock::now());
    }
  }
  if (pass.trial.carrier == Carrier::Datagram) find_paths(pass);
  pass_began_ = to_seconds(Clock::now() - began_);
  for (std::size_t at = 0; at < rails_.size(); ++at) {
    Rail& rail = rails_[at];
    const bool is_able =
        carriers_of(rail).has(pass.trial.carrier) &&
        (pass.trial.carrier == Carrier::Connection || rail.probers.contains(pass.trial.carrier));
    rail.current = is_able ? &task_for(rail, pass.trial) : nullptr;
    if (rail.current == nullptr) continue;
    std::vector<std::uint32_t> to = IndexSet::from_ranges(pass.shares[at].to, endpoints()).list();
    std::rotate(to.begin(), std::upper_bound(to.begin(), to.end(), rail.position), to.end());
    rail.current->begin(pass, std::move(to), IndexSet::from_ranges(pass.shares[at].from, endpoints()).list());
  }
  while (!loop_.interrupted() && !abandoned_()) {
    TimePoint next = never;
    for (Rail& rail : rails_) {
      if (rail.current != nullptr) next = std::min(next, rail.current->advance(Clock::now()));
    }
    if (next == never) break;
    loop_.run_until(abandoned_, next);
  }
  pass_ended_ = to_seconds(Clock::now() - began_);
  control::Done done;
  for (std::uint32_t at = 0; at < rails_.size(); ++at) {
    if (rails_[at].current == nullptr) {
      if (!pass.shares[at].to.empty()) done.shortfalls.push_back({at, pass.shares[at].to, 0});
      continue;
    }
    for (const auto& [sent, peers] : rails_[at].current->shortfalls())
      done.shortfalls.push_back({at, peers.ranges(), sent});
  }
  return done;
}

// To the senders too, for the echoes.
void Member::find_paths(const control::Pass& pass) {
  for (std::size_t at = 0; at < rails_.size(); ++at) {
    if (!rails_[at].paths || !rails_[at].port->is_sound()) continue;
    IndexSet peers = IndexSet::from_ranges(pass.shares[at].to, endpoints());
    peers |= IndexSet::from_ranges(pass.shares[at].from, endpoints());
    rails_[at].paths->ask(peers, pass.trial.tos);
  }
  loop_.run_until([&] {
    return abandoned_() ||
           std::ranges::none_of(rails_, [](const Rail& rail) { return rail.paths && rail.paths->is_busy(); });
  });
}

TrialTask& Member::task_for(Rail& rail, const Trial& trial) {
  std::unique_ptr<TrialTask>& task = rail.tasks[trial];
  if (task) return *task;
  task = trial.carrier == Carrier::Connection ? make_connection_task(*rail.connector)
         : trial.sizes                        ? make_size_task(rail.probers.at(trial.carrier))
                                              : make_delivery_task(rail.probers.at(trial.carrier));
  return *task;
}

control::Collected Member::collect(const control::Collect& terms) {
  for (std::uint32_t at = 0; at < rails_.size(); ++at) {
    rails_[at].ending = TrialTask::Ending::of(terms, at, endpoints(), pass_began_, pass_ended_);
    rails_[at].ending.epoch = began_;
  }
  const auto is_complete = [&] {
    return std::none_of(rails_.begin(), rails_.end(), [](const Rail& rail) {
      return rail.current != nullptr && rail.current->awaits_more(rail.ending);
    });
  };
  loop_.run_for(least_grace);
  loop_.run_until(is_complete, Clock::now() + std::min<Duration>(terms.grace_ms * 1ms, longest_grace));
  control::Collected collected;
  for (Rail& rail : rails_) {
    control::PassResult& result = collected.results.emplace_back();
    if (TrialTask* task = std::exchange(rail.current, nullptr)) result = task->end(rail.ending);
    result.carriers = carriers_of(rail);
  }
  return collected;
}

control::Summary Member::summarize(const control::Summarize& terms) {
  control::Summary summary{.findings = findings()};
  for (std::uint32_t at = 0; at < rails_.size(); ++at) {
    for (const auto& [name, rise] : rails_[at].port->counter_rises())
      summary.counters.push_back({at, name, rise});
    for (const auto& [trial, task] : rails_[at].tasks) {
      if (trial.by_flow || (terms.only_news && !unsummarized_.contains(trial))) continue;
      ReportWriter writer(terms, rails_[at].position, endpoints());
      task->summarize(writer);
      control::TrialReport& report = summary.reports.emplace_back(std::move(writer).finish());
      report.rail = at;
      report.trial = trial;
    }
  }
  unsummarized_.clear();
  return summary;
}

RunResult Member::own_result() {
  if (!opened_ || !roster_) return {};
  std::vector<std::uint32_t> positions;
  positions.reserve(rails_.size());
  for (const Rail& rail : rails_) positions.push_back(rail.position);
  return own_result_of(options_, *opened_, *roster_, positions, summarize({.reach = endpoints()}));
}

control::Carriers Member::carriers_of(const Rail& rail) const {
  control::Carriers carriers = rail.port->carriers();
  if (rail.connector && rail.connector->listening_port() != 0 && rail.port->is_sound())
    carriers.add(Carrier::Connection);
  return carriers;
}

Findings Member::findings() const {
  Findings findings = findings_;
  std::vector<Endpoint> ports;
  ports.reserve(rails_.size());
  for (const Rail& rail : rails_) ports.push_back(rail.port->endpoint());
  for (std::size_t place = 0; place < rails_.size(); ++place) {
    for (Finding& finding : rails_[place].port->findings()) {
      auto same = std::ranges::find(findings, finding.message, &Finding::message);
      if (same == findings.end()) same = findings.insert(same, std::move(finding));
      same->endpoints.push_back(endpoint_name(directory_[directory_.self()].name, ports, place));
    }
  }
  std::set<std::uint32_t> refused;
  for (const auto& [over_infiniband, book] : peers_)
    refused.insert(book.refused_hosts().begin(), book.refused_hosts().end());
  if (!refused.empty()) {
    std::vector<std::string> names;
    names.reserve(refused.size());
    for (const std::uint32_t host : refused) names.push_back(directory_[host].name);
    findings.push_back(
        error(cause::untested,
              fmt::format(
                  "Nothing was sent to {}: the address given for it is not one that this host's list allows.",
                  list_of(names)),
              "See that the name resolves alike on all hosts, or list its addresses with rails=. Where rails "
              "are named by device, a route through the rail will do, other than the host's default route."));
  }
  return findings;
}

}  // namespace cm
