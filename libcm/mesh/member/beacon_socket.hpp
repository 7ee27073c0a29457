// The sockets of beacons: plain UDP that leaves by a chosen interface, and tells which one it came in by.
#pragma once

#include <span>
#include <vector>

#include "core/address.hpp"
#include "core/owned.hpp"

namespace cm {

/// Nothing here throws: a beacon that cannot be sent or heard only leaves the diagnosis with less to go on.
class BeaconSocket {
 public:
  struct Arrival {
    std::vector<std::byte> bytes;
    std::string netdev;
  };

  /// On every interface.
  static BeaconSocket listening(Address::Family family, std::uint16_t port);
  static BeaconSocket sending(const std::string& netdev, const Address& source);

  explicit operator bool() const { return static_cast<bool>(socket_); }
  int descriptor() const { return socket_.get(); }
  void send(std::span<const std::byte> bytes, const Address& to, std::uint16_t port) const;
  std::optional<Arrival> receive() const;
  /// The router that has said that a datagram ran out of hops there.
  std::optional<Address> router_out_of_hops() const;
  /// The hop limit of a route that sets none.
  std::uint32_t usual_hop_limit() const;

 private:
  explicit BeaconSocket(Address::Family family);
  void set(int ipv4_option, int ipv6_option, int value) const;
  void bind_to(const Address& address, std::uint16_t port);

  bool is_ipv4_;
  Descriptor socket_;
};

}  // namespace cm
