#include "diagnosis/links.hpp"

#include <fmt/format.h>

#include "core/cause.hpp"
#include "core/text.hpp"
#include "diagnosis/by_value.hpp"
#include "diagnosis/inquest.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

std::optional<std::uint32_t> in_mbps(std::optional<double> gbps) {
  constexpr double fastest = 1e6;  // A member may claim anything.
  return gbps ? std::optional(static_cast<std::uint32_t>(std::min(*gbps, fastest) * 1000)) : std::nullopt;
}

bool is_below_expected(const Survey& survey, double gbps) {
  return gbps < survey.expected_gbps.value_or(0);
}

std::string advice_for_slow_link(const Endpoint& endpoint) {
  if (!is_on_infiniband(endpoint)) return advice_for(cause::link_degraded);
  return fmt::format(
      "Reseat or replace its cable, and check the width and speed that its switch port allows. `iblinkinfo "
      "--line` shows that port{}. Until then, a multicast group that a faster port has made refuses this "
      "one.",
      endpoint.lid ? fmt::format(", beside LID {}", *endpoint.lid) : "");
}

// With two hosts, or any tie, the faster is taken as right, but the slower may be meant to be so.
bool outnumbers(const Members& usual, const Members& odd) {
  return usual.size() > odd.size();
}

void compare_rates(const Survey& survey, const ByValue& rates, Findings& findings) {
  const auto usual = most_common(rates);
  const LinkSpeed& usual_link = survey.endpoints[usual->second.front()].endpoint.link;
  for (const auto& [mbps, members] : rates) {
    const Endpoint& first = survey.endpoints[members.front()].endpoint;
    const bool below_most = mbps < usual->first;
    const bool below_expected = is_below_expected(survey, *first.link.rate_gbps);
    // A link falls back to one lane when another fails, and that may befall most links of a small run.
    const bool one_lane = is_on_infiniband(first) && first.link.width == 1U && !survey.expected_gbps;
    if (!below_most && !below_expected && !one_lane) continue;
    const std::string contrast =
        below_expected ? fmt::format("below the expected {:g} Gb/s", *survey.expected_gbps)
        : below_most
            ? fmt::format("but at {} on {}", usual_link.text(), list_of(names_of(survey, usual->second), 2))
            : "which is a single lane";
    Draft finding =
        (below_expected ? error : warning)(cause::link_degraded,
                                           fmt::format("The link runs at {} on {}, {}.", first.link.text(),
                                                       list_of(names_of(survey, members)), contrast),
                                           advice_for_slow_link(first))
            .with("rate_gbps", *first.link.rate_gbps)
            .on_ports(culprits_of(survey, members));
    if (first.link.width) finding.evidence.push_back({"width", std::int64_t{*first.link.width}});
    if (below_most) finding.evidence.push_back({"usual_rate_gbps", *usual_link.rate_gbps});
    if (below_expected) finding.evidence.push_back({"expected_gbps", *survey.expected_gbps});
    if (!below_expected && !outnumbers(usual->second, members)) finding.confidence = Confidence::Likely;
    findings.push_back(std::move(finding));
  }
}

void compare_pcie(const Survey& survey, const ByValue& rates, Findings& findings) {
  const auto usual = most_common(rates);
  const LinkSpeed& usual_link = survey.endpoints[usual->second.front()].endpoint.link;
  for (const auto& [mbps, members] : rates) {
    if (mbps >= usual->first) break;
    const LinkSpeed& link = survey.endpoints[members.front()].endpoint.link;
    Draft finding =
        (is_below_expected(survey, *link.pcie_gbps()) ? error : warning)(
            cause::link_degraded,
            fmt::format(
                "The adapter's PCIe link runs at {} on {}, but at {} on {}. It carries at most {:.0f} Gb/s.",
                link.pcie_text(), list_of(names_of(survey, members)), usual_link.pcie_text(),
                list_of(names_of(survey, usual->second), 2), *link.pcie_gbps()),
            "Compare LnkSta with LnkCap in `lspci -vv`. Reseat the adapter, or move it to a slot like the "
            "other hosts'.")
            .with("pcie_gts", *link.pcie_gts)
            .with("pcie_width", *link.pcie_width)
            .on_ports(culprits_of(survey, members));
    if (!outnumbers(usual->second, members)) finding.confidence = Confidence::Likely;
    findings.push_back(std::move(finding));
  }
}

