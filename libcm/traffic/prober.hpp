// One port's probes of one kind: it sends to many peers from many QPs, counts what arrives, and echoes some.
#pragma once

#include <functional>
#include <map>

#include "traffic/probe_count.hpp"
#include "traffic/probe_sender.hpp"
#include "traffic/pulse_watch.hpp"

namespace cm {

/// Takes a watch's probes, whose streams outlast any one roster and so any one prober.
class BeatListener {
 public:
  virtual ~BeatListener() = default;
  virtual void take_beat(const Header& header, bool intact, const Origin& origin, TimePoint now) = 0;
  virtual void note_overflow() = 0;
};

/// It runs on the node that takes the probes, and is never done.
class Prober final : public Task {
 public:
  struct Echo {
    std::uint32_t peer;
    std::uint32_t size;
    Duration round_trip;
  };

  Prober(ProbePaths& paths, const ProbeIdentity& identity) : paths_(paths), self_(identity) {}

  /// From now on it counts this pass and the next, whose probes may arrive before it begins here.
  /// `run` is that of the peers' series.
  void begin_pass(std::uint32_t pass, std::uint8_t tos, std::function<void(const Echo&)> on_echo,
                  std::uint32_t run = 2);
  /// Its pump must then be woken.
  void send(ProbeSeries series) { sender_.start(std::move(series), pass_, tos_); }
  void stop_sending() { sender_.stop(); }
  std::optional<TimePoint> sends_until() const { return sender_.sends_until(); }
  const ProbeSeries& series() const { return sender_.series(); }

  /// Sends pulses to these peers, in and between passes, until it is given others or none.
  void pulse_to(std::span<const std::uint32_t> peers, TimePoint now);
  PulseWatch& pulse_watch() { return watch_; }

  /// Answers a probe of this run, which may have come by another node.
  void echo(const Header& probe, std::uint32_t size, TimePoint arrival);
  /// `listener` must outlive it.
  void pass_beats_to(BeatListener& listener) { beats_ = &listener; }

  /// What has come from `sender` in this pass.
  ProbeCount count_from(std::uint32_t sender);
  std::uint64_t arrived_from(std::uint32_t sender) const;
  /// Takes in all that has arrived by now, and says whether the queue was ever full since the last call.
  bool drain(Channel* channel);

  Need take_turn(Channel& channel, TimePoint now) override;
  Totals totals() const override;
  /// Whoever runs the passes reads the counts.
  void report(const Names& /*names*/, Outcome& /*outcome*/) const override {}

 private:
  Need receive(Channel& channel);
  void take(const Channel& channel, const Message& message, TimePoint now);
  FlowOrder order_of(std::uint32_t from, std::uint32_t to, std::uint32_t pass, std::uint32_t flows) const;

  ProbePaths& paths_;
  const ProbeIdentity self_;

  std::uint32_t pass_ = 0;
  std::uint8_t tos_ = 0;
  std::uint32_t run_ = 2;
  std::function<void(const Echo&)> on_echo_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, ProbeCount> counts_;  ///< By pass and sender.
  bool overflowed_ = false;

  ProbeSender sender_{paths_, self_};
  ProbeSender pulses_{paths_, self_};
  std::map<std::uint32_t, std::uint32_t> pulses_sent_;  ///< To each peer, in earlier series.
  PulseWatch watch_;
  BeatListener* beats_ = nullptr;
};

}  // namespace cm
