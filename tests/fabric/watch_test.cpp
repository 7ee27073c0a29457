// The events of a watch on a simulated fabric.
#include <fmt/ranges.h>

#include "core/cause.hpp"
#include "expectations.hpp"
#include "mesh/plan/watch/beat_ledger.hpp"
#include "support/fabric/watch_simulation.hpp"

namespace cm::simulated::watch_test {
namespace {

using Changes = std::vector<WatchSimulation::Change>;
constexpr Shape twelve_hosts{.leaves = 3, .hosts_a_leaf = 4};

Names story_of(const Changes& changes) {
  Names story;
  for (const WatchSimulation::Change& change : changes) {
    story.push_back(fmt::format("{} {} {}", change.is_raised ? "raised" : "cleared",
                                change.event.finding.cause, fmt::join(places_of(change.event.finding), " ")));
  }
  return story;
}

std::string messages_of(const Changes& changes) {
  std::string messages;
  for (const WatchSimulation::Change& change : changes)
    messages += fmt::format("{:.1f} s: {}\n", to_seconds(change.noticed), change.event.finding.message);
  return messages;
}

Names one_event(const std::string& what) {
  return {"raised " + what, "cleared " + what};
}

void expect_times(const WatchEvent& event, Duration from, Duration until) {
  EXPECT_NEAR(WatchSimulation::seconds_of(event.began), to_seconds(from), 0.3);
  EXPECT_NEAR(to_seconds(event.latest.ended - event.began), to_seconds(until - from), 0.3);
}

TEST(SmallFabric, AWatchTimesACutAndKeepsTwoApart) {
  WatchSimulation watch(twelve_hosts, 1, 5s);
  watch.plant({.host = 3, .from = 11s, .until = 12s});
  watch.plant({.host = 7, .direction = ToHosts, .from = 13s, .until = 33100ms});
  const Changes changes = watch.run_until(50s);
  ASSERT_EQ(story_of(changes),
            (Names{"raised outage h3", "raised outage h7", "cleared outage h3", "cleared outage h7"}));
  expect_times(changes[2].event, 11s, 12s);
  expect_times(changes[3].event, 13s, 33100ms);
  EXPECT_EQ(changes[2].event.finding.message.substr(0, 35), "Nothing got through to and from h3 ");
  EXPECT_EQ(*evidence_of<std::string>(changes[3].event.finding, "direction"), "in");
}

// Which of one port's streams the leader takes for cut, when they have been silent for so many milliseconds.
std::vector<bool> cuts_among(const std::vector<std::uint32_t>& silences) {
  constexpr std::uint32_t stamp = 100'000;
  const TimePoint start = TimePoint() + 1000s;
  control::PortMark mark{.id = 1};
  for (std::uint64_t at = 0; at < silences.size(); ++at)
    mark.streams.push_back({.id = (mark.id << stream_number_bits) + at, .peer = 2 + at, .sent = 1000});
  BeatLedger ledger(start);
  ledger.take_mark(mark, stamp, start + 100s, {});
  for (std::size_t at = 0; at < silences.size(); ++at) {
    const std::uint64_t heard = 1000 - silences[at] * 1ms / beat_tick;
    ledger.take_counts({.id = mark.streams[at].peer,
                        .streams = {{.id = mark.streams[at].id,
                                     .next = heard,
                                     .arrived = heard,
                                     .last_stamp = stamp - silences[at]}}});
  }
  std::vector<bool> cuts;
  for (const BeatStanding& standing : ledger.standings())
    cuts.push_back(standing.state == BeatStanding::State::Cut);
  return cuts;
}

TEST(SmallFabric, AWatchJudgesTheStreamsOfOneCutTogether) {
  EXPECT_EQ(cuts_among({1990, 1910, 1830}), (std::vector{false, false, false}));
  EXPECT_EQ(cuts_among({2010, 1930, 1850, 0}), (std::vector{true, true, true, false}));
  // An older cut does not hasten the first stream of a new one.
  EXPECT_EQ(cuts_among({9000, 1700, 1620}), (std::vector{true, false, false}));
}

// For a while only one stream is known to be back, and alone it could be the fault of either end.
TEST(SmallFabric, AWatchDoesNotBlameTheFirstPeerThatHearsAHostAgain) {
  WatchSimulation watch({.hosts_a_leaf = 4}, 1, 1s);
  watch.plant({.host = 0, .direction = FromHosts, .from = 11s, .until = 20s});
  watch.plant({.host = 0, .direction = ToHosts, .from = 11s, .until = 23s});
  for (const std::uint32_t host : {2, 3}) watch.pause(host, 19s, 23s);
  const Changes changes = watch.run_until(50s);
  EXPECT_EQ(story_of(changes), one_event("outage h0")) << messages_of(changes);
}

// Whom a cut from h1 to h2 is raised against, while an outage that names `places` is open.
Names raised_beside(const Names& places, const decltype(Sighting::paths)& paths) {
  const TimePoint now = TimePoint() + 1000s;
  const auto outage_on = [](const Names& hosts) { return error(cause::outage, "cut", "mend").on(hosts); };
  EventBook book("test", 1s);
  book.update({.sightings = {{.finding = outage_on(places), .episode = {now, now}, .paths = paths}}}, now);
  book.take_changes();
  const Sighting cut{.finding = outage_on({"h1", "h2"}), .episode = {now, now}, .paths = {{"h1", "h2"}}};
  book.update({.sightings = {cut}}, now + 1s);
  const std::vector<EventChange> changes = book.take_changes();
  return changes.empty() ? Names() : changes.front().event.finding.hosts;
}

TEST(SmallFabric, AWatchLetsOnlyAFaultAtOneOfItsEndsExplainAPath) {
  EXPECT_EQ(raised_beside({"h1"}, {}), Names{});
  EXPECT_EQ(raised_beside({"h2"}, {}), Names{});
  EXPECT_EQ(raised_beside({"h0"}, {}), (Names{"h1", "h2"}));
  EXPECT_EQ(raised_beside({"h0", "h1"}, {{"h0", "h1"}}), Names{"h2"});
}

TEST(SmallFabric, AWatchTakesNoPauseForAFault) {
  WatchSimulation watch({.hosts_a_leaf = 5}, 1, 2s);
  watch.pause(1, 5s, 7s);
  watch.pause(2, 6s, 36s);  // Its queue overflows.
  const Changes changes = watch.run_until(60s);
  ASSERT_EQ(story_of(changes), one_event("host_missing h2"));
  EXPECT_EQ(changes[0].event.finding.severity, Severity::Warning);
}

TEST(SmallFabric, AWatchMakesFewEventsOfAPortThatFlaps) {
  WatchSimulation watch({}, 1, 1s);
  for (int flap = 1; flap <= 15; ++flap) watch.plant({.host = 2, .from = flap * 8s, .until = flap * 8s + 1s});
  const Changes changes = watch.run_until(160s);
  ASSERT_EQ(changes.size(), 6U) << messages_of(changes);
  EXPECT_EQ(changes.back().event.episodes, 13U);
  expect_times(changes.back().event, 24s, 121s);
}

TEST(LargeFabric, AWatchTurnsThroughAllPairsAtAFixedCost) {
  WatchSimulation watch({.leaves = 4, .hosts_a_leaf = 8, .rails = 2}, 1);
  EXPECT_EQ(story_of(watch.run_until(100s)), Names{});
  EXPECT_EQ(watch.pairs_probed(), 2U * 32 * 31);
  EXPECT_LE(watch.most_beats_a_tick(), 9U);
}

TEST(LargeFabric, AWatchBlamesALeafAndNotItsHosts) {
  WatchSimulation watch({.leaves = 4, .hosts_a_leaf = 8}, 1);
  watch.plant({.place = Leaf, .leaf = 2, .from = 25s, .until = 50s});
  const Changes changes = watch.run_until(100s);
  ASSERT_EQ(changes.size(), 2U) << messages_of(changes);
  EXPECT_EQ(changes[0].event.finding.confidence, Confidence::Likely);
  EXPECT_NE(changes[0].event.finding.message.find("leaf=2"), std::string::npos)
      << changes[0].event.finding.message;
  expect_times(changes[1].event, 25s, 50s);
}

TEST(AnyFabric, AWatchMakesOneEventOfOneFault) {
  for (std::uint32_t seed = 0; seed < seeds(); ++seed) {
    std::mt19937 random(seed);
    const Shape shape{.leaves = 1 + seed % 4, .hosts_a_leaf = 3 + seed % 7, .rails = 1 + seed / 4 % 2};
    const Duration from = 20s + static_cast<int>(random() % 10'000) * 1ms;
    const bool is_cut = seed % 2 == 0;
    const Fault fault{.host = static_cast<std::uint32_t>(random() % shape.hosts()),
                      .direction = static_cast<Fault::Direction>(random() % 3),
                      .loss = is_cut ? 1 : 0.01,
                      .from = from,
                      .until = from + (is_cut ? 1 + static_cast<int>(random() % 3) * 9 : 80) * 1s};
    SCOPED_TRACE(fmt::format("seed {}", seed));
    WatchSimulation watch(shape, seed);
    watch.plant(fault);
    const Changes changes = watch.run_until(fault.until + 70s);
    const Names wanted = one_event(
        fmt::format("{} h{}{}", is_cut ? "outage" : "loss", fault.host, shape.rails > 1 ? "/dev0" : ""));
    EXPECT_EQ(story_of(changes), wanted) << messages_of(changes);
    if (story_of(changes) != wanted) continue;
    // By chance, a light loss may spare the beats of a whole interval.
    EXPECT_LE(changes[0].noticed, from + (is_cut ? 14s : 41s));
    if (is_cut) expect_times(changes[1].event, fault.from, fault.until);
  }
}

}  // namespace
}  // namespace cm::simulated::watch_test
