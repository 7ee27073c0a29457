#include "diagnosis/link_inference.hpp"

#include <cmath>

namespace cm {
namespace {

// Scores are natural logarithms of odds. No one flow may weigh more than this, since its trace may be wrong.
constexpr double heaviest_flow = 6;
constexpr double least_odds = 8;  // Beyond what the number of candidates explains.
constexpr double near_tie = 4;
constexpr std::size_t fewest_convicting = 3;
constexpr std::size_t most_picks = 64;

// What some flows have in common.
struct Candidate {
  // Of those that explain as much, the earlier kind is taken. Up to `Leaf` they only keep links from being
  // blamed.
  enum class Kind { Port, Pair, Link, Beyond, Leaf, Switch };

  Kind kind = Kind::Link;
  SwitchMap::Way way;        ///< Of a switch, only `to_switch`.
  std::uint32_t first = 0;   ///< An endpoint, or a group of them.
  std::uint32_t second = 0;  ///< Another endpoint, or a direction.

  bool is_link() const { return kind == Kind::Link || kind == Kind::Beyond; }
  auto operator<=>(const Candidate&) const = default;
};
using Of = Candidate::Kind;

// It says nothing of the loss on other paths.
bool is_dead_end(const TracedFlow& flow) {
  return flow.lost == flow.sent && flow.hops.back() == silent_hop;
}

struct Weighed {
  const Candidate* candidate = nullptr;
  std::vector<std::size_t> flows;
  double score = 0;
  std::size_t convicting = 0;
};

class Inference {
  using Way = SwitchMap::Way;

 public:
  Inference(const Survey& survey, const SwitchMap& map, std::span<const TracedFlow> flows)
      : hops_(survey.traces.hops), map_(map), flows_(flows), open_(flows.size()) {
    for (std::size_t at = 0; at < flows.size(); ++at) {
      open_[at] = flows[at].sent > 0 && !flows[at].hops.empty();
      if (open_[at]) list_under_candidates(at);
    }
  }

  LinkVerdict run() && {
    const double threshold = least_odds + std::log(static_cast<double>(candidates_.size() + 1));
    for (std::size_t picks = 0; picks < most_picks; ++picks) {
      add_up_open_flows();
      std::vector<Weighed> weighed;
      for (const auto& [candidate, members] : candidates_) {
        Weighed one = weigh(candidate, members);
        if (one.score >= threshold - near_tie) weighed.push_back(std::move(one));
      }
      std::ranges::stable_sort(weighed, std::greater(), &Weighed::score);
      if (weighed.empty() || weighed.front().score < threshold) break;
      pick(weighed, threshold);
    }
    add_up_open_flows();
    return std::move(verdict_);
  }

 private:
  void list_under_candidates(std::size_t at) {
    const TracedFlow& flow = flows_[at];
    const auto list = [&](const Candidate& candidate) { candidates_[candidate].push_back(at); };
    for (const auto& [end, direction] : {std::pair(flow.from, 1U), std::pair(flow.to, 2U)}) {
      list({Of::Port, {}, end, direction});
      list({Of::Port, {}, end, 3});
      list({Of::Leaf, {}, map_.group_of(end), direction});
    }
    list({Of::Pair, {}, flow.from, flow.to});
    std::set<Hop> switches;
    for (std::size_t place = 0; place < flow.hops.size(); ++place) {
      switches.insert(map_.switch_of(flow.hops[place]));
      const std::optional<Way> way = place > 0 ? map_.way_into(flow, place) : std::nullopt;
      if (!way) continue;
      list({Of::Link, *way});
      switches.insert({way->from_switch, way->to_switch});
    }
    switches.erase(silent_hop);
    for (const Hop one : switches) list({Of::Switch, {.to_switch = one}});
    // The last link of a path leads to the receiver's leaf, whether or not that answers.
    const auto silent = static_cast<std::size_t>(
        std::ranges::find_if(flow.hops.rbegin(), flow.hops.rend(), [](Hop hop) { return hop != silent_hop; })
            .base() -
        flow.hops.begin());
    const std::size_t last = flow.hops.size() - 1;
    const bool ends_early = silent <= last && flow.lost == flow.sent && !flow.may_tell_more;
    if (last > 0 && flow.hops[last - 1] != silent_hop &&
        (flow.lost < flow.sent || (ends_early && silent == last))) {
      list({Of::Beyond, {map_.switch_of(flow.hops[last - 1]), map_.leaf_of(flow.to)}});
    } else if (ends_early && silent > 0) {
      const Hop from = map_.switch_of(flow.hops[silent - 1]);
      if (!missing_.contains(from)) missing_[from] = map_.missing_successor(from);
      list({Of::Beyond, {from, 2 * silent <= last ? missing_[from] : silent_hop}, 1});
    }
  }

