#include "mesh/plan/watch/event_book.hpp"

#include <fmt/format.h>

#include <set>

namespace cm {
namespace {

constexpr std::size_t most_cleared_kept = 1024;
constexpr std::int64_t longest_hold_in_intervals = 30;

// One fault goes by several names as more is learnt of it, so events are kept apart by what they stop.
std::string kind_of(const Finding& finding) {
  const std::string& name = finding.cause;
  if (const auto* traffic = evidence_of<std::string>(finding, "traffic");
      traffic != nullptr && name == cause::outage)
    return *traffic;
  const auto* tos = evidence_of<std::int64_t>(finding, "tos");
  if (name == cause::traffic_class_blocked && tos != nullptr)
    return name_of(Trial{.tos = static_cast<std::uint8_t>(*tos)});
  if (name == cause::multicast_blocked || name == cause::multicast_expired)
    return name_of(Trial{Carrier::Multicast});
  if (name == cause::path_mtu) return name_of(Trial{.full = true});
  if (name == cause::path_dependent_loss) return cause::loss;
  return is_absence(finding)
             ? cause::outage
             : fmt::format("{}{}", name,
                           tos != nullptr && name != cause::loss ? fmt::format(" {}", *tos) : "");
}

bool are_of_one_kind(const Finding& one, const Finding& other) {
  // A dead link stops some pairs, and only some flows of others.
  const auto is_of_a_path = [](const Finding& finding) {
    return places_of(finding).empty() &&
           (kind_of(finding) == cause::loss || kind_of(finding) == cause::outage);
  };
  return one.severity == other.severity &&
         (kind_of(one) == kind_of(other) ||
          (one.links.size() + other.links.size() > 0 && is_of_a_path(one) && is_of_a_path(other)));
}

double lost_share_of(const Finding& finding) {
  const auto* lost = evidence_of<std::int64_t>(finding, "lost");
  const auto* sent = evidence_of<std::int64_t>(finding, "sent");
  return lost != nullptr && sent != nullptr && *sent > 0
             ? static_cast<double>(*lost) / static_cast<double>(*sent)
             : 0;
}

bool covers(const Finding& finding, const std::string& place) {
  return std::ranges::any_of(places_of(finding),
                             [&](const std::string& own) { return places_overlap(own, place); });
}

bool are_one_fault(const Finding& one, const Finding& other) {
  if (!are_of_one_kind(one, other)) return false;
  if (!places_of(one).empty() || !places_of(other).empty())
    return std::ranges::any_of(places_of(other),
                               [&](const std::string& place) { return covers(one, place); });
  return one.links.empty() || other.links.empty() ||
         std::ranges::find_first_of(one.links, other.links) != one.links.end();
}

Finding without_places(Finding finding, const std::function<bool(const std::string&)>& goes) {
  if (finding.endpoints.empty()) {
    std::erase_if(finding.hosts, goes);
    return finding;
  }
  std::erase_if(finding.endpoints, goes);
  const Finding kept{.endpoints = finding.endpoints};
  std::erase_if(finding.hosts, [&](const std::string& host) { return !covers(kept, host); });
  return finding;
}

void add_episode(WatchEvent& event, const Episode& seen) {
  Episode& latest = event.latest;
  if (latest.has_ended && seen.began > latest.ended) {
    ++event.episodes;
    latest = seen;
  } else if (seen.has_ended && seen.is_timed && latest.is_timed && seen.ended < latest.began) {
    ++event.episodes;  // An earlier one, of which word has come late.
  } else {
    if (seen.is_timed)
      latest.began = latest.is_timed && latest.has_ended ? std::min(latest.began, seen.began) : seen.began;
    latest.ended = latest.has_ended && !seen.is_timed ? std::max(latest.ended, seen.ended) : seen.ended;
    latest.has_ended = seen.has_ended;
    latest.is_timed = latest.is_timed || seen.is_timed;
  }
  if (event.episodes == 1) event.began = latest.began;
}

control::SharedEvent shared_form(const WatchEvent& event, TimePoint now) {
  const auto ago = [&](TimePoint time) {
    return static_cast<std::uint64_t>(std::max(now - time, Duration::zero()) / 1ms);
  };
  return {event.id,
          event.finding,
          ago(event.began),
          ago(event.latest.began),
          ago(event.latest.ended),
          event.latest.has_ended,
          event.episodes};
}

WatchEvent event_from(const control::SharedEvent& shared, TimePoint now) {
  constexpr std::uint64_t ten_years_ms = 315'576'000'000;
  const auto at = [&](std::uint64_t ago) {
    return now - static_cast<std::int64_t>(std::min(ago, ten_years_ms)) * 1ms;
  };
  return {shared.id,
          shared.finding,
          at(shared.began_ms_ago),
          {at(shared.last_began_ms_ago), at(shared.last_ended_ms_ago), shared.has_ended, true},
          shared.episodes};
}

}  // namespace

const std::vector<std::string>& places_of(const Finding& finding) {
  return finding.endpoints.empty() ? finding.hosts : finding.endpoints;
}

bool places_overlap(std::string_view one, std::string_view other) {
  if (one.size() > other.size()) std::swap(one, other);
  return other.starts_with(one) && (one.size() == other.size() || other[one.size()] == '/');
}

bool is_absence(const Finding& finding) {
  constexpr std::string_view absences[] = {
      cause::outage,       cause::port_down,        cause::device_removed,
      cause::no_device,    cause::peer_unreachable, cause::rdma_blocked,
      cause::one_way,      cause::host_missing,     cause::no_rdma_on_interface,
      cause::rail_missing, cause::bad_gid,          cause::no_route,
      cause::no_driver,    cause::no_device_node,   cause::no_subnet_manager};
  return std::ranges::count(absences, finding.cause) > 0;
}

void EventBook::update(Interval interval, TimePoint now) {
  std::ranges::stable_sort(interval.sightings, {}, [](const Sighting& sighting) {
    return std::pair(!sighting.episode.has_ended, sighting.episode.began);
  });
  Findings doubts;
  for (const Sighting& sighting : interval.sightings) take(sighting, now, doubts);
  doubts_.push_back(std::move(doubts));
  if (doubts_.size() > 2) doubts_.pop_front();
  // When its ports were opened again, or its hosts came back.
  const auto return_from = [&](const Entry& entry) {
    TimePoint latest;
    for (const std::string& place : places_of(entry.finding)) {
      if (const auto back = interval.returns.find(place); back != interval.returns.end())
        latest = std::max(latest, back->second);
    }
    return is_absence(entry.finding) && latest > entry.latest.began ? std::optional(latest) : std::nullopt;
  };
  for (Entry& entry : open_) {
    const bool may_be_unseen = interval.is_early && entry.is_unconfirmed &&
                               !(entry.finding.cause == cause::host_missing && return_from(entry));
    if (interval.is_blind ? !entry.is_local : may_be_unseen) entry.last_sighted = now;
    if (!interval.is_blind && !entry.is_printed && !entry.is_twin) {
      entry.is_printed = true;
      changes_.push_back({true, entry});
    }
  }
  clear_where([&](Entry& entry) {
    if (entry.latest.has_ended)
      return now - entry.latest.ended >= entry.hold &&
             (!interval.is_blind || entry.is_local || entry.is_printed);
    if (now - entry.last_sighted < entry.hold) return false;
    // It ended between two looks, unless its port says when.
    if (const std::optional<TimePoint> back = return_from(entry);
        back && *back > entry.latest.ended - interval_)
      entry.latest.ended = *back;
    return true;
  });
}

void EventBook::take(const Sighting& sighting, TimePoint now, Findings& doubts) {
  Finding rest = sighting.finding;
  auto paths = sighting.paths;
  bool is_known = false;
  const bool is_local = sighting.standing == Sighting::Standing::Local;
  for (Entry& entry : open_) {
    if (!are_one_fault(entry.finding, sighting.finding) && !(is_local && entry.is_local)) continue;
    is_known = true;
    rest = without_places(std::move(rest),
                          [&](const std::string& place) { return covers(entry.finding, place); });
    // A fault at one end of a path explains it, and leaves nothing against the other.
    std::erase_if(paths, [&](const auto& path) {
      return !entry.is_of_paths && (covers(entry.finding, path.first) || covers(entry.finding, path.second));
    });
    // The beats show the end of a cut a little before the hosts have called again.
    const Episode& latest = entry.latest;
    if (latest.is_timed && latest.has_ended && !sighting.episode.has_ended &&
        sighting.episode.began < latest.ended && now - latest.ended < entry.hold)
      continue;
    const TimePoint earlier_start = entry.latest.began;
    const std::uint32_t episodes = entry.episodes;
    add_episode(entry, sighting.episode);
    entry.last_sighted = now;
    entry.is_unconfirmed = false;
    if (entry.episodes > episodes)
      entry.hold = std::max(entry.hold, std::min(2 * (entry.latest.began - earlier_start),
                                                 longest_hold_in_intervals * interval_));
    // The last words on a fault that is fading, or that no longer names its link, would say less.
    if (lost_share_of(sighting.finding) < lost_share_of(entry.finding) ||
        sighting.finding.links.size() < entry.finding.links.size())
      continue;
    // Its cause and suspects stay, since scripts and alerts know it by those.
    const Finding& seen = sighting.finding;
    std::tie(entry.finding.message, entry.finding.evidence) = std::tie(seen.message, seen.evidence);
    if (entry.finding.links.empty()) entry.finding.links = seen.links;
  }
  if (is_known && !sighting.paths.empty()) {
    std::set<std::string> ends;
    for (const auto& [from, to] : paths) {
      ends.insert(from);
      ends.insert(to);
    }
    rest = without_places(std::move(rest), [&](const std::string& place) { return !ends.contains(place); });
  }
  if (!is_known || (!is_local && !places_of(rest).empty()))
    raise({rest, sighting.episode, sighting.standing, paths}, now, doubts);
}

void EventBook::raise(const Sighting& sighting, TimePoint now, Findings& doubts) {
  using enum Sighting::Standing;
  const auto is_the_same = [&](const Finding& other) { return are_one_fault(other, sighting.finding); };
  const auto earlier = std::find_if(cleared_.rbegin(), cleared_.rend(),
                                    [&](const Entry& entry) { return is_the_same(entry.finding); });
  const bool recurs = earlier != cleared_.rend();
  if (sighting.standing == Awaited || open_.size() >= most_open ||
      (recurs && sighting.episode.has_ended && sighting.episode.began <= earlier->latest.ended))
    return;
  if (sighting.standing == Doubtful && std::ranges::none_of(doubts_, [&](const Findings& seen) {
        return std::ranges::any_of(seen, is_the_same);
      }))
    return doubts.push_back(sighting.finding);
  Entry& entry = open_.emplace_back(Entry{
      {fmt::format("{}-{}", name_, ++raised_), sighting.finding, sighting.episode.began, sighting.episode}});
  entry.is_local = sighting.standing == Local;
  entry.is_of_paths = !sighting.paths.empty();
  entry.last_sighted = now;
  entry.hold = usual_hold();
  // The third time in a row it is taken to flap, and stays open across pauses twice as long as its last.
  const Duration longest_hold = std::max(longest_hold_in_intervals * interval_, entry.hold);
  if (recurs && entry.began - earlier->latest.ended < longest_hold) entry.raises = earlier->raises + 1;
  if (entry.raises >= 3)
    entry.hold = std::clamp(2 * (entry.began - earlier->latest.ended), entry.hold, longest_hold);
  entry.is_printed = true;
  changes_.push_back({true, entry});
}

void EventBook::clear_where(const std::function<bool(Entry&)>& is_over) {
  for (auto entry = open_.begin(); entry != open_.end();) {
    if (!is_over(*entry)) {
      ++entry;
      continue;
    }
    entry->latest.has_ended = true;
    if (entry->is_printed) changes_.push_back({false, *entry});
    if (!entry->is_local && unshared_.size() < most_open) unshared_.push_back(*entry);
    cleared_.push_back(std::move(*entry));
    if (cleared_.size() > most_cleared_kept) cleared_.pop_front();
    entry = open_.erase(entry);
  }
}

void EventBook::adopt(std::span<const control::SharedEvent> events, TimePoint now) {
  for (const control::SharedEvent& shared : events) {
    if (std::ranges::count(open_, shared.id, &Entry::id) +
                std::ranges::count(cleared_, shared.id, &Entry::id) >
            0 ||
        open_.size() >= most_open)
      continue;
    Entry entry{event_from(shared, now)};
    entry.is_twin = std::ranges::any_of(
        open_, [&](const Entry& own) { return are_one_fault(own.finding, entry.finding); });
    entry.is_unconfirmed = true;
    entry.hold = usual_hold();
    entry.last_sighted = now;
    open_.push_back(std::move(entry));
  }
}

void EventBook::follow(const control::Events& events, TimePoint now) {
  clear_where([&](Entry& entry) {
    const auto cleared = std::ranges::find(events.cleared, entry.id, &control::SharedEvent::id);
    if (cleared != events.cleared.end()) static_cast<WatchEvent&>(entry) = event_from(*cleared, now);
    return std::ranges::count(events.open, entry.id, &control::SharedEvent::id) == 0;
  });
  unshared_.clear();
  for (const control::SharedEvent& shared : events.open) {
    const auto known = std::ranges::find(open_, shared.id, &Entry::id);
    if (known != open_.end()) static_cast<WatchEvent&>(*known) = event_from(shared, now);
  }
  adopt(events.open, now);
}

void EventBook::stop_leading(TimePoint now) {
  clear_where([&](Entry& entry) {
    entry.is_unconfirmed = true;
    if (entry.is_local && !entry.latest.has_ended) entry.latest.ended = now;
    return entry.is_local;
  });
}

std::vector<control::SharedEvent> EventBook::shared(TimePoint now) const {
  std::vector<control::SharedEvent> events;
  for (const Entry& entry : open_) {
    if (!entry.is_local) events.push_back(shared_form(entry, now));
  }
  return events;
}

control::Events EventBook::take_news_for_members(TimePoint now) {
  control::Events news{shared(now)};
  std::ranges::transform(std::exchange(unshared_, {}), std::back_inserter(news.cleared),
                         [&](const WatchEvent& event) { return shared_form(event, now); });
  return news;
}

Findings EventBook::open_findings() const {
  Findings findings;
  for (const Entry& entry : open_) {
    if (entry.is_printed) findings.push_back(entry.finding);
  }
  return findings;
}

}  // namespace cm
