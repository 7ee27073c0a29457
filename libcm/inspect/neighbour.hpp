// Whether a host on the same link answers now.
#pragma once

#include "core/address.hpp"
#include "core/time.hpp"

namespace cm {

struct Neighbour {
  bool answered = false;
  std::optional<Gid> gid;       ///< On IPoIB.
  bool is_unconfirmed = false;  ///< The answer is an old one, and no new one could be had.
};

/// What ARP or neighbour discovery knows of `address`, or nothing if the kernel never asked. With time to
/// `wait`, an empty datagram to the discard port makes it ask, and an earlier answer is not taken on trust.
std::optional<Neighbour> find_neighbour(const std::string& netdev, const Address& address, Duration wait);

/// Has the kernel ask for `address` on that interface's own wire, in the name of `source`, whatever the
/// routes say.
void ask_for_neighbour(const std::string& netdev, const Address& address, const Address& source);
/// As the kernel knows it now. Empty if it does not.
std::string link_address_of(const std::string& netdev, const Address& address);

}  // namespace cm
