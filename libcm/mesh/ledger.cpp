#include "mesh/ledger.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "mesh/probe.hpp"

namespace cm {

void PassCount::add(std::uint64_t sequence, bool intact) {
  using Arrival = SequenceWindow::Arrival;
  if (!intact) ++corrupt_;
  const Arrival arrival = window_.add(sequence);
  if (arrival == Arrival::Duplicate || arrival == Arrival::Late) return;
  FlowCount& flow = flows_[flow_of(sequence, salt_, static_cast<std::uint32_t>(flows_.size()))];
  ++flow.arrived;
  if (sequence < flow.next) ++reordered_;
  flow.next = std::max(flow.next, static_cast<std::uint32_t>(sequence + 1));
}

bool PairRecord::add(const PassCount& pass, const Terms& terms) {
  corrupt_ += pass.corrupt_;
  if (terms.sent == 0) return pass.corrupt_ > 0;
  const std::uint64_t arrived = std::min<std::uint64_t>(pass.arrived(), terms.sent);
  const std::uint64_t lost = terms.sent - arrived;
  sent_ += terms.sent;
  arrived_ += arrived;
  duplicated_ += pass.window_.duplicated();
  reordered_ += pass.reordered_;
  duplicating_passes_ += pass.window_.duplicated() > 0 ? 1 : 0;
  reordering_passes_ += pass.reordered_ > 0 ? 1 : 0;
  silent_passes_at_end_ = arrived == 0 ? silent_passes_at_end_ + 1 : 0;
  if (terms.overflowed) {
    overrun_ += lost;
    overrun_passes_ += lost > 0 ? 1 : 0;
  } else if (lost > 0) {
    ++lossy_passes_;
    lost_in_soak_ = lost_in_soak_ || terms.soak;
    // Only lossy passes are counted by QP, so a healthy pair keeps nothing.
    const auto flows = static_cast<std::uint32_t>(pass.flows_.size());
    std::vector<std::uint32_t> sent(flows);
    for (std::uint32_t sequence = 0; sequence < terms.sent; ++sequence)
      ++sent[flow_of(sequence, pass.salt_, flows)];
    flows_.resize(flows);
    for (std::uint32_t flow = 0; flow < flows; ++flow) {
      flows_[flow].sent += sent[flow];
      flows_[flow].lost += sent[flow] - std::min(sent[flow], pass.flows_[flow].arrived);
    }
  }
  return lost + pass.window_.duplicated() + pass.reordered_ + pass.corrupt_ > 0;
}

// Pearson's test of whether all QPs lose alike, at eight standard deviations.
bool PairRecord::is_uneven() const {
  double sent = 0;
  double lost = 0;
  for (const FlowRecord& flow : flows_) {
    sent += static_cast<double>(flow.sent);
    lost += static_cast<double>(flow.lost);
  }
  if (lost == sent || std::none_of(flows_.begin(), flows_.end(), std::mem_fn(&FlowRecord::is_bad)))
    return false;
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
  if (is_silent()) {
    symptoms.push_back(Symptom::Blocked);
  } else if (silent_passes_at_end_ >= 2) {
    symptoms.push_back(Symptom::Stopped);
  } else if (lossy_passes_ >= 2 || lost_in_soak_) {
    const bool uneven = is_uneven();
    if (uneven) symptoms.push_back(Symptom::Uneven);
    // Beside QPs that are wholly dead, loss on the others is a second fault.
    std::uint64_t lost = sent_ - arrived_ - overrun_;
    for (const FlowRecord& flow : flows_) {
      if (uneven && flow.is_bad()) lost = flow.lost == flow.sent ? lost - std::min(lost, flow.lost) : 0;
    }
    if (lost > (uneven ? 2U : 0U) && static_cast<double>(lost) > max_loss * static_cast<double>(sent_))
      symptoms.push_back(Symptom::Lossy);
  }
  if (overrun_passes_ >= 3) symptoms.push_back(Symptom::Overrun);
  if (duplicating_passes_ >= 2) symptoms.push_back(Symptom::Duplicated);
  if (reordering_passes_ >= 2) symptoms.push_back(Symptom::Reordered);
  if (corrupt_ > 0) symptoms.push_back(Symptom::Corrupt);
  return symptoms;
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
                 .unverified = 0};
  if (overrun_ > 0) detail.flow.lost_in_receiver = overrun_;
  if (is_uneven()) {
    detail.qps = static_cast<std::uint32_t>(flows_.size());
    detail.bad_qps = static_cast<std::uint32_t>(
        std::count_if(flows_.begin(), flows_.end(), std::mem_fn(&FlowRecord::is_bad)));
  }
  return detail;
}

}  // namespace cm
