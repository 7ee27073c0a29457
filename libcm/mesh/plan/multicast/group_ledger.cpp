#include "mesh/plan/multicast/group_ledger.hpp"

namespace cm {

bool PairGroups::add(const Terms& terms, IndexSet sent, const IndexSet& heard,
                     const control::SenderCount& count) {
  sent &= meant_;
  IndexSet got = heard;
  got &= sent;
  const bool is_news = got.count_in(missing()) > 0;
  const bool is_full = terms.kind == GroupPass::Full || terms.kind == GroupPass::Steady;
  tried_ |= sent;
  heard_ |= got;
  IndexSet known = sent;
  known &= heard_;
  // Where no full-size datagram passes, their absence says nothing of the membership.
  if (!terms.overflowed && (!is_full || full_.arrived + count.arrived > 0)) silent_ |= known;
  silent_ -= got;
  if (terms.kind == GroupPass::Search || terms.kind == GroupPass::Timed) return is_news;

  Counts& counts = is_full ? full_ : small_;
  const std::uint64_t due = known.size() * terms.count;
  const std::uint64_t lost = due - std::min(due, count.arrived);
  counts.sent += due;
  counts.sent_in_vain += (sent.size() - known.size()) * terms.count;
  counts.arrived += due - lost;
  counts.corrupt += count.corrupt;
  counts.duplicated += count.duplicated;
  counts.reordered += count.reordered;
  if (terms.overflowed) counts.overrun += lost;
  if (lost > 0) ++(terms.overflowed ? counts.overrun_passes : counts.lossy_passes);
  if (terms.kind == GroupPass::Steady) {
    counts.steady_sent += due;
    (terms.overflowed ? counts.steady_overrun : counts.steady_lost) += lost;
  }
  lost_in_latest_ = lost > 0;
  return is_news;
}

IndexSet PairGroups::carried() const {
  IndexSet groups = heard_;
  return groups -= silent_;
}

IndexSet PairGroups::missing() const {
  IndexSet groups = tried_;
  return groups -= carried();
}

std::vector<Symptom> PairGroups::symptoms_of(const Counts& counts, double max_loss) const {
  const auto is_too_much = [&](std::uint64_t lost, std::uint64_t sent) {
    return static_cast<double>(lost) > max_loss * static_cast<double>(sent);
  };
  std::vector<Symptom> symptoms;
  // What groups that have stopped took along is no second fault.
  if (const std::uint64_t lost = counts.sent - counts.arrived - counts.overrun; lost > 0 && silent_.empty()) {
    const bool is_lossy = (counts.lossy_passes >= 2 && is_too_much(lost, counts.sent)) ||
                          is_too_much(counts.steady_lost, counts.steady_sent);
    symptoms.push_back(is_lossy ? Symptom::Lossy : Symptom::Missed);
  }
  if (counts.overrun_passes >= 2 || is_too_much(counts.steady_overrun, counts.steady_sent))
    symptoms.push_back(Symptom::Overrun);
  if (counts.corrupt > 0) symptoms.push_back(Symptom::Corrupt);
  if (counts.duplicated > 0) symptoms.push_back(Symptom::Duplicated);
  if (counts.reordered > 0) symptoms.push_back(Symptom::Reordered);
  return symptoms;
}

void PairGroups::report(std::pair<std::uint32_t, std::uint32_t> pair, bool full, bool expires,
                        double max_loss, TrialResult& result) const {
  const Counts& counts = full ? full_ : small_;
  if (counts.sent + (full ? 0 : counts.sent_in_vain) == 0) return;
  const auto [from, to] = pair;
  result.tested.add(from, to);
  const bool is_blocked = full ? counts.arrived + counts.overrun == 0 && !carried().empty() : heard_.empty();
  if (is_blocked) {
    result[Symptom::Blocked].add(from, to);
  } else {
    for (const Symptom symptom : symptoms_of(counts, max_loss)) result[symptom].add(from, to);
  }
  if (!full && has_stopped() && (expires || carried().empty())) result[Symptom::Stopped].add(from, to);
  // The share that a lossy pair loses is of the groups that it carries.
  const std::uint64_t sent = counts.sent + (counts.lossy_passes == 0 ? counts.sent_in_vain : 0);
  Flow& flow = result.details[pair].flow;
  flow = {.sent = sent,
          .received = counts.arrived - std::min(counts.arrived, counts.corrupt),
          .lost = sent - counts.arrived,
          .duplicated = counts.duplicated,
          .reordered = counts.reordered,
          .corrupt = counts.corrupt};
  if (counts.overrun > 0) flow.lost_in_receiver = counts.overrun;
  if (!full) flow.rtt_us = round_trips_;
}

}  // namespace cm
