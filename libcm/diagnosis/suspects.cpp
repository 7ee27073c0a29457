#include "diagnosis/suspects.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

constexpr char subnet_division[] = "subnet";

IndexSet ends_of(const PairSet& pairs) {
  IndexSet ends;
  for (std::uint32_t from = 0; from < pairs.endpoints(); ++from) {
    if (!pairs.from(from).empty()) ends.add(from);
    ends |= pairs.from(from);
  }
  return ends;
}

void merge_alike(std::vector<Suspect>& suspects, std::size_t most_findings_alike) {
  std::map<std::tuple<bool, bool, bool>, std::vector<Suspect>> alike;
  std::vector<Suspect> kept;
  for (Suspect& suspect : suspects) {
    const bool is_part = suspect.scope == Suspect::Scope::Part;
    (is_part ? alike[{suspect.inward, suspect.outward, suspect.within}] : kept).push_back(std::move(suspect));
  }
  suspects.clear();
  for (auto& [direction, group] : alike) {
    if (group.size() > most_findings_alike) {
      Suspect& all = group.front();
      std::vector<std::string> names{all.name};
      for (const Suspect& other : std::span(group).subspan(1)) {
        names.push_back(other.name);
        all.endpoints.insert(all.endpoints.end(), other.endpoints.begin(), other.endpoints.end());
        all.affected += other.affected;
        all.tested += other.tested;
      }
      all.name = list_of(names);
      group.resize(1);
    }
    std::move(group.begin(), group.end(), std::back_inserter(suspects));
  }
  std::move(kept.begin(), kept.end(), std::back_inserter(suspects));
}

// A receiver with one sender has one pair, which in a mesh could be either end's fault. But a datagram to a
// group that reaches others has left its sender.
void place_at_receivers(const Survey& survey, const Showing& showing, std::vector<Suspect>& suspects) {
  const PairSet clean = showing.tested - showing.affected;
  const PairSet senders = showing.tested.reversed();
  std::vector<Suspect> placed;
  for (Suspect& suspect : suspects) {
    std::vector<Suspect> receivers;
    const PairSet pairs = suspect.pairs_of(showing.affected);
    pairs.for_each([&](std::uint32_t from, std::uint32_t to) {
      if (suspect.scope != Suspect::Scope::Pairs || clean.from(from).empty() || senders.from(to).size() > 1)
        return;
      receivers.push_back({.scope = Suspect::Scope::Part,
                           .name = survey.endpoints[to].endpoint.name,
                           .endpoints = {to},
                           .inward = true,
                           .affected = 1,
                           .tested = 1,
                           .examples = {{from, to}}});
    });
    if (receivers.empty() || receivers.size() < pairs.size()) receivers = {std::move(suspect)};
    std::ranges::move(receivers, std::back_inserter(placed));
  }
  suspects = std::move(placed);
}

}  // namespace

Suspects::Suspects(const Survey& survey, const std::string& placeless_label) : survey_(survey) {
  std::map<std::string, std::vector<std::uint32_t>> groups;
  std::map<std::string, std::map<std::string, IndexSet>> by_label;
  for (std::uint32_t index = 0; index < survey.endpoints.size(); ++index) {
    const SurveyedEndpoint& surveyed = survey.endpoints[index];
    if (!surveyed.present) continue;
    const auto& endpoint = surveyed.endpoint;
    parts_.push_back({endpoint.name, {index}});
    groups["every port of " + endpoint.host].push_back(index);
    groups[fmt::format("rail {}", surveyed.rail + 1)].push_back(index);
    for (const auto& [key, value] : endpoint.labels) {
      if (survey.groups && key == multicast_label) continue;
      groups[fmt::format("the hosts with {}={}", key, value)].push_back(index);
      if (key != placeless_label) by_label[key][value].add(index);
    }
  }
  for (auto& [key, by_value] : by_label) {
    Division& division = divisions_.emplace_back(Division{fmt::format("{} label", key)});
    for (auto& [value, members] : by_value) division.groups.push_back(std::move(members));
  }
  const std::size_t present = parts_.size();
  for (auto& [name, members] : groups) {
    if (members.size() > 1 && members.size() < present) parts_.push_back({name, std::move(members)});
  }
  // A routed fabric has a subnet for each leaf, so it needs no labels.
  std::vector<IndexSet> subnets = subnets_of(survey);
  if (subnets.size() < 2) return;
  for (const IndexSet& subnet : subnets) {
    std::vector<std::uint32_t> members = subnet.list();
    const std::string name =
        "the hosts in the subnet of " + survey.endpoints[members.front()].endpoint.address;
    if (members.size() > 1) parts_.push_back({name, std::move(members)});
  }
  divisions_.push_back({subnet_division, std::move(subnets)});
}

void Suspects::add_islands(const PairSet& working) {
  for (Part& island : islands_of(working)) parts_.push_back(std::move(island));
}

