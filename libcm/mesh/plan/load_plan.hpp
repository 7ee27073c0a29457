// The rounds of --load: each port's rate with its two neighbours, more tries for the doubtful, and then
// incasts. Their number does not grow with the fabric.
#pragma once

#include "diagnosis/port_rates.hpp"
#include "mesh/plan/flood_rounds.hpp"

namespace cm {

class LoadPlan {
 public:
  /// `unloaded` is what the probes have found. `options` and `rounds` must outlive it.
  LoadPlan(const MeshOptions& options, const Layout& layout, Survey unloaded, FloodRounds& rounds);

  /// Nothing when it is over. The answers go to `rounds`.
  std::optional<Round> next_round();
  /// The class that rates are measured in.
  std::uint8_t class_of_rates() const { return class_of_rates_; }
  const LoadSurvey& found() const { return found_; }

 private:
  enum class Phase { Start, Open, Rates, Incast, Over };

  void plan_next_phase();
  void plan_rates();
  bool plan_retests();
  bool plan_incasts();
  void add_pair(std::uint32_t from, std::uint32_t to);
  bool can_load(std::uint32_t from, std::uint32_t to) const;
  std::vector<std::uint32_t> partners_of(std::uint32_t port, const std::vector<std::uint32_t>& pool) const;
  void note_rate(const Bout& bout);
  void note_incast(Bout bout);
  bool must_be_lossless(std::uint32_t port) const;

  const MeshOptions& options_;
  const Layout& layout_;
  const Survey unloaded_;
  FloodRounds& rounds_;
  PairSet troubled_;
  LoadSurvey found_;
  Phase phase_ = Phase::Start;
  std::uint8_t class_of_rates_ = 0;
  std::uint8_t tos_ = 0;
  std::deque<std::uint8_t> classes_;  ///< Those whose incasts are still to come.
  std::deque<Bout> waiting_;
  std::uint32_t retests_ = 0;
  std::map<std::uint32_t, double> highest_gbps_;    ///< By rail.
  std::map<std::uint32_t, std::size_t> incast_to_;  ///< In this class, a port's place in `found_.incasts`.
  std::vector<double> receive_gbps_;
};

}  // namespace cm
