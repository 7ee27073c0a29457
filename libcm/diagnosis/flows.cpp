#include "diagnosis/flows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "core/cause.hpp"
#include "core/group_list.hpp"
#include "core/text.hpp"

namespace cm {
namespace {

std::uint64_t offered(const Flow& flow) {
  return flow.sent.value_or(flow.received.value_or(0) + flow.lost.value_or(0));
}

double percent_lost(const Flow& flow) {
  return flow.lost.value_or(0) == 0
             ? 0
             : 100.0 * static_cast<double>(*flow.lost) / static_cast<double>(offered(flow));
}

// A flood shows how much the receiver can take. What it cannot is no fault of the fabric.
double percent_at_fault(const Flow& flow) {
  const std::uint64_t lost = flow.lost.value_or(0);
  const std::uint64_t excused =
      flow.is_flood && flow.received > 0U ? std::min(flow.lost_in_receiver.value_or(0), lost) : 0;
  return lost == excused ? 0
                         : 100.0 * static_cast<double>(lost - excused) / static_cast<double>(offered(flow));
}

// The flows that have some of one trouble.
class Affected {
 public:
  Affected(std::span<const Flow> flows, const std::function<double(const Flow&)>& amount) {
    std::set<std::string> troubled;
    std::set<std::string> all;
    for (const Flow& flow : flows) {
      names_groups_ = names_groups_ || flow.feed || flow.group != flows[0].group;
      if (flow.kind == FlowKind::Multicast) all.insert(flow.to);
      if (amount(flow) <= 0) continue;
      if (flow.kind == FlowKind::Multicast) troubled.insert(flow.to);
      if (const auto group = Address::parse(flow.group)) groups_.push_back(*group);
      if (count_++ == 0 || amount(flow) > amount(*worst_)) worst_ = &flow;
    }
    // Receivers stand out only beside others that are well.
    if (troubled.size() < all.size()) suspects_.assign(troubled.begin(), troubled.end());
  }

  explicit operator bool() const { return count_ > 0; }
  const Flow* operator->() const { return worst_; }
  const Flow& operator*() const { return *worst_; }
  const std::vector<std::string>& suspects() const { return suspects_; }

  /// Adds the groups, where there is more than one to choose from.
  Finding with_groups(Finding finding) const {
    if (names_groups_ && !groups_.empty()) finding.evidence.push_back({"groups", ranges_of(groups_, 16)});
    return finding;
  }

  /// `what` happened to the worst flow.
  std::string sentence(const std::string& what) const {
    return fmt::format("From {} to {}{}, {}{}.", worst_->from, worst_->to,
                       worst_->feed ? " on " + worst_->group : "", what,
                       count_ > 1 ? fmt::format(" (the worst of {} such flows)", count_) : "");
  }

