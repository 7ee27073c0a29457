#include "mesh/member/pair_record.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include <bit>
#include "traffic/pulse_watch.hpp"

namespace cm {
namespace {

constexpr std::size_t most_outages = 64;

bool is_long(const Outage& gap) {
  return gap.lost >= fewest_in_an_outage && gap.length_seconds >= shortest_outage_seconds;
}

std::uint64_t lost_in(const std::vector<Outage>& outages) {
  std::uint64_t lost = 0;
  for (const Outage& outage : outages) lost += outage.lost.value_or(0);
  return lost;
}

}  // namespace

bool PairRecord::add(const ProbeCount& pass, const Terms& terms) {
  corrupt_ += pass.corrupt();
  const std::uint64_t other_dscps = pass.dscps() & ~(std::uint64_t{1} << (terms.tos >> 2));
  if (terms.tos != 0 && other_dscps != 0) arrived_tos_ = std::countr_zero(other_dscps) << 2;
  if (terms.sent == 0) return pass.corrupt() > 0;
  const std::uint64_t arrived = std::min<std::uint64_t>(pass.window().distinct(), terms.sent);
  const std::uint64_t lost = terms.sent - arrived;
  sent_ += terms.sent;
  arrived_ += arrived;
  duplicated_ += pass.window().duplicated();
  reordered_ += pass.reordered();
  duplicating_passes_ += pass.window().duplicated() > 0 ? 1 : 0;
  reordering_passes_ += pass.reordered() > 0 ? 1 : 0;
  silent_passes_at_end_ = arrived == 0 ? silent_passes_at_end_ + 1 : 0;
  if (terms.overflowed) {
    overrun_ += lost;
    overrun_passes_ += lost > 0 ? 1 : 0;
  } else if (lost > 0) {
    ++lossy_passes_;
    lost_in_soak_ = lost_in_soak_ || terms.soak;
    count_by_flow(pass, terms.sent);
  }
  note_gaps(pass, terms);
  return lost + pass.window().duplicated() + pass.reordered() + pass.corrupt() > 0;
}

void PairRecord::add_timed_cut(const Outage& cut) {
  if (timed_cuts_.size() < most_outages) timed_cuts_.push_back(cut);
}

// Only lossy passes are counted by QP, so a healthy pair keeps nothing.
void PairRecord::count_by_flow(const ProbeCount& pass, std::uint32_t sent) {
  const FlowOrder& order = pass.order();
  std::vector<std::uint32_t> sent_by(order.flows);
  for (std::uint32_t sequence = 0; sequence < sent; ++sequence) ++sent_by[order.flow_of(sequence)];
  flows_.resize(order.flows);
  for (std::uint32_t flow = 0; flow < order.flows; ++flow) {
    flows_[flow].sent += sent_by[flow];
    flows_[flow].lost += sent_by[flow] - std::min(sent_by[flow], pass.arrived_by(flow));
  }
}

// A gap at the end of one pass goes on into the next.
void PairRecord::note_gaps(const ProbeCount& pass, const Terms& terms) {
  const auto close_gap = [&] {
    // A path that is slow to start, as after a join, was not cut.
    if (open_gap_ && is_long(*open_gap_) && has_started_ && long_gaps_.size() < most_outages)
      long_gaps_.push_back(*open_gap_);
    open_gap_.reset();
    has_started_ = true;
  };
  const auto add_gap = [&](std::uint64_t first, std::uint64_t end) {
    const double step = (terms.ended - terms.began) / terms.sent;
    if (first > 0) close_gap();
    if (!open_gap_) open_gap_ = {terms.began + step * static_cast<double>(first), 0, 0};
    open_gap_->length_seconds = terms.began + step * static_cast<double>(end) - open_gap_->start_seconds;
    open_gap_->lost = open_gap_->lost.value_or(0) + end - first;
  };
  if (terms.overflowed) return close_gap();
  for (const SequenceWindow::Gap& gap : pass.window().gaps()) {
    if (gap.first < terms.sent) add_gap(gap.first, std::min<std::uint64_t>(gap.end, terms.sent));
  }
  pass.window().next() < terms.sent ? add_gap(pass.window().next(), terms.sent) : close_gap();
}

// The long gaps that neither the pair's other loss nor its dead QPs would bring about by chance.
std::vector<Outage> PairRecord::outages() const {
  std::vector<Outage> gaps = long_gaps_;
  if (open_gap_ && is_long(*open_gap_)) gaps.push_back(*open_gap_);
  if (gaps.empty() || arrived_ == 0) return {};
  const auto other = static_cast<double>(sent_ - arrived_ - overrun_ - lost_in(gaps));
  const double other_rate = other / (other + static_cast<double>(arrived_));
  const std::uint64_t fewest = is_uneven() ? 4 * flows_.size() : 0;
  std::erase_if(gaps, [&](const Outage& gap) {
    return gap.lost < fewest || !is_beyond_chance(gap.lost.value_or(0), other_rate, sent_);
  });
  return gaps;
}

// Some QPs lose most of their probes, and by Pearson's test, at eight standard deviations, not all lose
// alike.
bool PairRecord::is_uneven() const {
  double sent = 0;
  double lost = 0;
  FlowRecord bad;
  for (const FlowRecord& flow : flows_) {
    sent += static_cast<double>(flow.sent);
    lost += static_cast<double>(flow.lost);
    if (flow.is_bad()) bad = {bad.sent + flow.sent, bad.lost + flow.lost};
  }
  // Of a few probes, a QP that loses a fifth may well lose half.
  const auto bad_sent = static_cast<double>(bad.sent);
  if (lost == sent || static_cast<double>(bad.lost) <= bad_sent / 2 + 1.4 * std::sqrt(bad_sent)) return false;
  const double rate = lost / sent;
  double statistic = 0;
  double freedom = -1;
  for (const FlowRecord& flow : flows_) {
    if (flow.sent == 0) continue;
    const double expected = rate * static_cast<double>(flow.sent);
    statistic += std::pow(static_cast<double>(flow.lost) - expected, 2) / (expected * (1 - rate));
    ++freedom;
  }
  return freedom > 0 && statistic > freedom + 8 * std::sqrt(2 * freedom);
}

std::vector<Symptom> PairRecord::symptoms(double max_loss) const {
  std::vector<Symptom> symptoms;
  if (sent_ == arrived_ && timed_cuts_.empty() && !arrived_tos_ && duplicated_ + reordered_ + corrupt_ == 0)
    return symptoms;
  const std::vector<Outage> cuts = outages();
  std::uint64_t lost = sent_ - arrived_ - overrun_ - lost_in(cuts);
  if (is_silent()) {
    symptoms.push_back(Symptom::Blocked);
  } else if (silent_passes_at_end_ >= 2 && open_gap_ && open_gap_->lost >= 2 * fewest_in_an_outage) {
    symptoms.push_back(Symptom::Stopped);
  } else {
    const bool repeats = lossy_passes_ >= 2 || lost_in_soak_;
    const bool uneven = repeats && is_uneven();
    if (uneven) symptoms.push_back(Symptom::Uneven);
    // Beside QPs that are wholly dead, loss on the others is a second fault.
    for (const FlowRecord& flow : flows_) {
      if (uneven && flow.is_bad()) lost = flow.lost == flow.sent ? lost - std::min(lost, flow.lost) : 0;
    }
    if (lost > (uneven ? 2U : 0U)) {
      const bool too_much = static_cast<double>(lost) > max_loss * static_cast<double>(sent_ - lost_in(cuts));
      symptoms.push_back(repeats && too_much ? Symptom::Lossy : Symptom::Missed);
    }
  }
  if (!cuts.empty() || !timed_cuts_.empty()) symptoms.push_back(Symptom::Outage);
  if (overrun_passes_ >= 3) symptoms.push_back(Symptom::Overrun);
  if (duplicating_passes_ >= 2) symptoms.push_back(Symptom::Duplicated);
  if (reordering_passes_ >= 2) symptoms.push_back(Symptom::Reordered);
  if (corrupt_ > 0) symptoms.push_back(Symptom::Corrupt);
  if (arrived_tos_) symptoms.push_back(Symptom::Rewritten);
  return symptoms;
}

bool PairRecord::is_settled(double max_loss) const {
  // Enough on each QP to tell whether they lose alike, and enough lost to put a figure on it.
  constexpr std::uint64_t enough = 8;
  const std::vector<Symptom> found = symptoms(max_loss);
  if (found.empty()) return false;
  if (found.front() == Symptom::Stopped || found.front() == Symptom::Uneven) return true;
  if (lossy_passes_ == 0) return true;
  return lossy_passes_ >= 2 && sent_ - arrived_ >= enough && sent_ >= enough * flows_.size();
}

Detail PairRecord::detail() const {
  Detail detail{{.corrupt = corrupt_}};
  if (sent_ == 0) return detail;
  detail.flow = {.sent = sent_,
                 .received = arrived_ - std::min(arrived_, corrupt_),
                 .lost = sent_ - arrived_,
                 .duplicated = duplicated_,
                 .reordered = reordered_,
                 .corrupt = corrupt_,
                 .unverified = 0,
                 .outages = timed_cuts_.empty() ? outages() : timed_cuts_};
  if (!timed_cuts_.empty() && open_gap_ && is_long(*open_gap_) && silent_passes_at_end_ >= 2)
    detail.flow.outages.push_back(*open_gap_);
  detail.flow.arrived_tos = arrived_tos_;
  if (overrun_ > 0) detail.flow.lost_in_receiver = overrun_;
  if (is_uneven()) {
    detail.qps = static_cast<std::uint32_t>(flows_.size());
    detail.bad_qps = static_cast<std::uint32_t>(
        std::count_if(flows_.begin(), flows_.end(), std::mem_fn(&FlowRecord::is_bad)));
  }
  return detail;
}

control::PassResult PairRecords::end_pass(const std::vector<std::uint32_t>& senders,
                                          const control::Pass& pass, const TrialTask::Ending& ending,
                                          bool overflowed,
                                          const std::function<ProbeCount(std::uint32_t)>& count_from) {
  max_loss_ = ending.max_loss;
  IndexSet doubtful;
  IndexSet silent;
  IndexSet losing;
  IndexSet settled;
  for (const std::uint32_t sender : senders) {
    const auto shortfall = ending.shortfalls.find(sender);
    const std::uint32_t sent =
        shortfall != ending.shortfalls.end() ? std::min(shortfall->second, pass.count) : pass.count;
    PairRecord& record = records_[sender];
    if (record.add(count_from(sender),
                   {sent, pass.soak, overflowed, ending.began, ending.ended, pass.trial.tos}))
      doubtful.add(sender);
    if (record.is_silent()) silent.add(sender);
    const std::vector<Symptom> symptoms = record.symptoms(max_loss_);
    if (symptoms.empty()) continue;
    if (symptoms.front() <= Symptom::Uneven) losing.add(sender);
    if (record.is_settled(max_loss_)) settled.add(sender);
  }
  return {.doubtful = {.senders = doubtful.ranges()},
          .silent = {.senders = silent.ranges()},
          .losing = {.senders = losing.ranges()},
          .settled = {.senders = settled.ranges()}};
}

void PairRecords::summarize(ReportWriter& report) const {
  for (const auto& entry : records_) {
    std::vector<Symptom> symptoms = entry.second.symptoms(max_loss_);
    // A first release knows no outages, and must not pass a run that had one.
    if (report.is_for_first_release() && std::ranges::count(symptoms, Symptom::Outage) > 0)
      symptoms.push_back(Symptom::Lossy);
    report.add(ReportWriter::Side::Incoming, entry.first, symptoms, [&] { return entry.second.detail(); });
  }
}

}  // namespace cm
