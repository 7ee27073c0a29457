// The search for a path's MTU. A small echo names the size that arrived, so the answer is for one direction.
// Each wave tries a ladder of sizes above the largest so far; loss only costs a wave, and cannot mislead it.
#include "mesh/member/pair_record.hpp"
#include "mesh/member/port_prober.hpp"

namespace cm {
namespace {

constexpr Duration wave_pause = 80ms;
constexpr std::uint32_t vain_waves = 3;
// A bad port makes every path short by the same amount, so a few are enough to measure exactly.
constexpr std::size_t most_searches = 16;

class Sizes final : public TrialTask {
 public:
  explicit Sizes(PortProber& prober) : prober_(prober) {}

  void begin(const control::Pass& pass, std::vector<std::uint32_t> to,
             std::vector<std::uint32_t> from) override {
    prober_.begin_pass(pass, [this](const Prober::Echo& echo) {
      const auto path = paths_.find(echo.peer);
      if (path != paths_.end() && echo.size <= path->second.limit)
        path->second.largest = std::max(path->second.largest, echo.size);
    });
    from_ = std::move(from);
    to_.clear();
    std::size_t searches = 0;
    for (const std::uint32_t peer : to) {
      if (!prober_.is_allowed(peer)) continue;
      Path& path = paths_[peer];
      path.limit = prober_.largest_size(peer);
      path.searched = ++path.passes > 1 && searches++ < most_searches;
      path.vain = 0;
      to_.push_back(peer);
    }
    rate_ = pass.rate;
    next_ = {};
  }

  TimePoint advance(TimePoint now) override {
    if (next_ == never) {
      if (const TimePoint until = prober_.sending_until(now); until != never) return until;
      next_ = now + wave_pause;
    }
    if (now < next_) return next_;
    std::vector<ProbeSeries::Target> wave = next_wave();
    if (wave.empty()) return never;
    prober_.send(
        {.targets = std::move(wave), .rate = static_cast<double>(rate_), .echo_stride = 1, .start = now});
    next_ = never;
    return now;
  }

  bool awaits_more(const Ending& /*ending*/) override {
    return std::any_of(to_.begin(), to_.end(),
                       [&](std::uint32_t peer) { return !paths_.at(peer).is_whole(); });
  }

  control::PassResult end(const Ending& /*ending*/) override {
    prober_.drain();
    for (const std::uint32_t sender : from_) damage_[sender].add(prober_->count_from(sender), {});
    IndexSet doubtful;
    for (const std::uint32_t peer : to_) {
      if (!paths_[peer].is_whole()) doubtful.add(peer);
    }
    from_.clear();
    return {.doubtful = {.receivers = doubtful.ranges()}};
  }

  void summarize(ReportWriter& report) const override {
    using Side = ReportWriter::Side;
    // The measured ones first, since only so many failing pairs are listed.
    for (const bool measured : {true, false}) {
      for (const auto& [peer, path] : paths_) {
        if (measured != (path.largest > 0 && (path.is_whole() || path.searched))) continue;
        std::vector<Symptom> symptoms;
        if (!path.is_whole()) symptoms.push_back(path.largest == 0 ? Symptom::Skipped : Symptom::Short);
        const auto detail = [largest = path.largest] { return Detail{{.path_mtu = largest}}; };
        report.add(Side::Outgoing, peer, symptoms, measured ? detail : std::function<Detail()>());
      }
    }
    for (const auto& entry : damage_) {
      const std::vector<Symptom> symptoms = entry.second.symptoms(0);
      if (!symptoms.empty())
        report.add(Side::Incoming, entry.first, symptoms, [&] { return entry.second.detail(); });
    }
  }

 private:
  struct Path {
    std::uint32_t limit = 0;
    std::uint32_t largest = 0;
    std::uint32_t largest_before_wave = 0;
    std::uint32_t vain = 0;
    std::uint32_t passes = 0;
    bool searched = false;
    bool is_whole() const { return largest == limit; }
  };

  std::vector<ProbeSeries::Target> next_wave() {
    std::vector<ProbeSeries::Target> wave;
    for (const std::uint32_t peer : to_) {
      Path& path = paths_[peer];
      if (std::exchange(path.largest_before_wave, path.largest) != path.largest) path.vain = 0;
      if (path.is_whole() || ++path.vain > (path.passes > 1 ? vain_waves : 1)) continue;
      // Two numbers on, so that each goes from another QP.
      const auto add = [&](std::uint32_t size) { wave.push_back({peer, size, sequence_ += 2}); };
      add(path.limit);
      add(path.limit);
      if (path.largest == 0) add(probe_size);
      if (!path.searched || path.largest == 0) continue;
      add(path.largest + 1);
      for (std::uint32_t unit = 1; path.largest + unit < path.limit; unit *= 4) {
        for (std::uint32_t size = path.largest + unit; size < std::min(path.largest + 4 * unit, path.limit);
             size += unit)
          add(size);
      }
    }
    return wave;
  }

  PortProber& prober_;
  std::map<std::uint32_t, Path> paths_;
  std::map<std::uint32_t, PairRecord> damage_;
  std::vector<std::uint32_t> to_;
  std::vector<std::uint32_t> from_;
  std::uint32_t rate_ = 1;
  std::uint16_t sequence_ = 0;
  TimePoint next_;  ///< Of the next wave; `never` while one is being sent.
};

}  // namespace

std::unique_ptr<TrialTask> make_size_task(PortProber& prober) {
  return std::make_unique<Sizes>(prober);
}

}  // namespace cm