 private:
  std::size_t count_ = 0;
  const Flow* worst_ = nullptr;
  std::vector<std::string> suspects_;
  std::vector<Address> groups_;
  bool names_groups_ = false;
};

Finding loss_finding(const Affected& lossy, double max_loss, bool infiniband) {
  const std::uint64_t lost = *lossy->lost;
  const std::uint64_t overrun = lossy->lost_in_receiver.value_or(0);
  std::uint64_t in_outages = 0;
  for (const Outage& outage : lossy->outages) in_outages += outage.lost.value_or(0);
  const bool fails = percent_at_fault(*lossy) > max_loss;
  std::string what = fmt::format("{} of {} ({:.3g}%) {} lost", lost, count_of(offered(*lossy), "message"),
                                 percent_lost(*lossy), lost == 1 ? "was" : "were");
  if (overrun > 0)
    what += fmt::format(", {} of them while the receive queue was full",
                        overrun == lost ? "all" : std::to_string(overrun));
  if (!fails) {
    what += percent_lost(*lossy) > max_loss ? ". The sender had no --rate, so this is the receiver's limit"
                                            : fmt::format(", within --max-loss {:g}", max_loss);
  }
  const char* fix =
      infiniband
          ? "Read the error and discard counters of the ports on the path with ibqueryerrors; `fabcheck "
            "mesh` shows where."
          : "Read the error and discard counters of the ports on the path; `fabcheck mesh` shows where.";
  if (overrun > lost / 2 && lossy->feed) {
    fix = "The listener fell behind: raise --rx-depth, and under ip net.core.rmem_max; or use --threads.";
  } else if (overrun > lost / 2) {
    fix =
        "The receiver fell behind: raise its --rx-depth (and its memlock limit, or under ip "
        "net.core.rmem_max), or lower --rate.";
  } else if (in_outages > lost / 2) {
    fix = "Most were lost while nothing arrived at all: find what happened at the time of each outage.";
  } else if (lossy->kind == FlowKind::Multicast &&
             lossy->lost_at_start > std::max<std::uint64_t>(lost / 2, 1)) {
    fix =
        "They were the first that were sent, so the network had probably not yet acted on the join. Give the "
        "sender "
        "--receivers, or a longer --settle.";
  } else if (lossy->feed && percent_lost(*lossy) > 60) {
    fix =
        "Check the field that --feed names, and its byte order: the number must rise by one with each "
        "packet.";
  } else if (lossy->feed) {
    fix =
        "Listen nearer to the sender, to see whether they ever left it; then read the error and discard "
        "counters "
        "of the ports in between.";
  } else if (!lossy->received) {
    fix = "They never left this host: check its link.";
  } else if (!lossy->sent) {
    fix =
        "Check that the sender has the same -C. A stock mckey sender often exits with sends still queued; "
        "else "
        "`fabcheck mesh` shows where they are lost.";
  }
  Draft finding = (fails ? error : warning)(overrun == lost ? cause::receiver_overrun : cause::loss,
                                            lossy.sentence(what), fix)
                      .with("lost", lost)
                      .with("percent", percent_lost(*lossy))
                      .on(lossy.suspects());
  if (overrun == lost) finding.confidence = Confidence::Likely;
  return lossy.with_groups(std::move(finding));
}

// In milliseconds. At a low rate, a long wait for the first datagram is no delay of the join.
double join_delay(const Flow& flow) {
  constexpr double unremarkable = 250;
  return flow.sent_while_joining > 1U && flow.join_delay_ms > unremarkable ? *flow.join_delay_ms : 0;
}

// A switch may take a second. What passes the receiver by after that weighs as loss does.
Finding slow_join_finding(const Affected& slow, double max_loss, bool infiniband) {
  constexpr double allowance = 1000;
  const double delay = *slow->join_delay_ms;
  const double missed = static_cast<double>(*slow->sent_while_joining) * std::max(1 - allowance / delay, 0.0);
  const bool fails = 100 * missed > max_loss * (missed + static_cast<double>(offered(*slow)));
  return slow.with_groups(
      (fails ? error : warning)(
          cause::slow_join,
          slow.sentence(fmt::format(
              "the first datagram came {:.0f} ms after the join, and about {} passed by meanwhile", delay,
              *slow->sent_while_joining)),
          infiniband ? "Look at the load and the log of the subnet manager, which programs the switches for "
                       "each join."
                     : advice_for(cause::slow_join))
          .with("join_delay_ms", delay));
}

// In a sweep, a flow's sizes follow each other. If from one of them on nothing arrives, that is no chance
// loss.
void find_size_limit(std::span<const Flow> flows, bool infiniband, Findings& findings) {
  const auto same_sweep = [](const Flow& smaller, const Flow& larger) {
    return std::tie(smaller.from, smaller.to, smaller.group, smaller.qp) ==
               std::tie(larger.from, larger.to, larger.group, larger.qp) &&
           smaller.size && larger.size.value_or(UINT32_MAX) > *smaller.size;
  };
  for (std::size_t last = 0; last + 1 < flows.size(); ++last) {
    const Flow& passed = flows[last];
    if (passed.received.value_or(0) == 0 || percent_lost(passed) > 50) continue;
    std::size_t end = last + 1;
    const auto goes_on = [&] { return end < flows.size() && same_sweep(flows[end - 1], flows[end]); };
    while (goes_on() && flows[end].received == 0U && flows[end].lost > 0U) ++end;
    if (end == last + 1 || goes_on()) continue;
    findings.push_back(
        error(cause::path_mtu,
              fmt::format("From {} to {}, datagrams of {} bytes arrive, and none of the larger sizes.",
                          passed.from, passed.to, *passed.size),
              infiniband ? "Raise the MTU of the links on the way, which ibtracert lists; `fabcheck mesh` "
                           "finds the port."
                         : "Raise the MTU of the switch ports on the way; `fabcheck mesh` finds the port and "
                           "the exact "
                           "size.")
            .with("largest_delivered", *passed.size)
            .likely());
    return;
  }
}

double longest_outage(const Flow& flow) {
  double longest = 0;
  for (const Outage& outage : flow.outages) longest = std::max(longest, outage.length_seconds);
  return longest;
}

}  // namespace

void assign_adapter_drops(std::span<Flow> flows, const std::string& receiver, std::uint64_t drops) {
  const auto is_inbound = [&](const Flow& flow) {
    return flow.to == receiver && flow.received && flow.lost > 0U;
  };
  for (const Flow& flow : flows)
    drops -= is_inbound(flow) ? std::min(drops, flow.lost_in_receiver.value_or(0)) : 0;
  for (Flow& flow : flows) {
    const std::uint64_t known = flow.lost_in_receiver.value_or(0);
    const std::uint64_t more =
        is_inbound(flow) ? std::min(drops, *flow.lost - std::min(*flow.lost, known)) : 0;
    if (more > 0) flow.lost_in_receiver = known + more;
    drops -= more;
  }
}

Findings judge_flows(std::span<const Flow> flows, double max_loss, std::optional<Transport> transport) {
  const bool infiniband = transport == Transport::InfiniBand;
  const auto with = [&](std::optional<std::uint64_t> Flow::*count) {
    return Affected(flows,
                    [count](const Flow& flow) { return static_cast<double>((flow.*count).value_or(0)); });
  };
  Findings findings;
  if (const Affected damaged = with(&Flow::corrupt)) {
    findings.push_back(error(cause::corruption,
                             damaged.sentence(count_of(*damaged->corrupt, "message") + " arrived damaged"),
                             fix_for_corruption)
                           .with("corrupt", *damaged->corrupt)
                           .on(damaged.suspects()));
  }
  if (max_loss < 100) find_size_limit(flows, infiniband, findings);
  const Affected at_fault(flows, percent_at_fault);
  if (const Affected lossy = at_fault ? at_fault : Affected(flows, percent_lost))
    findings.push_back(loss_finding(lossy, max_loss, infiniband));
  if (const Affected slow(flows, join_delay); slow)
    findings.push_back(slow_join_finding(slow, max_loss, infiniband));
  if (const Affected broken(flows, longest_outage); broken) {
    findings.push_back(warning(
        cause::outage,
        broken.sentence(fmt::format("there {} {}, the longest {:.2f} s",
                                    broken->outages.size() == 1 ? "was" : "were",
                                    count_of(broken->outages.size(), "outage"), longest_outage(*broken))),
        advice_for(cause::outage, transport)));
  }
  if (const Affected repeated = with(&Flow::duplicated)) {
    findings.push_back(warning(cause::duplication,
                               repeated.sentence(count_of(*repeated->duplicated, "duplicate") + " arrived"),
                               advice_for(cause::duplication, transport))
                           .with("duplicated", *repeated->duplicated)
                           .on(repeated.suspects()));
  }
  if (const Affected shuffled = with(&Flow::reordered)) {
    findings.push_back(
        warning(cause::reordering,
                shuffled.sentence(count_of(*shuffled->reordered, "message") + " arrived out of order"),
                fix_for_reordering)
            .with("reordered", *shuffled->reordered)
            .on(shuffled.suspects()));
  }
  return findings;
}

}  // namespace cm
