// The rules for what shows only under --load.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/cause.hpp"
#include "core/quantile.hpp"
#include "core/text.hpp"
#include "diagnosis/inquest.hpp"
#include "diagnosis/port_rates.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

using Ports = std::vector<std::uint32_t>;

Ports ports_in(std::span<const PortSide> sides) {
  IndexSet ports;
  for (const PortSide side : sides) ports.add(side.port);
  return ports.list();
}

class RateReview {
 public:
  explicit RateReview(Inquest& inquest)
      : findings_(inquest.findings), survey_(inquest.survey), rates_(survey_, *survey_.load) {}

  void run() {
    std::map<PortRates::Standing, std::vector<PortSide>> by_standing;
    for (const PortSide side : rates_.sides()) by_standing[rates_.standing(side)].push_back(side);
    name_slow_ports(by_standing[PortRates::Standing::Slow]);
    name_slow_pairs(by_standing[PortRates::Standing::Doubtful]);
    if (survey_.expected_rate_gbps) name_what_misses_the_expected_rate();
    note_processors(by_standing[PortRates::Standing::Doubtful]);
    note_unmeasured(ports_in(by_standing[PortRates::Standing::Unmeasured]));
  }

 private:
  Draft low_bandwidth(std::string message, std::uint32_t port, double gbps) const {
    const bool infiniband = is_on_infiniband(survey_.endpoints[port].endpoint);
    Draft finding =
        error(cause::low_bandwidth, std::move(message),
              advice_for(cause::low_bandwidth, infiniband ? Transport::InfiniBand : Transport::Roce))
            .with("gbps", gbps)
            .with("usual_gbps", rates_.usual(port));
    if (survey_.expected_rate_gbps)
      finding.evidence.push_back({"expected_gbps", *survey_.expected_rate_gbps});
    return finding;
  }

  std::string contrast(std::uint32_t port, double gbps) const {
    const double usual = rates_.usual(port);
    return gbps < least_rate_share * usual
               ? fmt::format("{:.2g}% of the {} on like paths", 100 * gbps / usual, rate_text(usual))
               : "below the expected " + rate_text(survey_.expected_rate_gbps.value_or(0));
  }

  void name_slow_ports(const std::vector<PortSide>& slow) {
    constexpr std::size_t most_findings = 8;
    std::map<std::uint32_t, std::vector<PortSide>> by_port;
    for (const PortSide side : slow) by_port[side.port].push_back(side);
    named_.insert(slow.begin(), slow.end());
    const bool are_many = hosts_of(survey_, ports_in(slow)).size() > most_findings;
    std::map<std::pair<std::string, std::string>, std::vector<PortSide>> groups;
    for (const auto& [port, sides] : by_port) {
      const char* direction = sides.size() == 2 ? "both" : sides.front().sends ? "send" : "receive";
      std::ranges::copy(
          sides,
          std::back_inserter(groups[{direction, are_many ? "" : survey_.endpoints[port].endpoint.host}]));
    }
    for (const auto& [key, sides] : groups) {
      const Ports ports = ports_in(sides);
      double gbps = 0;
      for (const PortSide side : sides) gbps = std::max(gbps, rates_.best(side)->gbps);
      const std::string& direction = key.first;
      Draft finding =
          low_bandwidth(
              fmt::format("At most {} get through {} {}: {}. Each partner did better with other ports.",
                          rate_text(gbps),
                          direction == "both"   ? "to and from"
                          : direction == "send" ? "from"
                                                : "to",
                          list_of(names_of(survey_, ports)), contrast(ports.front(), gbps)),
              ports.front(), gbps)
              .with("direction", direction)
              .on_ports(culprits_of(survey_, ports));
      // Alone on its leaf, a port cannot be told from the leaf's uplinks.
      if (are_many || !rates_.shares_a_leaf(ports.front())) finding.confidence = Confidence::Likely;
      findings_.push_back(std::move(finding));
    }
  }

  // Two ports that have only each other as a like partner.
  void name_slow_pairs(const std::vector<PortSide>& doubtful) {
    for (const PortSide side : doubtful) {
      const Ports& pool = rates_.pool(side.port);
      if (!side.sends || pool.size() != 2) continue;
      const PortSide other = side.facing(pool[0] + pool[1] - side.port);
      const double gbps = rates_.best(side)->gbps;
      const auto steady = std::ranges::count_if(rates_.floods(side), [&](const Throughput* flood) {
        return flood->to == other.port && flood->limit == Limit::Path &&
               flood->gbps >= agreeing_rate_share * gbps &&
               flood->gbps_at_most < least_rate_share * rates_.usual(side.port);
      });
      if (rates_.is_good(other) || steady < fewest_agreeing_floods) continue;
      named_.insert({side, other});
      const Ports ends{side.port, other.port};
      const std::vector<std::string> names = names_of(survey_, ends);
      findings_.push_back(
          low_bandwidth(fmt::format("At most {} get through from {} to {}: {}. It takes a third port on "
                                    "their switch to tell which is slow.",
                                    rate_text(gbps), names[0], names[1], contrast(side.port, gbps)),
                        side.port, gbps)
              .on_ports(culprits_of(survey_, ends))
              .likely());
    }
  }

