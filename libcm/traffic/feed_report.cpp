// What a listener says of a feed: a flow for each group and source, and one finding for each kind of trouble.
#include <fmt/format.h>

#include "core/text.hpp"
#include "traffic/feed_listener.hpp"
#include "traffic/tally.hpp"

namespace cm {
namespace {

// The groups that have one trouble, and the words for the worst.
class TroubledGroups {
 public:
  void note(const FeedGroup& group, double amount, Finding finding) {
    groups_.push_back(group.address);
    if (groups_.size() > 1 && amount <= amount_) return;
    amount_ = amount;
    worst_ = std::move(finding);
  }

  void add_to(Findings& findings) const {
    if (groups_.empty()) return;
    Finding& finding = findings.emplace_back(worst_);
    if (groups_.size() > 1)
      finding.message += fmt::format(" That is the worst of {} such cases.", groups_.size());
    finding.evidence.push_back({"groups", ranges_of(groups_, 16)});
  }

 private:
  std::vector<Address> groups_;
  double amount_ = 0;
  Finding worst_;
};

Finding unreadable(const FeedGroup& group, const FeedFormat& format, std::uint64_t malformed,
                   std::uint64_t packets) {
  const bool is_wrong = 2 * malformed > packets;
  return (is_wrong ? error : warning)(
             is_wrong ? cause::parameter_mismatch : cause::foreign_traffic,
             fmt::format(
                 "On {}, {} of {} did not fit --feed {}: too short, or with a header or a number that "
                 "belongs to no stream.",
                 group.name, malformed, count_of(packets, "packet"), format.text()),
             is_wrong ? "Check the offset, the width and the byte order, or use --feed raw. The number must "
                        "rise by "
                        "one with each packet."
                      : "Look for another program that sends to this group and port.")
      .with("malformed", malformed);
}

Finding late_start(const FeedGroup& group, Duration delay, bool fails) {
  const double milliseconds = to_seconds(delay) * 1000;
  return (fails ? error : warning)(
             cause::slow_join,
             fmt::format("The first packet on {} came {:.0f} ms after the join.", group.name, milliseconds),
             "If the sender was already sending, a switch or a router is slow to act on joins. If it was "
             "not, give --wait.")
      .with("join_delay_ms", milliseconds)
      .likely();
}

}  // namespace

struct FeedListener::Troubles {
  std::vector<Address> silent;
  TroubledGroups silent_source, gap, wrong_format, malformed, restart, late, crowded;
};

void FeedListener::report(const Names& names, Outcome& outcome) const {
  Troubles troubles;
  for (const Group& group : groups_) {
    const std::size_t first = outcome.flows.size();
    for (const auto& [key, source] : group.sources) outcome.flows.push_back(flow_of(group, source));
    if (group.others) outcome.flows.push_back(flow_of(group, *group.others));
    examine(group, std::span(outcome.flows).subspan(first), troubles);
    if (group.sources.empty()) outcome.flows.push_back({.received = 0});
    for (Flow& flow : std::span(outcome.flows).subspan(first)) {
      flow.kind = FlowKind::Multicast;
      flow.to = names.local;
      flow.group = group.asked.name;
      if (group.asked.port != 0) flow.group_port = group.asked.port;
    }
  }
  report_troubles(troubles, names, outcome.findings);
}

Flow FeedListener::flow_of(const Group& group, const Source& source) const {
  const bool is_sum = &source == group.others.get();
  Cadence cadence = source.cadence;
  // A source may hand over to another. The silence at the end is that of the last.
  if (done_ && !overran_at_tail_ && cadence.last == group.cadence.last) cadence.note_silence_until(end_);
  FeedFigures figures{.packets = cadence.packets,
                      .bytes = source.bytes,
                      .first_packet_ms = std::max(to_seconds(cadence.first - joined_), 0.0) * 1000,
                      .longest_gap_ms = to_seconds(cadence.longest_gap) * 1000,
                      .largest_burst = source.bursts.largest(),
                      .largest_packet = source.largest};
  Flow flow{.from = is_sum ? "others" : source.origin.sender.host_text(), .received = cadence.packets};
  if (!is_sum && source.origin.tos != 0) flow.tos = source.origin.tos;
  if (!is_sum && source.origin.hop_limit != 0) figures.ttl = source.origin.hop_limit;
  set_rate(flow, cadence.packets - source.first_packets, cadence.last - cadence.first);
  if (flow.seconds)
    flow.bits_per_second = 8 * static_cast<double>(source.bytes - source.first_bytes) / *flow.seconds;
  if (plan_.format.is_numbered() && !is_sum) {
    const FeedSequence::Summary numbers = source.numbers.summary();
    const NumberCounts& counts = numbers.counts;
    flow.sent = counts.received + counts.lost;
    flow.received = counts.received;
    flow.lost = counts.lost;
    flow.duplicated = counts.duplicated;
    flow.reordered = counts.reordered;
    if (counts.lost > 0) flow.lost_in_receiver = counts.lost_in_receiver;
    figures.malformed = source.malformed + counts.garbled;
    figures.restarts = static_cast<std::uint32_t>(std::min<std::uint64_t>(numbers.restarts, UINT32_MAX));
  }
  flow.feed = figures;
  return flow;
}

Duration FeedListener::gap_allowed(const Cadence& cadence) const {
  if (plan_.max_gap) return *plan_.max_gap;
  if (cadence.packets < 3) return 1s;
  // The gap that is being judged must not excuse itself.
  const bool is_inside = cadence.longest_gap_began < cadence.last;
  const Duration flowing = cadence.last - cadence.first - (is_inside ? cadence.longest_gap : Duration());
  return std::max<Duration>(1s,
                            10 * flowing / static_cast<std::int64_t>(cadence.packets - (is_inside ? 2 : 1)));
}

void FeedListener::examine(const Group& group, std::span<const Flow> flows, Troubles& troubles) const {
  const FeedGroup& asked = group.asked;
  if (flows.empty()) {
    if (done_) troubles.silent.push_back(asked.address);
    return;
  }
  for (const Address& source : asked.sources) {
    if (!done_ || group.sources.contains({source.gid(), 0})) continue;
    troubles.silent_source.note(
        asked, 0,
        error(cause::no_traffic,
              fmt::format("Nothing arrived from {} on {}, though other sources were heard.", source.text(),
                          asked.name),
              "Check that it is sending, and that the routers have a way back to it.")
            .with("source", source.text()));
  }

  Cadence cadence = group.cadence;
  if (done_ && !overran_at_tail_) cadence.note_silence_until(end_);
  const double gap = to_seconds(cadence.longest_gap);
  const Duration allowed = gap_allowed(cadence);
  if (cadence.longest_gap > allowed) {
    const double start = std::max(to_seconds(cadence.longest_gap_began - joined_), 0.0);
    Draft finding =
        error(cause::outage,
              fmt::format(
                  "{} {} for {:.2f} s, from {:.2f} s after the join{}; {:.3g} s are allowed.", asked.name,
                  overran_ ? "was not heard, while this host dropped packets," : "was silent", gap, start,
                  cadence.longest_gap_began == cadence.last ? " to the end" : "", to_seconds(allowed)),
              "Look at that time in the logs of the sender and the switches. A feed that stops after a few "
              "minutes "
              "has lost its membership for want of a querier. If it may pause, raise --max-gap.")
            .with("start_seconds", start)
            .with("length_seconds", gap);
    if (overran_) finding.confidence = Confidence::Likely;
    troubles.gap.note(asked, gap, std::move(finding));
  }
  if (const Duration delay = cadence.first - joined_;
      !plan_.wait && delay > std::max<Duration>(250ms, allowed / 4))
    troubles.late.note(asked, to_seconds(delay),
                       late_start(asked, delay, delay > std::max<Duration>(5s, allowed)));

  std::uint64_t malformed = 0;
  for (const Flow& flow : flows) {
    malformed += flow.feed->malformed.value_or(0);
    if (flow.feed->restarts.value_or(0) == 0) continue;
    troubles.restart.note(
        asked, *flow.feed->restarts,
        warning(cause::peer_lost,
                fmt::format(
                    "On {}, the numbers from {} began again {}. What was lost just then cannot be counted.",
                    asked.name, flow.from, count_of(*flow.feed->restarts, "time")),
                "Read the sender's log for a restart or a failover.")
            .with("restarts", *flow.feed->restarts));
  }
  if (2 * malformed <= cadence.packets &&
      std::ranges::all_of(flows, [](const Flow& flow) { return flow.received == 0U; })) {
    troubles.wrong_format.note(
        asked, 0,
        error(cause::parameter_mismatch, fmt::format("{} carries RTCP, and no RTP.", asked.name),
              "The data is usually on the even port below: try that with --port."));
  } else if (malformed > 0) {
    Finding finding = unreadable(asked, plan_.format, malformed, cadence.packets);
    TroubledGroups& kind = finding.severity == Severity::Error ? troubles.wrong_format : troubles.malformed;
    kind.note(asked, static_cast<double>(malformed), std::move(finding));
  }
  if (group.others) {
    troubles.crowded.note(asked, static_cast<double>(group.others->cadence.packets),
                          warning(cause::untested,
                                  fmt::format("{} has more than {}. The {} of the rest are summed as "
                                              "\"others\", and their numbers are not followed.",
                                              asked.name, count_of(group.sources.size(), "source"),
                                              count_of(group.others->cadence.packets, "packet")),
                                  "Name the sources that matter with --source."));
  }
}

void FeedListener::report_troubles(const Troubles& troubles, const Names& names, Findings& findings) const {
  if (!troubles.silent.empty()) {
    findings.push_back(error(cause::no_traffic,
                             fmt::format("Nothing arrived on {} within {:.3g} s.", ranges_of(troubles.silent),
                                         to_seconds(end_ - joined_)),
                             names.transport == Transport::Ip
                                 ? "Check the group, --port and that the sender is on, and that the switches "
                                   "pass multicast (IGMP "
                                   "snooping needs a querier)."
                                 : "This run listened for RDMA datagrams: a feed of UDP needs -P ip. "
                                   "Otherwise check the group, the "
                                   "partition and that the sender is on.")
                           .with("silent_groups", troubles.silent.size())
                           .with("groups", ranges_of(troubles.silent, 16)));
  }
  // Numbers show what a full queue cost, except at the end.
  if (overran_at_tail_ || (overran_ && !plan_.format.is_numbered())) {
    findings.push_back((plan_.tolerates_loss ? warning : error)(
        cause::receiver_overrun, "This host's receive queue was full, so some of the feed was not counted.",
        "Raise --rx-depth, and under ip net.core.rmem_max; or spread the groups over --threads."));
  }
  for (const TroubledGroups* kind :
       {&troubles.silent_source, &troubles.wrong_format, &troubles.gap, &troubles.restart,
        &troubles.malformed, &troubles.late, &troubles.crowded})
    kind->add_to(findings);
}

}  // namespace cm
