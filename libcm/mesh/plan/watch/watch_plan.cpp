#include "mesh/plan/watch/watch_plan.hpp"

#include "mesh/plan/answers.hpp"

namespace cm {
namespace {

// A host that takes longer is left out of this round, and loses nothing by that.
constexpr Duration usual_answer = 700ms;
constexpr Duration beats_in_flight = 150ms;
// A port keeps its peers for this long at least, or the slowest beats could show nothing.
constexpr Duration shortest_turn = 10s;
// The beats to a host that is out of reach go on for this long, to time its return.
constexpr Duration longest_absence = 10min;
constexpr std::uint32_t hosts_that_follow_events = 3;

}  // namespace

WatchPlan::WatchPlan(const MeshOptions& options, std::uint32_t leader, EventBook& events, TimePoint now,
                     TimePoint since)
    : options_(options),
      leader_(leader),
      events_(events),
      began_(now),
      now_(now),
      fabric_{.hosts = std::vector<WatchedHost>(options.hosts.size(), {{HostPresence::Kind::Unseen, now}})},
      opened_(options.hosts.size()),
      backlogs_(options.hosts.size()),
      own_words_(options, leader, std::vector<bool>(options.hosts.size(), true)),
      ledger_(since),
      next_mark_(now) {
  welcome(leader, now);
  lay_out_again();
}

void WatchPlan::welcome(std::uint32_t host, TimePoint now) {
  fabric_.hosts[host] = {{HostPresence::Kind::Here, now}, now};
  backlogs_[host].describe = backlogs_[host].roster = true;
  // What it has answered so far was on another connection.
  if (searchers_) searchers_->lose(host, "", 0);
}

void WatchPlan::note(std::uint32_t host, const HostPresence& presence) {
  WatchedHost& known = fabric_.hosts[host];
  if (known.presence.kind == presence.kind) return;
  if (presence.kind == HostPresence::Kind::Here) known.came = presence.since;
  // An absence that turns out to be of another kind began when it first did.
  known.presence = {presence.kind, fabric_.is_here(host) || presence.kind == HostPresence::Kind::Here
                                       ? presence.since
                                       : std::min(presence.since, known.presence.since)};
}

void WatchPlan::note_rival(std::uint32_t host, TimePoint now) {
  if (fabric_.is_here(host)) return;
  note(host, {HostPresence::Kind::Unseen, now});
  fabric_.hosts[host].refuses_leader = true;
}

TimePoint WatchPlan::wake_time() const {
  return next_count_.value_or(next_mark_);
}

Round WatchPlan::ask(Asked what, Round round, const std::function<bool(std::uint32_t)>& whom) {
  asked_ = what;
  unanswered_ = {};
  for (std::uint32_t host = 0; host < backlogs_.size(); ++host) {
    if (fabric_.is_here(host) && (!whom || whom(host))) unanswered_.add(host);
  }
  round.asks = [asked = unanswered_](std::uint32_t host) { return asked.has(host); };
  // The leader's own share of the work grows with the hosts.
  round.limit += static_cast<std::int64_t>(backlogs_.size()) * 1ms;
  return round;
}

std::optional<Round> WatchPlan::next(TimePoint now) {
  now_ = now;
  const Asked was = std::exchange(asked_, Asked::Nothing);
  if (was == Asked::Mark || was == Asked::Count) has_gaps_ = has_gaps_ || !unanswered_.empty();
  if (was == Asked::Mark) next_count_ = now + beats_in_flight;
  if (was == Asked::Search) unanswered_.for_each([&](std::uint32_t host) { searchers_->lose(host, "", 0); });
  if (was == Asked::Count) {
    if (std::optional<Round> round = end_interval()) return round;
  }
  if (next_count_) return now >= *next_count_ ? std::optional(count_round()) : std::nullopt;
  if (now < next_mark_) return is_refocusing_ ? mark_round() : search_round();
  // Each kind is asked for once before a mark, so that a host that does not answer holds up nothing.
  const bool was_catching_up = was == Asked::Description || was == Asked::Roster;
  const auto lacks = [&](bool Backlog::*what) {
    for (std::uint32_t host = 0; host < backlogs_.size(); ++host) {
      if (fabric_.is_here(host) && backlogs_[host].*what) return true;
    }
    return false;
  };
  if (!was_catching_up && lacks(&Backlog::describe))
    return ask(Asked::Description, to_all(control::Describe{}, usual_answer),
               [&](std::uint32_t host) { return backlogs_[host].describe; });
  if (was != Asked::Roster) {
    lay_out_again();
    if (lacks(&Backlog::roster)) return roster_round();
  }
  return mark_round();
}

void WatchPlan::lay_out_again() {
  for (std::uint32_t host = 0; host < opened_.size(); ++host) {
    const HostPresence& presence = fabric_.hosts[host].presence;
    const bool is_lost = presence.kind == HostPresence::Kind::Gone ||
                         (!fabric_.is_here(host) && now_ - presence.since > longest_absence);
    if (is_lost && !opened_[host].contacts.empty()) {
      opened_[host] = {};
      has_new_ports_ = true;
    }
  }
  if (!std::exchange(has_new_ports_, false) && !fabric_.layout.positions.empty()) return;
  search_.reset();
  traces_.reset();
  fabric_.layout = lay_out(options_, opened_);
  fabric_.positions.clear();
  for (std::uint32_t position = 0; position < fabric_.size(); ++position) {
    if (const std::uint64_t id = fabric_.layout.contacts[position].id; id != 0)
      fabric_.positions[id] = position;
  }
  std::erase_if(fabric_.ports, [&](const auto& entry) { return !fabric_.positions.contains(entry.first); });
  ledger_.keep_only([&](std::uint64_t port) { return fabric_.positions.contains(port); });
  for (Backlog& backlog : backlogs_) backlog.roster = true;
}

Round WatchPlan::roster_round() {
  control::WatchRoster request{.roster = {fabric_.layout.contacts}};
  std::ranges::transform(options_.hosts, std::back_inserter(request.hosts), &Host::name);
  return ask(Asked::Roster, to_all(std::move(request), usual_answer),
             [&](std::uint32_t host) { return backlogs_[host].roster && !backlogs_[host].describe; });
}

Round WatchPlan::mark_round() {
  ledger_.begin_round();
  const Duration interval = options_.watch->interval;
  if (!is_refocusing_) turn_ = intervals_ / ((shortest_turn + interval - 1ns) / interval);
  const auto request_for = [this, shares = beat_shares(fabric_, focus_, turn_)](std::uint32_t host) {
    control::Mark request;
    for (const std::uint32_t port : fabric_.layout.positions[host]) request.shares.push_back(shares[port]);
    return request;
  };
  has_gaps_ = false;
  return ask(Asked::Mark, {request_for, false, usual_answer},
             [&](std::uint32_t host) { return !backlogs_[host].roster; });
}

Round WatchPlan::count_round() {
  next_count_.reset();
  const auto request_for = [this](std::uint32_t host) {
    control::CountBeats request;
    for (const std::uint32_t port : fabric_.layout.positions[host])
      std::ranges::copy(ledger_.streams_to(fabric_.layout.contacts[port].id),
                        std::back_inserter(request.awaited));
    return request;
  };
  return ask(Asked::Count, {request_for, false, usual_answer},
             [&](std::uint32_t host) { return !backlogs_[host].roster; });
}

std::optional<Round> WatchPlan::end_interval() {
  // Half the evidence could put a cut on the wrong end, and a host that is late soon answers or is absent.
  constexpr std::uint32_t most_retries = 2;
  const Duration interval = options_.watch->interval;
  if (std::exchange(is_refocusing_, false) && now_ < next_mark_) return std::nullopt;
  // The same holds for a cut whose end only some of its pairs have seen.
  const bool is_healing = std::ranges::any_of(
      ledger_.cuts(), [&](const BeatCut& cut) { return cut.is_new && cut.ended > now_ - 500ms; });
  if ((has_gaps_ || is_healing) && retries_++ < most_retries) {
    next_mark_ = now_ + std::min<Duration>(interval, 1s);
    return std::nullopt;
  }
  retries_ = 0;
  ++intervals_;
  diagnose();
  // Hosts that start together need not wait a whole interval to be paired.
  const bool is_starting =
      now_ - began_ < options_.timeout && std::ranges::any_of(fabric_.hosts, [&](const WatchedHost& host) {
        return host.presence.kind == HostPresence::Kind::Unseen || host.came > now_ - 1s;
      });
  next_mark_ = is_starting ? now_ + std::min<Duration>(interval, 1s) / 2
                           : std::max(next_mark_ + interval, now_ + interval / 2);
  return events_round();
}

// So that a new leader can clear what this one has raised, and an old one what it has.
std::optional<Round> WatchPlan::events_round() {
  control::Events news = events_.take_news_for_members(now_);
  const bool has_events = !news.open.empty() || !news.cleared.empty();
  const bool is_asked_for = std::ranges::any_of(backlogs_, &Backlog::follows_events);
  if (!std::exchange(had_events_, has_events) && !has_events && !is_asked_for) return std::nullopt;
  std::uint32_t successors = 0;
  return ask(Asked::Events, to_all(std::move(news), usual_answer), [&](std::uint32_t host) {
    return host != leader_ && !backlogs_[host].describe &&
           (++successors <= hosts_that_follow_events || backlogs_[host].follows_events);
  });
}

std::optional<Round> WatchPlan::search_round() {
  if (!search_) return std::nullopt;
  std::optional<Round> round = search_->next_round();
  if (!round) round = search_->names_round(leader_);
  if (round) {
    const auto whom = [&, asks = round->asks](std::uint32_t host) {
      return searchers_->is_there(host) && (!asks || asks(host));
    };
    for (std::uint32_t host = 0; host < backlogs_.size(); ++host) {
      if (!fabric_.is_here(host)) searchers_->lose(host, "", 0);
    }
    return ask(Asked::Search, std::move(*round), whom);
  }
  traces_ = search_->traces();
  traced_ = now_;
  search_.reset();
  if (traces_->hops.size() > 1) next_mark_ = now_;
  return std::nullopt;
}

bool WatchPlan::take(std::uint32_t host, control::Message answer) {
  using namespace control;
  bool makes_sense = true;
  if (asked_ == Asked::Search) {
    makes_sense = search_->take(host, answer);
  } else if (auto* described = std::get_if<Described>(&answer);
             described != nullptr && asked_ == Asked::Description) {
    makes_sense = take_description(host, *described);
  } else if (auto* marked = std::get_if<Marked>(&answer); marked != nullptr && asked_ == Asked::Mark) {
    take_marks(host, *marked);
  } else if (auto* counted = std::get_if<BeatsCounted>(&answer);
             counted != nullptr && asked_ == Asked::Count) {
    for (const PortBeats& port : counted->ports) {
      const std::optional<std::uint32_t> position = fabric_.position_of(port.id);
      if (position && fabric_.layout.contacts[*position].host == host) ledger_.take_counts(port);
    }
  } else {
    makes_sense =
        std::holds_alternative<Done>(answer) && (asked_ == Asked::Roster || asked_ == Asked::Events);
    if (makes_sense && asked_ == Asked::Roster) backlogs_[host].roster = false;
    if (makes_sense && asked_ == Asked::Events && !had_events_) backlogs_[host].follows_events = false;
  }
  if (makes_sense) unanswered_.remove(host);
  return makes_sense;
}

bool WatchPlan::take_description(std::uint32_t host, control::Described& answer) {
  const auto ids_in = [](const control::Opened& opened) {
    std::vector<std::pair<std::uint64_t, std::uint32_t>> ids;
    ids.reserve(opened.contacts.size());
    for (const control::Contact& contact : opened.contacts)
      ids.emplace_back(contact.id, contact.carriers.bits);
    return ids;
  };
  const auto before = ids_in(opened_[host]);
  if (answer.opened_ms_ago.size() != answer.opened.contacts.size()) return false;
  for (control::Contact& contact : answer.opened.contacts) contact.level = control::own_level;
  if (!take_opened(own_words_, host, answer.opened, opened_)) return false;
  has_new_ports_ = has_new_ports_ || ids_in(opened_[host]) != before;
  for (std::size_t place = 0; place < opened_[host].contacts.size(); ++place) {
    const std::uint64_t id = opened_[host].contacts[place].id;
    const Duration age =
        static_cast<std::int64_t>(std::min<std::uint64_t>(answer.opened_ms_ago[place], UINT32_MAX)) * 1ms;
    if (id != 0)
      fabric_.ports.try_emplace(id, WatchedPort{.opened = now_ - age, .mark = {.is_working = true}});
  }
  events_.adopt(answer.events, now_);
  backlogs_[host].follows_events = backlogs_[host].follows_events || !answer.events.empty();
  backlogs_[host].describe = false;
  return true;
}

void WatchPlan::take_marks(std::uint32_t host, control::Marked& answer) {
  backlogs_[host].describe = backlogs_[host].describe || answer.has_changed;
  own_words_.note_findings(host, std::move(answer.findings));
  std::set<std::uint64_t> marked;
  for (control::PortMark& mark : answer.ports) {
    const std::optional<std::uint32_t> position = fabric_.position_of(mark.id);
    if (!position || fabric_.layout.contacts[*position].host != host) continue;
    marked.insert(mark.id);
    ledger_.take_mark(mark, answer.stamp, now_, [&] { return group_members_of(*position); });
    WatchedPort& port = fabric_.ports[mark.id];
    if ((port.marked != TimePoint() && mark.link_downs != port.mark.link_downs) || !mark.link_is_up)
      port.link_went_down = now_;
    port.marked = now_;
    mark.streams = {};
    mark.round_trips.resize(std::size(control::round_trip_bounds_us) + 1);
    port.mark = std::move(mark);
  }
  // It has been opened anew, under another id.
  for (const std::uint32_t position : fabric_.layout.positions[host]) {
    const auto port = fabric_.ports.find(fabric_.layout.contacts[position].id);
    if (port != fabric_.ports.end() && !marked.contains(port->first)) port->second.mark.is_working = false;
  }
}

std::vector<std::uint64_t> WatchPlan::group_members_of(std::uint32_t sender) const {
  std::vector<std::uint64_t> members;
  fabric_.layout.planned.from(sender).for_each([&](std::uint32_t port) {
    const control::Contact& contact = fabric_.layout.contacts[port];
    if (contact.carriers.has(Carrier::Multicast)) members.push_back(contact.id);
  });
  return members;
}

}  // namespace cm
