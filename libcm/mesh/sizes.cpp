// The search for a path's MTU. A small echo names the size that arrived, so the answer is for one direction.
// Each wave tries a ladder of sizes above the largest so far; loss only costs a wave, and cannot mislead it.
#include "mesh/examiner.hpp"
#include "mesh/prober.hpp"

namespace cm {
namespace {

constexpr Duration tick = 2ms;
constexpr std::size_t probes_a_tick = 4;
constexpr Duration wave_pause = 80ms;
constexpr std::uint32_t vain_waves = 3;
// A bad port makes every path short by the same amount, so a few are enough to measure exactly.
constexpr std::size_t most_searches = 16;

class Sizes final : public Examiner {
 public:
  explicit Sizes(Prober& prober) : prober_(prober) {}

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
      if (!prober_.may_send(peer)) continue;

      Path& path = paths_[peer];
      path.limit = prober_.largest_size(peer);
      path.searched = ++path.passes > 1 && searches++ < most_searches;
      path.vain = 0;
      to_.push_back(peer);
    }
    queue_.clear();
    next_ = {};
  }

  TimePoint advance(TimePoint now) override {
    if (now < next_) return next_;
    if (queue_.empty()) plan_wave();
    if (queue_.empty()) return never;
    for (std::size_t sent = 0; sent < probes_a_tick && !queue_.empty(); ++sent, queue_.pop_front()) {
      // Two numbers on, so that each goes from another QP.
      prober_.send(queue_.front().first, sequence_ += 2, queue_.front().second, true);
    }
    return next_ = now + (queue_.empty() ? wave_pause : tick);
  }

  bool awaits_more() const override {
    return std::any_of(to_.begin(), to_.end(),
                       [&](std::uint32_t peer) { return !paths_.at(peer).is_whole(); });
  }

  control::Standing end(double /*max_loss*/) override {
    prober_.read_inboxes();
    for (const std::uint32_t sender : from_) damage_[sender].add(prober_.count_from(sender), {});
    IndexSet doubtful;
    for (const std::uint32_t peer : to_) {
      if (!paths_[peer].is_whole()) doubtful.add(peer);
    }
    from_.clear();
    return {.doubtful = {.receivers = doubtful.ranges()}};
  }

  void summarize(SheetWriter& sheet) const override {
    using Side = SheetWriter::Side;
    // The measured ones first, since only so many failing pairs are listed.
    for (const bool measured : {true, false}) {
      for (const auto& [peer, path] : paths_) {
        if (measured != (path.largest > 0 && (path.is_whole() || path.searched))) continue;
        std::vector<Symptom> symptoms;
        if (!path.is_whole()) symptoms.push_back(path.largest == 0 ? Symptom::Skipped : Symptom::Short);
        const auto detail = [largest = path.largest] { return Detail{{.path_mtu = largest}}; };
        sheet.add(Side::Outgoing, peer, symptoms, measured ? detail : std::function<Detail()>());
      }
    }
    for (const auto& entry : damage_) {
      const std::vector<Symptom> symptoms = entry.second.symptoms(0);
      if (!symptoms.empty())
        sheet.add(Side::Incoming, entry.first, symptoms, [&] { return entry.second.detail(); });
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

  void plan_wave() {
    for (const std::uint32_t peer : to_) {
      Path& path = paths_[peer];
      if (std::exchange(path.largest_before_wave, path.largest) != path.largest) path.vain = 0;
      if (path.is_whole() || ++path.vain > (path.passes > 1 ? vain_waves : 1)) continue;
      const auto add = [&](std::uint32_t size) { queue_.emplace_back(peer, size); };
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
  }

  Prober& prober_;

  std::map<std::uint32_t, Path> paths_;
  std::map<std::uint32_t, PairRecord> damage_;
  std::vector<std::uint32_t> to_;
  std::vector<std::uint32_t> from_;
  std::deque<std::pair<std::uint32_t, std::uint32_t>> queue_;  ///< Peer and size.
  std::uint16_t sequence_ = 0;
  TimePoint next_;
};

}  // namespace

std::unique_ptr<Examiner> examine_sizes(Prober& prober) {
  return std::make_unique<Sizes>(prober);
}

}  // namespace cm
