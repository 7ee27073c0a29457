// How many probes arrive, in what state, and how soon.
#include "core/mtu.hpp"
#include "mesh/member/pair_record.hpp"
#include "mesh/member/port_prober.hpp"
#include "traffic/histogram.hpp"

namespace cm {
namespace {

class Delivery final : public TrialTask {
 public:
  explicit Delivery(PortProber& prober) : prober_(prober) {}

  void begin(const control::Pass& pass, std::vector<std::uint32_t> to,
             std::vector<std::uint32_t> from) override {
    prober_.begin_pass(pass,
                       [this](const Prober::Echo& echo) { round_trips_[echo.peer].add(echo.round_trip); });
    pass_ = pass;
    to_ = std::move(to);
    from_.clear();
    complete_ = 0;
    for (const std::uint32_t sender : from)
      prober_.is_allowed(sender) ? from_.push_back(sender) : ignored_.add(sender);
    prober_.send(is_multicast() ? series_to_group() : series_to_peers());
    if (pass.soak && has_pulses()) prober_->pulse_to(peers_to_pulse(), Clock::now());
  }

  TimePoint advance(TimePoint now) override { return prober_.sending_until(now); }

  std::map<std::uint32_t, IndexSet> shortfalls() override {
    std::map<std::uint32_t, IndexSet> shortfalls;
    for (std::size_t at = 0; at < to_.size(); ++at) {
      if (sent_to(at) < pass_.count) shortfalls[sent_to(at)].add(to_[at]);
    }
    return shortfalls;
  }

  bool awaits_more(const Ending& ending) override {
    for (; complete_ < from_.size(); ++complete_) {
      const auto shortfall = ending.shortfalls.find(from_[complete_]);
      const std::uint32_t sent = shortfall != ending.shortfalls.end() ? shortfall->second : pass_.count;
      if (prober_->arrived_from(from_[complete_]) < sent) return true;
    }
    return false;
  }

  control::PassResult end(const Ending& ending) override {
    const bool overflowed = prober_.drain();
    prober_.note_refused_sends();
    for (const PulseWatch::Cut& cut :
         has_pulses() ? prober_->pulse_watch().take_cuts() : std::vector<PulseWatch::Cut>()) {
      records_.add_timed_cut(cut.sender, {to_seconds(cut.last_heard - ending.epoch),
                                          to_seconds(cut.heard_again - cut.last_heard)});
    }
    control::PassResult result = records_.end_pass(
        from_, pass_, ending, overflowed, [&](std::uint32_t sender) { return prober_->count_from(sender); });
    if (pass_.trial.by_flow && !overflowed)
      std::ranges::transform(from_, std::back_inserter(result.flows),
                             [&](std::uint32_t sender) { return counts_by_flow(sender); });
    const bool refused = prober_.has_refused_sends();
    IndexSet unsent;
    for (std::size_t at = 0; at < to_.size(); ++at) {
      (sent_to(at) > 0 ? reached_ : unsent).add(to_[at]);
      if (prober_.is_unreachable(to_[at]) || refused) unreachable_.add(to_[at]);
    }
    unsent -= reached_;
    unsent_ |= unsent;
    result.doubtful.receivers = result.silent.receivers = unsent.ranges();
    return result;
  }

  void summarize(ReportWriter& report) const override {
    using Side = ReportWriter::Side;
    records_.summarize(report);
    reached_.for_each([&](std::uint32_t peer) {
      Detail detail;
      const std::vector<Symptom> symptoms = prober_.describe_path(peer, pass_.trial.tos, detail.flow);
      const auto trips = round_trips_.find(peer);
      if (trips == round_trips_.end() && !detail.flow.sl) return;
      report.add(Side::Outgoing, peer, symptoms, [&] {
        if (trips != round_trips_.end()) detail.flow.rtt_us = round_trips_with_least(trips->second);
        return detail;
      });
    });
    ignored_.for_each([&](std::uint32_t peer) { report.add(Side::Incoming, peer, {Symptom::Skipped}); });
    unsent_.for_each([&](std::uint32_t peer) {
      if (!reached_.has(peer))
        report.add(Side::Outgoing, peer, {unreachable_.has(peer) ? Symptom::Blocked : Symptom::Skipped});
    });
  }

 private:
  bool is_multicast() const { return pass_.trial.carrier == Carrier::Multicast; }
  std::uint32_t sent_to(std::size_t at) { return prober_->series().targets[is_multicast() ? 0 : at].sent; }

  bool has_pulses() const { return pass_.trial == Trial{pass_.trial.carrier} && !is_multicast(); }

  control::FlowCounts counts_by_flow(std::uint32_t sender) {
    const ProbeCount count = prober_->count_from(sender);
    control::FlowCounts counts{sender, count.hop_limit()};
    for (std::uint32_t flow = 0; flow < count.order().flows; ++flow) {
      counts.arrived.push_back(count.arrived_by(flow));
      counts.damaged.push_back(count.damaged_by(flow));
    }
    return counts;
  }

  // All peers of a small mesh, and some spread over a large one.
  std::vector<std::uint32_t> peers_to_pulse() const {
    const std::size_t count = std::min<std::size_t>(to_.size(), most_pulsed_peers);
    std::vector<std::uint32_t> peers;
    for (std::size_t at = 0; at < count; ++at) {
      if (const std::uint32_t peer = to_[at * to_.size() / count]; reached_.has(peer)) peers.push_back(peer);
    }
    return peers;
  }

  ProbeSeries series_to_group() const {
    ProbeSeries series{.count = pass_.count, .rate = static_cast<double>(pass_.rate), .start = Clock::now()};
    if (to_.empty()) return series;
    series.targets = {{.size = pass_.trial.full ? std::max(pass_.size, probe_size) : probe_size}};
    // Senders to one group take turns.
    series.start += from_seconds(2.0 / pass_.rate) * (to_.front() * 37 % 64) / 64;
    return series;
  }

  ProbeSeries series_to_peers() {
    ProbeSeries series{.count = pass_.count,
                       .rate = static_cast<double>(pass_.rate),
                       .echo_stride = pass_.trial.timed ? 1 : std::clamp(pass_.count / 16 * 2, 4U, 16U),
                       .start = Clock::now()};
    for (const std::uint32_t peer : to_) {
      // Loopback allows 64 KiB, of which a socket holds only a few.
      const bool full = pass_.trial.full && prober_.is_allowed(peer);
      series.targets.push_back(
          {peer, full ? std::min(prober_.largest_size(peer), largest_rdma_mtu) : probe_size});
    }
    return series;
  }

  PortProber& prober_;
  PairRecords records_;
  std::map<std::uint32_t, Histogram> round_trips_;
  IndexSet ignored_;      ///< Senders that this host's list does not allow.
  IndexSet reached_;      ///< Receivers that some probe was sent to.
  IndexSet unsent_;       ///< Receivers that a whole pass was not sent to,
  IndexSet unreachable_;  ///< and those of them that the kernel could not find, or refused to send to.

  control::Pass pass_;
  std::vector<std::uint32_t> to_;
  std::vector<std::uint32_t> from_;
  std::size_t complete_ = 0;  ///< How many of `from_` are known to have all arrived.
};

}  // namespace

std::unique_ptr<TrialTask> make_delivery_task(PortProber& prober) {
  return std::make_unique<Delivery>(prober);
}

}  // namespace cm
