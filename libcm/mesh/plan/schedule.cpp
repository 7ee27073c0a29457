#include "mesh/plan/schedule.hpp"

#include <algorithm>

#include "mesh/control/messages.hpp"

namespace cm {
namespace {

// Probes that one endpoint sends or takes in a pass, however many peers share them. The first fits a receive
// queue, so a receiver that stalls loses none.
constexpr std::uint32_t first_budget = 1000;
constexpr std::uint32_t full_size_budget = 600;
constexpr std::uint32_t retest_budget = 4000;
constexpr std::uint32_t most_retests = 4;
// Only a pass with something missing waits this long. On a busy host a probe may be that late.
constexpr Duration grace = 700ms;
constexpr Duration short_grace = 300ms;

// In a multicast pass every receiver hears every sender.
std::uint32_t load_of(const Trial& trial, const PairSet& pairs) {
  if (trial.carrier != Carrier::Multicast) return std::max(pairs.widest_row(), pairs.reversed().widest_row());
  std::uint32_t senders = 0;
  for (std::uint32_t from = 0; from < pairs.endpoints(); ++from) senders += pairs.from(from).empty() ? 0 : 1;
  return senders;
}

// So few pairs at each endpoint that each gets many probes on every QP, however large the fabric is. The
// controls show whether the fault follows the endpoint.
PairSet focus_on(const PairSet& doubtful, const PairSet& pairs) {
  constexpr std::uint32_t most_an_endpoint = 16;
  const std::uint32_t size = pairs.endpoints();
  PairSet chosen(size);
  std::vector<std::uint32_t> sending(size);
  std::vector<std::uint32_t> receiving(size);
  // In laps, so that the first senders do not take all the places at a receiver.
  for (std::uint32_t most = 1; most <= most_an_endpoint; most *= 2) {
    for (std::uint32_t from = 0; from < size; ++from) {
      const std::vector<std::uint32_t> receivers = doubtful.from(from).list();
      const std::size_t start = std::size_t{from} * 37 + receivers.size() * most / 7;
      for (std::size_t at = 0; at < receivers.size() && sending[from] < most; ++at) {
        const std::uint32_t to = receivers[(start + at) % receivers.size()];
        if (receiving[to] == most_an_endpoint || chosen.has(from, to)) continue;
        chosen.add(from, to);
        ++sending[from];
        ++receiving[to];
      }
    }
  }
  return controls_for(chosen, pairs) | controls_for(chosen.reversed(), pairs.reversed()).reversed() | chosen;
}

}  // namespace

PairSet controls_for(const PairSet& senders, const PairSet& pairs) {
  constexpr std::size_t spread = 7;
  PairSet controls(pairs.endpoints());
  for (std::uint32_t from = 0; from < pairs.endpoints(); ++from) {
    if (senders.from(from).empty()) continue;
    std::vector<std::uint32_t> partners = pairs.from(from).list();
    if (partners.empty()) continue;
    std::rotate(partners.begin(), std::upper_bound(partners.begin(), partners.end(), from), partners.end());
    for (std::size_t step = 0; step <= spread; ++step)
      controls.add(from, partners[step * (partners.size() - 1) / spread]);
  }
  return controls;
}

TrialSchedule::TrialSchedule(const Trial& trial, PairSet pairs, Effort effort, std::uint32_t flows,
                             PairSet known)
    : trial_(trial),
      pairs_(std::move(pairs)),
      effort_(effort),
      flows_(flows),
      known_(std::move(known)),
      doubts_(pairs_.endpoints()),
      retested_(pairs_.endpoints()) {}

std::optional<PassOrder> TrialSchedule::order_for(PairSet pairs, std::uint32_t budget, std::uint32_t least,
                                                  std::uint32_t most) const {
  if (pairs.empty()) return std::nullopt;
  const std::uint32_t load = load_of(trial_, pairs);
  const std::uint32_t count = std::clamp(budget / load, least, std::min(most, control::most_probes_a_pair));
  const bool judges_loss = effort_ != Effort::Glance && trial_.counts_probes();
  return PassOrder{trial_, std::move(pairs), load, count / 2 * 2,
                   judges_loss || retests_ > 0 ? grace : short_grace};
}

std::optional<PassOrder> TrialSchedule::next(const IndexSet& able) {
  while (first_passes_ < (effort_ >= Effort::Thorough ? 2U : 1U)) {
    ++first_passes_;
    if (std::optional<PassOrder> order = first_pass(able)) return order;
  }
  return retests_ < most_retests && effort_ != Effort::Timing ? retest(able) : std::nullopt;
}

std::optional<PassOrder> TrialSchedule::first_pass(const IndexSet& able) const {
  PairSet pairs = pairs_.among(able) - doubts_.silent;
  if (effort_ == Effort::Glance) return order_for(std::move(pairs), first_budget, 4, 8);
  if (effort_ == Effort::Timing) return order_for(std::move(pairs), first_budget, 8, 16);
  if (effort_ == Effort::Thorough) return order_for(std::move(pairs), first_budget, 4, first_budget);
  if (!trial_.full) return order_for(std::move(pairs), first_budget, 4, std::max(128U, 4 * flows_));
  const bool is_unicast = trial_.carrier != Carrier::Multicast;
  return order_for(std::move(pairs), is_unicast ? full_size_budget : full_size_budget / 4, 2,
                   full_size_budget);
}

std::optional<PassOrder> TrialSchedule::retest(const IndexSet& able) {
  const bool is_first = retests_++ == 0;
  if (effort_ == Effort::Glance || !trial_.counts_probes()) {
    retests_ = most_retests;
    return order_for((effort_ == Effort::Glance ? doubts_.silent : doubts_.doubtful).among(able),
                     first_budget, 8, 16);
  }
  const PairSet heard = pairs_.among(able) - doubts_.silent;
  PairSet open = doubts_.doubtful & heard;
  // The first retest is short, and settles a gross fault. The others are for one that shows only now and
  // then.
  if (!is_first) open = (std::move(open) & retested_) - doubts_.settled - known_;
  if (retests_ > 2 && latest_was_clean_) return std::nullopt;
  const PairSet chosen = focus_on(open, heard);
  retested_ = std::move(retested_) | chosen;
  const PairSet pairs = is_first && !soaked_ ? chosen | doubts_.silent.among(able) : chosen;
  return order_for(pairs, trial_.full ? retest_budget / 2 : retest_budget, 16,
                   is_first ? std::max(16 * flows_, 256U) : control::most_probes_a_pair);
}

std::optional<PassOrder> TrialSchedule::next_of_soak(const IndexSet& able) {
  if (!std::exchange(soaked_, true)) doubts_.doubtful = PairSet(pairs_.endpoints());
  retests_ = 0;
  std::optional<PassOrder> order = order_for(pairs_.among(able) - doubts_.silent, first_budget, 2, 128);
  if (order) order->soak = true;
  return order;
}

void TrialSchedule::take(const PassOrder& order, const Doubts& answers) {
  const auto renew = [&](PairSet& all, const PairSet& latest) {
    all = (std::move(all) - order.pairs) | (latest & order.pairs);
  };
  const PairSet doubtful = answers.doubtful & order.pairs;
  latest_was_clean_ = doubtful.empty();
  // A count keeps the doubt of every pass, where a new search or connection replaces the last.
  doubts_.doubtful = trial_.counts_probes() ? std::move(doubts_.doubtful) | doubtful
                                            : (std::move(doubts_.doubtful) - order.pairs) | doubtful;
  renew(doubts_.silent, answers.silent);
  renew(doubts_.losing, answers.losing);
  renew(doubts_.settled, answers.settled);
}

}  // namespace cm
