// The rules that name links between switches.
#include <fmt/format.h>

#include "core/cause.hpp"
#include "core/quantile.hpp"
#include "core/text.hpp"
#include "diagnosis/inquest.hpp"
#include "diagnosis/link_inference.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

class LinkNamer {
 public:
  explicit LinkNamer(Inquest& inquest)
      : inquest_(inquest), survey_(inquest.survey), hops_(survey_.traces.hops), map_(survey_) {}

  void run() {
    for (const auto& [trial, flows] : survey_.traces.searches) {
      LinkVerdict verdict = infer_links(survey_, map_, flows);
      // These are named together, by their switches' own word and with the size that gets through.
      if (trial.full)
        std::erase_if(verdict.links, [&](const BadLink& link) { return admits_short_mtu(link); });
      for (const std::vector<const BadLink*>& cable : cables_in(verdict)) name_lossy(trial, cable, verdict);
    }
    const LinkVerdict slow = infer_links(survey_, map_, survey_.traces.loaded);
    for (const std::vector<const BadLink*>& cable : cables_in(slow)) name_slow(cable);
  }

 private:
  bool admits_short_mtu(const BadLink& link) const {
    const std::uint32_t of_ends = mtu_between(survey_, link.flows.front()->from, link.flows.front()->to);
    return std::ranges::any_of(link.ways, [&](const SwitchMap::Way& way) {
      return hops_[way.port].mtu > 0 && hops_[way.port].mtu < of_ends;
    });
  }

  // The two directions of one cable go together. What an earlier trial has named is left out.
  std::vector<std::vector<const BadLink*>> cables_in(const LinkVerdict& verdict) {
    std::map<std::pair<Hop, Hop>, std::vector<const BadLink*>> by_ends;
    for (const BadLink& link : verdict.links) {
      if (link.ways.empty()) continue;
      const SwitchMap::Way& way = link.ways.front();
      const std::pair<Hop, Hop> ends = link.whole_switch != silent_hop
                                           ? std::pair(link.whole_switch, link.whole_switch)
                                           : std::pair<Hop, Hop>(std::minmax(way.from_switch, way.to_switch));
      if (!named_.contains(ends) && !named_.contains({ends.first, ends.first}) &&
          !named_.contains({ends.second, ends.second}))
        by_ends[ends].push_back(&link);
    }
    std::vector<std::vector<const BadLink*>> cables;
    for (auto& [ends, links] : by_ends) {
      named_.insert(ends);
      cables.push_back(std::move(links));
    }
    return cables;
  }

  Link link_of(const SwitchMap::Way& way) const {
    const HopFacts& to = hops_[way.port != silent_hop ? way.port : way.to_switch];
    return {to.far_end.empty() ? hops_[way.from_switch].address : to.far_end, to.address};
  }

  std::string words_for(const std::string& address) const {
    const auto hop = std::ranges::find(hops_, address, &HopFacts::address);
    return hop != hops_.end() && !hop->name.empty() && hop->switch_guid == 0
               ? fmt::format("{} ({})", hop->name, address)
               : address;
  }

  std::string place_of(const std::vector<const BadLink*>& cable) const {
    const BadLink& first = *cable.front();
    if (first.whole_switch != silent_hop) {
      const HopFacts& hop = hops_[first.whole_switch];
      return "in the switch " + (hop.switch_guid != 0 ? hop.name : words_for(hop.address));
    }
    std::vector<std::string> ways;
    ways.reserve(first.ways.size());
    for (const SwitchMap::Way& way : first.ways)
      ways.push_back(fmt::format("from {} to {}", words_for(link_of(way).from), words_for(link_of(way).to)));
    if (first.is_ambiguous)
      return fmt::format("on one of the links {}, which carry the same flows", list_of(ways));
    return fmt::format("on the link{} {}{}", ways.size() > 1 ? "s" : "", list_of(ways),
                       goes_both_ways(cable) ? ", and back" : "");
  }

  static bool goes_both_ways(const std::vector<const BadLink*>& cable) {
    return std::ranges::any_of(cable, [&](const BadLink* link) {
      return link->ways.front().from_switch == cable.front()->ways.front().to_switch;
    });
  }

