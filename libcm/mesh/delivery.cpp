#include "core/mtu.hpp"
#include "mesh/examiner.hpp"
#include "mesh/prober.hpp"
#include "traffic/histogram.hpp"

namespace cm {
namespace {

constexpr Duration tick = 2ms;
// How long a pass waits in all for room in its send queues. Then what does not fit is lost.
constexpr Duration longest_stall = 3s;
constexpr std::uint32_t probes_for_an_echo = 4;

// The latest few round trips, and the longest of all. A histogram for each of thousands of peers is too
// large.
class Samples {
 public:
  void add(Duration sample) {
    constexpr std::size_t most = 256;
    if (kept_.size() < most) kept_.emplace_back();
    kept_[count_++ % most] = sample;
    longest_ = std::max(longest_, sample);
  }

  RoundTrips round_trips() const {
    Histogram histogram;
    for (const Duration sample : kept_) histogram.add(sample);
    const RoundTrips all = *histogram.round_trips();
    return {.p50 = all.p50,
            .p99 = all.p99,
            .max = std::max(all.max, to_seconds(longest_) * 1e6),
            .samples = all.samples};
  }

 private:
  std::vector<Duration> kept_;
  std::size_t count_ = 0;
  Duration longest_{};
};

class Delivery final : public Examiner {
 public:
  explicit Delivery(Prober& prober) : prober_(prober) {}

  void begin(const control::Pass& pass, std::vector<std::uint32_t> to,
             std::vector<std::uint32_t> from) override {
    prober_.begin_pass(pass,
                       [this](const Prober::Echo& echo) { round_trips_[echo.peer].add(echo.round_trip); });
    multicast_ = pass.trial.carrier == Carrier::Multicast;
    full_ = pass.trial.full;
    to_ = std::move(to);
    from_.clear();
    for (const std::uint32_t sender : from)
      prober_.is_allowed(sender) ? from_.push_back(sender) : ignored_.add(sender);
    terms_ = {pass.count, pass.soak};
    rate_ = pass.rate;
    sent_ = 0;
    complete_ = 0;
    stalled_ = {};
    // Senders to one group take turns.
    const std::size_t turn = multicast_ && !to_.empty() ? to_.front() * 37 % 64 : 0;
    next_ = Clock::now() + from_seconds(2.0 / rate_) * turn / 64;
  }

  // It never catches up after a stall: a burst could overrun the receivers, and a pass may as well take
  // longer.
  TimePoint advance(TimePoint now) override {
    const std::uint64_t destinations = multicast_ ? std::min<std::size_t>(to_.size(), 1) : to_.size();
    const std::uint64_t total = destinations * terms_.sent;
    if (sent_ < total && now < next_) return next_;
    const std::uint64_t batch = 2 * std::max<std::uint64_t>(rate_ / (1s / tick) / 2, 1);
    for (const std::uint64_t end = std::min(sent_ + batch, total); sent_ < end; ++sent_) {
      if (send(sent_ / 2 % destinations, sent_ / 2 / destinations * 2 + sent_ % 2) ||
          stalled_ >= longest_stall)
        continue;
      stalled_ += tick;
      return next_ = now + tick;
    }
    return sent_ == total ? never : next_ = now + from_seconds(static_cast<double>(batch) / rate_);
  }

  bool awaits_more() const override {
    while (complete_ < from_.size() && prober_.arrived_from(from_[complete_]) >= terms_.sent) ++complete_;
    return complete_ < from_.size();
  }

  control::Standing end(double max_loss) override {
    max_loss_ = max_loss;
    prober_.read_inboxes();
    terms_.overflowed = prober_.overflowed();
    IndexSet doubtful;
    IndexSet silent;
    IndexSet losing;
    for (const std::uint32_t sender : from_) {
      PairRecord& record = records_[sender];
      if (record.add(prober_.count_from(sender), terms_)) doubtful.add(sender);
      if (record.is_silent()) silent.add(sender);
      const std::vector<Symptom> symptoms = record.symptoms(max_loss);
      if (!symptoms.empty() && symptoms.front() <= Symptom::Uneven) losing.add(sender);
    }
    from_.clear();
    return {.doubtful = {.senders = doubtful.ranges()},
            .silent = {.senders = silent.ranges()},
            .losing = {.senders = losing.ranges()}};
  }

  void summarize(SheetWriter& sheet) const override {
    using Side = SheetWriter::Side;
    for (const auto& entry : records_) {
      sheet.add(Side::Incoming, entry.first, entry.second.symptoms(max_loss_),
                [&] { return entry.second.detail(); });
    }
    for (const auto& entry : round_trips_) {
      sheet.add(Side::Outgoing, entry.first, {},
                [&] { return Detail{{.rtt_us = entry.second.round_trips()}}; });
    }
    ignored_.for_each([&](std::uint32_t peer) { sheet.add(Side::Incoming, peer, {Symptom::Skipped}); });
    skipped_.for_each([&](std::uint32_t peer) { sheet.add(Side::Outgoing, peer, {Symptom::Skipped}); });
  }

 private:
  bool send(std::size_t destination, std::uint64_t sequence) {
    if (multicast_) return prober_.send(std::nullopt, sequence, probe_size, false);
    const std::uint32_t peer = to_[destination];
    if (!prober_.may_send(peer)) {
      skipped_.add(peer);
      return true;
    }
    // Loopback allows 64 KiB, of which a socket holds only a few.
    if (full_)
      return prober_.send(peer, sequence, std::min(prober_.largest_size(peer), largest_rdma_mtu), false);
    return prober_.send(peer, sequence, probe_size, sequence % probes_for_an_echo == 0);
  }

  Prober& prober_;
  std::map<std::uint32_t, PairRecord> records_;
  std::map<std::uint32_t, Samples> round_trips_;
  IndexSet skipped_;
  IndexSet ignored_;
  double max_loss_ = 0;

  bool multicast_ = false;
  bool full_ = false;
  std::vector<std::uint32_t> to_;
  std::vector<std::uint32_t> from_;
  PairRecord::Terms terms_;
  std::uint32_t rate_ = 1;
  std::uint64_t sent_ = 0;
  mutable std::size_t complete_ = 0;  ///< How many of `from_` are known to have all arrived.
  TimePoint next_;
  Duration stalled_{};
};

}  // namespace

std::unique_ptr<Examiner> examine_delivery(Prober& prober) {
  return std::make_unique<Delivery>(prober);
}

}  // namespace cm