void compare_setting(const Survey& survey, std::string FlowControl::*setting, const char* name,
                     Findings& findings) {
  std::vector<std::string> values;
  const auto number_of = [&](const Endpoint& endpoint) -> std::optional<std::uint32_t> {
    const std::string& value = endpoint.flow_control.*setting;
    if (value.empty()) return std::nullopt;
    if (std::ranges::count(values, value) == 0) values.push_back(value);
    return std::ranges::find(values, value) - values.begin();
  };
  for (const auto& [network, by_value] : sort_by(survey, number_of)) {
    const auto usual = most_common(by_value);
    for (const auto& [number, members] : by_value) {
      if (number == usual->first) continue;
      Draft finding = (survey.lossless ? error : warning)(
                          cause::qos_mismatch,
                          fmt::format("The {} setting is {} on {}, but {} on {}.", name, values[number],
                                      list_of(names_of(survey, members)), values[usual->first],
                                      list_of(names_of(survey, usual->second), 2)),
                          advice_for(cause::qos_mismatch))
                          .with(lower_case(name), values[number])
                          .on_ports(culprits_of(survey, members));
      if (!outnumbers(usual->second, members)) finding.confidence = Confidence::Likely;
      findings.push_back(std::move(finding));
    }
  }
}

// A port that never opened has a finding of its own.
void find_unknown_rates(const Survey& survey, Findings& findings) {
  Members unknown;
  for (std::uint32_t index = 0; index < survey.endpoints.size(); ++index) {
    const Endpoint& endpoint = survey.endpoints[index].endpoint;
    if (endpoint.active_mtu && !endpoint.link.rate_gbps) unknown.push_back(index);
  }
  if (unknown.empty()) return;
  findings.push_back(error(cause::untested,
                           fmt::format("--expect-speed could not be checked on {}: no speed was reported.",
                                       list_of(names_of(survey, unknown))),
                           "Install the same release of cmkit on every host, and see that `fabcheck info` "
                           "shows rate_gbps there.")
                         .on_ports(culprits_of(survey, unknown)));
}

}  // namespace

Findings compare_links(const Survey& survey) {
  Findings findings;
  for (const auto& [network, rates] :
       sort_by(survey, [](const Endpoint& endpoint) { return in_mbps(endpoint.link.rate_gbps); }))
    compare_rates(survey, rates, findings);
  for (const auto& [network, rates] :
       sort_by(survey, [](const Endpoint& endpoint) { return in_mbps(endpoint.link.pcie_gbps()); }))
    compare_pcie(survey, rates, findings);
  compare_setting(survey, &FlowControl::pause, "pause", findings);
  compare_setting(survey, &FlowControl::pfc, "PFC", findings);
  compare_setting(survey, &FlowControl::trust, "trust", findings);
  if (survey.expected_gbps) find_unknown_rates(survey, findings);
  return findings;
}

