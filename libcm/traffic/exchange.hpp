// udaddy's traffic on one QP: the client sends its messages, then the server sends its replies.
#pragma once

#include "traffic/receiver.hpp"
#include "traffic/sender.hpp"

namespace cm {

class Exchange final : public Task {
 public:
  enum class Side { Client, Server };

  /// `inbound.plan` is what the client sends. `peer_reports` says that the peer is ours, and that the
  /// messages are long enough for a header. `on_turn` is called, on the pump's thread, when the replies are
  /// due.
  Exchange(Side side, Listening inbound, bool peer_reports, std::function<void()> on_turn);

  Need take_turn(Channel& channel, TimePoint now) override;
  void resume(TimePoint now) override;
  Totals totals() const override;
  void report(const Names& given, Outcome& outcome) const override;

 private:
  Need client_turn(Channel& channel, TimePoint now);
  Need server_turn(Channel& channel, TimePoint now);

  const Side side_;
  const TrafficPlan requests_;
  const std::optional<std::uint8_t> tos_;
  const bool peer_reports_;
  std::function<void()> on_turn_;
  std::optional<Sender> sender_;
  std::optional<Receiver> receiver_;
};

}  // namespace cm
