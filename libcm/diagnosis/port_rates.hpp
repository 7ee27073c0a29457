// What the floods so far show of each port. The plan asks whom to try again, and the diagnosis whom to name.
#pragma once

#include "diagnosis/survey.hpp"

namespace cm {

/// A port is slow below this share of like ports' rate.
inline constexpr double least_rate_share = 0.9;
/// A slow link gives the same figure each time, and a busy host does not: so many floods must reach this
/// share of the best.
inline constexpr std::ptrdiff_t fewest_agreeing_floods = 3;
inline constexpr double agreeing_rate_share = 0.93;

/// One direction of one port.
struct PortSide {
  std::uint32_t port = 0;
  bool sends = false;

  PortSide facing(std::uint32_t peer) const { return {peer, !sends}; }
  auto operator<=>(const PortSide&) const = default;
};

/// The ports whose paths to each other are alike: those of a leaf, or on each rail those that are alone on
/// theirs.
std::vector<std::vector<std::uint32_t>> pools_of(const Survey& survey, const IndexSet& ports);

class PortRates {
 public:
  enum class Standing {
    Unmeasured,
    Good,
    Doubtful,  ///< Low, but a partner or a processor may be why.
    Slow,
  };

  /// Both must outlive it.
  PortRates(const Survey& survey, const LoadSurvey& load);

  /// Null if it was not measured.
  const Throughput* best(PortSide side) const;
  /// The median of the best rates of like ports.
  double usual(std::uint32_t port) const { return usual_[port]; }
  bool is_good(PortSide side) const;
  Standing standing(PortSide side) const;
  /// Its floods with a like partner that is known to be good, in which the path was the limit.
  std::vector<const Throughput*> telling_floods(PortSide side) const;
  const std::vector<const Throughput*>& floods(PortSide side) const {
    return floods_[2 * side.port + (side.sends ? 1 : 0)];
  }
  const std::vector<std::uint32_t>& pool(std::uint32_t port) const { return pools_[pool_of_[port]]; }
  /// Whether its pool is that of a leaf, so that no uplink is on the way.
  bool shares_a_leaf(std::uint32_t port) const;
  std::vector<PortSide> sides() const;

 private:
  double least_rate(std::uint32_t port) const;

  const LoadSurvey& load_;
  const double expected_;
  const std::vector<std::uint32_t> leaves_;
  std::vector<std::vector<const Throughput*>> floods_;
  std::vector<std::vector<std::uint32_t>> pools_;
  std::vector<std::size_t> pool_of_;
  std::vector<double> usual_;
};

}  // namespace cm
