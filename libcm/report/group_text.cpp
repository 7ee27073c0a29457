#include "report/group_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "core/text.hpp"
#include "report/text.hpp"

namespace cm {
namespace {

template <class Number>
void add_to(std::optional<Number>& sum, const std::optional<Number>& part) {
  if (part) sum = sum.value_or(0) + *part;
}

void add_counts(Flow& sum, const Flow& flow) {
  for (const auto count :
       {&Flow::sent, &Flow::received, &Flow::lost, &Flow::duplicated, &Flow::reordered, &Flow::corrupt,
        &Flow::unverified, &Flow::lost_in_receiver, &Flow::sent_before_join})
    add_to(sum.*count, flow.*count);
  sum.join_ms = std::max(sum.join_ms, flow.join_ms);
  sum.seconds = std::max(sum.seconds, flow.seconds);
  if (flow.rtt_us && (!sum.rtt_us || flow.rtt_us->p50 > sum.rtt_us->p50)) sum.rtt_us = flow.rtt_us;
}

// The rates are of all that moved, over the longest time that any flow took. A sum of the flows' own rates
// would count bursts that came one after another as if they had come together.
Flow sum_of(std::span<const Flow* const> flows) {
  Flow sum;
  double messages = 0;
  double bits = 0;
  bool are_steady = true;
  for (const Flow* flow : flows) {
    add_counts(sum, *flow);
    messages += flow->messages_per_second.value_or(0) * flow->seconds.value_or(0);
    bits += flow->bits_per_second.value_or(0) * flow->seconds.value_or(0);
    are_steady = are_steady && (flow->seconds || flow->received == 0U);
  }
  if (are_steady && sum.seconds >= 0.1) {
    sum.messages_per_second = messages / *sum.seconds;
    sum.bits_per_second = bits / *sum.seconds;
  }
  return sum;
}

// Larger is worse, and all zero is no trouble.
auto trouble_of(const Flow& flow) {
  const std::uint64_t odd =
      flow.feed ? flow.feed->malformed.value_or(0) + flow.feed->restarts.value_or(0) : 0;
  return std::tuple(flow.received == 0U, flow.lost.value_or(0) + flow.corrupt.value_or(0),
                    flow.duplicated.value_or(0) + flow.reordered.value_or(0) + flow.outages.size() + odd,
                    flow.sent_while_joining > 1U && flow.join_delay_ms > 250.0);
}

std::string exceptions_text(std::span<const Flow> flows, const std::function<bool(const Flow&)>& also = {}) {
  std::vector<const Flow*> troubled;
  for (const Flow& flow : flows) {
    if (trouble_of(flow) != decltype(trouble_of(flow))() || (also && also(flow))) troubled.push_back(&flow);
  }
  if (troubled.empty()) return "";
  std::ranges::stable_sort(troubled, std::greater(), [](const Flow* flow) { return trouble_of(*flow); });
  std::vector<Flow> shown;
  for (const Flow* flow : std::span(troubled).first(std::min(troubled.size(), most_rows_of_groups)))
    shown.push_back(*flow);
  return fmt::format("{} of {} had trouble{}:\n", troubled.size(), count_of(flows.size(), "flow"),
                     shown.size() < troubled.size()
                         ? fmt::format(". --json lists them all; the worst {} are", shown.size())
                         : "") +
         flow_table(shown);
}

std::string pairs_text(std::span<const FeedPair> pairs) {
  const auto line_of = [](const FeedPair& pair) {
    return fmt::format("A {} and B {}: sent {}, A lost {}, B lost {}, both lost {}\n", pair.a, pair.b,
                       pair.sent, pair.lost_a, pair.lost_b, pair.lost_both);
  };
  const bool are_many = pairs.size() > most_rows_of_groups;
  std::vector<FeedPair> shown(pairs.begin(), pairs.end());
  FeedPair sum{fmt::format("({} groups)", pairs.size()), "(their copies)"};
  for (const FeedPair& pair : pairs) {
    for (const auto count : {&FeedPair::sent, &FeedPair::lost_a, &FeedPair::lost_b, &FeedPair::lost_both})
      sum.*count += pair.*count;
  }
  if (are_many) {
    std::erase_if(shown, [](const FeedPair& pair) { return pair.lost_both == 0; });
    std::ranges::stable_sort(shown, std::greater(), &FeedPair::lost_both);
    shown.resize(std::min(shown.size(), most_rows_of_groups));
    shown.insert(shown.begin(), sum);
  }
  std::string text;
  for (const FeedPair& pair : shown) text += line_of(pair);
  return text;
}

}  // namespace

std::size_t count_groups(std::span<const Flow> flows) {
  std::set<std::string_view> groups;
  for (const Flow& flow : flows) {
    if (!flow.group.empty()) groups.insert(flow.group);
  }
  return groups.size();
}

std::string total_line(std::span<const Flow> flows) {
  std::vector<const Flow*> all;
  all.reserve(flows.size());
  for (const Flow& flow : flows) all.push_back(&flow);
  const Flow sum = sum_of(all);
  const bool has_one_size =
      std::ranges::all_of(flows, [&](const Flow& flow) { return flow.size == flows[0].size; });
  std::string text =
      fmt::format("total: {}, {}, ", count_of(count_groups(flows), "group"), count_of(flows.size(), "flow")) +
      flow_line({.sent = sum.sent,
                 .received = sum.received,
                 .lost = sum.lost,
                 .duplicated = sum.duplicated,
                 .reordered = sum.reordered,
                 .corrupt = sum.corrupt});
  if (sum.messages_per_second && has_one_size)
    text += fmt::format(", {} msg/s, {} Mbit/s", figure(*sum.messages_per_second),
                        figure(*sum.bits_per_second / 1e6));
  return text;
}

std::string many_groups_text(std::span<const Flow> flows) {
  std::map<std::tuple<std::string, std::string, std::uint32_t>, std::vector<const Flow*>> by_ends;
  for (const Flow& flow : flows)
    by_ends[{flow.from, flow.to == flow.group ? "" : flow.to, flow.size.value_or(0)}].push_back(&flow);
  std::vector<Flow> sums;
  for (const auto& [ends, parts] : by_ends) {
    std::set<std::string_view> groups;
    for (const Flow* part : parts) groups.insert(part->group);
    Flow& sum = sums.emplace_back(sum_of(parts));
    std::tie(sum.from, sum.to, std::ignore) = ends;
    sum.size = parts.front()->size;
    sum.group = count_of(groups.size(), "group");
  }
  constexpr std::size_t most_sums = 64;
  return (sums.size() <= most_sums ? flow_table(sums) : "") + exceptions_text(flows);
}

std::string feed_text(std::span<const Flow> flows, std::span<const FeedPair> pairs,
                      const Findings& findings) {
  const bool had_gap = std::ranges::count(findings, cause::outage, &Finding::cause) > 0;
  double longest = 0;
  for (const Flow& flow : flows) longest = std::max(longest, flow.feed ? flow.feed->longest_gap_ms : 0);
  const auto has_long_gap = [&](const Flow& flow) {
    return had_gap && flow.feed && flow.feed->longest_gap_ms > longest / 2;
  };
  return (flows.size() > most_rows_of_groups ? exceptions_text(flows, has_long_gap) : flow_table(flows)) +
         pairs_text(pairs);
}

}  // namespace cm
