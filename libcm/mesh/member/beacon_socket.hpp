// The sockets of beacons and traces: plain UDP that leaves by a chosen interface, and tells which one it came
// in by, or where it ran out of hops.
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

  /// One whose datagrams switches hash like a flow's. `netdev` may be empty. Another socket may have the
  /// port.
  static BeaconSocket following(const std::string& netdev, const Address& source, std::uint16_t source_port,
                                const Address& target, std::uint16_t target_port, std::uint8_t tos);

  explicit operator bool() const { return static_cast<bool>(socket_); }
  int descriptor() const { return socket_.get(); }
  void send(std::span<const std::byte> bytes, const Address& to, std::uint16_t port) const;
  std::optional<Arrival> receive() const;
  /// The router that has said that a datagram ran out of hops there.
  /// An answer that quotes other bytes than `sent` is an earlier datagram's, or forged.
  std::optional<Address> router_out_of_hops(std::span<const std::byte> sent = {}) const;
  /// On a socket that is `following`.
  void send_for(std::uint32_t hops, std::span<const std::byte> bytes) const;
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