void Suspects::accuse(Showing showing, const Wording& wording, Findings& findings) const {
  const Reach reach = showing.reach;
  const IndexSet witnesses = ends_of(showing.tested - showing.affected);
  const std::optional<Showing> of_groups = survey_.groups ? std::optional(showing) : std::nullopt;
  std::vector<Suspect> suspects = blame(std::move(showing), parts_, divisions_);
  if (of_groups) place_at_receivers(survey_, *of_groups, suspects);
  merge_alike(suspects, reach == Reach::Some ? 2 : 4);
  for (const Suspect& suspect : suspects) {
    Draft finding = wording(suspect, place_of(suspect))
                        .with("pairs_affected", suspect.affected)
                        .with("pairs_tested", suspect.tested)
                        .on_ports(culprits_of(survey_, suspect.endpoints));
    // The symptom is certain either way. What may be open is the place.
    if (!is_proven(suspect, suspects, witnesses, reach)) finding.confidence = Confidence::Likely;
    findings.push_back(std::move(finding));
  }
}

// A host is proven only where no switch, and no bad luck, would look the same. `witnesses` have some clean
// pair.
bool Suspects::is_proven(const Suspect& suspect, std::span<const Suspect> all, const IndexSet& witnesses,
                         Reach reach) const {
  constexpr std::uint64_t too_many_for_chance = 24;
  if (suspect.scope != Suspect::Scope::Part || hosts_of(survey_, suspect.endpoints).size() != 1) return false;
  const bool beyond_chance =
      reach == Reach::Some && all.size() == 1 && suspect.affected >= too_many_for_chance;
  if (suspect.affected < suspect.tested && !beyond_chance) return false;
  const std::uint32_t first = suspect.endpoints.front();
  const std::string& host = survey_.endpoints[first].endpoint.host;
  const auto is_of_other_host = [&](std::uint32_t index) {
    return survey_.endpoints[index].endpoint.host != host;
  };
  bool has_witness_on_leaf = false;
  // With no witness on its leaf, it cannot be told from the leaf's uplinks. A label that differs on every
  // host, as a serial number does, names no leaf.
  for (const Division& division : divisions_) {
    const auto is_shared = [&](const IndexSet& group) { return hosts_of(survey_, group.list()).size() > 1; };
    auto own = std::ranges::find_if(division.groups, [&](const IndexSet& group) { return group.has(first); });
    if (own == division.groups.end() ||
        (division.name != subnet_division && std::ranges::none_of(division.groups, is_shared)))
      continue;
    IndexSet healthy = *own;
    healthy &= witnesses;
    if (std::ranges::none_of(healthy.list(), is_of_other_host)) return false;
    has_witness_on_leaf = true;
  }
  // InfiniBand has no subnets to show the leaves. But a link that damages packets or goes down counts that.
  const auto counted_errors = [&](const Finding& finding) {
    return finding.cause == cause::link_errors && finding.confidence == Confidence::Proven &&
           finding.hosts == std::vector{host};
  };
  if (is_on_infiniband(survey_.endpoints[first].endpoint) && !has_witness_on_leaf &&
      std::ranges::none_of(survey_.host_findings, counted_errors))
    return false;
  // Its neighbours in the list may well share its switch, so they must be seen to be healthy.
  for (const std::uint32_t index : {first - 1, first + 1}) {
    if (index >= survey_.endpoints.size() || !survey_.endpoints[index].present ||
        survey_.endpoints[index].rail != survey_.endpoints[first].rail)
      continue;
    const auto blames_it = [&](const Suspect& other) {
      return other.scope == Suspect::Scope::Part && std::ranges::count(other.endpoints, index) > 0;
    };
    if (!witnesses.has(index) || std::ranges::any_of(all, blames_it)) return false;
  }
  // Loss on other pairs too points at the fabric.
  return reach == Reach::Every ||
         std::ranges::all_of(all, [](const Suspect& other) { return other.scope == Suspect::Scope::Part; });
}

std::string Suspects::place_of(const Suspect& suspect) const {
  if (suspect.scope == Suspect::Scope::Between)
    return fmt::format("between hosts that differ in their {}", suspect.name);
  if (suspect.scope == Suspect::Scope::Fabric) {
    return suspect.affected == suspect.tested
               ? "on every path"
               : fmt::format("on {} of {} paths all over the fabric", suspect.affected, suspect.tested);
  }
  if (suspect.scope == Suspect::Scope::Pairs) {
    const std::vector<std::string> names = names_of(survey_, suspect.endpoints);
    if (names.size() > 2) return fmt::format("on {} paths among {}", suspect.affected, list_of(names));
    return fmt::format(fmt::runtime(suspect.inward ? "between {} and {}" : "from {} to {}"), names[0],
                       names[1]);
  }
  const char* direction = suspect.inward && suspect.outward ? "to and from"
                          : suspect.inward                  ? "to"
                          : suspect.outward                 ? "from"
                                                            : "within";
  return fmt::format("{} {}", direction, suspect.name);
}

bool mostly(const Suspect& suspect, const std::function<bool(std::uint32_t, std::uint32_t)>& holds) {
  const auto count = std::count_if(suspect.examples.begin(), suspect.examples.end(),
                                   [&](const Suspect::Pair& pair) { return holds(pair.first, pair.second); });
  return 2 * count > std::ssize(suspect.examples);
}

std::vector<const Detail*> details_of(const Suspect& suspect, const TrialResult& result) {
  std::vector<const Detail*> details;
  for (const Suspect::Pair& pair : suspect.examples) {
    if (const auto found = result.details.find(pair); found != result.details.end())
      details.push_back(&found->second);
  }
  return details;
}

}  // namespace cm
