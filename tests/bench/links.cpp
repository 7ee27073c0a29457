// links SEEDS: how well the inference names one to five bad links among 4,096 endpoints on three tiers,
// beside a plain vote. Each endpoint has traced 16 flows once, and each flow has carried eight laps of
// probes.
#include <fmt/format.h>

#include <random>

#include "core/text.hpp"
#include "diagnosis/link_inference.hpp"
#include "support/fabric/topology.hpp"

namespace {

using namespace cm;
using simulated::Crossing;
using simulated::Topology;
using Crossings = std::set<Crossing>;

constexpr simulated::Shape shape{
    .leaves = 128, .hosts_a_leaf = 32, .spines = 8, .routed = true, .leaves_a_pod = 16, .cores_a_spine = 8};
constexpr std::uint32_t probes = 500;

struct Experiment {
  explicit Experiment(std::uint64_t seed) : random(seed), topology(shape, seed) {
    for (std::uint32_t host = 0; host < shape.hosts(); ++host)
      survey.endpoints.push_back(
          {.endpoint = {.address = fmt::format("10.0.{}.{}", shape.leaf_of(host), host % 32 + 1)},
           .prefix_length = 24});
    while (bad.size() < seed % 5 + 1) {
      const std::vector<std::uint32_t> path = topology.path_of({any_host(), any_host(), 0, any_host()});
      const std::size_t place = random() % path.size();
      if (place > 0) bad[{path[place - 1], path[place]}] = 0.001 * std::pow(50, chance());
    }
    const double background = 0.0001 * chance();
    for (std::uint32_t from = 0; from < shape.hosts(); ++from) {
      for (int partner = 0; partner < 4; ++partner) {
        const std::uint32_t to = any_host();
        for (std::uint32_t flow = 0; flow < 4; ++flow) add_flow({from, to, 0, flow}, background);
      }
    }
  }

  std::uint32_t any_host() { return static_cast<std::uint32_t>(random() % shape.hosts()); }
  double chance() { return std::uniform_real_distribution()(random); }

  void add_flow(const simulated::Stream& stream, double background) {
    const std::vector<std::uint32_t> path = topology.path_of(stream);
    TracedFlow flow{.from = stream.from_host, .to = stream.to_host, .sent = probes};
    double loss = 0;
    for (std::size_t place = 0; place < path.size(); ++place) {
      const auto [hop, is_new] =
          hops.try_emplace({place > 0 ? path[place - 1] : path[0], path[place]}, survey.traces.hops.size());
      if (is_new) survey.traces.hops.push_back({topology.address_at(path, place)});
      flow.hops.push_back(chance() < 0.1 ? silent_hop : hop->second);
      if (place > 0) loss += bad.contains(hop->first) ? bad.at(hop->first) : background;
    }
    flow.lost = std::binomial_distribution(probes, loss)(random);
    if (path.size() > 1) flows().push_back(std::move(flow));
  }

  std::vector<TracedFlow>& flows() { return survey.traces.searches[{}]; }
  Crossing crossing_of(const SwitchMap::Way& way) const {
    return {Topology::switch_with(survey.traces.hops[way.from_switch].address),
            Topology::switch_with(survey.traces.hops[way.to_switch].address)};
  }

  // Each lossy flow shares a vote among its links, and the leader takes its flows along. A vote has no good
  // rule for when to stop, so it is told how many links are bad.
  Crossings vote(const SwitchMap& map) {
    std::vector<Crossings> voters;
    for (const TracedFlow& flow : flows()) {
      if (flow.lost == 0) continue;
      Crossings& own = voters.emplace_back();
      for (std::size_t place = 1; place < flow.hops.size(); ++place) {
        if (const auto way = map.way_into(flow, place)) own.insert(crossing_of(*way));
      }
    }
    Crossings named;
    while (true) {
      std::map<Crossing, double> votes;
      for (const Crossings& own : voters) {
        for (const Crossing& link : own) votes[link] += 1.0 / static_cast<double>(own.size());
      }
      const auto leader = std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second; });
      if (leader == votes.end() || named.size() == bad.size()) return named;
      named.insert(leader->first);
      std::erase_if(voters, [&](const Crossings& own) { return own.contains(leader->first); });
    }
  }

  std::mt19937_64 random;
  Topology topology;
  Survey survey;
  std::map<Crossing, double> bad;
  std::map<Crossing, Hop> hops;
};

struct Score {
  void add(const Crossings& own, const Experiment& experiment) {
    named += static_cast<double>(own.size());
    bad += static_cast<double>(experiment.bad.size());
    for (const Crossing& link : own) right += experiment.bad.contains(link) ? 1 : 0;
  }
  std::string text() const {
    return fmt::format("{:.1f}% of the named links are bad, and {:.1f}% of the bad ones are named",
                       100 * right / named, 100 * right / bad);
  }

  double named = 0;
  double bad = 0;
  double right = 0;
};

}  // namespace

int main(int argc, char** argv) {
  const std::uint64_t seeds = argc == 2 ? parse_unsigned(argv[1]).value_or(0) : 0;
  Score ours;
  Score votes;
  Duration longest{};
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    Experiment experiment(seed);
    const TimePoint began = Clock::now();
    const SwitchMap map(experiment.survey);
    Crossings named;
    for (const BadLink& link : infer_links(experiment.survey, map, experiment.flows()).links) {
      for (const SwitchMap::Way& way : link.ways) named.insert(experiment.crossing_of(way));
    }
    longest = std::max(longest, Clock::now() - began);
    ours.add(named, experiment);
    votes.add(experiment.vote(map), experiment);
  }
  fmt::print("likelihood: {}\nplain vote: {}\nlongest inference: {:.2f} s\n", ours.text(), votes.text(),
             to_seconds(longest));
}
