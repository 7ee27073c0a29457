#include "report/change_groups.hpp"

#include <algorithm>
#include <set>

#include "core/quantile.hpp"

namespace cm {
namespace {

using Alike = std::vector<const Change*>;
using Partners = std::map<std::string_view, std::set<std::string_view>>;

double number_in(const std::optional<Evidence::Value>& value) {
  if (const auto* whole = value ? std::get_if<std::int64_t>(&*value) : nullptr)
    return static_cast<double>(*whole);
  return value ? std::get<double>(*value) : 0;
}

void add_partners(Partners& partners, std::string_view one, std::string_view other) {
  partners[one].insert(other);
  partners[other].insert(one);
}

ChangeGroup group_of(const Alike& changes, std::string_view endpoint, bool is_worse) {
  constexpr std::size_t most_listed = 4;
  std::vector<Change> few;
  std::vector<double> before;
  std::vector<double> after;
  for (const Change* change : changes) {
    if (endpoint.empty() && changes.size() <= most_listed) few.push_back(*change);
    before.push_back(number_in(change->before));
    after.push_back(number_in(change->after));
  }
  return {changes.front()->what, std::string(endpoint), changes.size(),
          quantile(before, 0.5), quantile(after, 0.5),  is_worse,
          std::move(few)};
}

// The ports that changed with nearly all their partners, unless most ports did.
std::set<std::string_view> hubs_of(const Alike& changes, const Partners& all) {
  Partners changed;
  for (const Change* change : changes) add_partners(changed, change->flow->from, change->flow->to);
  std::set<std::string_view> hubs;
  for (const auto& [port, partners] : changed) {
    if (partners.size() > 1 && 4 * partners.size() >= 3 * all.at(port).size()) hubs.insert(port);
  }
  return 2 * hubs.size() > all.size() ? std::set<std::string_view>() : hubs;
}

}  // namespace

std::vector<ChangeGroup> group_changes(std::span<const Change> flows, const RunResult& run) {
  Partners all;
  for (const Flow& flow : run.flows) add_partners(all, flow.from, flow.to);
  std::map<std::pair<bool, std::string>, Alike> sorted;
  for (const Change& change : flows) {
    const bool rose = number_in(change.after) > number_in(change.before);
    sorted[{rose == (change.what == "path_mtu"), change.what}].push_back(&change);
  }
  std::vector<ChangeGroup> groups;
  for (const auto& [key, changes] : sorted) {
    const std::set<std::string_view> hubs = hubs_of(changes, all);
    std::map<std::string_view, Alike> by_port;
    for (const Change* change : changes) {
      const FlowKey& flow = *change->flow;
      by_port[hubs.contains(flow.to)     ? std::string_view(flow.to)
              : hubs.contains(flow.from) ? std::string_view(flow.from)
                                         : ""]
          .push_back(change);
    }
    for (const auto& [port, own] : by_port) groups.push_back(group_of(own, port, !key.first));
  }
  return groups;
}

}  // namespace cm
