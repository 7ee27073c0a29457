// The rounds that time each receiver's join and leave, while one port of its rail sends.
#pragma once

#include "mesh/plan/layout.hpp"
#include "mesh/plan/leader_plan.hpp"

namespace cm {

class JoinRounds {
 public:
  /// `pairs` are from senders to receivers. The references must outlive it.
  JoinRounds(const MeshOptions& options, const Layout& layout, PairSet pairs)
      : options_(options), layout_(layout), pairs_(std::move(pairs)) {}

  /// Nothing when it is over, and every stream has been stopped.
  std::optional<Round> next_round();
  bool take(std::uint32_t host, const control::Message& answer);
  /// By receiver.
  const std::map<std::uint32_t, JoinTiming>& timings() const { return timings_; }

 private:
  struct Stream {
    std::uint32_t sender = 0;
    std::uint32_t group = 0;
    IndexSet receivers;
  };
  using Orders = std::map<std::uint32_t, std::vector<control::RailGroup>>;  ///< By host.

  void choose_streams();
  std::optional<std::uint32_t> group_of(std::uint32_t sender) const;
  void add_order(std::uint32_t port, std::uint32_t group);

  const MeshOptions& options_;
  const Layout& layout_;
  const PairSet pairs_;
  std::uint32_t turns_ = 0;
  bool is_timing_ = true;
  std::vector<Stream> streams_;
  IndexSet have_sent_;
  Orders orders_;
  std::map<std::uint32_t, JoinTiming> timings_;
};

}  // namespace cm
