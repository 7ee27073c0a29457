// The MTU that a user expects. It counts a datagram's payload, and is often mistaken for an interface's MTU.
#pragma once

#include <optional>

#include "core/port.hpp"

namespace cm {

/// What IP and UDP add to a datagram.
constexpr std::uint32_t udp_overhead(Address::Family family) {
  return family == Address::Family::Ipv4 ? 28 : 48;
}

/// Throws `Failure(bad_argument)` if `expected` is more than any RDMA port carries.
void check_expected_rdma_mtu(std::optional<std::uint32_t> expected);

/// How to make a port carry `expected` bytes, where it carries `carried`. `family` counts only under IP.
std::string advice_to_carry(std::uint32_t expected, std::uint32_t carried, Transport transport,
                            Address::Family family);

}  // namespace cm
