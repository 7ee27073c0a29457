// What one endpoint says of its peers in one trial.
#pragma once

#include <functional>

#include "mesh/control/messages.hpp"

namespace cm {

/// Collects what an endpoint says of its peers, and keeps the details that the leader asked for.
class ReportWriter {
 public:
  enum class Side { Incoming, Outgoing };

  ReportWriter(const control::Summarize& terms, std::uint32_t position, std::uint32_t endpoints)
      : terms_(terms), position_(position), endpoints_(endpoints) {}

  void add(Side side, std::uint32_t peer, const std::vector<Symptom>& symptoms,
           const std::function<Detail()>& detail = {}) {
    const bool incoming = side == Side::Incoming;
    for (const Symptom symptom : symptoms)
      (incoming ? senders_ : receivers_)[static_cast<std::size_t>(symptom)].add(peer);
    const std::uint32_t distance =
        (incoming ? position_ + endpoints_ - peer : peer + endpoints_ - position_) % endpoints_;
    const bool listed = distance <= terms_.reach || (!symptoms.empty() && failing_++ < terms_.most_failing);
    if (listed && detail) (incoming ? report_.incoming : report_.outgoing).push_back({peer, detail()});
  }

  bool is_for_first_release() const { return !terms_.only_news; }

  control::TrialReport finish() && {
    for (std::size_t at = 0; at < symptom_count; ++at)
      report_.symptoms.push_back({senders_[at].ranges(), receivers_[at].ranges()});
    return std::move(report_);
  }

 private:
  control::Summarize terms_;
  std::uint32_t position_;
  std::uint32_t endpoints_;
  std::array<IndexSet, symptom_count> senders_;
  std::array<IndexSet, symptom_count> receivers_;
  std::uint32_t failing_ = 0;
  control::TrialReport report_;
};

}  // namespace cm