  void name_what_misses_the_expected_rate() {
    std::vector<PortSide> missing;
    std::vector<double> rates;
    bool by_processor = false;
    for (const PortSide side : rates_.sides()) {
      const Throughput* best = rates_.best(side);
      if (best == nullptr || best->gbps >= *survey_.expected_rate_gbps || named_.contains(side)) continue;
      missing.push_back(side);
      rates.push_back(best->gbps);
      by_processor = by_processor || best->limit != Limit::Path;
    }
    if (missing.empty()) return;
    const Ports ports = ports_in(missing);
    const bool all_over = 2 * ports.size() > survey_.load->meant.size();
    Draft finding =
        low_bandwidth(
            fmt::format(
                "About {} get through on {}, below the expected {}.{}", rate_text(quantile(rates, 0.5)),
                all_over ? fmt::format("{} of {} ports", ports.size(), survey_.load->meant.size())
                         : list_of(names_of(survey_, ports)),
                rate_text(*survey_.expected_rate_gbps),
                by_processor ? " A host's processor was the limit, so the links may carry more." : ""),
            ports.front(), quantile(rates, 0.5))
            .likely();
    findings_.push_back(all_over ? std::move(finding)
                                 : std::move(finding).on_ports(culprits_of(survey_, ports)));
  }

  void note_processors(const std::vector<PortSide>& doubtful) {
    std::vector<PortSide> open;
    for (const PortSide side : rates_.sides()) {
      const Throughput* best = rates_.best(side);
      if (best != nullptr && !named_.contains(side) &&
          (best->limit != Limit::Path || std::ranges::count(doubtful, side) > 0))
        open.push_back(side);
    }
    if (open.empty()) return;
    const double least =
        rates_.best(std::ranges::min(open, {}, [&](PortSide side) { return rates_.best(side)->gbps; }))->gbps;
    findings_.push_back(
        warning(cause::rate_not_reached,
                fmt::format("On {}, a host's CPU was the limit, or the rate was unsteady. So those links are "
                            "only shown to carry {} or more.",
                            list_of(names_of(survey_, ports_in(open))), rate_text(least)),
                "Run it on idle hosts. Plain UDP and software devices cannot fill a fast link.")
            .with("ports", ports_in(open).size())
            .with("gbps", least)
            .likely());
  }

  void note_unmeasured(const Ports& ports) {
    if (ports.empty()) return;
    findings_.push_back(
        error(cause::untested,
              fmt::format("--load could not measure {}. {}", list_of(names_of(survey_, ports)),
                          survey_.load->failure.empty() ? "It had no sound path to a like port."
                                                        : survey_.load->failure),
              "Mend the other findings, and run it again."));
  }

  Findings& findings_;
  const Survey& survey_;
  const PortRates rates_;
  std::set<PortSide> named_;
};

void find_loss_under_load(Inquest& inquest) {
  const std::vector<SurveyedIncast>& incasts = inquest.survey.load->incasts;
  std::map<std::uint32_t, std::pair<PairSet, PairSet>> by_class;
  IndexSet unproven;
  for (const SurveyedIncast& incast : incasts) {
    if (!incast.must_be_lossless) continue;
    if (incast.losing.empty() && incast.figures.lost_in_receiver > 0) {
      unproven.add(incast.to);
      continue;
    }
    auto& [affected, tested] =
        by_class.try_emplace(incast.figures.tos, inquest.size, inquest.size).first->second;
    for (const std::uint32_t from : incast.from) tested.add(from, incast.to);
    for (const std::uint32_t from : incast.losing) affected.add(from, incast.to);
  }
  for (const auto& entry : by_class) {
    const std::uint32_t tos = entry.first;
    inquest.accuse(
        entry.second.first, entry.second.second, Reach::Some,
        [&](const Suspect& suspect, const std::string& place) {
          std::uint64_t lost = 0;
          std::uint64_t sent = 0;
          for (const SurveyedIncast& incast : incasts) {
            const auto is_its = [&](const Suspect::Pair& pair) { return pair.second == incast.to; };
            if (incast.figures.tos != tos || std::ranges::none_of(suspect.examples, is_its)) continue;
            lost += incast.figures.lost;
            sent += incast.figures.sent;
          }
          return error(cause::loss_under_load,
                       fmt::format(
                           "{:.2g}% of datagrams{} are dropped {} when several ports send to one, though the "
                           "fabric should be lossless.",
                           std::min(100.0 * static_cast<double>(lost) / static_cast<double>(sent), 99.0),
                           tos != 0 ? fmt::format(" with TOS {}", tos) : "", place),
                       inquest.advice(cause::loss_under_load, suspect))
              .with("lost", lost)
              .with("sent", sent)
              .with("tos", tos)
              .likely();
        });
  }
  if (unproven.empty()) return;
  inquest.findings.push_back(
      warning(cause::receiver_overrun,
              fmt::format("Under incast, the CPU of {} fell behind and its own queue overflowed. So drops in "
                          "the fabric could not be told there.",
                          list_of(names_of(inquest.survey, unproven.list()))),
              advice_for(cause::receiver_overrun))
          .likely());
}

}  // namespace

void find_faults_under_load(Inquest& inquest) {
  const std::optional<LoadSurvey>& load = inquest.survey.load;
  if (!load) return;
  RateReview(inquest).run();
  find_loss_under_load(inquest);
  PairSet loaded(inquest.size);
  for (const Throughput& flood : load->rates) loaded.add(flood.from, flood.to);
  inquest.accuse(load->damaged, loaded | load->damaged, Reach::Some,
                 [&](const Suspect& suspect, const std::string& place) {
                   return error(cause::corruption,
                                fmt::format("Under load, messages arrive damaged {}.", place),
                                inquest.advice(cause::corruption, suspect));
                 });
}

}  // namespace cm
