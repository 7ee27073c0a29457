#include "mesh/plan/multicast/group_checklist.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/text.hpp"
#include "diagnosis/settings.hpp"
#include "mesh/plan/checklist.hpp"

namespace cm {
namespace {

std::string_view group_check_of(const Finding& finding) {
  static const std::map<std::string_view, std::vector<std::string_view>> causes{
      {"delivery",
       {cause::multicast_blocked, cause::multicast_not_routed, cause::peer_unreachable, cause::one_way,
        cause::loss, cause::corruption, cause::duplication, cause::reordering, cause::receiver_overrun,
        cause::reverse_path_filter, cause::source_missing, cause::untested, cause::join_refused,
        cause::group_mtu, cause::group_rate, cause::group_missing}},
      {"full size", {cause::path_mtu, cause::message_too_large}},
      {"rate", {cause::rate_not_reached}},
      {"groups", {cause::group_limit}},
      {"join", {cause::slow_join}},
      {"pruning", {cause::multicast_flooded}},
      {"querier", {cause::no_querier}},
      {"membership", {cause::multicast_expired, cause::outage}}};
  for (const auto& [check, own] : causes) {
    if (std::ranges::count(own, finding.cause) > 0) return check;
  }
  return "hosts";
}

class GroupChecklist {
 public:
  GroupChecklist(const Survey& survey, const MeshOptions& options, const RunResult& run)
      : survey_(survey), groups_(*survey.groups), options_(options), run_(run) {}

  std::vector<CheckLine> write() && {
    add("hosts", "all take part, with sound ports",
        fmt::format("{} of {}; {} and {}", survey_.hosts.size(), count_of(options_.hosts.size(), "host"),
                    count_of(std::ranges::count_if(options_.hosts, sends_multicast), "sender"),
                    count_of(std::ranges::count_if(options_.hosts, receives_multicast), "receiver")),
        "");
    add_delivery();
    add_delays();
    add_pruning();
    add_querier();
    add_membership();
    add_round_trips();
    return std::move(lines_);
  }

 private:
  void add(std::string name, std::string criterion, std::string figure, std::string_view absence) {
    lines_.push_back(judged({std::move(name), std::move(criterion), std::move(figure)}, absence,
                            run_.findings, group_check_of));
  }

  // One finding can fail several lines.
  void fail_latest_if(bool fails) {
    if (fails) lines_.back().result = CheckLine::Result::Fail;
  }

  // For a criterion that is not met, where that does not fail the run.
  void demote_latest_if(bool is_unmet, CheckLine::Result result) {
    if (is_unmet && lines_.back().result == CheckLine::Result::Pass) lines_.back().result = result;
  }

  bool has_found(std::string_view name) const {
    return std::ranges::count(run_.findings, name, &Finding::cause) > 0;
  }

  // Of the receivers that have it.
  template <class Value>
  std::vector<double> values_of(std::optional<Value> Endpoint::*field) const {
    std::vector<double> values;
    for (const Endpoint& endpoint : run_.endpoints) {
      if (endpoint.*field) values.push_back(*(endpoint.*field));
    }
    return values;
  }

  std::string on_how_many(std::size_t ports) const {
    return ports == groups_.receivers.size()
               ? ""
               : fmt::format(" (on {} of {} ports)", ports, groups_.receivers.size());
  }

  void add_delivery() {
    add("delivery", "every group from every sender to every receiver",
        groups_.streams == 0
            ? ""
            : fmt::format("{} of {}, in {}", groups_.delivered_streams, count_of(groups_.streams, "stream"),
                          count_of(groups_.groups.size(), "group")),
        "no pair could be probed");
    fail_latest_if(groups_.delivered_streams < groups_.streams && first_error(run_.findings) != nullptr);
    const bool loses =
        groups_.full_size_lost > 0 && std::ranges::any_of(run_.findings, [](const Finding& finding) {
          return finding.severity == Severity::Error &&
                 (finding.cause == cause::loss || finding.cause == cause::receiver_overrun);
        });
    add("full size", "those streams carry it too",
        groups_.full_size_sent == 0 ? ""
                                    : fmt::format("{} bytes; lost {} of {}", survey_.multicast_size,
                                                  groups_.full_size_lost, groups_.full_size_sent),
        "no group arrived");
    fail_latest_if(loses);
    std::vector<double> rates;
    rates.reserve(groups_.rates.size());
    for (const auto& [port, rate] : groups_.rates) rates.push_back(rate * survey_.multicast_size * 8 / 1e9);
    add("rate",
        groups_.rate
            ? fmt::format("{} from each sender", rate_text(*groups_.rate * survey_.multicast_size * 8 / 1e9))
            : "that of --rate",
        rates.empty() ? "" : range_of(rates, rate_text),
        groups_.rate ? "no port could send" : "no --rate was given");
    fail_latest_if(loses && !rates.empty());
    const std::vector<double> carried = values_of(&Endpoint::groups_carried);
    add("groups", "each port carries all at once",
        carried.empty()
            ? ""
            : range_of(carried, [](double count) { return fmt::format("{:.0f}", count); }) + " on a port",
        "no port could join");
    demote_latest_if(std::ranges::count(carried, 0.0) > 0, CheckLine::Result::NotTested);
  }

