#include "mesh/member/watch/watch_member.hpp"

#include <fmt/format.h>

#include <fstream>

#include "core/text.hpp"
#include "provider/udp_socket.hpp"

namespace cm {
namespace {

constexpr Duration pause_between_openings = 2s;
constexpr Duration pause_between_searches_for_ports = 1min;

}  // namespace

WatchMember::WatchMember(EventLoop& loop, const MeshOptions& options, Directory& directory,
                         std::uint32_t token, std::function<bool()> abandoned)
    : loop_(loop),
      options_(options),
      directory_(directory),
      token_(token),
      member_(loop, options, directory, token, std::move(abandoned)) {
  member_.answer(control::Open{});
  if (abilities_of(options_.provider).rdma) cm_devices_.let_go_of_removed();
  care_.resize(rails_.size());
  for (std::size_t at = 0; at < rails_.size(); ++at) begin_beating(at);
  findings_ = member_.findings();
  beat();
}

// A port that fails to open stays known by its old id, so that its peers go on timing its absence.
void WatchMember::begin_beating(std::size_t at) {
  Care& care = care_[at];
  const LocalPort& port = *rails_[at].port;
  const bool works = port.carriers().bits != 0;
  if (!works && care.contact.id != 0) return;
  care.contact = port.contact();
  care.endpoint = port.endpoint();
  if (!works) return;
  care.contact.id = care.beats.emplace(rails_[at], options_, token_).id();
  care.opened = Clock::now();
  care.wire = {};
  care.wire = look_at_wire(at);
  has_changed_ = true;
}

void WatchMember::beat() {
  for (Care& care : care_) {
    if (care.beats) care.beats->tick();
  }
  // After a pause it goes on, and does not catch up.
  next_tick_ = std::max(next_tick_ + beat_tick, Clock::now() + beat_tick / 4);
  ticker_.start(next_tick_, [this] { beat(); });
}

WatchMember::Wire WatchMember::look_at_wire(std::size_t at) {
  const LocalPort& port = *rails_[at].port;
  const Node* inbox = port.inbox(Carrier::Datagram);
  Care& care = care_[at];
  care.link_is_up = inbox == nullptr || inbox->state() == State::Ready;
  Wire wire = care.wire;
  if (port.facts().port && port.facts().port->transport == Transport::InfiniBand) {
    std::uint32_t lid = 0;
    std::ifstream(fmt::format("{}/ports/{}/lid", port.facts().port->sysfs, port.facts().port->number)) >>
        std::hex >> lid;
    if (lid != 0) wire.lid = lid;
  } else if (port.site().address && !port.site().netdev.empty()) {
    try {
      const Port interface = port_of_interface({port.site().netdev, *port.site().address});
      care.link_is_up = interface.state == PortState::Active;
      wire = {interface_index(port.site().netdev), interface.active_mtu};
    } catch (const Failure&) {
      care.link_is_up = false;
      wire = {};
    }
  }
  return wire;
}

void WatchMember::tend() {
  const TimePoint now = Clock::now();
  const bool may_open = now - last_search_ >= pause_between_openings;
  std::vector<std::size_t> lost;
  for (std::size_t at = 0; at < rails_.size(); ++at) {
    Care& care = care_[at];
    LocalPort& port = *rails_[at].port;
    if (care.step != Care::Step::Open) {
      go_on_opening(at);
    } else if (look_at_wire(at) != care.wire || !care.beats || port.has_lost(Carrier::Datagram)) {
      lost.push_back(at);
    } else if (may_open && options_.wants(Check::Multicast) && port.has_lost(Carrier::Multicast)) {
      findings_ = member_.findings();
      rails_[at].tasks.clear();
      rails_[at].current = nullptr;
      rails_[at].probers.erase(Carrier::Multicast);
      port.leave_group();
      port.join_group();
      care.step = Care::Step::Joining;
      last_search_ = now;
    }
  }
  const bool may_gain_ports = std::ranges::any_of(directory_[directory_.self()].rails, &Rail::is_all);
  const bool searches = lost.empty() && !rails_.empty()
                            ? may_gain_ports && now - last_search_ >= pause_between_searches_for_ports
                            : may_open;
  if (!searches) return;
  last_search_ = now;
  const std::vector<std::size_t> opening = member_.reopen(lost);
  if (abilities_of(options_.provider).rdma) cm_devices_.let_go_of_removed();
  has_changed_ = has_changed_ || care_.size() != rails_.size();
  care_.resize(rails_.size());
  for (const std::size_t at : opening) care_[at].step = Care::Step::Opening;
  // Most ports open, or fail to, at once. One that waits for the subnet manager must not hold up the others.
  for (int step = 0; step < 2; ++step) {
    for (const std::size_t at : opening) {
      loop_.run_until([&] { return rails_[at].port->is_settled(); }, now + 500ms);
      if (care_[at].step != Care::Step::Open) go_on_opening(at);
    }
  }
}

void WatchMember::go_on_opening(std::size_t at) {
  Care& care = care_[at];
  MemberRail& rail = rails_[at];
  if (!rail.port->is_settled()) return;
  rail.port->take_stock();
  if (rail.port->waits_to_join()) return rail.port->join_group();
  if (std::exchange(care.step, Care::Step::Open) == Care::Step::Opening) return begin_beating(at);
  if (rail.port->inbox(Carrier::Multicast) == nullptr) return;
  if (rail.peers != nullptr) member_.attach(rail);
  care.beats->listen();
  if (care.contact.carriers.has(Carrier::Multicast)) return;
  care.contact = rail.port->contact();
  care.contact.id = care.beats->id();
  has_changed_ = true;
}

std::optional<control::Message> WatchMember::answer(const control::Message& request) {
  using namespace control;
  if (std::holds_alternative<Describe>(request)) return describe();
  if (const auto* roster = std::get_if<WatchRoster>(&request))
    return take_roster(*roster) ? std::optional<control::Message>(Done{}) : std::nullopt;
  if (const auto* orders = std::get_if<Mark>(&request)) return mark(*orders);
  if (const auto* terms = std::get_if<CountBeats>(&request)) {
    BeatsCounted counted;
    for (std::size_t at = 0; at < rails_.size(); ++at) {
      if (care_[at].beats) counted.ports.push_back(care_[at].beats->count(terms->awaited, roster_));
    }
    return counted;
  }
  // The search for a bad link is the mesh's.
  const bool is_attached =
      std::ranges::all_of(rails_, [](const MemberRail& rail) { return rail.peers != nullptr; });
  return is_attached || !std::holds_alternative<TraceFlows>(request) ? member_.answer(request) : std::nullopt;
}

control::Described WatchMember::describe() {
  control::Described described{member_.describe_ports()};
  described.opened.findings = findings_;
  for (std::size_t at = 0; at < care_.size(); ++at) {
    if (care_[at].contact.id != 0) {
      described.opened.contacts[at] = care_[at].contact;
      described.opened.endpoints[at] = care_[at].endpoint;
    } else {
      described.opened.contacts[at].carriers = {};
    }
    described.opened_ms_ago.push_back((Clock::now() - care_[at].opened) / 1ms);
  }
  has_changed_ = false;
  return described;
}

bool WatchMember::take_roster(const control::WatchRoster& request) {
  if (request.roster.contacts.size() > most_endpoints) return false;
  control::Roster roster = request.roster;
  BeatRoster ports;
  std::set<std::string> unlisted;
  for (std::uint32_t position = 0; position < roster.contacts.size(); ++position) {
    control::Contact& contact = roster.contacts[position];
    if (contact.host >= request.hosts.size()) return false;
    const std::string& name = request.hosts[contact.host];
    contact.host = directory_.find(name).value_or(directory_.size());
    if (contact.id == 0) continue;
    if (contact.host == directory_.size()) unlisted.insert(name);
    ports.positions[contact.id] = position;
    ports.hosts.insert(contact.host);
  }
  std::vector<std::optional<std::uint32_t>> positions;
  for (const Care& care : care_) {
    const auto found = ports.positions.find(care.contact.id);
    const bool takes_part = found != ports.positions.end() && care.step != Care::Step::Opening;
    positions.push_back(takes_part ? std::optional(found->second) : std::nullopt);
  }
  member_.replace_roster(std::move(roster), positions);
  roster_ = std::move(ports);
  unlisted_.assign(unlisted.begin(), unlisted.end());
  for (Care& care : care_) {
    if (care.beats) care.beats->listen();
  }
  return true;
}

std::optional<control::Message> WatchMember::mark(const control::Mark& request) {
  for (const control::BeatShare& share : request.shares) {
    std::uint64_t beats = 0;
    for (const control::BeatOrder& order : share.orders) beats += order.burst;
    if (share.orders.size() > control::most_beat_peers || beats > control::most_beats_a_tick)
      return std::nullopt;
  }
  control::Marked marked{beat_stamp_of(Clock::now()), has_changed_};
  for (std::size_t at = 0; at < rails_.size(); ++at) {
    Care& care = care_[at];
    LocalPort& port = *rails_[at].port;
    if (care.step == Care::Step::Open) care.link_downs += port.end_interval();
    if (!care.beats) continue;
    look_at_wire(at);
    const auto share = std::ranges::find(request.shares, care.beats->id(), &control::BeatShare::port);
    control::PortMark& own = marked.ports.emplace_back(
        care.beats->mark(share != request.shares.end() ? &*share : nullptr, roster_));
    own.is_working = care.step != Care::Step::Opening && port.is_sound();
    own.link_is_up = care.link_is_up;
    own.link_downs = care.link_downs;
  }
  if (std::ranges::all_of(care_, [](const Care& care) { return care.step == Care::Step::Open; }))
    findings_ = member_.findings();
  marked.findings = findings_;
  if (!unlisted_.empty()) {
    marked.findings.push_back(
        warning(cause::untested,
                fmt::format("Nothing is sent to {}, which this host's list lacks.", list_of(unlisted_)),
                "Give every host the same host file, and send each SIGHUP."));
  }
  return marked;
}

}  // namespace cm
