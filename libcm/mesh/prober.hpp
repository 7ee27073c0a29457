// One endpoint's datagrams: it sends probes where it is told to, counts those that arrive, and echoes some.
#pragma once

#include "mesh/ledger.hpp"
#include "mesh/peers.hpp"
#include "mesh/probe.hpp"
#include "mesh/station.hpp"
#include "traffic/pump.hpp"

namespace cm {

class Prober {
 public:
  struct Echo {
    std::uint32_t peer;
    std::uint32_t size;
    Duration round_trip;
  };

  /// `position` is the station's in the roster.
  Prober(EventLoop& loop, Station& station, PeerBook& peers, std::uint32_t position, std::uint32_t token);

  /// Probes of this pass may have arrived already.
  void begin_pass(const control::Pass& pass, std::function<void(const Echo&)> on_echo);
  /// Nothing is sent to, or taken from, a peer that this host's list does not allow.
  bool is_allowed(std::uint32_t peer) { return peers_.find(peer) != nullptr; }
  /// The largest datagram that both ends allow in this pass. The peer must be allowed.
  std::uint32_t largest_size(std::uint32_t peer);
  /// Whether the peer can be sent to in this pass. Finding out may block while the kernel looks for it.
  bool may_send(std::uint32_t peer);
  /// With no peer it goes to the group. False while the queue is full. One that cannot be sent is simply
  /// lost.
  bool send(std::optional<std::uint32_t> peer, std::uint64_t sequence, std::uint32_t size, bool wants_echo);

  /// What has come from `sender` in this pass.
  PassCount count_from(std::uint32_t sender);
  std::uint64_t arrived_from(std::uint32_t sender) const;
  /// In this pass.
  bool overflowed() const { return overflowed_; }
  /// Takes in all that has arrived by now.
  void read_inboxes();

 private:
  class Inbox final : public Task {
   public:
    Inbox(Prober& prober, Carrier carrier) : prober_(prober), carrier_(carrier) {}
    Need take_turn(Channel& channel, TimePoint now) override;
    Totals totals() const override { return {}; }
    void report(const Names&, Outcome&) const override {}

   private:
    Prober& prober_;
    Carrier carrier_;
  };

  void take(Carrier carrier, const Packet& packet, std::uint32_t size, TimePoint now);
  PassCount empty_count(Carrier carrier, std::uint32_t sender, std::uint32_t pass);
  std::uint32_t salt_of(Carrier carrier, std::uint32_t from, std::uint32_t to, std::uint32_t pass) const;
  std::optional<Destination> destination_of(Channel& channel, Carrier carrier, std::uint32_t peer,
                                            std::uint8_t tos);
  std::optional<Destination> group_of(Node& node, std::uint8_t tos);
  bool transmit(Carrier carrier, std::uint32_t flow, std::optional<std::uint32_t> peer, std::uint8_t tos,
                std::uint32_t size, const std::function<Header(TimePoint)>& header);

  Station& station_;
  PeerBook& peers_;
  const control::Card card_ = station_.card();
  const std::uint32_t position_;
  const std::uint32_t token_;
  std::deque<Inbox> inboxes_;
  std::deque<Pump> pumps_;

  std::uint32_t pass_ = 0;
  Trial trial_;
  std::function<void(const Echo&)> on_echo_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, PassCount> counts_;  ///< By pass and sender.
  bool overflowed_ = false;
  IndexSet heard_;       ///< Peers that the kernel has surely found.
  IndexSet unresolved_;  ///< Peers that it looked for in vain, in this pass.
};

}  // namespace cm
