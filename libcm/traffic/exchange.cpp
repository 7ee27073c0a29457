#include "traffic/exchange.hpp"

namespace cm {
namespace {

// However the client sent, the replies are a plain run of `count`.
TrafficPlan replies_to(TrafficPlan requests) {
  requests.duration.reset();
  return requests;
}

}  // namespace

Exchange::Exchange(Side side, Listening inbound, bool peer_reports, std::function<void()> on_turn)
    : side_(side),
      requests_(inbound.plan),
      tos_(inbound.tos),
      peer_reports_(peer_reports),
      on_turn_(std::move(on_turn)) {
  if (side == Side::Client) {
    sender_.emplace(Sending{.plan = requests_, .peer_reports = peer_reports, .tos = tos_});
    if (requests_.ping_pong) return;  // The echoes are the replies.
    inbound.plan = replies_to(requests_);
  }
  inbound.plan.duration.reset();          // The client says when a timed run ends.
  inbound.plan.wait = requests_.timeout;  // Connecting was the first sign of the peer.
  inbound.unmarked = peer_reports ? Unmarked::None : Unmarked::UpToTheSize;
  receiver_.emplace(std::move(inbound), [this](const Packet& packet, const Origin& origin, TimePoint now) {
    if (sender_) sender_->take_reply(packet, origin, now);
  });
}

Need Exchange::take_turn(Channel& channel, TimePoint now) {
  if (!receiver_) return sender_->take_turn(channel, now);
  return side_ == Side::Client ? client_turn(channel, now) : server_turn(channel, now);
}

Need Exchange::client_turn(Channel& channel, TimePoint now) {
  if (!sender_->has_sent_all()) {
    receiver_->expect_peer(now);
  } else if (on_turn_) {
    std::exchange(on_turn_, nullptr)();
  }
  const Need receiving = receiver_->take_turn(channel, now);
  return receiving | sender_->send(channel, now);
}

Need Exchange::server_turn(Channel& channel, TimePoint now) {
  const Need receiving = receiver_->take_turn(channel, now);
  // A stock client that got all its replies would pass, so it gets none unless all its messages came.
  const bool may_reply = receiver_->has_everything() || (peer_reports_ && receiving.is_done());
  if (!sender_ && may_reply && receiver_->first_sender() && !requests_.ping_pong) {
    sender_.emplace(Sending{.plan = replies_to(requests_),
                            .peer = channel.destination_for(*receiver_->first_sender(), std::nullopt),
                            .peer_reports = peer_reports_,
                            .tos = tos_});
  }
  if (may_reply && receiver_->first_sender() && on_turn_) std::exchange(on_turn_, nullptr)();
  return sender_ ? receiving | sender_->send(channel, now) : receiving;
}

void Exchange::resume(TimePoint now) {
  if (sender_) sender_->resume(now);
}

Totals Exchange::totals() const {
  return (sender_ ? sender_->totals() : Totals{}) + (receiver_ ? receiver_->totals() : Totals{});
}

void Exchange::report(const Names& given, Outcome& outcome) const {
  Names names = given;
  if (names.peer == PathFacts::unnamed_peer && receiver_ && receiver_->first_sender())
    names.peer = receiver_->first_sender()->host_text();
  if (side_ == Side::Client) sender_->report(names, outcome);
  if (receiver_) receiver_->report(names, outcome);
  if (side_ == Side::Server && sender_) sender_->report(names, outcome);
}

}  // namespace cm