  void add_up_open_flows() {
    verdict_.sent = verdict_.lost = 0;
    for (std::size_t at = 0; at < flows_.size(); ++at) {
      if (!open_[at] || is_dead_end(flows_[at])) continue;
      verdict_.sent += flows_[at].sent;
      verdict_.lost += flows_[at].lost;
    }
  }

  // How much likelier its flows' counts are with a loss of its own than with that of all other flows.
  Weighed weigh(const Candidate& candidate, const std::vector<std::size_t>& members) const {
    Weighed weighed{&candidate};
    double sent = 0;
    double lost = 0;
    auto sent_by_others = static_cast<double>(verdict_.sent);
    auto lost_by_others = static_cast<double>(verdict_.lost);
    for (const std::size_t at : members) {
      if (!open_[at]) continue;
      sent_by_others -= is_dead_end(flows_[at]) ? 0 : static_cast<double>(flows_[at].sent);
      lost_by_others -= is_dead_end(flows_[at]) ? 0 : static_cast<double>(flows_[at].lost);
      sent += static_cast<double>(flows_[at].sent);
      lost += static_cast<double>(flows_[at].lost);
      weighed.convicting += flows_[at].lost > 0 ? 1 : 0;
    }
    if (weighed.convicting < fewest_convicting) return weighed;
    const bool has_counted = candidate.kind == Of::Link && hops_[candidate.way.port].errors > 0;
    const double own = std::min(lost / sent, 1 - 0.5 / sent);
    const double usual = has_counted ? 1e-6 : (lost_by_others + 0.5) / (sent_by_others + 1);
    if (own < 2 * usual) return weighed;

    const double for_a_loss = std::log(own / usual);
    const double for_an_arrival = std::log((1 - own) / (1 - usual));
    std::size_t cleared = 0;
    for (const std::size_t at : members) {
      if (!open_[at]) continue;
      const TracedFlow& flow = flows_[at];
      const double odds = for_a_loss * static_cast<double>(flow.lost) +
                          for_an_arrival * static_cast<double>(flow.sent - flow.lost);
      weighed.score += std::clamp(odds, -heaviest_flow, heaviest_flow);
      cleared += odds < -heaviest_flow ? 1 : 0;
      weighed.flows.push_back(at);
    }
    if (5 * cleared > weighed.convicting ||
        (!candidate.is_link() && weighed.score > 0 && lies_on_few_cables(weighed, own)))
      weighed.score = 0;
    // Its own counters have seen the damage.
    if (has_counted && weighed.score > 0) weighed.score += 2 * near_tie;
    // A trace that reached the link says more than one that ended before it.
    if (candidate.kind == Of::Beyond && !std::ranges::all_of(weighed.flows, [&](std::size_t at) {
          return flows_[at].hops.back() == silent_hop;
        }))
      weighed.score = 0;
    return weighed;
  }

  // A host, a leaf or a switch loses on all its paths. It is not to blame for what one cable loses, or two of
  // a switch.
  bool lies_on_few_cables(const Weighed& weighed, double own) const {
    using Cable = std::pair<Hop, Hop>;
    const auto crosses_counted_link = [&](std::size_t at) {
      return std::ranges::any_of(flows_[at].hops, [&](Hop hop) { return hops_[hop].errors > 0; });
    };
    if (std::ranges::all_of(weighed.flows,
                            [&](std::size_t at) { return flows_[at].lost == 0 || crosses_counted_link(at); }))
      return true;
    std::vector<std::pair<const TracedFlow*, std::vector<Cable>>> rest;
    for (const std::size_t at : weighed.flows) {
      if (!map_.knows_path_of(flows_[at])) continue;
      std::vector<Cable>& cables = rest.emplace_back(&flows_[at], std::vector<Cable>()).second;
      for (std::size_t place = 1; place < flows_[at].hops.size(); ++place) {
        const Way way = map_.way_into(flows_[at], place).value();
        cables.emplace_back(std::minmax(way.from_switch, way.to_switch));
      }
    }
    for (int turn = 0; turn < (weighed.candidate->kind == Of::Switch ? 2 : 1); ++turn) {
      std::map<Cable, std::uint64_t> losses;
      for (const auto& [flow, cables] : rest) {
        for (const Cable& cable : cables) losses[cable] += flow->lost;
      }
      if (losses.empty()) return false;
      const Cable worst =
          std::ranges::max_element(losses, {}, [](const auto& entry) { return entry.second; })->first;
      std::erase_if(rest, [&](const auto& entry) { return std::ranges::count(entry.second, worst) > 0; });
      double expected = 0;
      double lost = 0;
      for (const auto& [flow, cables] : rest) {
        expected += own * static_cast<double>(flow->sent);
        lost += static_cast<double>(flow->lost);
      }
      if (expected >= 1 && lost < expected / 4) return true;
    }
    return false;
  }

