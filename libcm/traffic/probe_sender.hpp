// Sends one series of probes to many peers from many QPs, at a steady rate, and knows what it could not send.
#pragma once

#include <map>

#include "traffic/pacer.hpp"
#include "traffic/probe.hpp"
#include "traffic/task.hpp"

namespace cm {

/// The ways between a prober and its peers, which it knows by number.
class ProbePaths {
 public:
  struct Path {
    Channel& channel;
    Destination destination;
  };

  virtual ~ProbePaths() = default;
  virtual std::uint32_t own_flows() const = 0;
  /// How many QPs `peer` sends from. Nothing if no traffic may be taken from it.
  virtual std::optional<std::uint32_t> flows_of(std::uint32_t peer) = 0;
  /// Nothing if this QP cannot send there now.
  virtual std::optional<Path> path_to(std::uint32_t peer, std::uint32_t flow, std::uint8_t tos) = 0;
};

/// Probes to send. The targets take turns, `run` probes at a time.
struct ProbeSeries {
  /// One probe in each turn until it is stopped, with no retry. A target may miss a turn.
  static constexpr std::uint32_t endless = UINT32_MAX;

  struct Target {
    std::uint32_t peer = 0;
    std::uint32_t size = probe_size;
    std::uint32_t first_sequence = 0;
    std::uint32_t sent = 0;  ///< Always the first so many: a target that misses a turn gets no more.
  };

  std::vector<Target> targets;
  std::uint32_t count = 1;        ///< For each target, or `endless`.
  double rate = 1;                ///< For all together.
  std::uint32_t run = 2;          ///< Longer runs go to the device as batches, and are that much faster.
  std::uint32_t echo_stride = 0;  ///< Every so many probes ask for an echo; 0 is none.
  TimePoint start;
  /// How much it catches up after a stall. A burst could overrun the receivers, and most passes may as well
  /// take longer.
  Duration most_lag = 2ms;
};

struct ProbeIdentity {
  std::uint32_t token = 0;  ///< Of the run.
  std::uint32_t position = 0;
  bool sends_to_group = false;
};

class ProbeSender {
 public:
  ProbeSender(ProbePaths& paths, const ProbeIdentity& identity) : paths_(paths), self_(identity) {}

  void start(ProbeSeries series, std::uint32_t pass, std::uint8_t tos);
  void stop();
  /// When the last probe is due. Nothing once all are sent, or given up.
  std::optional<TimePoint> sends_until() const;
  const ProbeSeries& series() const { return series_; }
  Need send_due(TimePoint now);

 private:
  bool send_run(ProbeSeries::Target& target, std::uint32_t end, TimePoint now);
  Need push_held(TimePoint now);

  ProbePaths& paths_;
  const ProbeIdentity self_;
  ProbeSeries series_;
  std::uint32_t pass_ = 0;
  std::uint8_t tos_ = 0;
  Pacer pacer_{{}, 1, 1};  ///< Of turns.
  std::uint32_t turns_at_once_ = 1;
  std::uint64_t turn_ = 0;
  std::uint64_t turns_ = 0;
  TimePoint retry_time_;
  Duration stalled_{};
  /// A peer and a flow for each channel that may still hold probes. The keys are never followed.
  std::map<const Channel*, std::pair<std::uint32_t, std::uint32_t>> held_;
  std::optional<TimePoint> held_until_;
};

}  // namespace cm
