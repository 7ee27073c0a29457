#include "report/changes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "core/cause.hpp"
#include "core/text.hpp"
#include "diagnosis/latency.hpp"
#include "report/change_groups.hpp"
#include "report/matrix.hpp"
#include "report/run_report.hpp"
#include "report/text.hpp"
#include "report/unrouted.hpp"

namespace cm {
namespace {

constexpr double least_loss_change = 0.01;
constexpr double least_latency_ratio = 2;
constexpr double least_latency_change_us = 2;

Findings findings_only_in(const Findings& these, const Findings& others) {
  std::map<std::pair<std::string_view, Severity>, std::set<std::string>> known;
  for (const Finding& other : others) {
    std::set<std::string>& hosts = known[{other.cause, other.severity}];
    for (const std::string& host : other.hosts) hosts.insert(lower_case(host));
    if (other.hosts.empty()) hosts.insert("");
  }
  Findings only;
  for (Finding finding : these) {
    const std::set<std::string>& hosts = known[{finding.cause, finding.severity}];
    const bool is_new_to_all = finding.hosts.empty() && !hosts.contains("");
    std::erase_if(finding.hosts, [&](const std::string& host) { return hosts.contains(lower_case(host)); });
    if (is_new_to_all || !finding.hosts.empty()) only.push_back(std::move(finding));
  }
  return only;
}

std::string sorted_text(const std::vector<Pkey>& pkeys) {
  std::set<std::string> sorted;
  for (const Pkey pkey : pkeys) sorted.insert(pkey.text());
  std::string text;
  for (const std::string& pkey : sorted) text += (text.empty() ? "" : " ") + pkey;
  return text;
}

void compare_endpoint(const Endpoint& old, const Endpoint& now, bool compares_rates,
                      std::vector<Change>& changes) {
  const auto compare = [&](const char* what, const Evidence::Value& before, const Evidence::Value& after) {
    if (before != after) changes.push_back({what, now.name, {}, before, after});
  };
  if (old.active_mtu && now.active_mtu) {
    compare("active_mtu", std::int64_t{*old.active_mtu}, std::int64_t{*now.active_mtu});
  }
  if (old.link.rate_gbps && now.link.rate_gbps) compare("link", old.link.text(), now.link.text());
  if (old.link.pcie_gbps() && now.link.pcie_gbps())
    compare("pcie", old.link.pcie_text(), now.link.pcie_text());
  if (!old.firmware.empty() && !now.firmware.empty()) compare("firmware", old.firmware, now.firmware);
  for (const auto& [what, rate] :
       {std::pair("send_gbps", &Endpoint::send_gbps), std::pair("receive_gbps", &Endpoint::receive_gbps)}) {
    const std::optional<double> before = old.*rate;
    const std::optional<double> after = now.*rate;
    if (before && after && compares_rates && std::min(*before, *after) < 0.9 * std::max(*before, *after))
      compare(what, *before, *after);
  }
  if (old.pkey && now.pkey) compare("pkey", old.pkey->text(), now.pkey->text());
  if (!old.pkeys.empty() && !now.pkeys.empty())
    compare("pkeys", sorted_text(old.pkeys), sorted_text(now.pkeys));
}

std::vector<Change> endpoint_changes(const RunResult& baseline, const RunResult& run) {
  std::map<std::string, std::pair<const Endpoint*, const Endpoint*>> by_name;
  for (const Endpoint& endpoint : baseline.endpoints) by_name[lower_case(endpoint.name)].first = &endpoint;
  for (const Endpoint& endpoint : run.endpoints) by_name[lower_case(endpoint.name)].second = &endpoint;
  // A rate that a processor set says nothing of the link.
  std::set<std::string_view> filled;
  for (const Flow& flow : run.flows) {
    if (flow.limited_by == Limit::Path) filled.insert({flow.from, flow.to});
  }
  std::vector<Change> changes;
  for (const auto& [name, pair] : by_name) {
    const auto [old, now] = pair;
    if (old == nullptr) {
      if (is_complete(baseline)) changes.push_back({"came", now->name});
    } else if (now == nullptr) {
      if (is_complete(run)) changes.push_back({"went", old->name});
    } else {
      compare_endpoint(*old, *now, filled.contains(now->name), changes);
    }
  }
  return changes;
}

// The worst figures among the flows that share a key.
struct Figures {
  const Flow* example = nullptr;
  std::optional<double> loss;
  std::optional<double> rtt_us;
  std::optional<double> least_rtt_us;
  std::optional<std::uint32_t> path_mtu;
};

using FoldedKey = std::tuple<FlowKind, std::string, std::string, std::uint32_t, std::optional<std::uint32_t>>;

std::map<FoldedKey, Figures> figures_of(const RunResult& run) {
  const UnroutedFlows unrouted(run);
  std::map<FoldedKey, Figures> all;
  for (const Flow& flow : run.flows) {
    if (flow.gbps) continue;
    Figures& figures =
        all[{flow.kind, lower_case(flow.from), lower_case(flow.to), flow.tos.value_or(0), flow.size}];
    figures.example = &flow;
    figures.loss = std::max(figures.loss, unrouted.loss(flow));
    if (flow.rtt_us) figures.rtt_us = std::max(figures.rtt_us.value_or(0), flow.rtt_us->p50);
    if (flow.rtt_us) figures.least_rtt_us = std::max(figures.least_rtt_us, flow.rtt_us->min);
    if (flow.path_mtu && (!figures.path_mtu || flow.path_mtu < figures.path_mtu))
      figures.path_mtu = flow.path_mtu;
  }
  return all;
}

std::vector<Change> flow_changes(const RunResult& baseline, const RunResult& run) {
  const std::map<FoldedKey, Figures> before = figures_of(baseline);
  std::multimap<std::pair<int, double>, Change> ranked;
  for (const auto& [key, now] : figures_of(run)) {
    const Flow& flow = *now.example;
    const auto add = [&](int rank, double size, Change change) {
      change.flow = {.kind = flow.kind, .from = flow.from, .to = flow.to, .tos = flow.tos, .size = flow.size};
      ranked.emplace(std::pair(rank, -std::abs(size)), std::move(change));
    };
    const auto found = before.find(key);
    const Figures old = found == before.end() ? Figures{} : found->second;
    // A large run lists its failing flows but few others, so new loss counts with no figure before it.
    if (const double moved = now.loss.value_or(0) - old.loss.value_or(0);
        now.loss && std::abs(moved) >= least_loss_change) {
      add(0, moved, {.what = "loss", .before = old.loss, .after = now.loss});
    }
    if (old.path_mtu && now.path_mtu && old.path_mtu != now.path_mtu) {
      add(1, static_cast<double>(*now.path_mtu) - *old.path_mtu,
          {.what = "path_mtu", .before = std::int64_t{*old.path_mtu}, .after = std::int64_t{*now.path_mtu}});
    }
    if (!old.rtt_us || !now.rtt_us) continue;
    const auto [low, high] = std::minmax(*old.rtt_us, *now.rtt_us);
    // A busy host moves the median, and a slow path the shortest round trip too.
    const auto [least_low, least_high] =
        std::minmax({old.least_rtt_us.value_or(0), now.least_rtt_us.value_or(0)});
    if (least_low > 0 && least_high < outstanding_round_trip(least_low)) continue;
    if (high >= least_latency_ratio * low && high - low >= least_latency_change_us) {
      add(2, high - low, {.what = "rtt_us", .before = old.rtt_us, .after = now.rtt_us});
    }
  }
  std::vector<Change> changes;
  changes.reserve(ranked.size());
  while (!ranked.empty()) changes.push_back(std::move(ranked.extract(ranked.begin()).mapped()));
  return changes;
}

std::string value_text(std::string_view what, const Evidence::Value& value) {
  const auto* real = std::get_if<double>(&value);
  if (real == nullptr) return std::visit([](const auto& plain) { return fmt::format("{}", plain); }, value);
  return what == "loss"           ? percent(*real)
         : what.ends_with("gbps") ? fmt::format("{:.3g}", *real)
                                  : figure(*real);
}

std::string change_line(const Change& change) {
  std::string subject = "endpoint " + change.endpoint;
  if (const auto& key = change.flow) {
    subject = fmt::format("{} {}", name_of(key->kind),
                          flow_name({.from = key->from, .to = key->to, .tos = key->tos, .size = key->size}));
  }
  if (!change.after) return fmt::format("{} {}", subject, change.what);
  return fmt::format("{}: {} was {}, is {}", subject, change.what,
                     change.before ? value_text(change.what, *change.before) : "not listed",
                     value_text(change.what, *change.after));
}

std::string group_line(const ChangeGroup& group) {
  return fmt::format("{} {}: {} was {}, is {}", count_of(group.count, "flow"),
                     group.endpoint.empty() ? "with no port in common" : "of " + group.endpoint, group.what,
                     value_text(group.what, group.before), value_text(group.what, group.after));
}

bool is_for_the_worse(const Change& change) {
  if (change.what == "came" || change.what == "firmware") return false;
  // A link's or a pkey's text has no order, and whoever changed it on purpose saves a new baseline.
  return !change.before || std::holds_alternative<std::string>(*change.before) ||
         change.after < change.before;
}

}  // namespace

Changes changes_between(const RunResult& baseline, const RunResult& run) {
  Changes changes{baseline.verdict,
                  baseline.started,
                  findings_only_in(run.findings, baseline.findings),
                  is_complete(run) ? findings_only_in(baseline.findings, run.findings) : Findings(),
                  endpoint_changes(baseline, run),
                  flow_changes(baseline, run)};
  changes.suspects = group_changes(changes.flows, run);
  return changes;
}

std::optional<Finding> regression_in(const Changes& changes) {
  // These two come and go with the load on the hosts.
  Changes worse;
  std::ranges::copy_if(
      changes.new_findings, std::back_inserter(worse.new_findings), [](const Finding& finding) {
        return finding.severity == Severity::Error ||
               (finding.cause != cause::rate_not_reached && finding.cause != cause::receiver_overrun);
      });
  std::ranges::copy_if(changes.endpoints, std::back_inserter(worse.endpoints), is_for_the_worse);
  std::ranges::copy_if(changes.suspects, std::back_inserter(worse.suspects), [](const ChangeGroup& group) {
    return group.is_worse && (group.what != "rtt_us" || !group.endpoint.empty());
  });
  if (worse.count() == 0) return std::nullopt;
  return error(cause::regression,
               fmt::format("{} for the worse since the baseline. The first: {}.",
                           count_of(worse.count(), "change"), change_lines(worse, 1).front()),
               advice_for(cause::regression))
      .with("changes", worse.count());
}

std::string changes_title(const Changes& changes) {
  return fmt::format("Since the baseline ({}{}{}): {}", name_of(changes.baseline_verdict),
                     changes.baseline_started.empty() ? "" : ", ", changes.baseline_started,
                     changes.count() == 0 ? "no change" : count_of(changes.count(), "change"));
}

std::vector<std::string> change_lines(const Changes& changes, std::size_t most) {
  std::vector<std::string> lines;
  const auto add = [&](const auto& items, const char* sort, const auto& line_of) {
    for (std::size_t at = 0; at < std::min(items.size(), most); ++at) lines.push_back(line_of(items[at]));
    if (items.size() > most) lines.push_back(fmt::format("and {} more {}", items.size() - most, sort));
  };
  const auto finding_line = [](const char* word) {
    return [word](const Finding& finding) {
      return fmt::format("{} {}: {}", word, name_of(finding.severity), finding_title(finding));
    };
  };
  add(changes.new_findings, "new", finding_line("new"));
  add(changes.cleared_findings, "cleared", finding_line("cleared"));
  add(changes.endpoints, "in endpoints", change_line);
  std::vector<std::string> of_flows;
  for (const ChangeGroup& group : changes.suspects) {
    if (group.few.empty()) of_flows.push_back(group_line(group));
    std::ranges::transform(group.few, std::back_inserter(of_flows), change_line);
  }
  add(of_flows, "in flows", std::identity());
  return lines;
}

}  // namespace cm
