// One endpoint's part in one trial, over all its passes.
#pragma once

#include <functional>
#include <memory>

#include "core/time.hpp"
#include "mesh/protocol.hpp"

namespace cm {

/// Collects what an endpoint says of its peers, and keeps the details that the leader asked for.
class SheetWriter {
 public:
  enum class Side { Incoming, Outgoing };

  SheetWriter(const control::Summarize& terms, std::uint32_t position, std::uint32_t endpoints)
      : terms_(terms), position_(position), endpoints_(endpoints) {}

  void add(Side side, std::uint32_t peer, const std::vector<Symptom>& symptoms,
           const std::function<Detail()>& detail = {}) {
    const bool incoming = side == Side::Incoming;
    for (const Symptom symptom : symptoms)
      (incoming ? senders_ : receivers_)[static_cast<std::size_t>(symptom)].add(peer);
    const std::uint32_t distance =
        (incoming ? position_ + endpoints_ - peer : peer + endpoints_ - position_) % endpoints_;
    const bool listed = distance <= terms_.reach || (!symptoms.empty() && failing_++ < terms_.most_failing);
    if (listed && detail) (incoming ? sheet_.incoming : sheet_.outgoing).push_back({peer, detail()});
  }

  control::Sheet finish() && {
    for (std::size_t at = 0; at < symptom_count; ++at)
      sheet_.symptoms.push_back({senders_[at].ranges(), receivers_[at].ranges()});
    return std::move(sheet_);
  }

 private:
  control::Summarize terms_;
  std::uint32_t position_;
  std::uint32_t endpoints_;
  std::array<IndexSet, symptom_count> senders_;
  std::array<IndexSet, symptom_count> receivers_;
  std::uint32_t failing_ = 0;
  control::Sheet sheet_;
};

class Examiner {
 public:
  virtual ~Examiner() = default;

  /// `to` starts after this endpoint, so that all do not turn to the same peer at once.
  virtual void begin(const control::Pass& pass, std::vector<std::uint32_t> to,
                     std::vector<std::uint32_t> from) = 0;
  /// Does what is due. Returns when to call again, or `never` once all is sent.
  virtual TimePoint advance(TimePoint now) = 0;
  /// Whether waiting could still change what `end` says.
  virtual bool awaits_more() const = 0;
  /// `max_loss` is a share, from 0 to 1.
  virtual control::Standing end(double max_loss) = 0;
  virtual void summarize(SheetWriter& sheet) const = 0;
};

class Prober;
class Connector;

/// How many probes arrive, and in what state.
std::unique_ptr<Examiner> examine_delivery(Prober& prober);
/// The largest datagram that arrives.
std::unique_ptr<Examiner> examine_sizes(Prober& prober);
/// Whether an RC connection can be made and used.
std::unique_ptr<Examiner> examine_connections(Connector& connector);

}  // namespace cm
