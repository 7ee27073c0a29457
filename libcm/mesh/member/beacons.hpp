// One host's part in finding out where the cables of silent ports lead. It needs neither ARP nor privilege.
#pragma once

#include <deque>

#include "inspect/network.hpp"
#include "mesh/member/beacon_socket.hpp"
#include "mesh/member/local_port.hpp"
#include "mesh/member/peers.hpp"

namespace cm {

class BeaconRound {
 public:
  struct OwnPort {
    LocalPort& port;
    PeerBook& peers;
    std::uint32_t position;
  };

  /// It listens from now on. `spare` are the host's other ports.
  BeaconRound(EventLoop& loop, std::vector<OwnPort> ports, std::span<const SparePort> spare,
              std::uint16_t udp_port, std::uint32_t token);

  /// False for a request past the limits.
  bool send(const control::SendBeacons& request);
  /// A route that ends too soon becomes a finding of its port.
  control::Beacons collect();

 private:
  struct Listener {
    Listener(EventLoop& loop, BeaconSocket opened)
        : socket(std::move(opened)), watch(loop, socket.descriptor()) {}
    BeaconSocket socket;
    Watch watch;
  };
  /// To one silent peer.
  struct Errand {
    std::uint32_t rail;
    std::uint32_t peer;
    Address address;
    std::optional<Route> route;
    BeaconSocket socket;
  };

  void listen(Listener& listener);
  void send_one(const BeaconSocket& socket, std::uint32_t rail, std::uint32_t addressee,
                const Address& to) const;
  void call_all_on_wire(std::uint32_t rail) const;
  /// Visits each port that has a gateway, with each other port's gateway.
  void for_each_foreign_gateway(
      const std::function<void(const Errand& own, const Errand& other)>& visit) const;
  void judge_hop_limit(const Errand& errand);
  const Site& site(std::uint32_t rail) const { return ports_[rail].port.site(); }

  EventLoop& loop_;
  std::vector<OwnPort> ports_;
  std::vector<Address> sources_;  ///< This host's IPv4 addresses.
  const std::uint16_t udp_port_;
  const std::uint32_t token_;
  std::deque<Listener> listeners_;
  std::vector<Errand> errands_;
  std::set<control::Beacon> heard_;
};

}  // namespace cm
