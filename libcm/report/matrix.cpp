#include "report/matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/text.hpp"
#include "report/unrouted.hpp"

namespace cm {
namespace {

// The run's endpoints in order, then the names that only a flow gives, then the suspects that never joined.
class Axis {
 public:
  struct Point {
    std::string_view name;
    bool is_suspect = false;
    std::uint32_t active_mtu = 0;
  };

  explicit Axis(const RunResult& run) {
    std::vector<std::string_view> suspects;
    std::unordered_set<std::string_view> whole_hosts;
    std::unordered_set<std::string_view> ports;
    for (const Finding& finding : run.findings) {
      if (finding.severity != Severity::Error) continue;
      suspects.insert(suspects.end(), finding.hosts.begin(), finding.hosts.end());
      ports.insert(finding.endpoints.begin(), finding.endpoints.end());
      if (finding.endpoints.empty()) whole_hosts.insert(finding.hosts.begin(), finding.hosts.end());
    }
    std::unordered_set<std::string_view> hosts;
    for (const Endpoint& endpoint : run.endpoints) {
      Point& point = add(endpoint.name.empty() ? endpoint.host : endpoint.name);
      point.is_suspect = whole_hosts.contains(endpoint.host) || ports.contains(endpoint.name);
      point.active_mtu = endpoint.active_mtu.value_or(0);
      hosts.insert(endpoint.host);
    }
    for (const Flow& flow : run.flows) {
      add(flow.from);
      add(flow.to);
    }
    for (const std::string_view name : suspects) {
      if (places_.contains(name) || !hosts.contains(name)) add(name).is_suspect = true;
    }
  }

  const std::vector<Point>& points() const { return points_; }
  std::size_t place(std::string_view name) const { return places_.at(name); }

 private:
  Point& add(std::string_view name) {
    const auto [entry, is_new] = places_.try_emplace(name, points_.size());
    if (is_new) points_.push_back({name});
    return points_[entry->second];
  }

  std::vector<Point> points_;
  std::unordered_map<std::string_view, std::size_t> places_;
};

void add_flow(MatrixCell& cell, const Flow& flow, std::uint32_t mtu_of_ends) {
  if (const auto loss = loss_of(flow); loss && (cell.lossiest == nullptr || loss > loss_of(*cell.lossiest))) {
    cell.lossiest = &flow;
  }
  if (flow.rtt_us &&
      (cell.slowest == nullptr || typical_round_trip(flow) > typical_round_trip(*cell.slowest))) {
    cell.slowest = &flow;
  }
  if (flow.path_mtu && (cell.narrowest == nullptr || flow.path_mtu < cell.narrowest->path_mtu)) {
    cell.narrowest = &flow;
  }
  if (flow.gbps && (cell.thinnest == nullptr || flow.gbps < cell.thinnest->gbps)) cell.thinnest = &flow;
  cell.has_corruption |= flow.corrupt > 0U;
  cell.has_short_mtu |= flow.path_mtu && *flow.path_mtu < mtu_of_ends;
}

}  // namespace

std::optional<double> loss_of(const Flow& flow) {
  if (flow.gbps) return std::nullopt;  // A flood is meant to be more than the path takes.
  if (flow.received == 0U) return 1;
  const auto real = [](const std::optional<std::uint64_t>& count) {
    return static_cast<double>(count.value_or(0));
  };
  if (flow.lost == 0U) return 0;
  if (flow.lost && flow.received) return real(flow.lost) / (real(flow.lost) + real(flow.received));
  const double due = real(flow.sent) - real(flow.sent_before_join);
  if (due <= 0 || (!flow.lost && !flow.received)) return std::nullopt;
  return std::clamp((flow.lost ? real(flow.lost) : due - real(flow.received)) / due, 0.0, 1.0);
}

std::string percent(double share) {
  return fmt::format("{:.3g}%", share < 1 ? std::min(100 * share, 99.9) : 100);
}

std::string shortened(std::string_view text, std::size_t most) {
  if (text.size() <= most) return std::string(text);
  const auto continues = [&](std::size_t at) { return at < text.size() && (text[at] & 0xc0) == 0x80; };
  std::size_t head = (most - 2) / 2;
  std::size_t tail = text.size() - (most - 2 - head);
  while (head > 0 && continues(head)) --head;
  while (continues(tail)) ++tail;
  return fmt::format("{}..{}", text.substr(0, head), text.substr(tail));
}

Matrix::Matrix(const RunResult& run, std::size_t most_unbinned, std::size_t most_bins) {
  const Axis axis(run);
  const std::vector<Axis::Point>& points = axis.points();
  if (points.size() > most_unbinned) bin_size_ = (points.size() + most_bins - 1) / most_bins;
  for (std::size_t at = 0; at < points.size(); ++at) {
    if (at % bin_size_ == 0) bins_.push_back({std::string(points[at].name)});
    Bin& bin = bins_.back();
    ++bin.size;
    if (points[at].is_suspect && !bin.has_suspect) bin = {std::string(points[at].name), bin.size, true};
  }

  const UnroutedFlows unrouted(run);
  cells_.resize(std::size(flow_kinds) * bins_.size() * bins_.size());
  for (const Flow& flow : run.flows) {
    const std::size_t from = axis.place(flow.from);
    const std::size_t to = axis.place(flow.to);
    MatrixCell& cell = cells_[place(flow.kind, from / bin_size_, to / bin_size_)];
    ++cell.flows;
    if (unrouted.contains(flow)) {
      cell.unrouted = &flow;
      has_unrouted_ = true;
    } else {
      add_flow(cell, flow, std::min(points[from].active_mtu, points[to].active_mtu));
    }
  }
  for (const FlowKind kind : flow_kinds) {
    if (std::any_of(run.flows.begin(), run.flows.end(),
                    [&](const Flow& flow) { return flow.kind == kind; })) {
      kinds_.push_back(kind);
    }
  }
}

}  // namespace cm