  Draft with_links(Draft finding, const std::vector<const BadLink*>& cable) const {
    std::size_t convicting = 0;
    std::size_t clearing = 0;
    std::uint64_t errors = 0;
    for (const BadLink* link : cable) {
      for (const SwitchMap::Way& way : link->ways) {
        finding.links.push_back(link_of(way));
        errors += hops_[way.port].errors;
      }
      convicting += link->convicting;
      clearing += link->clearing;
      if (link->is_ambiguous || link->is_beyond_traces || survey_.traces.ports_are_assumed)
        finding.confidence = Confidence::Likely;
    }
    const bool is_switch = cable.front()->whole_switch != silent_hop;
    if (hops_[cable.front()->ways.front().port].switch_guid != 0) {
      finding.evidence.push_back({"counted_errors", static_cast<std::int64_t>(errors)});
      if (errors == 0) finding.confidence = Confidence::Likely;
    }
    if (survey_.traces.ports_are_assumed)
      finding.evidence.push_back(
          {"trace", "the flows' source ports are by the driver's formula, and were not seen on the wire"});
    return std::move(finding)
        .with("direction", std::string(is_switch || goes_both_ways(cable) ? "both" : "one way"))
        .with("convicting_flows", convicting)
        .with("clearing_flows", clearing);
  }

  // The cause, what happens, and what to do.
  static std::tuple<const char*, std::string, std::string> symptom_of(const Trial& trial, double loss,
                                                                      bool is_damage, bool pairs_are_cut) {
    const std::string mend =
        "Read the CRC and discard counters at both ends, and reseat or replace the cable or its optics.";
    const std::string share = fmt::format("{:.2g}% of {}", std::min(100 * loss, 99.0),
                                          trial == Trial{} ? "datagrams are" : name_of(trial) + " are");
    if (is_damage)
      return {cause::corruption, share + " damaged",
              "Look at the switch that it leaves: link checksums do not cover its memory."};
    if (loss < 0.9)
      return {loss >= 0.5 && !pairs_are_cut ? cause::path_dependent_loss : cause::loss, share + " lost",
              mend};
    if (trial.full)
      return {cause::path_mtu, "Small datagrams pass, and full-size ones are dropped",
              "Raise the MTU at both ends of that link to that of the hosts."};
    if (trial.tos != 0)
      return {cause::traffic_class_blocked, fmt::format("Class 0 passes, and TOS {} is dropped", trial.tos),
              "Check the QoS maps and queues at both ends of that link."};
    if (trial.carrier == Carrier::Multicast)
      return {cause::multicast_blocked, "Unicast passes, and multicast is dropped",
              "Read the subnet manager's log for errors in multicast routing."};
    return {pairs_are_cut ? cause::peer_unreachable : cause::path_dependent_loss, "All datagrams are dropped",
            "Take it out of the routes until it is mended. " + mend};
  }

  // What every `path_mtu` finding has. The sweeps of `pairs` may all have missed the link.
  void add_sizes(Finding& finding, const TracedFlow& example, const PairSet& pairs) const {
    if (const std::uint32_t allowed = mtu_between(survey_, example.from, example.to); allowed > 0)
      finding.evidence.push_back({"active_mtu", std::int64_t{allowed}});
    std::optional<std::uint32_t> largest;
    for (const auto& [trial, result] : survey_.trials) {
      for (const auto& [pair, detail] : result.details) {
        if (pairs.has(pair.first, pair.second) && result[Symptom::Short].has(pair.first, pair.second))
          largest = std::max(largest, detail.flow.path_mtu);
      }
    }
    if (largest) finding.evidence.push_back({"largest_delivered", std::int64_t{*largest}});
  }

