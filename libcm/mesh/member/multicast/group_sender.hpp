// Sends one series of probes to some of a port's groups.
#pragma once

#include "mesh/member/multicast/group_nodes.hpp"
#include "traffic/probe_sender.hpp"

namespace cm {

class GroupSender final : private ProbePaths {
 public:
  /// It starts at once. The peers of `series` are groups, which `nodes` must have opened.
  GroupSender(EventLoop& loop, GroupNodes& nodes, const ProbeIdentity& identity, ProbeSeries series,
              std::uint32_t pass)
      : nodes_(nodes), sender_(*this, identity), turn_(loop, [this] { send_due(); }), alarm_(loop) {
    sender_.start(std::move(series), pass, 0);
    turn_.post();
  }

  bool is_done() const { return !sender_.sends_until(); }
  const ProbeSeries& series() const { return sender_.series(); }

 private:
  void send_due() {
    const Need need = sender_.send_due(Clock::now());
    need.kind == Need::Kind::AnotherTurn ? turn_.post() : alarm_.start(need.until, [this] { send_due(); });
  }

  std::uint32_t own_flows() const override { return 1; }
  std::optional<std::uint32_t> flows_of(std::uint32_t /*peer*/) override { return std::nullopt; }
  std::optional<Path> path_to(std::uint32_t group, std::uint32_t /*flow*/, std::uint8_t /*tos*/) override {
    const auto [node, destination] = nodes_.place_of(group);
    if (const Channel* channel = node->channel(); channel != nullptr && channel->fault())
      node->report_fault(*channel->fault());
    if (node->channel() == nullptr) return std::nullopt;
    return Path{*node->channel(), destination};
  }

  GroupNodes& nodes_;
  ProbeSender sender_;
  Chore turn_;
  Timer alarm_;
};

}  // namespace cm
