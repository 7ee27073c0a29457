// One UD QP in one partition of a local port, and the prober on it. It needs no IP address.
#pragma once

#include "mesh/control/messages.hpp"
#include "traffic/prober.hpp"
#include "traffic/pump.hpp"

namespace cm {

class PartitionQp final : private ProbePaths {
 public:
  /// `identity.position` is this QP's number among all of its wave.
  PartitionQp(EventLoop& loop, Provider& provider, const NodeConfig& config, const ProbeIdentity& identity);

  const Node& node() const { return node_; }
  /// Call once the node is settled. From then on it counts the pass that follows `last_pass`.
  void listen(std::uint32_t last_pass);
  /// False once it has failed, even if it has recovered since.
  bool is_sound() const;
  std::optional<Finding> problem() const;

  /// Spreads the probes evenly over `length`.
  void send(const control::ProbeQps& pass, const control::QpShare& share, Duration length);
  bool is_sending() const { return pump_ && is_sound() && prober_.sends_until(); }
  /// Gives up what is left, and returns what each target was sent.
  std::vector<std::uint32_t> finish_sending();
  bool awaits_more() const;
  control::QpCount count();

 private:
  std::uint32_t own_flows() const override { return 1; }
  std::optional<std::uint32_t> flows_of(std::uint32_t peer) override;
  std::optional<Path> path_to(std::uint32_t target, std::uint32_t flow, std::uint8_t tos) override;

  EventLoop& loop_;
  const std::uint32_t number_;
  Node node_;
  Prober prober_;
  std::optional<Pump> pump_;
  control::QpShare share_;
  std::uint32_t count_ = 0;
};

}  // namespace cm
