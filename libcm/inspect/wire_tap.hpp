// Shows the multicast that reaches an interface, whether or not this host has joined it.
#pragma once

#include "core/owned.hpp"
#include "inspect/membership_query.hpp"

namespace cm {

class WireTap {
 public:
  static constexpr std::size_t most_groups = 32;

  /// It takes the UDP to `groups`; with none, the membership queries. Throws `permission_denied` without
  /// CAP_NET_RAW.
  WireTap(const std::string& netdev, Address::Family family, std::span<const Address> groups);

  int descriptor() const { return socket_.get(); }
  /// The start of the next packet, from its IP header, until the next call. Empty if none waits.
  std::span<const std::uint8_t> next_packet();

 private:
  Descriptor socket_;
  std::array<std::uint8_t, 128> packet_{};
};

}  // namespace cm
