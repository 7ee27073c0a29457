// A prober on one carrier of a local port: it finds the QPs and the peers' addresses, and runs the task.
#pragma once

#include "mesh/member/path_book.hpp"
#include "traffic/prober.hpp"
#include "traffic/pump.hpp"

namespace cm {

class PortProber final : private ProbePaths {
 public:
  /// The port must have an inbox for `carrier`. `position` is the port's in the roster.
  /// `paths` is null except for unicast on InfiniBand.
  PortProber(EventLoop& loop, LocalPort& port, Carrier carrier, PeerBook& peers, const PathBook* paths,
             std::uint32_t position, std::uint32_t token);

  Prober* operator->() { return &prober_; }
  void begin_pass(const control::Pass& pass, std::function<void(const Prober::Echo&)> on_echo);
  void send(ProbeSeries series);
  /// When to ask again; `never` once the series is sent, or has taken so long that it is given up.
  TimePoint sending_until(TimePoint now);
  /// Takes in all that has arrived by now, and says whether the queue was ever full since the last call.
  bool drain() { return prober_.drain(port_.inbox(carrier_)->channel()); }
  bool has_refused_sends() const { return refused_sends() > refused_before_; }
  /// Makes it a finding of the port if the kernel or the device refused sends of this pass.
  void note_refused_sends();

  /// Nothing is sent to, or taken from, a peer that this host's list does not allow.
  bool is_allowed(std::uint32_t peer) { return peers_.find(peer) != nullptr; }
  /// The largest datagram that both ends allow. The peer must be allowed.
  std::uint32_t largest_size(std::uint32_t peer);
  /// Where the peer takes this carrier, with the SL of the class. Nothing if it may not be sent to yet.
  std::optional<QueueAddress> address_of(std::uint32_t peer, std::uint8_t tos);
  /// Whether the kernel looked for the peer in vain in this pass.
  bool is_unreachable(std::uint32_t peer) const { return unreachable_.has(peer); }
  /// On InfiniBand: gives `flow` the SL and the rate of the way to the peer, and says what is wrong with it.
  std::vector<Symptom> describe_path(std::uint32_t peer, std::uint8_t tos, Flow& flow);

 private:
  std::uint32_t own_flows() const override {
    return static_cast<std::uint32_t>(port_.outlets(carrier_).size());
  }
  std::optional<std::uint32_t> flows_of(std::uint32_t peer) override;
  std::optional<Path> path_to(std::uint32_t peer, std::uint32_t flow, std::uint8_t tos) override;
  Path marked_path(Channel& channel, Destination destination, std::uint32_t peer, std::uint8_t tos);
  std::uint64_t refused_sends() const;

  LocalPort& port_;
  const Carrier carrier_;
  PeerBook& peers_;
  const PathBook* paths_;
  const control::Contact contact_ = port_.contact();
  Prober prober_;
  Pump pump_;
  IndexSet found_;  ///< Peers that the kernel has surely found.
  IndexSet unreachable_;
  /// By peer and class, the SL that probes were sent on. A group counts as peer 0.
  std::map<std::pair<std::uint32_t, std::uint8_t>, std::uint8_t> service_levels_;
  std::uint32_t vain_searches_ = 0;
  std::uint64_t refused_before_ = 0;
  Duration patience_{};
  TimePoint last_asked_;
};

}  // namespace cm