  bool explains_the_same(const Weighed& one, const Weighed& other) const {
    const auto shared = std::ranges::count_if(one.flows, [&](std::size_t at) {
      return flows_[at].lost > 0 && std::ranges::binary_search(other.flows, at);
    });
    return 5 * static_cast<std::size_t>(shared) >= 4 * one.convicting;
  }

  void pick(const std::vector<Weighed>& weighed, double threshold) {
    const Weighed& best = weighed.front();
    std::vector<const Weighed*> tied;
    for (const Weighed& other : weighed) {
      if (other.score >= best.score - near_tie && explains_the_same(best, other)) tied.push_back(&other);
    }
    const Weighed& chosen =
        *std::ranges::min(tied, {}, [](const Weighed* one) { return one->candidate->kind; });
    const Candidate& candidate = *chosen.candidate;
    // Where hops are silent, a link that no trace shows may carry the same flows.
    const auto whole = std::ranges::count_if(chosen.flows, [&](std::size_t at) {
      return map_.knows_path_of(flows_[at]) || flows_[at].lost == flows_[at].sent;
    });
    const bool is_seen =
        2 * static_cast<std::size_t>(whole) >= chosen.flows.size() && candidate.way.to_switch != silent_hop;
    if (candidate.kind == Of::Port) {
      verdict_.ports.add(candidate.first);
    } else if (is_seen) {
      verdict_.links.push_back(bad_link_of(chosen, tied, threshold));
    } else {
      verdict_.has_unnamed_fault = true;
      if (candidate.kind == Of::Beyond) verdict_.dead_ends.insert(candidate.way.from_switch);
    }
    for (const std::size_t at : chosen.flows) open_[at] = false;
    if (is_seen) set_aside_flows_that_may_cross(chosen);
  }

  // They would go on to convict the other links of their paths.
  void set_aside_flows_that_may_cross(const Weighed& chosen) {
    std::set<std::uint32_t> sources;
    std::set<std::uint32_t> targets;
    for (const std::size_t at : chosen.flows) {
      sources.insert(map_.group_of(flows_[at].from));
      targets.insert(map_.group_of(flows_[at].to));
    }
    for (std::size_t at = 0; at < flows_.size(); ++at) {
      const TracedFlow& flow = flows_[at];
      const bool may_cross = (sources.size() > 1 || sources.contains(map_.group_of(flow.from))) &&
                             (targets.size() > 1 || targets.contains(map_.group_of(flow.to)));
      if (open_[at] && may_cross && !map_.knows_path_of(flow) && !is_dead_end(flow)) open_[at] = false;
    }
  }

  BadLink bad_link_of(const Weighed& chosen, const std::vector<const Weighed*>& tied,
                      double threshold) const {
    const Candidate& candidate = *chosen.candidate;
    BadLink link{.is_beyond_traces = candidate.kind == Of::Beyond, .convicting = chosen.convicting};
    std::set<Way> on_their_paths;
    for (const std::size_t at : chosen.flows) {
      const TracedFlow& flow = *link.flows.emplace_back(&flows_[at]);
      link.sent += flow.sent;
      link.lost += flow.lost;
      for (std::size_t place = 1; place < flow.hops.size(); ++place) {
        if (const std::optional<Way> way = map_.way_into(flow, place)) on_their_paths.insert(*way);
      }
    }
    if (candidate.kind == Of::Switch) {
      link.whole_switch = candidate.way.to_switch;
      std::ranges::copy_if(on_their_paths, std::back_inserter(link.ways),
                           [&](const Way& way) { return way.to_switch == link.whole_switch; });
    }
    for (const Weighed* one : tied) {
      if (candidate.is_link() && one->candidate->kind == candidate.kind)
        link.ways.push_back(one->candidate->way);
    }
    link.is_ambiguous =
        candidate.is_link() && link.ways.size() > 1 &&
        std::ranges::any_of(link.ways, [&](const Way& way) { return hops_[way.port].errors == 0; });
    link.is_certain = !link.is_ambiguous && chosen.score >= threshold + 2 * heaviest_flow;
    std::set<std::size_t> clearing;
    for (const Way& way : on_their_paths) {
      for (const std::size_t at : candidates_.at({Of::Link, way})) {
        if (flows_[at].lost == 0 && !std::ranges::binary_search(chosen.flows, at)) clearing.insert(at);
      }
    }
    link.clearing = clearing.size();
    return link;
  }

  const std::vector<HopFacts>& hops_;
  const SwitchMap& map_;
  const std::span<const TracedFlow> flows_;
  std::vector<bool> open_;  ///< By flow: nothing explains it yet.
  std::map<Candidate, std::vector<std::size_t>> candidates_;
  std::map<Hop, Hop> missing_;
  LinkVerdict verdict_;
};

}  // namespace

LinkVerdict infer_links(const Survey& survey, const SwitchMap& map, std::span<const TracedFlow> flows) {
  return Inference(survey, map, flows).run();
}

}  // namespace cm