void find_slow_paths(Inquest& inquest) {
  if (inquest.unicast == nullptr) return;
  const Survey& survey = inquest.survey;
  const TrialResult& result = *inquest.unicast;
  inquest.accuse_switches(
      result[Symptom::Slow], result.tested, [&](const Suspect& suspect, const std::string& place) {
        auto slowest = suspect.examples.front();
        std::optional<double> rate;
        for (const Suspect::Pair& pair : suspect.examples) {
          const auto detail = result.details.find(pair);
          const std::optional<double> own =
              detail != result.details.end() ? detail->second.flow.path_rate_gbps : std::nullopt;
          if (own && (!rate || own < rate)) std::tie(slowest, rate) = std::pair(pair, own);
        }
        const bool below_expected = survey.expected_gbps && is_below_expected(survey, rate.value_or(0));
        Draft finding = (below_expected ? error : warning)(
            cause::link_degraded,
            fmt::format("The subnet manager gives {} {}, though the ports at both ends are faster. So a link "
                        "between switches is slow.",
                        rate ? fmt::format("a rate of {:g} Gb/s", *rate) : "a low rate", place),
            fmt::format("{} lists the links of one such path, and `iblinkinfo` their widths and speeds. "
                        "Reseat or replace the slow one's "
                        "cable. If none is slow, look for a rate-limit in the manager's QoS policy.",
                        trace_command(survey, slowest)));
        if (rate) finding.evidence.push_back({"path_rate_gbps", *rate});
        if (below_expected) finding.evidence.push_back({"expected_gbps", *survey.expected_gbps});
        return finding;
      });
}

void find_pathless_pairs(Inquest& inquest) {
  PairSet pathless(inquest.size);
  for (const auto& [trial, result] : inquest.survey.trials)
    pathless = std::move(pathless) | (result[Symptom::Pathless] & result.tested);
  // Queries are lost as probes are, and a manager that has gone is named already.
  if (pathless.empty() || !inquest.in_any_trial(Symptom::Lossy).empty() ||
      std::ranges::count(inquest.findings, cause::no_subnet_manager, &Finding::cause) > 0)
    return;
  inquest.accuse_switches(pathless, inquest.delivering(), [&](const Suspect&, const std::string& place) {
    return (inquest.survey.expected_gbps ? error : warning)(
        cause::subnet_query_failed,
        fmt::format("The subnet manager gave no path record {}. So the probes may have gone on another SL "
                    "than applications' do, "
                    "and the rate is not checked.",
                    place),
        "See with `sminfo` that the manager is running, and read its log. `fabcheck subnet --peer` asks for "
        "one path.");
  });
}

std::optional<Finding> judge_link_counters(const Port& port, const LinkCounters& before,
                                           const LinkCounters& after) {
  std::vector<std::string> risen;
  std::vector<std::string> full;
  std::vector<Evidence> evidence;
  for (const LinkCounter& counter : after) {
    const auto earlier = std::ranges::find(before, counter.name, &LinkCounter::name);
    if (earlier == before.end() || !counter.is_error) continue;
    const std::uint64_t rise = counter.rise_since(*earlier);
    const bool is_full = counter.value == counter.ceiling;
    if (rise > 0) {
      risen.push_back(fmt::format("{} by {}{}", counter.name, rise, is_full ? " or more" : ""));
      evidence.push_back({std::string(counter.name), static_cast<std::int64_t>(rise)});
    } else if (is_full) {
      full.emplace_back(counter.name);
    }
  }
  if (risen.empty() && full.empty()) return std::nullopt;
  const std::string clear = port.transport == Transport::InfiniBand
                                ? fmt::format("Clear them with `perfquery -R -C {} -P {}`, and run again.",
                                              port.device, port.number)
                                : "Clear them by restarting the adapter, and run again.";
  Draft finding =
      risen.empty()
          ? warning(cause::link_errors,
                    fmt::format(
                        "Error counters of {} are full from earlier errors, and so cannot show new ones: {}.",
                        port.name(), list_of(full, 6)),
                    clear)
                .likely()
          : warning(
                cause::link_errors,
                fmt::format("Error counters of {} rose during the run: {}.", port.name(), list_of(risen, 6)),
                advice_for(cause::link_errors, port.transport));
  finding.evidence = std::move(evidence);
  if (!full.empty()) finding.evidence.push_back({"saturated", list_of(full, 6)});
  return finding;
}

}  // namespace cm
