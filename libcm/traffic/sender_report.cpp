// What a sender says of its run.
#include <fmt/format.h>

#include "traffic/lag.hpp"
#include "traffic/sender.hpp"

namespace cm {

Flow Sender::flow_of(const Step& step, const Names& names) const {
  const std::vector<std::string>& groups = sending_.groups;
  Flow flow{.from = names.local,
            .to = names.peer,
            .size = step.size,
            .sent = step.issued,
            .is_flood = plan_.is_flood()};
  mark_flow(flow, sending_.tos, marking_);
  if (!groups.empty()) {
    flow.kind = FlowKind::Multicast;
    flow.to = groups.size() == 1 ? groups.front() : groups.front() + "-" + groups.back();
    if (groups.size() == 1) flow.group = groups.front();
  }
  if (step.unsent > 0) flow.lost = step.unsent;
  const bool whole = step.ended != TimePoint();
  if (whole && (plan_.duration || !pacer_)) {
    set_rate(flow, step.issued - step.unsent, step.ended - step.began);
  } else if (step.issued > plan_.burst) {  // The time up to the last burst is that of the ones before it.
    set_rate(flow, (step.issued - 1) / plan_.burst * plan_.burst, step.last_sent - step.began);
  }
  return flow;
}

void Sender::add_own_flows(std::span<const Flow> sent, Outcome& outcome) const {
  // Which group a failed send was for is not known.
  if (!sending_.reports_each_group ||
      std::ranges::any_of(steps_, [](const Step& step) { return step.unsent > 0; })) {
    outcome.flows.insert(outcome.flows.end(), sent.begin(), sent.end());
    return;
  }
  for (std::size_t stream = 0; stream < streams_; ++stream) {
    for (std::size_t at = 0; at < steps_.size(); ++at) {
      Flow& flow = outcome.flows.emplace_back(sent[at]);
      flow.to = flow.group = sending_.groups[stream];
      flow.sent = steps_[at].sequences[stream];
      if (flow.messages_per_second)
        *flow.messages_per_second *= static_cast<double>(*flow.sent) / static_cast<double>(steps_[at].issued);
    }
  }
}

std::optional<Finding> Sender::lag_of(const Step& step, const Flow& flow) const {
  if (!pacer_ || gave_up_ || step.ended == TimePoint() || step.unsent > 0 || !flow.messages_per_second)
    return std::nullopt;
  const double wanted = plan_.messages_a_second(step.size);
  const Duration last_was_due =
      Pacer(TimePoint(), wanted, plan_.burst).time_of(step.issued - 1).time_since_epoch();
  const bool fell_behind =
      step.issued < step.goal - step.goal / 100 || step.last_sent - step.began - last_was_due > 50ms;
  if (!fell_behind || *flow.messages_per_second >= 0.99 * wanted) return std::nullopt;
  return lag_warning(step.size, wanted, *flow.messages_per_second, 1);
}

void Sender::report(const Names& names, Outcome& outcome) const {
  if (gave_up_) {
    add_once(outcome.findings,
             error(cause::peer_lost,
                   fmt::format("{} answered nothing for {:g} s, so this end stopped sending.", names.peer,
                               to_seconds(plan_.timeout)),
                   "Read its own output. To ride out a longer outage, raise --timeout at both ends.")
                 .on({names.peer}));
  }
  std::vector<Flow> sent;
  for (const Step& step : steps_) {
    if (auto lag = lag_of(step, sent.emplace_back(flow_of(step, names))))
      outcome.findings.push_back(std::move(*lag));
  }
  const bool finished = phase_ == Phase::Done;
  if (receivers_.is_empty()) {
    add_own_flows(sent, outcome);
  } else {
    receivers_.report(
        sent, sending_.reports_each_group ? std::span(sending_.groups) : std::span<const std::string>(),
        names, finished && !gave_up_, outcome);
  }
  if (finished && plan_.receivers > 0 && !receivers_.is_full()) {
    add_once(
        outcome.findings,
        error(
            cause::host_missing,
            fmt::format("Only {} of {} receivers answered within {:g} s.", receivers_.answered(),
                        plan_.receivers, to_seconds(plan_.wait)),
            "Check that the others are cmkit's mckey, on the same group, and that multicast reaches them and "
            "unicast comes back.")
            .with("answered", receivers_.answered()));
  }
  if (plan_.ping_pong && finished) {
    // The echoes are the traffic of the way back, and the peer has said how many it was asked for.
    const std::size_t first = outcome.flows.size() - steps_.size();
    for (std::size_t at = 0; at < steps_.size(); ++at) {
      const std::uint64_t echoes = steps_[at].echoes;
      const std::uint64_t asked =
          std::max(outcome.flows[first + at].received.value_or(steps_[at].issued), echoes);
      outcome.flows.push_back({.from = names.peer,
                               .to = names.local,
                               .size = steps_[at].size,
                               .sent = asked,
                               .received = echoes,
                               .lost = asked - echoes});
    }
  }
  if (send_problem_) {
    Finding reason = *send_problem_;
    reason.severity = Severity::Warning;  // The flow counts them as lost.
    add_once(outcome.findings, std::move(reason));
  }
}

}  // namespace cm
