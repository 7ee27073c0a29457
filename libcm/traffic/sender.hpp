// Sends numbered datagrams to one or more destinations, and confirms every one.
#pragma once

#include "traffic/known_receivers.hpp"
#include "traffic/pacer.hpp"
#include "traffic/plan.hpp"

namespace cm {

struct Sending {
  TrafficPlan plan;
  /// The names of destinations 0, 1 and so on. Empty for unicast, which goes to `peer`.
  std::vector<std::string> groups;
  Destination peer = 0;
  bool peer_reports = false;        ///< The unicast peer is one of ours.
  std::optional<std::uint8_t> tos;  ///< The class that the user gave this end.
  bool reports_each_group = false;  ///< Otherwise a flow adds up all of them.
};

class Sender final : public Task {
 public:
  explicit Sender(Sending sending);

  /// Receives too, so it needs the QP to itself.
  Need take_turn(Channel& channel, TimePoint now) override;
  /// For a QP that a `Receiver` reads, which passes on the replies.
  Need send(Channel& channel, TimePoint now);
  void take_reply(const Packet& packet, const Origin& origin, TimePoint now);

  void resume(TimePoint now) override;
  Totals totals() const override;
  void report(const Names& names, Outcome& outcome) const override;

  bool has_sent_all() const { return phase_ > Phase::Confirming; }
  const KnownReceivers& receivers() const { return receivers_; }

 private:
  enum class Phase { Starting, Calling, Sending, Confirming, Ending, Parting, Flushing, Done };

  /// One size of a sweep, or all of a plain run.
  struct Step {
    std::uint32_t size = 0;
    TimePoint began;
    TimePoint last_sent;
    TimePoint ended;
    std::vector<std::uint64_t> sequences;  ///< For each stream.
    std::uint64_t issued = 0;              ///< Sequence numbers used, on all streams.
    std::uint64_t unsent = 0;              ///< Those that failed, or fell in an outage.
    std::uint64_t echoes = 0;
    std::uint64_t goal = 0;
  };

  void enter(Phase phase, TimePoint now);
  void begin_step(TimePoint now);
  Need call(Channel& channel, TimePoint now);
  Need send_data(Channel& channel, TimePoint now);
  Need send_batch(Channel& channel, std::uint64_t most, TimePoint stamp, TimePoint now);
  Need give_up(TimePoint now);
  Need confirm_step(Channel& channel, TimePoint now);
  Need end(Channel& channel, TimePoint now);
  Need send_round(Channel& channel, Kind kind, std::uint8_t flags, Duration pause, TimePoint now);
  Need await_sends(Channel& channel, TimePoint now);
  Header header_for(Kind kind, std::size_t stream) const;
  Destination destination_of(std::size_t stream) const;
  Flow flow_of(const Step& step, const Names& names) const;
  void add_own_flows(std::span<const Flow> sent, Outcome& outcome) const;
  std::optional<Finding> lag_of(const Step& step, const Flow& flow) const;

  const Sending sending_;
  const TrafficPlan& plan_ = sending_.plan;
  const std::size_t streams_;
  const std::uint8_t last_step_;
  const bool takes_reports_;
  const Duration spread_;
  const std::uint32_t first_stream_;
  KnownReceivers receivers_;

  std::optional<Marking> marking_;
  Phase phase_ = Phase::Starting;
  TimePoint phase_began_;
  std::vector<Step> steps_;
  std::optional<Pacer> pacer_;
  std::size_t cursor_ = 0;  ///< The stream that is served next.
  std::uint64_t rounds_ = 0;
  TimePoint next_round_;

  TimePoint next_echo_;
  std::optional<std::uint32_t> awaited_echo_;
  TimePoint echo_deadline_;
  TimePoint last_reply_;
  std::uint64_t missed_echoes_ = 0;  ///< Asked for since the last one came.
  bool gave_up_ = false;

  std::uint64_t failed_before_step_ = 0;
  std::uint64_t finished_sends_ = 0;
  TimePoint last_progress_;
  std::optional<Finding> send_problem_;
};

}  // namespace cm