  void name_lossy(const Trial& trial, const std::vector<const BadLink*>& cable, const LinkVerdict& verdict) {
    std::uint64_t sent = 0;
    std::uint64_t lost = 0;
    std::uint64_t damaged = 0;
    PairSet pairs(inquest_.size);
    for (const BadLink* link : cable) {
      sent += link->sent;
      lost += link->lost;
      for (const TracedFlow* flow : link->flows) {
        damaged += flow->damaged;
        pairs.add(flow->from, flow->to);
      }
    }
    // --max-loss is of a pair, and only some of its flows may cross the link.
    double sent_by_pairs = 0;
    for (const TracedFlow& flow : survey_.traces.searches.at(trial))
      sent_by_pairs += pairs.has(flow.from, flow.to) ? static_cast<double>(flow.sent) : 0;
    const double loss = static_cast<double>(lost) / static_cast<double>(sent);
    const double loss_of_pairs = static_cast<double>(lost) / sent_by_pairs;
    const auto [cause, what, fix] = symptom_of(trial, loss, 2 * damaged > lost, loss_of_pairs > 0.9 * loss);
    const bool is_allowed = std::string_view(cause) == cause::loss && loss_of_pairs <= survey_.max_loss;
    Draft finding = (is_allowed ? warning : error)(cause,
                                                   fmt::format("{} {}{}.", what, place_of(cable),
                                                               is_allowed ? ", which --max-loss allows" : ""),
                                                   fix)
                        .with("loss_percent", 100 * loss)
                        .with("lost", lost)
                        .with("sent", sent)
                        .with("unexplained_lost", verdict.lost)
                        .with("unexplained_sent", verdict.sent);
    if (trial.tos != 0) finding.evidence.push_back({"tos", std::int64_t{trial.tos}});
    if (std::string_view(cause) == cause::path_mtu) add_sizes(finding, *cable.front()->flows.front(), pairs);
    inquest_.findings.push_back(with_links(std::move(finding), cable));
    // A warning must hide no error.
    if (is_allowed) return;
    for (const BadLink* link : cable) explain_pairs_behind(*link, verdict.ports);
  }

  // Only some pairs were traced. A link that leaves or enters a leaf concerns that leaf's; any other may
  // concern all.
  void explain_pairs_behind(const BadLink& link, const IndexSet& faulty_ports) {
    std::set<Hop> sources;
    std::set<Hop> targets;
    for (const TracedFlow* flow : link.flows) {
      sources.insert(map_.leaf_of(flow->from));
      targets.insert(map_.leaf_of(flow->to));
    }
    std::map<Hop, IndexSet> by_leaf;
    IndexSet all;
    const std::uint32_t rail = survey_.endpoints[link.flows.front()->from].rail;
    for (std::uint32_t port = 0; port < inquest_.size; ++port) {
      if (faulty_ports.has(port) || (survey_.rails_are_apart && survey_.endpoints[port].rail != rail))
        continue;
      by_leaf[map_.leaf_of(port)].add(port);
      all.add(port);
    }
    const Hop only_leaf = sources.size() == 1   ? *sources.begin()
                          : targets.size() == 1 ? *targets.begin()
                                                : silent_hop;
    PairSet behind(inquest_.size);
    all.for_each([&](std::uint32_t port) {
      if (only_leaf == silent_hop || map_.leaf_of(port) == only_leaf)
        (behind.from(port) = all) -= by_leaf[map_.leaf_of(port)];
    });
    // Echoes and connections need the way back too.
    inquest_.explained = std::move(inquest_.explained) | behind | behind.reversed();
  }

  void name_slow(const std::vector<const BadLink*>& cable) {
    std::vector<double> all;
    std::vector<double> own;
    for (const TracedFlow& flow : survey_.traces.loaded) {
      if (flow.sent > 0) all.push_back(flow.gbps);
    }
    for (const BadLink* link : cable) {
      for (const TracedFlow* flow : link->flows) own.push_back(flow->gbps);
    }
    const double gbps = quantile(own, 0.5);
    inquest_.findings.push_back(with_links(
        error(cause::low_bandwidth,
              fmt::format("About {} get through {}, against {} on like paths.", rate_text(gbps),
                          place_of(cable), rate_text(quantile(all, 0.75))),
              "Check the speed that the link has come up at, and look for a shaper or other traffic on it.")
            .with("gbps", gbps)
            .with("usual_gbps", quantile(all, 0.75)),
        cable));
  }

