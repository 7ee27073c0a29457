#include "diagnosis/port_rates.hpp"

#include <algorithm>

#include "core/quantile.hpp"
#include "diagnosis/leaves.hpp"

namespace cm {

std::vector<std::vector<std::uint32_t>> pools_of(const Survey& survey, const IndexSet& ports) {
  const std::vector<std::uint32_t> leaves = leaves_of(survey);
  std::map<std::uint32_t, std::vector<std::uint32_t>> by_leaf;
  ports.for_each([&](std::uint32_t port) { by_leaf[leaves[port]].push_back(port); });
  std::vector<std::vector<std::uint32_t>> pools;
  std::map<std::uint32_t, std::vector<std::uint32_t>> alone;
  for (auto& [leaf, members] : by_leaf) {
    members.size() > 1 ? pools.push_back(std::move(members))
                       : alone[survey.endpoints[members.front()].rail].push_back(members.front());
  }
  for (auto& [rail, members] : alone) pools.push_back(std::move(members));
  return pools;
}

PortRates::PortRates(const Survey& survey, const LoadSurvey& load)
    : load_(load),
      expected_(survey.expected_rate_gbps.value_or(0)),
      leaves_(leaves_of(survey)),
      floods_(2 * survey.endpoints.size()),
      pools_(pools_of(survey, load.meant)),
      pool_of_(survey.endpoints.size()),
      usual_(survey.endpoints.size()) {
  for (const Throughput& flood : load.rates) {
    floods_[2 * std::size_t{flood.from} + 1].push_back(&flood);
    floods_[2 * std::size_t{flood.to}].push_back(&flood);
  }
  for (std::size_t at = 0; at < pools_.size(); ++at) {
    for (const std::uint32_t port : pools_[at]) pool_of_[port] = at;
  }
  // Paths within a leaf are alike on every leaf of a rail. Those between leaves are alike only among
  // themselves.
  const auto kind_of = [&](std::uint32_t port) {
    return std::pair(survey.endpoints[port].rail, shares_a_leaf(port));
  };
  std::map<std::pair<std::uint32_t, bool>, std::vector<double>> by_kind;
  for (const PortSide side : sides()) {
    if (const Throughput* flood = best(side)) by_kind[kind_of(side.port)].push_back(flood->gbps);
  }
  std::map<std::pair<std::uint32_t, bool>, double> usual;
  for (const auto& [kind, rates] : by_kind) usual[kind] = quantile(rates, 0.5);
  load.meant.for_each([&](std::uint32_t port) { usual_[port] = usual[kind_of(port)]; });
}

bool PortRates::shares_a_leaf(std::uint32_t port) const {
  return pool(port).size() > 1 && leaves_[pool(port).front()] == leaves_[pool(port).back()];
}

std::vector<PortSide> PortRates::sides() const {
  std::vector<PortSide> sides;
  load_.meant.for_each([&](std::uint32_t port) { sides.insert(sides.end(), {{port, true}, {port, false}}); });
  return sides;
}

const Throughput* PortRates::best(PortSide side) const {
  return floods(side).empty() ? nullptr : std::ranges::max(floods(side), {}, &Throughput::gbps);
}

// Where most ports miss the expected rate, that is the fabric's finding and not each port's.
double PortRates::least_rate(std::uint32_t port) const {
  return std::max(least_rate_share * usual(port), usual(port) >= expected_ ? expected_ : 0);
}

bool PortRates::is_good(PortSide side) const {
  return best(side) != nullptr && best(side)->gbps >= least_rate(side.port);
}

std::vector<const Throughput*> PortRates::telling_floods(PortSide side) const {
  std::vector<const Throughput*> telling;
  for (const Throughput* flood : floods(side)) {
    const std::uint32_t peer = side.sends ? flood->to : flood->from;
    if (flood->limit == Limit::Path && flood->gbps_at_most < least_rate(side.port) &&
        pool_of_[peer] == pool_of_[side.port] && is_good(side.facing(peer)))
      telling.push_back(flood);
  }
  return telling;
}

PortRates::Standing PortRates::standing(PortSide side) const {
  if (best(side) == nullptr) return Standing::Unmeasured;
  if (is_good(side)) return Standing::Good;
  const double highest = best(side)->gbps;
  const bool is_gross = highest < 0.6 * usual(side.port);
  const auto agreeing = std::ranges::count_if(telling_floods(side), [&](const Throughput* flood) {
    return is_gross || flood->gbps >= agreeing_rate_share * highest;
  });
  return agreeing >= fewest_agreeing_floods ? Standing::Slow : Standing::Doubtful;
}

}  // namespace cm
