// One port's probes of one kind: it sends to many peers from many QPs, counts what arrives, and echoes some.
#pragma once

#include <functional>
#include <map>

#include "traffic/pacer.hpp"
#include "traffic/probe.hpp"
#include "traffic/probe_count.hpp"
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
  struct Target {
    std::uint32_t peer = 0;
    std::uint32_t size = probe_size;
    std::uint32_t first_sequence = 0;
    std::uint32_t sent = 0;  ///< Always the first so many: a target that misses a turn gets no more.
  };

  std::vector<Target> targets;
  std::uint32_t count = 1;        ///< For each target.
  double rate = 1;                ///< For all together.
  std::uint32_t run = 2;          ///< Longer runs go to the device as batches, and are that much faster.
  std::uint32_t echo_stride = 0;  ///< Every so many probes ask for an echo; 0 is none.
  TimePoint start;
};

/// It runs on the node that takes the probes, and is never done.
class Prober final : public Task {
 public:
  struct Identity {
    std::uint32_t token = 0;  ///< Of the run.
    std::uint32_t position = 0;
    bool sends_to_group = false;
  };
  struct Echo {
    std::uint32_t peer;
    std::uint32_t size;
    Duration round_trip;
  };

  Prober(ProbePaths& paths, const Identity& identity) : paths_(paths), self_(identity) {}

  /// From now on it counts this pass and the next, whose probes may arrive before it begins here.
  /// `run` is that of the peers' series.
  void begin_pass(std::uint32_t pass, std::uint8_t tos, std::function<void(const Echo&)> on_echo,
                  std::uint32_t run = 2);
  /// Its pump must then be woken.
  void send(ProbeSeries series);
  void stop_sending() { turn_ = turns_; }
  /// When the last probe is due. Nothing once all are sent, or given up.
  std::optional<TimePoint> sends_until() const;
  const ProbeSeries& series() const { return series_; }

  /// What has come from `sender` in this pass.
  ProbeCount count_from(std::uint32_t sender);
  std::uint64_t arrived_from(std::uint32_t sender) const;
  /// Takes in all that has arrived by now, and says whether the queue was ever full since the last call.
  bool drain(Channel* channel);

  Need take_turn(Channel& channel, TimePoint now) override { return receive(channel, now) | send_due(now); }
  Totals totals() const override { return totals_; }
  /// Whoever runs the passes reads the counts.
  void report(const Names& /*names*/, Outcome& /*outcome*/) const override {}

 private:
  Need send_due(TimePoint now);
  bool send_run(ProbeSeries::Target& target, std::uint32_t end, TimePoint now);
  Need receive(Channel& channel, TimePoint now);
  void take(const Packet& packet, std::uint32_t size, TimePoint now);
  void echo(const Header& probe, std::uint32_t size, TimePoint arrival);
  FlowOrder order_of(std::uint32_t from, std::uint32_t to, std::uint32_t pass, std::uint32_t flows) const;

  ProbePaths& paths_;
  const Identity self_;
  Totals totals_;

  std::uint32_t pass_ = 0;
  std::uint8_t tos_ = 0;
  std::uint32_t run_ = 2;
  std::function<void(const Echo&)> on_echo_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, ProbeCount> counts_;  ///< By pass and sender.
  bool overflowed_ = false;

  ProbeSeries series_;
  std::optional<Pacer> pacer_;  ///< Of turns.
  std::uint32_t turns_at_once_ = 1;
  std::uint64_t turn_ = 0;
  std::uint64_t turns_ = 0;
  std::optional<TimePoint> retry_time_;
  Duration stalled_{};
};

}  // namespace cm