  // Why no receiver could tell.
  std::string hindrance() const {
    for (const auto& [port, receiver] : groups_.receivers) {
      if (receiver.timing && !receiver.timing->hindrance.empty())
        return "not checked: " + receiver.timing->hindrance;
    }
    return "no stream arrived";
  }

  void add_delays() {
    const auto text_of = [&](const std::vector<double>& delays) {
      return delays.empty() ? "" : range_of(delays, [](double ms) {
                                     return fmt::format("{:.0f} ms", ms);
                                   }) + on_how_many(delays.size());
    };
    add("join",
        groups_.expected_join_ms ? "the first datagram within " + time_text(1000 * *groups_.expected_join_ms)
                                 : "to the first datagram",
        text_of(values_of(&Endpoint::join_delay_ms)), "no stream arrived");
    add("leave", "to the last datagram", text_of(values_of(&Endpoint::leave_delay_ms)),
        has_found(cause::multicast_flooded) ? "the group never stops" : hindrance());
  }

  void add_pruning() {
    std::size_t told = 0;
    std::size_t pruned = 0;
    for (const auto& [port, receiver] : groups_.receivers) {
      if (!receiver.timing || !receiver.timing->hindrance.empty()) continue;
      told += receiver.timing->was_delivered || receiver.timing->was_flooded ? 1 : 0;
      pruned += receiver.timing->has_leave_delay() ? 1 : 0;
    }
    add("pruning", "only members get a group",
        told == 0 ? "" : fmt::format("{} of {} pruned{}", pruned, count_of(told, "port"), on_how_many(told)),
        hindrance());
    demote_latest_if(has_found(cause::multicast_flooded), CheckLine::Result::Warning);
  }

  void add_querier() {
    std::vector<std::string> queriers;
    std::string absence = "no port could listen";
    bool has_listened = false;
    for (const auto& [port, receiver] : groups_.receivers) {
      const Endpoint& endpoint = survey_.endpoints[port].endpoint;
      if (!receiver.querier.hindrance.empty()) absence = "not checked: " + receiver.querier.hindrance;
      has_listened = has_listened || (receiver.querier.hindrance.empty() && receiver.querier.listened_ms > 0);
      if (endpoint.querier.empty()) continue;
      std::string text = fmt::format("{}, {}, {}", endpoint.querier, endpoint.querier_version,
                                     endpoint.query_interval_seconds
                                         ? fmt::format("every {:.0f} s", *endpoint.query_interval_seconds)
                                         : "interval not seen");
      if (std::ranges::count(queriers, text) == 0) queriers.push_back(std::move(text));
    }
    add("querier", "someone renews the memberships",
        !queriers.empty() ? list_of(queriers)
        : has_listened    ? "none heard"
                          : "",
        absence);
    demote_latest_if(has_found(cause::no_querier), CheckLine::Result::Warning);
  }

  void add_membership() {
    double timers = 0;
    for (const auto& [port, receiver] : groups_.receivers) {
      if (receiver.querier.interval_ms > 0) timers = std::max(timers, receiver.querier.membership_seconds());
    }
    const bool has_timers = infiniband_ports_of(survey_).size() < run_.endpoints.size();
    const std::string against =
        !has_timers  ? ""
        : timers > 0 ? fmt::format("; the querier's timers take {:.0f} s", timers)
                     : fmt::format("; the default timers take {:.0f} s", QuerierFacts().membership_seconds());
    add("membership", "it lasts",
        groups_.soaked_seconds > 0 ? fmt::format("soaked for {:.0f} s{}", groups_.soaked_seconds, against)
                                   : "",
        has_timers ? "--duration auto outlasts the timers"
                   : "InfiniBand has no timers; --duration SECONDS soaks it");
    demote_latest_if(
        has_timers && groups_.soaked_seconds < (timers > 0 ? timers : QuerierFacts().membership_seconds()),
        CheckLine::Result::NotTested);
  }

  void add_round_trips() {
    std::map<std::string, std::vector<const Flow*>> by_sender;
    for (const Flow& flow : run_.flows) {
      if (flow.rtt_us) by_sender[flow.from].push_back(&flow);
    }
    std::string widest;
    double spread = -1;
    for (const auto& [sender, flows] : by_sender) {
      const auto [least, most] =
          std::ranges::minmax(flows, {}, [](const Flow* flow) { return flow->rtt_us->p50; });
      if (most->rtt_us->p50 - least->rtt_us->p50 <= spread) continue;
      spread = most->rtt_us->p50 - least->rtt_us->p50;
      widest =
          flows.size() == 1
              ? fmt::format("{} from {} to {}", time_text(least->rtt_us->p50), sender, least->to)
              : fmt::format("{} apart: from {}, {} to {} and {} to {}", time_text(spread), sender,
                            time_text(least->rtt_us->p50), least->to, time_text(most->rtt_us->p50), most->to);
    }
    add("round trips", "the receivers' medians", widest, "no unicast echo came back");
  }

  const Survey& survey_;
  const GroupSurvey& groups_;
  const MeshOptions& options_;
  const RunResult& run_;
  std::vector<CheckLine> lines_;
};

}  // namespace

std::vector<CheckLine> group_checklist_of(const Survey& survey, const MeshOptions& options,
                                          const RunResult& run) {
  return GroupChecklist(survey, options, run).write();
}

}  // namespace cm
