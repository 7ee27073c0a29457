// One endpoint's part in one trial, over all its passes.
#pragma once

#include <memory>

#include "core/time.hpp"
#include "mesh/member/report_writer.hpp"

namespace cm {

class TrialTask {
 public:
  /// What is known when a pass ends.
  struct Ending {
    static Ending of(const control::Collect& terms, std::uint32_t rail, std::uint32_t endpoints, double began,
                     double ended) {
      Ending ending{terms.max_loss_ppm / 1e6, {}, began, ended};
      for (const control::Shortfall& shortfall : terms.shortfalls) {
        if (shortfall.rail != rail) continue;
        IndexSet::from_ranges(shortfall.peers, endpoints).for_each([&](std::uint32_t sender) {
          ending.shortfalls[sender] = shortfall.sent;
        });
      }
      return ending;
    }

    double max_loss = 0;                                ///< A share, from 0 to 1.
    std::map<std::uint32_t, std::uint32_t> shortfalls;  ///< What these senders sent, in place of the count.
    double began = 0;                                   ///< Seconds since the roster came.
    double ended = 0;
    TimePoint epoch;  ///< When the roster came.
  };

  virtual ~TrialTask() = default;

  /// `to` starts after this endpoint, so that all do not turn to the same peer at once.
  virtual void begin(const control::Pass& pass, std::vector<std::uint32_t> to,
                     std::vector<std::uint32_t> from) = 0;
  /// Does what is due. Returns when to call again, or `never` once all is sent.
  virtual TimePoint advance(TimePoint now) = 0;
  /// The receivers that were sent less than the pass's count, by what they were sent.
  virtual std::map<std::uint32_t, IndexSet> shortfalls() { return {}; }
  /// Whether waiting could still change what `end` says.
  virtual bool awaits_more(const Ending& /*ending*/) { return false; }
  virtual control::PassResult end(const Ending& ending) = 0;
  virtual void summarize(ReportWriter& report) const = 0;
};

class PortProber;
class Connector;

/// How many probes arrive, and in what state.
std::unique_ptr<TrialTask> make_delivery_task(PortProber& prober);
/// The largest datagram that arrives.
std::unique_ptr<TrialTask> make_size_task(PortProber& prober);
/// Whether an RC connection can be made and used.
std::unique_ptr<TrialTask> make_connection_task(Connector& connector);

}  // namespace cm
