// What a receiver says of its run.
#include <fmt/format.h>

#include <set>

#include "core/cause.hpp"
#include "core/text.hpp"
#include "node/verify.hpp"
#include "traffic/receiver.hpp"

namespace cm {
namespace {

constexpr char use_feed[] = "add --feed raw, --feed rtp or --feed OFFSET:BYTES";

Finding oversize(const std::string& sender, std::uint32_t size, std::uint32_t expected) {
  return error(cause::parameter_mismatch,
               fmt::format("{} sends datagrams of {} bytes, larger than the {} that this end expects.",
                           sender, size, expected),
               fmt::format("Give both ends -S {}, or --sweep if the sender has it.", size))
      .with("size", size)
      .with("expected_size", expected)
      .on({sender});
}

Finding too_few(std::uint64_t expected, const std::string& place, std::uint64_t offered, const char* fix) {
  return error(cause::no_traffic,
               fmt::format("This end expects {} {}, but its senders account for only {}.",
                           count_of(expected, "message"), place, offered),
               fix)
      .with("expected", expected)
      .with("offered", offered);
}

Finding surplus(const std::string& sender, std::uint64_t arrived, std::uint64_t expected) {
  return warning(
             cause::untested,
             fmt::format("{} datagrams came from {}, where {} were expected. They carry no numbers, so "
                         "duplicates count as received, and loss cannot be told.",
                         arrived, sender, expected),
             fmt::format("Give both ends the same -C. To count loss, run cmkit at both with -S {} or more.",
                         header_size))
      .with("expected", expected);
}

std::optional<Finding> unmet_sweep(const Inflow& inflow, std::uint32_t largest) {
  const std::string sender = inflow.origin().sender.host_text();
  const std::uint32_t size = inflow.final_size();
  if (size == 0) return std::nullopt;  // Its loss says more.
  if (inflow.last_step() == 0 && last_sweep_step(largest) > 0) {
    return error(cause::parameter_mismatch,
                 fmt::format("This end has --sweep, but {} sent only one size, {} bytes.", sender, size),
                 "Give --sweep to both ends.")
        .with("size", size);
  }
  const std::uint32_t smallest = std::min(sweep_size(inflow.steps_before_join()), size);
  if (size >= largest && inflow.steps_before_join() == 0) return std::nullopt;
  return warning(
      cause::untested,
      fmt::format("This end was to sweep from {} to {} bytes, but heard the sweep of {} only from {} to {}.",
                  header_size, largest, sender, smallest, size),
      "Give both ends the same -S, and start the receiver first.");
}

// A timed sender decides how long the run is, and may be joined late. Any other was not asked for a time.
Finding unmet_duration(const Inflow& inflow, Duration wanted) {
  const bool fails = !inflow.is_timed() && inflow.time_covered() < wanted / 2;
  return (fails ? error : warning)(
             fails ? cause::parameter_mismatch : cause::untested,
             fmt::format("This end was to listen for {:g} s (--duration), but the traffic from {} ended "
                         "after {:.2f} s.",
                         to_seconds(wanted), inflow.origin().sender.host_text(),
                         to_seconds(inflow.time_covered())),
             inflow.is_timed()
                 ? "Start the receiver first, and give the sender a --duration that is no shorter."
                 : "Give --duration to the sender.")
      .with("covered_seconds", to_seconds(inflow.time_covered()));
}

std::string check_multicast(std::optional<Transport> transport) {
  return fmt::format(
      "Check that a sender ran, with the same group and partition, and {}; `fabcheck mesh` shows where it "
      "stops.",
      transport == Transport::InfiniBand
          ? "that the subnet manager lists both as members (saquery -m)"
          : "that the switches pass multicast (IGMP snooping needs a querier)");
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
  if (done_) {
    report_shortage(names, outcome);
    report_unmet_plan(names, outcome);
  }
  report_shared_hosts(outcome);
  if (replies_.problem()) add_once(outcome.findings, *replies_.problem());
}

Flow Receiver::named(Flow flow, const Origin& origin, const Names& names) const {
  flow.to = names.local;
  const bool infiniband = names.transport == Transport::InfiniBand;
  // There, only a global route header has a class.
  const bool has_class = !infiniband || !origin.sender.gid.is_zero();
  if (has_class && (origin.tos != 0 || listening_.tos)) flow.tos = origin.tos;
  if (infiniband) flow.sl = origin.sender.sl;
  if (!names.peer.empty()) flow.from = names.peer;
  if (listening_.groups.empty()) return flow;
  flow.kind = FlowKind::Multicast;
  flow.group = listening_.groups[group_of(origin).value_or(0)].second;
  if (listening_.join_time) flow.join_ms = to_seconds(*listening_.join_time) * 1000;
  // The call returns at once, but the join is not done while datagrams still pass this host by.
  if (flow.join_ms && flow.sent_while_joining > 1U) *flow.join_ms += *flow.join_delay_ms;
  return flow;
}

void Receiver::report_streams(const Names& names, Outcome& outcome) const {
  for (const Stream* stream : streams_in_order_) {
    const Inflow& inflow = stream->inflow;
    const std::size_t first = outcome.flows.size();
    for (std::uint8_t step = 0; step <= inflow.last_step(); ++step) {
      outcome.flows.push_back(named(inflow.flow(step, done_), inflow.origin(), names));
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
                advice_for(cause::peer_lost, names.transport))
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
              .unverified = source.counted};
    if (source.damaged > 0) flow.corrupt = source.damaged;
    // With no sequence numbers, only a lone sender's loss can be told: from this end's own count.
    if (done_ && !plan_.duration && groups_[position].senders == 1 && source.counted > 0) {
      if (source.counted <= plan_.count) {
        flow.lost = plan_.count - source.counted;
      } else {
        add_once(outcome.findings, surplus(flow.from, source.counted, plan_.count));
      }
    }
    if (names.transport == Transport::Ip && plan_.size >= header_size && source.counted > 0) {
      add_once(outcome.findings, warning(cause::untested,
                                         fmt::format("The datagrams from {} are not mckey's. They were "
                                                     "counted by their size, and their loss cannot be told.",
                                                     flow.from),
                                         fmt::format("For their rate, gaps and loss, {}.", use_feed)));
    }
    outcome.flows.push_back(named(std::move(flow), source.origin, names));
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

// What the user asked of this end, and the senders did not do.
void Receiver::report_unmet_plan(const Names& names, Outcome& outcome) const {
  std::vector<std::uint64_t> offered(groups_.size());
  for (const Stream* stream : streams_in_order_) {
    const Inflow& inflow = stream->inflow;
    offered[stream->group] += inflow.tally(inflow.last_step()).sent;
    if (const auto finding = plan_.sweep ? unmet_sweep(inflow, plan_.size) : std::nullopt)
      add_once(outcome.findings, *finding);
  }
  if (listening_.groups.empty()) return;  // Two ends of a connection have compared the rest in their hellos.

  bool told_of_duration = false;
  for (const Stream* stream : streams_in_order_) {
    const Inflow& inflow = stream->inflow;
    // One that fell silent has been reported as that.
    if (!plan_.duration || !stream->ended || !inflow.has_data() || inflow.was_cut_short()) continue;
    const Duration wanted = *plan_.duration * (inflow.last_step() + 1);
    if (inflow.time_covered() < wanted - wanted / 10 && !std::exchange(told_of_duration, true))
      add_once(outcome.findings, unmet_duration(inflow, wanted));
  }
  for (std::size_t at = 0; plan_.count_is_given && !plan_.duration && at < groups_.size(); ++at) {
    const std::uint64_t all = offered[at] + groups_[at].unverified;
    if (is_short(groups_[at]) || open_streams_ > 0 || all >= plan_.count) continue;
    add_once(
        outcome.findings,
        too_few(plan_.count, "on " + listening_.groups[at].second, all,
                "Leave out -C on a receiver whose sender has --duration, or let the sender run longer."));
    break;
  }
  constexpr unsigned without_ecn = 0xfc;
  const auto compare_class = [&](const Origin& origin) {
    if (!listening_.tos || (*listening_.tos & without_ecn) == origin.tos) return;
    add_once(outcome.findings,
             warning(cause::parameter_mismatch,
                     fmt::format("This end has --tos {}, but the datagrams from {} to {} arrive with {}.",
                                 *listening_.tos, origin.sender.host_text(), names.local, origin.tos),
                     "Give --tos to the sender. If it has it, a switch or a router rewrites the class."));
  };
  for (const Stream* stream : streams_in_order_) compare_class(stream->inflow.origin());
  for (const auto& [key, source] : strangers_.sources()) {
    if (source.counted > 0) compare_class(source.origin);
  }
}

void Receiver::report_shared_hosts(Outcome& outcome) const {
  if (plan_.senders < 2) return;
  std::vector<std::set<std::string>> hosts(groups_.size());
  for (const Stream* stream : streams_in_order_)
    hosts[stream->group].insert(stream->inflow.origin().sender.host_text());
  for (const auto& [key, source] : strangers_.sources()) {
    if (source.counted > 0)
      hosts[group_of(source.origin).value_or(0)].insert(source.origin.sender.host_text());
  }
  for (std::size_t at = 0; at < groups_.size(); ++at) {
    if (hosts[at].size() >= std::min(plan_.senders, groups_[at].senders)) continue;
    const std::vector<std::string> names(hosts[at].begin(), hosts[at].end());
    return add_once(
        outcome.findings,
        warning(cause::host_missing,
                fmt::format("The {} senders that were heard are on only {}: {}.", groups_[at].senders,
                            count_of(names.size(), "host"), list_of(names)),
                "If each was to be on a host of its own, one is missing, and another ran twice or has "
                "several QPs.")
            .likely()
            .with("senders", groups_[at].senders)
            .with("distinct_hosts", names.size()));
  }
}

void Receiver::report_silence(const std::string& place, const std::string& check_path,
                              Outcome& outcome) const {
  const double waited = to_seconds(listening_.presence->was_heard() ? plan_.timeout : plan_.wait);
  std::vector<Address> unheard;
  bool had_strangers = false;
  for (std::size_t at = 0; at < listening_.groups.size(); ++at) {
    if (groups_[at].senders > 0) continue;
    unheard.push_back(Address::from_gid(listening_.groups[at].first));
    had_strangers = had_strangers || (groups_[at].had_datagrams && !strangers_.sources().empty());
  }
  Draft finding =
      had_strangers
          ? error(cause::no_traffic,
                  fmt::format("Datagrams arrived {}, but none of this test within {:g} s.", place, waited),
                  fmt::format("To measure someone else's traffic, {}. {}", use_feed, check_path))
          : error(cause::no_traffic, fmt::format("Nothing arrived {} within {:g} s.", place, waited),
                  check_path);
  if (!unheard.empty() && !had_strangers)
    finding.evidence.push_back({"silent_groups", static_cast<std::int64_t>(unheard.size())});
  if (unheard.size() > 1) finding.evidence.push_back({"groups", ranges_of(unheard, 16)});
  add_once(outcome.findings, std::move(finding));
}

void Receiver::report_shortage(const Names& names, Outcome& outcome) const {
  const std::string check_path = listening_.groups.empty()
                                     ? "Read the peer's output. " + check_both_ways(names.transport)
                                     : check_multicast(names.transport);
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
    report_silence(place, check_path, outcome);
  } else if (group->senders < group->senders_wanted) {
    add_once(outcome.findings, error(cause::no_traffic,
                                     fmt::format("Only {} of {} senders were heard {}.", group->senders,
                                                 group->senders_wanted, place),
                                     check_path)
                                   .with("senders", group->senders));
  } else if (group->senders > 1 || group->unverified == 0) {  // A lone stock sender's flow shows it as loss.
    add_once(outcome.findings, too_few(plan_.count, place, group->promised,
                                       "Give both ends the same -C, and check that every sender ran."));
  }
}

}  // namespace cm
