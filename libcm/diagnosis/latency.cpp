#include "diagnosis/latency.hpp"

#include <fmt/format.h>

#include "core/quantile.hpp"
#include "core/text.hpp"
#include "diagnosis/inquest.hpp"
#include "diagnosis/leaves.hpp"

namespace cm {
namespace {

struct Timing {
  double least = 0;
  double certain = 0;  ///< The least, less the spread above it: that much may be a host's own waiting too.
  double usual = 0;    ///< Of like paths.
};

std::map<Suspect::Pair, Timing> timings_of(const Inquest& inquest, const TrialResult& timed) {
  const Survey& survey = inquest.survey;
  const std::vector<std::uint32_t> leaves = leaves_of(survey);
  const auto kind_of = [&](Suspect::Pair pair) {
    return std::tuple(survey.endpoints[pair.first].rail, survey.endpoints[pair.second].rail,
                      leaves[pair.first] == leaves[pair.second]);
  };
  std::map<Suspect::Pair, Timing> timings;
  std::map<decltype(kind_of({})), std::vector<double>> by_kind;
  for (const auto& [pair, detail] : timed.details) {
    const std::optional<RoundTrips>& trips = detail.flow.rtt_us;
    if (!trips || !trips->min || !timed.tested.has(pair.first, pair.second)) continue;
    timings[pair] = {*trips->min, 2 * *trips->min - trips->p50};
    by_kind[kind_of(pair)].push_back(*trips->min);
  }
  // One slow port of three is on most paths, so the median would not do.
  std::map<decltype(kind_of({})), double> usual;
  for (const auto& [kind, values] : by_kind) usual[kind] = quantile(values, 0.2);
  for (auto& [pair, timing] : timings) timing.usual = usual[kind_of(pair)];
  return timings;
}

}  // namespace

Trial timed_trial(const Survey& survey) {
  return {.carrier = survey.find({Carrier::Datagram}) != nullptr ? Carrier::Datagram : Carrier::Udp,
          .timed = true};
}

void find_high_latency(Inquest& inquest) {
  const std::optional<double> expected = inquest.survey.expected_rtt_us;
  const TrialResult* timed = inquest.survey.find(timed_trial(inquest.survey));
  const std::map<Suspect::Pair, Timing> timings =
      timed != nullptr ? timings_of(inquest, *timed) : std::map<Suspect::Pair, Timing>();
  if (timings.empty() && expected && first_error(inquest.findings) == nullptr) {
    inquest.findings.push_back(
        error(cause::untested, "--expect-rtt could not be checked: no round trip was timed.",
              "Install the same release of cmkit on every host, and let plain UDP pass on iWARP."));
  }
  PairSet tested(inquest.size);
  PairSet over(inquest.size);
  PairSet outstanding(inquest.size);
  for (const auto& [pair, timing] : timings) {
    tested.add(pair.first, pair.second);
    if (expected && timing.least > *expected) over.add(pair.first, pair.second);
    if (timing.certain > outstanding_round_trip(timing.usual)) outstanding.add(pair.first, pair.second);
  }
  // A round trip goes both ways. What only one end saw was that end's own doing.
  outstanding = outstanding - (tested.reversed() - outstanding.reversed());
  for (const bool is_error : {true, false}) {
    inquest.accuse(
        is_error ? over : outstanding - over, is_error ? tested : tested - over, Reach::Every,
        [&](const Suspect& suspect, const std::string& place) {
          std::vector<double> least;
          least.reserve(suspect.examples.size());
          for (const Suspect::Pair& pair : suspect.examples) least.push_back(timings.at(pair).least);
          const double usual = timings.at(suspect.examples.front()).usual;
          Draft finding = (is_error ? error : warning)(
                              cause::high_latency,
                              fmt::format("Even the shortest round trip {} takes {}, {}.", place,
                                          time_text(quantile(least, 0.5)),
                                          is_error ? "over the expected " + time_text(*expected)
                                                   : "against " + time_text(usual) + " on like paths"),
                              inquest.advice(cause::high_latency, suspect))
                              .with("rtt_us", quantile(least, 0.5))
                              .with("usual_rtt_us", usual);
          return is_error ? std::move(finding).with("expected_rtt_us", *expected) : std::move(finding);
        });
  }
}

}  // namespace cm