  Inquest& inquest_;
  const Survey& survey_;
  const std::vector<HopFacts>& hops_;
  const SwitchMap map_;
  std::set<std::pair<Hop, Hop>> named_;
};

// On InfiniBand the switches say themselves which links are narrow, slow or short.
void name_lesser_links(const Survey& survey, Finding& finding) {
  const bool by_rate = finding.cause == cause::link_degraded;
  std::set<Hop> lesser;
  for (const auto& [trial, flows] : survey.traces.searches) {
    for (const TracedFlow& flow : flows) {
      const Endpoint& from = survey.endpoints[flow.from].endpoint;
      const Endpoint& to = survey.endpoints[flow.to].endpoint;
      const double of_ends = by_rate ? 1000 * std::min(from.link.rate_gbps, to.link.rate_gbps).value_or(0)
                                     : mtu_between(survey, flow.from, flow.to);
      for (std::size_t place = 1; place < flow.hops.size(); ++place) {
        const HopFacts& hop = survey.traces.hops[flow.hops[place]];
        if (const std::uint32_t own = by_rate ? hop.rate_mbps : hop.mtu; own > 0 && own < of_ends)
          lesser.insert(flow.hops[place]);
      }
    }
  }
  std::vector<std::string> words;
  for (const Hop index : lesser) {
    const HopFacts& hop = survey.traces.hops[index];
    if (std::ranges::count(finding.links, Link{hop.address, hop.far_end}) == 0)
      words.push_back(
          fmt::format("{} to {} ({})", hop.far_end, hop.address,
                      by_rate ? rate_text(hop.rate_mbps / 1000.0) : fmt::format("MTU {}", hop.mtu)));
    finding.links.push_back({hop.far_end, hop.address});
  }
  if (lesser.empty()) return;
  finding.message += fmt::format(" The switches show which: {}.", list_of(words));
  finding.confidence = Confidence::Proven;
}

std::string how_far_it_got(const Survey& survey) {
  if (!survey.traces.hindrance.empty()) return survey.traces.hindrance;
  const SwitchMap map(survey);
  std::size_t traced = 0;
  std::size_t whole = 0;
  std::vector<std::string> dead_ends;
  for (const auto& [trial, flows] : survey.traces.searches) {
    traced += flows.size();
    whole += std::ranges::count_if(flows, &TracedFlow::is_whole);
    for (const Hop hop : infer_links(survey, map, flows).dead_ends)
      dead_ends.push_back(survey.traces.hops[hop].address);
  }
  if (traced == 0) return "no probe came through a router, so there is no path to trace";
  return fmt::format(
      "every hop answered on {} of {} traced flows, and {}", whole, traced,
      dead_ends.empty() ? "no one link stands out" : "the dead ones end after " + list_of(dead_ends));
}

}  // namespace

bool points_above_hosts(const Finding& finding) {
  constexpr std::string_view of_paths[] = {
      cause::loss,          cause::path_dependent_loss, cause::peer_unreachable, cause::rdma_blocked,
      cause::one_way,       cause::corruption,          cause::path_mtu,         cause::traffic_class_blocked,
      cause::link_degraded, cause::multicast_blocked};
  return std::ranges::count(of_paths, finding.cause) > 0 && finding.confidence == Confidence::Likely &&
         finding.links.empty() && evidence_of<std::int64_t>(finding, "pairs_affected") != nullptr;
}

void find_bad_links(Inquest& inquest) {
  if (!inquest.survey.traces.is_sprayed && inquest.survey.traces.hops.size() > 1) LinkNamer(inquest).run();
}

void add_what_traces_show(Inquest& inquest) {
  std::optional<std::string> account;
  for (Finding& finding : inquest.findings) {
    if (!points_above_hosts(finding)) continue;
    if (finding.hosts.empty() && (finding.cause == cause::link_degraded || finding.cause == cause::path_mtu))
      name_lesser_links(inquest.survey, finding);
    if (!finding.links.empty() || finding.hosts.size() == 1 || finding.cause == cause::multicast_blocked)
      continue;
    if (!account) account = how_far_it_got(inquest.survey);
    finding.evidence.push_back({"trace", *account});
  }
}

}  // namespace cm
