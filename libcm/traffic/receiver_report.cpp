// What a receiver says of its run.
#include <fmt/core.h>

#include "core/text.hpp"
#include "traffic/receiver.hpp"

namespace cm {
namespace {

Finding oversize(const std::string& sender, std::uint32_t size, std::uint32_t expected) {
  return error(cause::parameter_mismatch,
               fmt::format("{} sends datagrams of {} bytes, larger than the {} that this end expects.",
                           sender, size, expected),
               fmt::format("Give both ends -S {}, or --sweep if the sender has it.", size))
      .with("size", size)
      .with("expected_size", expected)
      .on({sender});
}

// So much is missing from the end that chance loss does not explain it, and nor does a full receive queue.
bool stopped_early(const Inflow& inflow) {
  const Tally whole = inflow.tally(inflow.last_step(), true);
  const std::uint64_t tail = whole.sent - inflow.tally(inflow.last_step(), false).sent;
  return tail > 1 && tail > whole.sent / 2 && whole.lost_in_receiver == 0;
}

}  // namespace

void Receiver::report(const Names& names, Outcome& outcome) const {
  report_streams(names, outcome);
  report_strangers(names, outcome);
  if (done_) report_shortage(names, outcome);
  if (replies_.problem()) add_once(outcome.findings, *replies_.problem());
}

Flow Receiver::named(Flow flow, std::size_t group, const Names& names) const {
  flow.to = names.local;
  if (!names.peer.empty()) flow.from = names.peer;
  if (listening_.groups.empty()) return flow;
  flow.kind = FlowKind::Multicast;
  flow.group = listening_.groups[group].second;
  if (listening_.join_time) flow.join_ms = to_seconds(*listening_.join_time) * 1000;
  return flow;
}

void Receiver::report_streams(const Names& names, Outcome& outcome) const {
  for (const Stream* stream : streams_in_order_) {
    const Inflow& inflow = stream->inflow;
    const std::size_t first = outcome.flows.size();
    for (std::uint8_t step = 0; step <= inflow.last_step(); ++step) {
      outcome.flows.push_back(named(inflow.flow(step, done_), stream->group, names));
    }
    // What came from there before its first sound header was its own, and damaged.
    const auto early = strangers_.sources().find({inflow.origin().sender, inflow.origin().group});
    if (early != strangers_.sources().end()) {
      *outcome.flows[first].corrupt += early->second.damaged + early->second.counted;
    }

    const std::string sender = outcome.flows[first].from;
    const std::uint32_t size = inflow.final_size();
    if (size > plan_.size) {
      add_once(outcome.findings, oversize(sender, size, plan_.size));
    } else if (size != 0 && size < plan_.size && !plan_.sweep) {
      add_once(outcome.findings,
               warning(cause::parameter_mismatch,
                       fmt::format("{} sends {} bytes, so the {} that this end expects were not tested.",
                                   sender, size, plan_.size),
                       "Give both ends the same -S."));
    }
    if (done_ && !stream->ended && (inflow.is_timed() || !inflow.has_data())) {
      add_once(
          outcome.findings,
          error(cause::peer_lost,
                fmt::format(
                    "{} fell silent for {:g} s, {:.1f} s into its run, and never said that it had ended.",
                    sender, to_seconds(plan_.timeout), to_seconds(inflow.time_heard())),
                "Read the sender's output. If it was still sending, the path or this membership was lost: "
                "check "
                "the links and the IGMP querier. Raise --timeout to ride out longer outages.")
              .on({sender}));
    } else if (done_ && !stream->ended && stopped_early(inflow)) {
      add_once(outcome.findings,
               warning(cause::peer_lost,
                       fmt::format("{} fell silent for {:g} s with most of its messages still to come.",
                                   sender, to_seconds(plan_.timeout)),
                       "Read the sender's output: it may have ended early. If its --rate is very low, raise "
                       "--timeout here.")
                   .on({sender}));
    }
  }
}

void Receiver::report_strangers(const Names& names, Outcome& outcome) const {
  std::uint64_t ignored = 0;
  const Strangers::Source* loudest = nullptr;
  for (const auto& [key, source] : strangers_.sources()) {
    ignored += source.ignored;
    if (loudest == nullptr || source.ignored > loudest->ignored) loudest = &source;
    if (streams_by_origin_.contains(key) || source.counted + source.damaged == 0) continue;
    const std::size_t position = group_of(source.origin).value_or(0);
    Flow flow{.from = source.origin.sender.host_text(),
              .size = plan_.size,
              .received = source.counted,
              .corrupt = source.damaged,
              .unverified = source.counted};
    // With no sequence numbers, only a lone sender's loss can be told: from this end's own count.
    if (done_ && !plan_.duration && groups_[position].senders == 1 && source.counted > 0) {
      flow.lost = plan_.count - std::min(plan_.count, source.counted);
    }
    outcome.flows.push_back(named(std::move(flow), position, names));
  }
  if (ignored == 0) return;
  const std::string sender = loudest->origin.sender.host_text();
  if (done_ && short_groups_ > 0 && loudest->ignored_size > plan_.size &&
      listening_.unmarked != Unmarked::None) {
    add_once(outcome.findings, oversize(sender, loudest->ignored_size, plan_.size));
    return;
  }
  add_once(
      outcome.findings,
      warning(cause::foreign_traffic,
              fmt::format("Ignored {} from outside this test; the most came from {}, with up to {} bytes.",
                          count_of(ignored, "datagram"), sender, loudest->ignored_size),
              "If that is a stock sender, give both ends the same -S. Otherwise choose a group that is not "
              "in use.")
          .with("ignored", ignored));
}

void Receiver::report_shortage(const Names& names, Outcome& outcome) const {
  const std::string check_path = listening_.groups.empty()
                                     ? "Read the peer's output, and check that RDMA passes both ways; "
                                       "`fabcheck mesh` shows where it stops."
                                     : "Check that a sender ran, with the same group and partition, and that "
                                       "the switches pass multicast (IGMP "
                                       "snooping needs a querier); `fabcheck mesh` shows where it stops.";
  // A stock sender does not say when it ends. In a run shorter than the timeout, half of it is a long
  // silence.
  if (plan_.duration && streams_.empty() && first_sender_ &&
      silent_since_ + std::min(plan_.timeout, *plan_.duration / 2) < cutoff_) {
    add_once(outcome.findings,
             error(cause::peer_lost, "The traffic stopped before --duration had passed.", check_path));
  }
  if (short_groups_ == 0) return;
  const auto group =
      std::find_if(groups_.begin(), groups_.end(), [&](const Group& each) { return is_short(each); });
  const std::string place =
      listening_.groups.empty()
          ? "from " + names.peer
          : fmt::format("on {}{}", listening_.groups[group - groups_.begin()].second,
                        short_groups_ > 1 ? " and " + count_of(short_groups_ - 1, "more group") : "");
  if (group->senders == 0) {
    const Duration waited = listening_.presence->was_heard() ? plan_.timeout : plan_.wait;
    add_once(outcome.findings,
             error(cause::no_traffic,
                   fmt::format("Nothing arrived {} within {:g} s.", place, to_seconds(waited)), check_path));
  } else if (group->senders < plan_.senders) {
    add_once(outcome.findings,
             error(cause::no_traffic,
                   fmt::format("Only {} of {} senders were heard {}.", group->senders, plan_.senders, place),
                   check_path)
                 .with("senders", group->senders));
  } else if (group->senders > 1 || group->unverified == 0) {  // A lone stock sender's flow shows it as loss.
    add_once(outcome.findings,
             error(cause::no_traffic,
                   fmt::format("This end expects {} {}, but its senders account for only {}.",
                               count_of(plan_.count, "message"), place, group->promised),
                   "Give both ends the same -C, and check that every sender ran.")
                 .with("expected", plan_.count)
                 .with("offered", group->promised));
  }
}

}  // namespace cm
